package diagnose

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// reportFix says what is known, even if the time ran out.
func (r *rehearsal) reportFix() {
	if r.diagnosed == nil {
		return
	}
	f := &report.Finding{Database: sqltext.Printable(r.Database), User: sqltext.Printable(r.Role), Fingerprint: sqltext.FingerprintOf(r.Statement.Source.SQL).Label(), Query: r.poll.Query}
	r.poll.Finding = f
	f.SetAdvice(r.diagnosed.diagnosis.Advice())
	defer func() {
		if f.Fix != nil && f.Fix.Status != report.Proved {
			f.Fix.Advice = append(f.Fix.Advice, slices.DeleteFunc(r.dropAdvice, func(line string) bool { return slices.Contains(f.Fix.Advice, line) })...)
		}
	}()
	c := r.bestCure()
	if c == nil {
		if c = r.diagnosed; len(r.cures) > 0 {
			f.Fix, f.Upkeep = &report.Fix{Status: report.NothingHelped, Advice: r.tradeOffs(), Proved: new(false)}, nil
			r.noteOrder(f, r.uncured(r.cures[0]))
		} else if len(c.result.Tried) > 0 {
			f.Fix = &report.Fix{Status: report.NothingHelped, Advice: nextSteps(c.diagnosis, c.baseline, c.result), Proved: new(false),
				PagesBefore: &c.result.Before, CopiedRows: &c.rows, Generated: true, Tried: trialsOf(c.diagnosis, c.result)}
			f.Upkeep = nil
			r.noteOrder(f, []*situation{c.situation})
		}
		return
	}
	causes := slices.Clone(r.diagnosed.diagnosis.Causes)
	for _, cause := range c.diagnosis.Causes {
		if !slices.ContainsFunc(causes, func(have advise.Cause) bool { return have.Code == cause.Code || cause.Code == advise.Unknown }) {
			cause.Evidence = c.situation.result.Title() + ": " + cause.Evidence
			causes = append(causes, cause)
		}
	}
	f.SetCauses(causes...)
	f.SetFix(c.diagnosis.Script(c.result.Best.Fix, advise.Measured))
	r.reportProof(f, c)
}

// reportProof gives the figures of the costliest situation that the fix cures.
func (r *rehearsal) reportProof(f *report.Finding, c *cure) {
	trial, before, rows := *c.result.Best, c.result.Before, c.rows
	var prepared *float64
	for _, s := range r.situations {
		runs, at := c.runs[s], r.over(s, s.runs)
		if runs == nil {
			continue
		}
		if last := len(runs) - 1; s.ways[last].Prepared && (prepared == nil || runs[last].Pages > *prepared) {
			prepared = &runs[last].Pages
		}
		if s.result.PagesWithFix = &runs[0].Pages; at >= 0 && (s == c.situation || (s.batch == nil && r.curesIn(c, s))) && rows == c.rows {
			before, trial.Pages = s.runs[at].Pages, runs[at].Pages
			if s.batch == nil {
				rows = int64(r.Limits.MaxRows)
			}
		}
	}
	for _, result := range r.poll.Rehearsals {
		if result.Name == report.GenericPlan {
			result.PagesWithFix = prepared
		}
	}
	fix := f.Fix
	fix.PagesBefore, fix.PagesAfter, fix.SameResults, fix.CopiedRows, fix.Generated = &before, &trial.Pages, &c.result.SameResults, &rows, true
	for _, s := range r.uncured(c) {
		fix.StillFails = append(fix.StillFails, s.result.Title())
	}
	switch {
	case len(fix.StillFails) > 0:
		fix.Status = report.ProvedInPart
		r.noteOrder(f, r.uncured(c))
	case len(c.runs) < len(r.situations) || r.poll.Error != "":
		f.Note("Not proved: the fix was not tried in every rehearsal.")
	case trial.CutsToATenth(before):
		fix.Status = report.Proved
	default:
		fix.Status = report.Helps
	}
	fix.Proved = new(fix.Status == report.Proved)
}

func (r *rehearsal) noteOrder(f *report.Finding, uncured []*situation) {
	onTime := func(s *situation) bool { return s.batch != nil && s.batch.Kind != rowgen.OtherQueue }
	if column := r.generated.Plan.UnorderedDue; column != "" && slices.ContainsFunc(uncured, onTime) {
		f.Note("One index cannot both skip the rows that are not due and return the others in this ORDER BY. "+
			"Sort by %s first, or keep rows in a state that the poll does not ask for until they are due.", sqltext.QuoteName(column))
	}
}

// tradeOffs says where each fix leaves the poll over the limit.
func (r *rehearsal) tradeOffs() []string {
	lines := []string{"No index or setting that was tried passes every rehearsal."}
	for _, c := range r.cures {
		if uncured := r.uncured(c); len(uncured) > 0 && c.runs[uncured[0]] != nil {
			lines = append(lines, sqltext.Printable(fmt.Sprintf("Tried %s. That cures %q, but %q then takes %s.", c.diagnosis.Describe(c.result.Best.Fix),
				c.situation.result.Title(), uncured[0].result.Title(), human.Count(mostPages(c.runs[uncured[0]]), "page"))))
		}
	}
	return lines
}
