package diagnose

import (
	"context"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A cure is the fix that was found in one situation, with what it costs in each.
// An index that cures the history can still read a whole backlog, so it is tried in all of them.
type cure struct {
	situation *situation
	diagnosis advise.Diagnosis
	baseline  *sandbox.Baseline
	result    sandbox.Result
	rows      int64
	// runs has nil for a situation in which the server refused the fix.
	runs map[*situation][]sandbox.Run
}

func (r *rehearsal) curesIn(c *cure, s *situation) bool {
	return c.runs[s] != nil && r.over(s, c.runs[s]) < 0
}

// uncured returns the situations in which a cure was tried, and leaves the poll over the limit.
func (r *rehearsal) uncured(c *cure) []*situation {
	return slices.DeleteFunc(slices.Clone(r.situations), func(s *situation) bool {
		_, tried := c.runs[s]
		return !tried || r.curesIn(c, s)
	})
}

// tryCures measures those that have not been tried in the present situation.
func (r *rehearsal) tryCures(ctx context.Context, s *situation, cures ...*cure) error {
	for _, c := range cures {
		if _, tried := c.runs[s]; !tried {
			runs, err := r.generated.Try(ctx, c.result.Best.Fix, s.ways)
			if err != nil {
				return err
			}
			c.runs[s] = runs
		}
	}
	return nil
}

// seekCure searches for a fix in the present situation, unless it needs none, or one that is known will do.
func (r *rehearsal) seekCure(ctx context.Context, s *situation) error {
	if err := r.tryCures(ctx, s, r.cures...); err != nil {
		return err
	}
	at := r.over(s, s.runs)
	if at < 0 || slices.ContainsFunc(r.cures, func(c *cure) bool { return r.curesIn(c, s) }) {
		return nil
	}
	c, err := r.diagnose(ctx, s, at)
	if err != nil || len(c.diagnosis.Candidates)+len(c.diagnosis.Additions) == 0 {
		return err
	}
	if c.baseline, c.result, err = r.generated.Cure(ctx, s.runs[at], r.Evidence, c.diagnosis); err != nil || c.result.Best == nil {
		return err
	}
	r.cures = append(r.cures, c)
	return r.tryCures(ctx, s, c)
}

func (r *rehearsal) diagnose(ctx context.Context, s *situation, at int) (c *cure, err error) {
	last := len(s.runs) - 1
	if r.Evidence, err = r.generated.Evidence(ctx, r.Evidence, s.runs[at], s.ways[last].Prepared); err != nil {
		return nil, err
	}
	c = &cure{situation: s, diagnosis: advise.Diagnose(r.Evidence), rows: r.generated.Rows, runs: map[*situation][]sandbox.Run{}}
	if r.diagnosed == nil || s.batch == nil {
		r.diagnosed = c
	}
	return c, nil
}

// completeCures looks at the history last, since a backlog's cure most often cures it too. It then tries
// the cures in the situations that came before them, and if none cures all, all of them together.
func (r *rehearsal) completeCures(ctx context.Context) error {
	if len(r.situations) > 0 && r.situations[0].batch == nil {
		history := r.situations[0]
		if err := r.seekCure(ctx, history); err != nil {
			return err
		}
		if at := r.over(history, history.runs); at >= 0 && r.diagnosed.situation != history {
			if _, err := r.diagnose(ctx, history, at); err != nil {
				return err
			}
		}
	}
	if err := r.tryEverywhere(ctx); err != nil || len(r.cures) < 2 || r.curesAll(r.bestCure()) {
		return err
	}
	all := *r.cures[0]
	trial := *all.result.Best
	for _, c := range r.cures[1:] {
		trial.Fix, trial.IndexBytes = trial.Fix.With(c.result.Best.Fix), trial.IndexBytes+c.result.Best.IndexBytes
	}
	all.result.Best, all.runs = &trial, map[*situation][]sandbox.Run{}
	r.cures = append(r.cures, &all)
	return r.tryEverywhere(ctx)
}

func (r *rehearsal) tryEverywhere(ctx context.Context) error {
	for _, s := range r.situations {
		if r.curesAll(r.bestCure()) {
			break
		}
		try := func() error { return r.tryCures(ctx, s, r.cures...) }
		var err error
		switch {
		case !slices.ContainsFunc(r.cures, func(c *cure) bool { _, tried := c.runs[s]; return !tried }):
		case s.batch == nil:
			err = try()
		default:
			err = r.generated.WithBacklog(ctx, s.batch, try)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// bestCure is the first of those that cure the history, and then the most situations, or nil.
// One that does not cure them all must not drop an index, and must cure the history to be allowed to spoil another situation.
func (r *rehearsal) bestCure() (best *cure) {
	most := 0
	for _, c := range r.cures {
		uncured := r.uncured(c)
		score := len(c.runs) - len(uncured)
		switch history := r.situations[0]; {
		case len(uncured) > 0 && c.result.Best.Fix.Drop != nil:
			continue
		case history.batch == nil && r.over(history, history.runs) >= 0 && r.curesIn(c, history):
			score += len(r.situations)
		case slices.ContainsFunc(uncured, func(s *situation) bool { return r.over(s, s.runs) < 0 }):
			continue
		}
		if score > most {
			best, most = c, score
		}
	}
	return best
}

// curesAll reports whether a cure was tried in every situation, and works in each.
func (r *rehearsal) curesAll(c *cure) bool {
	return c != nil && len(c.runs) == len(r.situations) && len(r.uncured(c)) == 0
}

// reportFix says what is known, even if the time ran out.
func (r *rehearsal) reportFix() {
	if r.diagnosed == nil {
		return
	}
	f := &report.Finding{Database: sqltext.Printable(r.Database), User: sqltext.Printable(r.Role), Fingerprint: sqltext.FingerprintOf(r.Statement.Source.SQL).Label(), Query: r.poll.Query}
	r.poll.Finding = f
	f.SetAdvice(r.diagnosed.diagnosis.Advice())
	defer noteOwnRole(f, "rehearse")
	c := r.bestCure()
	if c == nil {
		if c = r.diagnosed; len(r.cures) > 0 {
			f.Fix, f.Upkeep = &report.Fix{Status: report.NothingHelped, Advice: []string{"Each fix that was tried cures one rehearsal and spoils another."}, Proved: new(false)}, nil
			r.noteOrder(f, r.uncured(r.cures[0]))
		} else if len(c.result.Tried) > 0 {
			f.Fix = &report.Fix{Status: report.NothingHelped, Advice: nextSteps(c.diagnosis, c.baseline), Proved: new(false),
				PagesBefore: &c.result.Before, CopiedRows: &c.rows, Generated: true, Tried: trialsOf(c.result)}
			f.Upkeep = nil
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
	f.SetFix(c.diagnosis.Script(c.result.Best.Fix, true))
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
