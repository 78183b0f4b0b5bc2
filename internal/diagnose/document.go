package diagnose

import (
	"fmt"
	"strings"

	"github.com/pgflatline/pgflatline/internal/diagnose/cause"
	"github.com/pgflatline/pgflatline/internal/document"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/report"
)

var causeTitles = map[cause.Code]string{
	cause.LeadingColumnSkipped: "The index's leading column is skipped",
	cause.MiddleColumnSkipped:  "A middle column of the index is skipped",
	cause.ScanPerOrBranch:      "A scan for each branch of an OR",
	cause.NoIndex:              "No index",
	cause.PrimaryKeyWalk:       "A walk of the primary key",
	cause.RowsFiltered:         "Rows are filtered after the index",
	cause.StaleStatistics:      "Stale statistics",
	cause.PartialNotImplied:    "A partial index that the query does not imply",
	cause.GenericPlan:          "A parameter hides the partial index",
	cause.WrappedColumn:        "A cast or function on the column",
	cause.InvalidIndex:         "An invalid index",
	cause.VacuumLag:            "Dead rows, because vacuum lags",
	cause.OldSnapshot:          "Dead rows, kept by an old snapshot",
	cause.PartitionsUnindexed:  "Partitions without the index",
	cause.NeedsItsRows:         "It needs the rows that it reads",
	cause.Unknown:              "Cause unknown",
}

// shownRelations is how many are listed for a reader; the JSON has more.
const shownRelations = 4

// Document lays the report out.
func (r *Report) Document() *document.Document {
	d := &document.Document{}
	r.headline(d)
	report.DescribeBlindness(d, r.Blind)
	for _, warning := range r.Warnings {
		d.Status(document.Caution, "note", "%s", warning)
	}
	for i, f := range r.Findings {
		if r.Explained == nil {
			d.Heading(document.Bad, "Finding %d of %d: %s", i+1, len(r.Findings), f.Class.Describe())
			d.Paragraph("Database %s, role %s, queryid %s", f.Database, f.User, f.QueryID)
		}
		if f.Query != "" {
			d.SQL(f.Query)
		}
		f.describeLoad(d)
		f.Conclusions(d)
	}
	for _, u := range r.Unexplained {
		d.Heading(document.Bad, "Heavy reads that no statement explains, in database %s", u.Database)
		describeRelations(d, u.Relations)
		d.Paragraph("%s a second, at %s a scan, are in no statement's figures. PostgreSQL does not record a statement that fails or times out: "+
			"look for those in the server's log and in pg_stat_activity. Nor is anything recorded without pg_stat_statements.",
			human.Count(u.PagesPerSecond, "page"), human.Count(u.PagesPerScan, "page"))
	}
	return d
}

func (r *Report) headline(d *document.Document) {
	window := human.Seconds(r.WindowSeconds)
	switch e := r.Explained; {
	case e != nil:
		tone, verdict := document.Good, "within"
		if len(r.Findings) > 0 {
			tone, verdict = document.Bad, "over"
		}
		d.Heading(tone, "%s for %s in %s: %s the limit of %s", human.Count(e.Pages, "page"), human.Count(e.Rows, "row"),
			human.Seconds(e.Seconds), verdict, human.Number(e.MaxPages))
	case r.NeedsAttention():
		d.Heading(document.Bad, "%s in %s", human.Count(float64(len(r.Findings)+len(r.Unexplained)), "finding"), window)
	case len(r.Blind) > 0:
		d.Heading(document.Caution, "Cannot tell: statements could be missed")
	default:
		d.Heading(document.Good, "No findings in %s", window)
		d.Paragraph("A poll must run a few times to be seen. For a slower one, give a longer --window.")
	}
}

func (f Finding) describeLoad(d *document.Document) {
	if f.CallsPerSecond != nil {
		d.Subheading("What it costs")
		d.Paragraph("%s a second, each with %s and %s. That keeps %s of a core busy.", human.Count(*f.CallsPerSecond, "call"),
			human.Count(*f.RowsPerCall, "row"), human.Count(*f.PagesPerCall, "page"), human.Percent(*f.BusyCores))
		if f.SpanRank > 0 {
			d.Paragraph("It is number %d by total span time, and is sent by %s.", f.SpanRank, strings.Join(f.Services, ", "))
		}
	}
	if len(f.Relations) > 0 {
		d.Subheading("Where the pages go")
		describeRelations(d, f.Relations)
	}
}

func describeRelations(d *document.Document, relations []report.Relation) {
	for i, r := range relations {
		switch {
		case i == shownRelations:
			d.Item("and others")
			return
		case r.PagesPerCall > 0:
			d.Item("%s: %s", r.Title(), human.Count(r.PagesPerCall, "page"))
		default:
			d.Item("%s: %s and %s a second", r.Title(), human.Count(r.HitsPerSecond, "hit"), human.Count(r.ReadsPerSecond, "read"))
		}
	}
}

// Conclusions adds whether the numbers agree, the cause, the fix and its proof.
func (f Finding) Conclusions(d *document.Document) {
	if f.ExplainedRatio != nil {
		d.Subheading("Whether the numbers agree")
		d.Paragraph("%s", f.Agreement())
	}
	for _, other := range f.OtherReaders {
		d.Item("%s a second by queryid %s", human.Count(other.PagesPerSecond, "page"), other.QueryID)
		d.SQL(other.Query)
	}
	d.Subheading("Why")
	if f.InnerQuery != "" {
		d.Paragraph("The work is done by this query inside it:")
		d.SQL(f.InnerQuery)
	}
	for _, c := range f.Causes {
		d.Item("%s. %s", causeTitles[c.Code], c.Evidence)
	}
	if f.Fix != nil {
		d.Subheading("The fix")
		f.Fix.describe(d)
	}
	for _, list := range []struct {
		title string
		items []string
	}{{"To keep it cured", f.Upkeep}, {"Notes", f.Notes}} {
		if len(list.items) > 0 {
			d.Subheading("%s", list.title)
		}
		for _, item := range list.items {
			d.Item("%s", item)
		}
	}
}

func (fix *Fix) describe(d *document.Document) {
	for _, advice := range fix.Advice {
		d.Paragraph("%s", advice)
	}
	d.SQL(fix.SQL...)
	for _, change := range fix.Changes {
		d.Paragraph("In the query, replace")
		d.SQL(strings.Join(strings.Fields(change.From), " "))
		d.Paragraph("with")
		d.SQL(change.To)
	}
	if fix.Proved == nil {
		return
	}
	where := "a copy of all " + human.Count(float64(*fix.CopiedRows), "row")
	if fix.Sampled {
		where = "a sample of " + human.Count(float64(*fix.CopiedRows), "row")
	}
	text := fmt.Sprintf("On %s: %s before, %s after. ", where, human.Count(*fix.PagesBefore, "page"), human.Number(*fix.PagesAfter))
	switch {
	case fix.noRows:
		text += "The results are the same: no rows."
	case *fix.SameResults:
		text += "The results are the same."
	default:
		text += "The results differ, as they may under a LIMIT without a full ORDER BY."
	}
	if fix.IndexBytes > 0 {
		text += " The index takes " + human.Bytes(float64(fix.IndexBytes)) + " there."
	}
	if *fix.Proved {
		d.Status(document.Good, "Proved.", "%s", text)
	} else {
		d.Status(document.Caution, "Not proved.", "%s", text)
	}
}
