package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/document"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/human"
)

func (f *Fix) describe(d *document.Document) {
	advice, sql, undo := f.Advice, f.SQL, f.Undo
	if f.toFillIn != nil {
		advice = f.toFillIn.Remarks
		sql, undo = f.toFillIn.WithPlaceholders()
	}
	for _, paragraph := range advice {
		d.Paragraph("%s", paragraph)
	}
	warnings := f.Warnings
	if len(sql) > 0 && len(warnings) > 0 && warnings[0] == fix.WhereToRun {
		d.Paragraph("%s", fix.WhereToRun)
		warnings = warnings[1:]
	}
	if f.toFillIn != nil {
		d.Paragraph("%s", fix.FillIn)
	}
	d.SQL(sql...)
	for _, change := range f.Changes {
		d.Paragraph("In the query, replace")
		d.SQL(strings.Join(strings.Fields(change.From), " "))
		d.Paragraph("with")
		d.SQL(change.To)
	}
	f.describeProof(d)
	for _, b := range f.Backlogs {
		verdict := "holds"
		if slices.Contains(f.StillFails, b.Name) {
			verdict = "fails"
		}
		d.Item("%s, of %s: %s before, %s after. The fix %s.", b.Name, human.Count(float64(b.Rows), "row"), human.Count(b.PagesBefore, "page"), human.Number(b.PagesAfter), verdict)
	}
	for _, trial := range f.Tried {
		if trial.Pages != nil {
			d.Item("Tried %s: %s", trial.Change, human.Count(*trial.Pages, "page"))
		} else {
			d.Item("Tried %s: %s", trial.Change, trial.Error)
		}
		if trial.HarmedQuery != "" {
			d.SQL(trial.HarmedQuery)
		}
	}
	list(d, "What the fix assumes", f.Assumes)
	if len(f.OtherStatements) > 0 {
		d.Subheading("The table's other statements")
	}
	for _, other := range f.OtherStatements {
		d.Item("%s", other.Summary())
		if other.Query != "" {
			d.SQL(other.Query)
		}
	}
	list(d, "Before you apply it", warnings)
	if len(undo) > 0 {
		d.Subheading("To undo it")
		d.SQL(undo...)
	}
	if f.Lasting != nil {
		d.Subheading("The lasting fix, in its place")
		f.Lasting.describe(d)
	}
}

func (f *Fix) describeProof(d *document.Document) {
	if f.PagesBefore == nil {
		if len(f.SQL)+len(f.Changes) > 0 || f.toFillIn != nil {
			d.Status(document.Caution, "Unproved.", "This fix was not measured.")
		}
		return
	}
	where := "a copy of all " + human.Count(float64(*f.CopiedRows), "row")
	if f.Sampled {
		where = "a sample of " + human.Count(float64(*f.CopiedRows), "row")
	}
	if f.Generated {
		where = human.Count(float64(*f.CopiedRows), "generated row")
	}
	if f.GuessedValues {
		where += ", with guessed values"
	}
	if f.Status == fix.NothingHelped {
		d.Status(document.Caution, "Not proved.", "On %s, the statement costs %s, and nothing that was tried halves that in every case without making another statement worse.", where, human.Count(*f.PagesBefore, "page"))
		return
	}
	text := fmt.Sprintf("On %s: %s before, %s after.", where, human.Count(*f.PagesBefore, "page"), human.Number(*f.PagesAfter))
	if !*f.SameResults {
		text += " The rows differ, as they may under a LIMIT without a full ORDER BY."
	}
	if f.IndexBytes > 0 {
		text += " Index size: " + human.Bytes(float64(f.IndexBytes)) + "."
	}
	switch f.Status {
	case fix.Proved:
		d.Status(document.Good, "Proved.", "%s", text)
	case fix.ProvedInPart:
		d.Status(document.Caution, "Proved in part.", "%s With the fix, the poll still fails: %s.", text, strings.Join(f.StillFails, "; "))
	case fix.Helps:
		d.Status(document.Caution, "Not proved.", "%s That helps, but a proof needs a cut to a tenth.", text)
	default:
		d.Status(document.Caution, "Unproved.", "%s The notes say why that is no proof.", text)
	}
}

// Summary names the statement, and says what the fix does to it.
func (o OtherStatement) Summary() string {
	name := "Another poll"
	if o.QueryID != "" {
		name = "Queryid " + o.QueryID
	}
	if o.NotMeasured != "" {
		return name + " was not measured: " + o.NotMeasured
	}
	return fmt.Sprintf("%s: %s before, %s after.", name, human.Count(*o.PagesBefore, "page"), human.Number(*o.PagesAfter))
}
