package report

import (
	"fmt"
	"strings"

	"github.com/pgflatline/pgflatline/internal/document"
	"github.com/pgflatline/pgflatline/internal/human"
)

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
	fix.describeProof(d)
	for _, trial := range fix.Tried {
		if trial.Pages != nil {
			d.Item("Tried %s: %s", trial.Change, human.Count(*trial.Pages, "page"))
		} else {
			d.Item("Tried %s: %s", trial.Change, trial.Error)
		}
	}
	list(d, "Before you apply it", fix.Warnings)
	if len(fix.Undo) > 0 {
		d.Subheading("To undo it")
		d.SQL(fix.Undo...)
	}
}

func (fix *Fix) describeProof(d *document.Document) {
	if fix.PagesBefore == nil {
		if len(fix.SQL)+len(fix.Changes) > 0 {
			d.Status(document.Caution, "Unproved.", "This fix follows from the catalogs and the counters, and was not measured.")
		}
		return
	}
	where := "a copy of all " + human.Count(float64(*fix.CopiedRows), "row")
	if fix.Sampled {
		where = "a sample of " + human.Count(float64(*fix.CopiedRows), "row")
	}
	if fix.Generated {
		where = human.Count(float64(*fix.CopiedRows), "generated row")
	}
	if fix.GuessedValues {
		where += ", with guessed values"
	}
	if fix.Status == NothingHelped {
		d.Status(document.Caution, "Not proved.", "On %s, the statement costs %s, and nothing that was tried halves that.", where, human.Count(*fix.PagesBefore, "page"))
		return
	}
	text := fmt.Sprintf("On %s: %s before, %s after.", where, human.Count(*fix.PagesBefore, "page"), human.Number(*fix.PagesAfter))
	if !*fix.SameResults {
		text += " The rows differ, as they may under a LIMIT without a full ORDER BY."
	}
	if fix.IndexBytes > 0 {
		text += " Index size: " + human.Bytes(float64(fix.IndexBytes)) + "."
	}
	switch fix.Status {
	case Proved:
		d.Status(document.Good, "Proved.", "%s", text)
	case ProvedInPart:
		d.Status(document.Caution, "Proved in part.", "%s With the fix, the poll still fails: %s.", text, strings.Join(fix.StillFails, "; "))
	case Helps:
		d.Status(document.Caution, "Not proved.", "%s That helps, but a proof needs a cut to a tenth.", text)
	default:
		d.Status(document.Caution, "Unproved.", "%s The notes say why that is no proof.", text)
	}
}
