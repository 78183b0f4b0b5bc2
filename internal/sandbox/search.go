package sandbox

import (
	"context"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Result is the outcome of a search.
type Result struct {
	// Best is nil if nothing halves the pages.
	Best *Trial
	// IfDropped cuts the pages to a tenth, but only without one of the table's indexes. It is nil if Best does as much.
	IfDropped *Trial
	// Before is the cost without a fix, measured again at the end.
	Before float64
	// SameResults says whether Best returned the same rows, of which there were Rows.
	SameResults bool
	Rows        int64
	// Tried has each candidate with its best addition. Unfinished is set if the time ran out first.
	Tried      []Trial
	Unfinished bool
	// Without a Best, CasesCured counts the sets of guessed values, of Cases, that the diagnosis's unproved fix cures.
	Cases, CasesCured int
}

type search struct {
	*Copy
	baseline        *Baseline
	source          *query.Statement
	cases           [][]query.Value
	best, ifDropped *Trial
}

// Search tries a diagnosis's candidates, and keeps the simplest that cures the query for every case and plan of the baseline.
// source is the statement that has the query.
func (c *Copy) Search(ctx context.Context, source *query.Statement, b *Baseline, d advise.Diagnosis) (result Result, err error) {
	s := &search{Copy: c, baseline: b, source: source, cases: b.cases}
	if len(s.cases) == 0 {
		s.cases = [][]query.Value{b.closest}
	}
	result.Before = b.Pages
	candidates := d.Candidates
	if len(d.Additions) > 0 { // an addition may do without a new index
		candidates = append(slices.Clone(candidates), advise.Fix{})
	}
	for _, candidate := range candidates {
		if s.best.endsSearch(b.Pages) {
			break
		}
		if result.Unfinished = c.lateFor(0.7); result.Unfinished {
			break
		}
		trial, err := s.tryCandidate(ctx, candidate, d.Additions)
		if failsOneTrial(ctx, err) {
			trial = &Trial{Fix: candidate, Err: err}
		} else if err != nil {
			return result, err
		}
		if trial != nil {
			result.Tried = append(result.Tried, *trial)
		}
	}
	switch {
	case s.best != nil:
		err = s.confirm(ctx, &result)
	case c.untried != nil: // so it is not known that nothing helps
		err = c.untried
	case len(s.cases) > 1 && d.Fix != nil && len(d.Fix.Indexes) > 0 && !result.Unfinished:
		result.Cases = len(s.cases)
		result.CasesCured, err = s.casesCured(ctx, *d.Fix)
	}
	if result.Best == nil || !result.Best.CutsToATenth(result.Before) {
		result.IfDropped = s.ifDropped
	}
	return result, err
}

func (s *search) casesCured(ctx context.Context, fix advise.Fix) (cured int, err error) {
	err = s.undone(ctx, func() error {
		if err := s.apply(ctx, fix); err != nil {
			return err
		}
		for _, values := range s.cases {
			m, err := s.measure(ctx, s.baseline.statement, values, lasting, settingsOf(fix))
			if err != nil {
				return err
			}
			if m.Pages*provedCut <= s.baseline.Pages {
				cured++
			}
		}
		return nil
	})
	if failsOneTrial(ctx, err) {
		return 0, nil
	}
	return cured, err
}

// tryCandidate builds a candidate once, tries it alone and then with each addition, and returns its best trial.
func (s *search) tryCandidate(ctx context.Context, candidate advise.Fix, additions []advise.Fix) (best *Trial, err error) {
	err = s.undone(ctx, func() error {
		st, err := s.rewritten(ctx, s.source, s.baseline.statement, candidate)
		if err == nil {
			err = s.apply(ctx, candidate)
		}
		for n, addition := range slices.Concat([]advise.Fix{{}}, additions) {
			rank, fix := 2*n, candidate.With(addition)
			if len(candidate.Indexes) == 0 && n > 0 {
				rank-- // without an index it is the simpler
			}
			if err != nil || (s.best.cures(s.baseline.Pages) && s.best.rank <= rank) {
				break
			}
			if fix.Summary() == "" {
				continue
			}
			var trial *Trial
			var ignored bool
			err = s.undone(ctx, func() (err error) {
				if err = s.apply(ctx, addition); err == nil {
					trial, ignored, err = s.tryPlans(ctx, st, fix, rank)
				}
				return err
			})
			if n > 0 && failsOneTrial(ctx, err) {
				err = nil
			} else if err == nil {
				if best == nil || trial.betterThan(best, s.baseline.Pages) {
					best = trial
				}
				if trial.grade(s.baseline.Pages) > 0 && (s.best == nil || trial.betterThan(s.best, s.baseline.Pages)) {
					s.best = trial
				}
				if fix.Drop != nil && trial.CutsToATenth(s.baseline.Pages) && (s.ifDropped == nil || trial.Pages*leastCut <= s.ifDropped.Pages) {
					s.ifDropped = trial
				}
				if !ignored {
					break // an addition can only get the planner to choose the index
				}
			}
		}
		return err
	})
	return best, err
}

// tryPlans measures a fix under custom plans, and then under the generic one if the client may get that.
// If only that one fails, the fix gains the setting that rules it out. ignored is set if the planner passed the fix's indexes over.
func (s *search) tryPlans(ctx context.Context, st *statement, fix advise.Fix, rank int) (trial *Trial, ignored bool, err error) {
	trial = &Trial{Fix: fix, rank: rank}
	if trial.Pages, ignored, err = s.worst(ctx, st, fix, custom); err != nil || !trial.helps(s.baseline.Pages) || !s.mayBeGeneric() {
		return trial, ignored, err
	}
	pages, _, err := s.worst(ctx, st, fix, lasting)
	without := &Trial{Fix: fix, rank: rank, Pages: max(pages, trial.Pages)}
	with := &Trial{Fix: fix.With(advise.Fix{Settings: []advise.Setting{advise.CustomPlans}}), rank: rank + 1, Pages: trial.Pages}
	if f := st.Function; (f == nil || f.Language != "sql") && with.betterThan(without, s.baseline.Pages) {
		return with, ignored, err
	}
	return without, ignored, err
}

func (s *search) mayBeGeneric() bool {
	return s.baseline.Generic || (!s.baseline.Reproduced() && len(s.baseline.statement.types) > 0)
}

// worst returns the most pages of any case. It stops at the first case that the fix does not help.
func (s *search) worst(ctx context.Context, st *statement, fix advise.Fix, plan planning) (pages float64, ignored bool, err error) {
	for _, values := range s.cases {
		m, err := s.measure(ctx, st, values, plan, settingsOf(fix))
		if err != nil {
			return 0, false, err
		}
		if m.Pages >= pages {
			pages, ignored = m.Pages, !usesTrialIndex(m.Plan)
		}
		if pages*leastCut > s.baseline.Pages {
			break
		}
	}
	return pages, ignored, nil
}

func usesTrialIndex(plan stats.Plan) bool {
	return slices.ContainsFunc(plan.Scans, func(scan stats.PlanScan) bool {
		return slices.ContainsFunc(scan.Indexes, func(name string) bool { return strings.HasPrefix(name, trialPrefix) })
	})
}

// confirm measures before and after once more, since a baseline drifts as rolled-back trials leave dead rows. One transaction gives both the same now().
func (s *search) confirm(ctx context.Context, result *Result) error {
	st, values, plan := s.baseline.statement, s.cases[0], custom
	if !s.baseline.Custom && s.mayBeGeneric() {
		plan = lasting
	}
	return s.undone(ctx, func() error {
		before, err := s.measure(ctx, st, values, plan, s.baseline.steering)
		if err != nil {
			return err
		}
		old, err := s.digest(ctx, st, values, nil)
		if err != nil {
			return err
		}
		if st, err = s.rewritten(ctx, s.source, st, s.best.Fix); err != nil {
			return err
		}
		if err := s.apply(ctx, s.best.Fix); err != nil {
			return err
		}
		if s.best.IndexBytes, err = s.trialBytes(ctx); err != nil {
			return err
		}
		after, err := s.measure(ctx, st, values, plan, settingsOf(s.best.Fix))
		if err != nil {
			return err
		}
		changed, err := s.digest(ctx, st, values, settingsOf(s.best.Fix))
		s.best.Pages = max(s.best.Pages, after.Pages)
		result.Before, result.SameResults, result.Rows = min(before.Pages, s.baseline.Pages), changed == old, old.rows
		if s.best.helps(result.Before) {
			result.Best = s.best
		}
		return err
	})
}
