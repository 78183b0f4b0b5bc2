package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/document"
	"github.com/pgflatline/pgflatline/internal/human"
)

// shownRelations is how many are listed for a reader; the JSON has more.
const shownRelations = 4

// Document lays the diagnosis out.
func (r *Diagnosis) Document() *document.Document {
	d := &document.Document{}
	r.headline(d)
	DescribeBlindness(d, r.Blind)
	for _, warning := range r.Warnings {
		d.Status(document.Caution, "note", "%s", warning)
	}
	for _, q := range r.Queues {
		q.Describe(d)
	}
	for i, f := range r.Findings {
		if r.Explained == nil {
			d.Heading(document.Bad, "Finding %d of %d: %s", i+1, len(r.Findings), f.Class.Describe())
		}
		f.describeStatement(d)
		f.Conclusions(d)
		f.describeLoad(d)
		f.describe(d)
	}
	for _, u := range r.Unexplained {
		u.describe(d, document.Bad)
	}
	for _, f := range r.Accepted {
		d.Heading(document.Caution, "Accepted: %s", f.Class.Describe())
		f.describe(d)
		if f.describeStatement(d); len(f.Causes) > 0 {
			f.Conclusions(d)
		}
		f.describeLoad(d)
	}
	for _, u := range r.AcceptedReads {
		u.describe(d, document.Caution)
	}
	describeExempt(d, r.Exempt)
	r.describeDeadRows(d)
	return d
}

func (r *Diagnosis) headline(d *document.Document) {
	window, accepted := human.Seconds(r.WindowSeconds), len(r.Accepted)+len(r.AcceptedReads)+len(r.Queues)
	switch e := r.Explained; {
	case e != nil:
		tone, verdict := document.Good, "within"
		if len(r.Findings) > 0 {
			tone, verdict = document.Bad, "over"
		}
		d.Heading(tone, "%s for %s in %s: %s the limit of %s", human.Count(e.Pages, "page"), human.Count(e.Rows, "row"),
			human.Seconds(e.Seconds), verdict, human.Number(e.MaxPages))
	case r.NeedsAttention():
		found := CountQueuesBehind(r.Queues)
		if n := len(r.Findings) + len(r.Unexplained); n > 0 {
			found = append(found, human.Count(float64(n), "finding"))
		}
		d.Heading(document.Bad, "%s in %s", strings.Join(found, " and "), window)
	case len(r.Blind) > 0:
		d.Heading(document.Caution, "Cannot tell: statements could be missed")
	case accepted > 0:
		d.Heading(document.Good, "No findings in %s but %d accepted", window, accepted)
	default:
		d.Heading(document.Good, "No findings in %s", window)
		d.Paragraph("A poll must run a few times to be seen. For a slower one, give a longer --window and a lower --pages-per-second.")
	}
}

func (f Finding) describeStatement(d *document.Document) {
	if f.CallsPerSecond != nil {
		d.Paragraph("Database %s, role %s, queryid %s, fingerprint %s", f.Database, f.User, f.QueryID, cmp.Or(f.Fingerprint, "not known"))
	}
	if f.Query != "" {
		d.SQL(f.Query)
	}
	for _, remark := range f.Remarks() {
		d.Paragraph("%s", remark)
	}
}

// describeLoad adds the arithmetic.
func (f Finding) describeLoad(d *document.Document) {
	if f.CallsPerSecond != nil {
		d.Subheading("What it costs")
		d.Paragraph("%s per second, each with %s and %s. That keeps %s of a core busy.", human.Count(*f.CallsPerSecond, "call"),
			human.Count(*f.RowsPerCall, "row"), human.Count(*f.PagesPerCall, "page"), human.Percent(*f.BusyCores))
		if f.SpanRank > 0 {
			d.Paragraph("It is number %d by total span time, and is sent by %s.", f.SpanRank, strings.Join(f.Services, ", "))
		}
		if len(f.Clients) > 0 {
			d.Paragraph("Its clients' application_name: %s.", strings.Join(f.Clients, ", "))
		}
	}
	if len(f.Relations) > 0 {
		d.Subheading("Where the pages go")
		describeRelations(d, f.Relations)
	}
	f.DescribeAgreement(d)
}

// DescribeAgreement adds whether the statement's counters agree with its tables'.
func (f Finding) DescribeAgreement(d *document.Document) {
	if f.ExplainedRatio != nil {
		d.Subheading("Whether the numbers agree")
		d.Paragraph("%s", f.Agreement())
	}
	for _, other := range f.OtherReaders {
		d.Item("%s per second by queryid %s", human.Count(other.PagesPerSecond, "page"), other.QueryID)
		d.SQL(other.Query)
	}
}

func describeRelations(d *document.Document, relations []Relation) {
	for i, r := range relations {
		switch {
		case i == shownRelations:
			d.Item("and others")
			return
		case r.PagesPerCall > 0:
			d.Item("%s: %s", r.Title(), human.Count(r.PagesPerCall, "page"))
		default:
			d.Item("%s: %s and %s per second", r.Title(), human.Count(r.HitsPerSecond, "hit"), human.Count(r.ReadsPerSecond, "read"))
		}
	}
}

// Conclusions adds the cause, the fix and its proof.
func (f Finding) Conclusions(d *document.Document) {
	d.Subheading("Why")
	if f.InnerQuery != "" {
		d.Paragraph("The work is done by this query inside it:")
		d.SQL(f.InnerQuery)
	}
	for _, c := range f.Causes {
		d.Item("%s. %s", c.Title, c.Evidence)
	}
	if f.Fix != nil {
		d.Subheading("The fix")
		f.Fix.describe(d)
	} else if len(f.Causes) > 0 && f.Causes[0].Code == advise.Unknown {
		d.Subheading("The fix")
		why := "No SQL is given, because without the cause it would be a guess."
		if slices.ContainsFunc(f.Notes, func(note string) bool { return strings.Contains(note, "--prove ") }) {
			why += " The notes say whether --prove can look for a fix, and what it takes."
		}
		d.Paragraph("%s", why)
	}
	list(d, "To keep it cured", f.Upkeep)
	list(d, "Notes", f.Notes)
}

func list(d *document.Document, title string, items []string) {
	if len(items) > 0 {
		d.Subheading("%s", title)
	}
	for _, item := range items {
		d.Item("%s", item)
	}
}

func (r *Diagnosis) describeDeadRows(d *document.Document) {
	if len(r.DeadRows) == 0 && r.OldestSnapshot == nil {
		return
	}
	d.Heading(document.Caution, "Dead rows and the oldest snapshot")
	for _, t := range r.DeadRows {
		d.Item("%s.%s in database %s has %s and %s.", t.Schema, t.Table, t.Database, human.Count(float64(t.Dead), "dead row"), human.Count(float64(t.Live), "live one"))
	}
	if h := r.OldestSnapshot; h != nil {
		d.Paragraph("The oldest snapshot is %s old, and is held by %s. Vacuum cannot remove rows that have died since. %s",
			human.Count(float64(h.Transactions), "transaction"), h.who, h.Advice)
	} else {
		d.Paragraph("No snapshot was held through the window, so vacuum can remove them.")
	}
}
