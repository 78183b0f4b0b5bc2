package sandbox

import (
	"context"
	"slices"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/query"
)

// A Result is the outcome of a search.
type Result struct {
	// Best is nil if nothing halves the pages of one situation without spoiling another.
	Best *Trial
	// IfDropped passes, but only without one of the table's indexes. It may be nil.
	IfDropped *Trial
	// Tried has each candidate with its best addition. Unfinished is set if the time ran out first.
	Tried      []*Trial
	Unfinished bool
}

type search struct {
	*Copy
	Result
	source                *query.Statement
	situations            []*Situation
	candidates, additions []fix.Candidate
	// finalists were each the best in one situation.
	finalists []*Trial
	// spent has the positions of the candidates that have been finalists.
	spent map[int]bool
}

// Search looks for the simplest candidate that keeps every call of every situation within its limit. A candidate may be
// tried with one of the additions. source is the statement that has the calls' queries.
func (c *Copy) Search(ctx context.Context, source *query.Statement, situations []*Situation, candidates, additions []fix.Candidate) (Result, error) {
	s := &search{Copy: c, source: source, situations: situations, candidates: candidates, additions: additions, spent: map[int]bool{}}
	if len(additions) > 0 { // an addition may do without a new index
		s.candidates = append(slices.Clone(candidates), fix.Candidate{})
	}
	// A finalist that spoils another situation gives way to the candidates after it.
	const rounds = 3
	for range rounds {
		if err := s.round(ctx); err != nil || s.Best != nil || s.Unfinished {
			return s.Result, err
		}
		if len(s.finalists) == 0 {
			break
		}
		s.finalists = nil
	}
	return s.Result, c.untried // if a limit kept a trial from running, it is not known that nothing helps
}

// round gives each situation all its trials at once, since changing the rows is slow.
func (s *search) round(ctx context.Context) error {
	for _, situation := range s.situations {
		if situation.Failing() < 0 {
			continue
		}
		if err := situation.enter(ctx, func() error { return s.findFinalist(ctx, situation) }); err != nil {
			return err
		}
	}
	err := s.tryFinalistsEverywhere(ctx)
	if err == nil && len(s.situations) > 1 && !slices.ContainsFunc(s.finalists, s.passesAll) {
		s.combineFinalists()
		err = s.tryFinalistsEverywhere(ctx)
	}
	for _, t := range s.finalists {
		if score := t.score(s.situations); score >= 0 && (s.Best == nil || score > s.Best.score(s.situations)) {
			s.Best = t
		}
	}
	return err
}

func (s *search) passesAll(t *Trial) bool {
	return !slices.ContainsFunc(s.situations, func(situation *Situation) bool { return !t.Passes(situation) })
}

// findFinalist goes through the candidates, unless the finalist of another situation passes this one too.
func (s *search) findFinalist(ctx context.Context, situation *Situation) (err error) {
	if err := s.tryFinalists(ctx, situation); err != nil || slices.ContainsFunc(s.finalists, func(t *Trial) bool { return t.Passes(situation) }) {
		return err
	}
	var best *Trial
	var bestAt int
	for n, candidate := range s.candidates {
		if s.spent[n] {
			continue
		}
		if best.cures(situation) && best.rank == 0 {
			break
		}
		if s.Unfinished = s.lateFor(0.7); s.Unfinished {
			break
		}
		trial, err := s.tryWithAdditions(ctx, situation, candidate, best)
		if failsOneTrial(ctx, err) {
			trial = &Trial{Candidate: candidate, Err: err, FoundIn: situation}
		} else if err != nil {
			return err
		}
		if trial == nil {
			continue
		}
		if s.Tried = append(s.Tried, trial); trial.grade(situation) > 0 && trial.betterThan(best, situation) {
			best, bestAt = trial, n
		}
	}
	if best == nil {
		return nil
	}
	s.spent[bestAt] = true
	if err = s.confirm(ctx, best); err == nil && best.Worst(situation)*leastCut <= best.PagesBefore {
		s.finalists = append(s.finalists, best)
	}
	return err
}

// tryWithAdditions builds a candidate once, and returns its best trial. It tries only what could be simpler than a cure that is known.
func (s *search) tryWithAdditions(ctx context.Context, situation *Situation, candidate fix.Candidate, known *Trial) (best *Trial, err error) {
	err = s.withCandidate(ctx, candidate, func() error {
		for n, addition := range slices.Concat([]fix.Candidate{{}}, s.additions) {
			trial := &Trial{Candidate: candidate.With(addition), FoundIn: situation, rank: 2 * n}
			if len(candidate.Indexes) == 0 && n > 0 {
				trial.rank-- // without an index it is the simpler
			}
			if best.cures(situation) || (known.cures(situation) && known.rank <= trial.rank) {
				break
			}
			if !trial.CanBeTried() {
				continue
			}
			var usedIndex bool
			err := s.withCandidate(ctx, addition, func() (err error) {
				if trial, usedIndex, err = s.tryPlans(ctx, trial); err == nil && usedIndex && trial.grade(situation) > 0 && trial.betterThan(known, situation) {
					if trial.CloseCall, err = s.isCloseCall(ctx, trial); trial.CloseCall {
						usedIndex, trial.rank = false, trial.rank+2*(len(s.additions)+1) // any safer trial comes first
					}
				}
				if err == nil && trial.betterThan(known, situation) {
					trial, err = s.sparingNeighbours(ctx, trial)
				}
				return err
			})
			if n > 0 && failsOneTrial(ctx, err) {
				continue
			} else if err != nil {
				return err
			}
			if trial.betterThan(best, situation) {
				best = trial
			}
			if trial.Drop != nil && trial.Passes(situation) && s.IfDropped == nil {
				s.IfDropped = trial
			}
			if usedIndex {
				break // an addition can only get the planner to choose the index
			}
		}
		return nil
	})
	return best, err
}

// tryPlans adds the setting that rules a generic plan out, if only that plan keeps a trial from being better.
func (s *search) tryPlans(ctx context.Context, trial *Trial) (best *Trial, usedIndex bool, err error) {
	situation := trial.FoundIn
	worst, err := s.measureTrial(ctx, trial, situation, true)
	if err == nil && worst.Prepared && !trial.cures(situation) && s.mayForceCustomPlans(trial) {
		forced := trial.with(&Trial{Candidate: fix.Candidate{Settings: []fix.Setting{fix.CustomPlans}}, rank: 1})
		if forcedWorst, err := s.measureTrial(ctx, forced, situation, true); err != nil || forced.betterThan(trial, situation) {
			return forced, usesTrialIndex(forcedWorst.measurement.Plan), err
		}
	}
	return trial, usesTrialIndex(worst.measurement.Plan), err
}

// mayForceCustomPlans is false for a function in SQL, whose plan no setting changes.
func (s *search) mayForceCustomPlans(t *Trial) bool {
	return !slices.Contains(t.Settings, fix.CustomPlans) &&
		!slices.ContainsFunc(t.FoundIn.Calls[0].queries, func(q boundQuery) bool { return q.Function != nil && q.Function.Language == "sql" })
}

// measureTrial runs a situation's calls on a copy that has the trial's indexes, and returns the costliest.
func (s *search) measureTrial(ctx context.Context, t *Trial, situation *Situation, untilNoHelp bool) (worst Call, err error) {
	if t.Pages == nil {
		t.Pages = map[*Situation][]float64{}
	}
	for _, call := range situation.Calls {
		if call, err = s.measureCall(ctx, s.source, call, t.Candidate); err != nil {
			return worst, err
		}
		if t.Pages[situation] = append(t.Pages[situation], call.Pages); len(t.Pages[situation]) == 1 || call.Pages > worst.Pages {
			worst = call
		}
		if untilNoHelp && !t.helps(situation) {
			break
		}
	}
	return worst, nil
}

// with returns both trials together, yet to be measured.
func (t Trial) with(other *Trial) *Trial {
	t.Candidate, t.IndexBytes, t.rank, t.Pages = t.With(other.Candidate), t.IndexBytes+other.IndexBytes, t.rank+other.rank, map[*Situation][]float64{}
	return &t
}

// combineFinalists adds all of them together, and each without a generic plan.
func (s *search) combineFinalists() {
	found := slices.Clone(s.finalists)
	if len(found) > 1 {
		all := found[0]
		for _, t := range found[1:] {
			all = all.with(t)
		}
		s.finalists = append(s.finalists, all)
	}
	for _, t := range found {
		if s.mayForceCustomPlans(t) && slices.ContainsFunc(t.FoundIn.Calls, func(call Call) bool { return call.Prepared }) {
			s.finalists = append(s.finalists, t.with(&Trial{Candidate: fix.Candidate{Settings: []fix.Setting{fix.CustomPlans}}}))
		}
	}
}

func (s *search) tryFinalistsEverywhere(ctx context.Context) error {
	for _, situation := range s.situations {
		untried := slices.ContainsFunc(s.finalists, func(t *Trial) bool { _, tried := t.Pages[situation]; return !tried })
		if !untried || slices.ContainsFunc(s.finalists, s.passesAll) {
			continue
		}
		if err := situation.enter(ctx, func() error { return s.tryFinalists(ctx, situation) }); err != nil {
			return err
		}
	}
	return nil
}

// tryFinalists leaves one that the server refuses with no pages, which fails the situation.
func (s *search) tryFinalists(ctx context.Context, situation *Situation) error {
	for _, t := range s.finalists {
		if _, tried := t.Pages[situation]; tried {
			continue
		}
		t.Pages[situation], s.untried = nil, nil
		err := s.withCandidate(ctx, t.Candidate, func() error {
			_, err := s.measureTrial(ctx, t, situation, false)
			return err
		})
		if failsOneTrial(ctx, err) {
			err = s.untried
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// confirm measures the costliest call again before and after, since a baseline drifts as rolled-back trials leave dead rows.
// One transaction gives both the same now().
func (s *search) confirm(ctx context.Context, t *Trial) error {
	situation := t.FoundIn
	at := max(situation.Failing(), 0)
	call := situation.Calls[at]
	q := call.queries[call.costliest]
	return s.withRollback(ctx, func() error {
		before, err := s.measureCall(ctx, s.source, call, fix.Candidate{})
		if err != nil {
			return err
		}
		old, err := s.digest(ctx, q.statement, q.values, nil)
		if err != nil {
			return err
		}
		return s.withCandidate(ctx, t.Candidate, func() (err error) {
			if t.IndexBytes, err = s.trialBytes(ctx); err != nil {
				return err
			}
			after, err := s.measureCall(ctx, s.source, call, t.Candidate)
			if err != nil {
				return err
			}
			st, err := s.rewritten(ctx, s.source, q.statement, t.Candidate)
			if err != nil {
				return err
			}
			changed, err := s.digest(ctx, st, q.values, settingsOf(t.Candidate))
			t.Pages[situation][at] = max(t.Pages[situation][at], after.Pages)
			t.PagesBefore, t.SameResults = min(before.Pages, call.Pages), changed == old
			return err
		})
	})
}
