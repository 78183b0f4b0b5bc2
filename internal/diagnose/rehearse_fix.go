package diagnose

import (
	"context"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sandbox"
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
	if c.baseline, c.result, err = r.generated.Cure(ctx, s.runs[at], r.Evidence, c.diagnosis); r.dropAdvice == nil {
		r.dropAdvice = dropAdvice(c.diagnosis, c.result)
	}
	if err != nil || c.result.Best == nil {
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

// completeCures looks at the history last, since a backlog's cure most often cures it too. It then tries the cures in
// the situations that came before them. If none cures all, it tries all of them together, and each without a generic plan.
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
	if err := r.tryEverywhere(ctx); err != nil || r.curesAll(r.bestCure()) {
		return err
	}
	found := slices.Clone(r.cures)
	if len(found) > 1 {
		all := found[0]
		for _, c := range found[1:] {
			all = all.with(*c.result.Best)
		}
		r.cures = append(r.cures, all)
	}
	for _, c := range found {
		if r.failsOnlyPrepared(c) {
			r.cures = append(r.cures, c.with(sandbox.Trial{Fix: advise.Fix{Settings: []advise.Setting{advise.CustomPlans}}}))
		}
	}
	return r.tryEverywhere(ctx)
}

// with returns a cure that has yet to be tried.
func (c cure) with(more sandbox.Trial) *cure {
	trial := *c.result.Best
	trial.Fix, trial.IndexBytes = trial.Fix.With(more.Fix), trial.IndexBytes+more.IndexBytes
	c.result.Best, c.runs = &trial, map[*situation][]sandbox.Run{}
	return &c
}

// failsOnlyPrepared is false for a function in SQL, whose plan no setting changes.
func (r *rehearsal) failsOnlyPrepared(c *cure) bool {
	inSQL := func(call rowgen.Call) bool { return call.Function != nil && call.Function.Language == "sql" }
	return !slices.ContainsFunc(r.generated.Calls, inSQL) && !slices.ContainsFunc(r.uncured(c), func(s *situation) bool {
		return c.runs[s] == nil || !s.ways[r.over(s, c.runs[s])].Prepared
	})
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

// bestCure is the first of those that cure the history, and then the most situations, or nil. One that does not cure
// them all may spoil a situation that passed only if it cuts the worst of them to a tenth.
func (r *rehearsal) bestCure() (best *cure) {
	most := 0
	for _, c := range r.cures {
		uncured := r.uncured(c)
		score := len(c.runs) - len(uncured)
		history := r.situations[0]
		curesHistory := history.batch == nil && r.over(history, history.runs) >= 0 && r.curesIn(c, history)
		if curesHistory {
			score += len(r.situations)
		}
		spoils := !curesHistory && slices.ContainsFunc(uncured, func(s *situation) bool { return r.over(s, s.runs) < 0 })
		if score > most && (!spoils || r.cutsTheWorst(c)) {
			best, most = c, score
		}
	}
	return best
}

func (r *rehearsal) cutsTheWorst(c *cure) bool {
	var before float64
	var after sandbox.Trial
	for _, s := range r.situations {
		if c.runs[s] == nil {
			return false
		}
		before, after.Pages = max(before, mostPages(s.runs)), max(after.Pages, mostPages(c.runs[s]))
	}
	return after.CutsToATenth(before)
}

func mostPages(runs []sandbox.Run) (pages float64) {
	for _, run := range runs {
		pages = max(pages, run.Pages)
	}
	return pages
}

// curesAll reports whether a cure was tried in every situation, and works in each.
func (r *rehearsal) curesAll(c *cure) bool {
	return c != nil && len(c.runs) == len(r.situations) && len(r.uncured(c)) == 0
}
