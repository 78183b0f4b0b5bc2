package sandbox

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// maxGuesses bounds the runs that look for values, and maxCases the sets of values that a fix must cure.
	maxGuesses = 60
	maxCases   = 5
	// maxBacklogs are the cases that may be added to those.
	maxBacklogs = 3
	// tolerance is the factor within which a copy's pages count as the real ones.
	tolerance = 2
)

// A Baseline is a query on the copy, before any fix, with the explanations of its cost that the evidence leaves.
type Baseline struct {
	// Measurement is that of the first explanation, or if there is none, of the run that came nearest.
	Measurement
	// Fit is that of every explanation that remains.
	Fit Fit
	// Custom and Generic say which plans reproduce the cost. Generic is the plan that a prepared statement settles on.
	Custom, Generic bool
	// CustomIsCostly is set if a custom plan would be no cure, even where the client is known to get another.
	CustomIsCostly bool
	// PlanCalls are the observed ones.
	PlanCalls stats.PlanCalls
	// Guessed is set if values were guessed. Ambiguous is set if the guess also had to assume that few rows match.
	Guessed, Ambiguous bool
	// Substring is set if a LIKE pattern may start with a wildcard.
	Substring bool

	// NeedsAnalyze is set if old statistics remain an explanation. PlanForced is set if the copy needs them to cost that:
	// its planner had to be held to the real plan.
	NeedsAnalyze, PlanForced bool
	// OtherPlan is set if a custom plan may be costly on the real tables but not on the copy, and old statistics do not explain that.
	OtherPlan bool

	statement *statement
	// cases are the sets of values that reproduce the cost.
	cases []guess
	// closest are the values of the run that came nearest.
	closest []query.Value
}

// Cases counts the sets of values that reproduce the cost.
func (b *Baseline) Cases() int { return len(b.cases) }

// Reproduced reports whether the copy costs what the real tables do.
func (b *Baseline) Reproduced() bool { return b.Custom || b.Generic }

// Situation has a call for each set of values that reproduces the cost, under each plan that the client may get. Each must be cut to a tenth.
func (c *Copy) Situation(b *Baseline) *Situation {
	s, cases := &Situation{Rows: c.Rows}, b.cases
	mayPrepare := b.Generic || b.PlanCalls.Generic > 0 || (!b.Reproduced() && len(b.statement.types) > 0 && !b.PlanCalls.OnlyCustom())
	if len(cases) == 0 {
		cases = []guess{{boundQuery: boundQuery{b.statement, b.closest}}}
	}
	for _, kind := range []planning{custom, settled} {
		for _, g := range cases {
			call := Call{Limit: b.Pages / provedCut, Prepared: kind == settled, queries: []boundQuery{g.boundQuery}, forcing: g.under[kind].forcing}
			if g.under[kind].fit > FitsNothing || (!b.Reproduced() && call.Prepared == mayPrepare) {
				call.Pages = b.Pages
			}
			if !call.Prepared || mayPrepare {
				s.Calls = append(s.Calls, call)
			}
		}
	}
	return s
}

// A reproduction is the search for a baseline.
type reproduction struct {
	*Copy
	*Baseline
	observed Observed
	// reading is the statement without its writes, which a wrong guess could make large.
	reading *statement
	// planner is nil if the real tables' plans are no evidence.
	planner *planner
	guesses int
	failure error
	nearest float64
}

// Reproduce looks for values, and for plans, with which the query costs on the copy what was observed.
// Each unknown parameter may be the one that rejects the rows, so it keeps a case for each that can be.
func (c *Copy) Reproduce(ctx context.Context, q *query.Query, observed Observed) (*Baseline, error) {
	st, err := c.prepare(ctx, q, false)
	if err != nil {
		return nil, err
	}
	r := &reproduction{Copy: c, Baseline: &Baseline{statement: st, PlanCalls: observed.PlanCalls, Guessed: q.UnknownValues() > 0}, observed: observed, nearest: math.Inf(1)}
	if r.Guessed && q.WritesOrLocks() {
		if r.reading, err = c.prepare(ctx, q, true); err != nil && !rejected(ctx, err) {
			return nil, err
		}
	}
	if observed.AskPlanner {
		if r.planner, err = c.planner(ctx, q); err != nil {
			return nil, err
		}
	}
	slots, err := c.slots(ctx, st)
	if err != nil {
		return nil, err
	}
	if err := r.search(ctx, slots); err != nil {
		return nil, err
	}
	if err := r.searchBacklogs(ctx, slots); err != nil {
		return nil, err
	}
	if err := r.searchSubstrings(ctx); err != nil {
		return nil, err
	}
	if err := r.searchConstants(ctx); err != nil {
		return nil, err
	}
	if math.IsInf(r.nearest, 1) {
		return nil, cmp.Or(r.failure, errors.New("no values were found with which the copy returns the observed rows"))
	}
	r.conclude()
	return r.Baseline, nil
}

// best returns the cases that fit the most evidence so far.
func (r *reproduction) best() []guess {
	return slices.DeleteFunc(slices.Clone(r.cases), func(g guess) bool { return g.fit() < r.Fit })
}

// keep adds a case, unless others fit more of the evidence. Few are kept of those that the evidence is against.
func (r *reproduction) keep(g guess) bool {
	if g.fit() < max(r.Fit, FitsCost) || (g.fit() == r.Fit && r.Fit < FitsPlan && len(r.best()) >= maxCases) {
		return false
	}
	r.cases, r.Fit = append(r.cases, g), g.fit()
	return true
}

func (r *reproduction) search(ctx context.Context, slots []*slot) error {
	// An aggregate returns its row however many match, so the first options reproduce it too.
	aggregate := r.observed.Rows >= 0.5 && slices.ContainsFunc(r.statement.Scans, func(s *query.Scan) bool { return s.Aggregated })
	// So does a test that no index can serve, if it rejects every row. The client's values may still be ones that an index helps with.
	filtered := slices.ContainsFunc(r.statement.Scans, func(s *query.Scan) bool {
		return s.Where.Has(func(t *query.Predicate) bool {
			return len(t.Keys) == 0 && !t.Immutable && t.Operand < query.Joined && len(t.Columns) > 0
		})
	})
	// found has, for each kind of plan, the sets of slots that explain the cost under it.
	var found [settled + 1][][]int
	for changed := range subsets(slots) {
		explained := func(kind planning) bool {
			return slices.ContainsFunc(found[kind], func(smaller []int) bool {
				return isSubset(smaller, changed) && (len(smaller) > 0 || (!aggregate && !filtered))
			})
		}
		for values := range r.assignments(slots, changed) {
			// A generic plan is costly with almost any values, so the search goes on for those with which a custom plan is.
			if explained(custom) {
				break
			}
			plans := r.statement.plans()
			if explained(settled) {
				plans = plans[:1]
			}
			if r.guesses >= maxGuesses || (r.Fit == FitsPlan && len(r.best()) >= maxCases) || r.lateFor(0.3) && r.guesses > 0 {
				return nil
			}
			all := slices.Concat(found[:]...)
			replace := aggregate && len(all) > 0 && len(plans) == len(r.statement.plans()) && !slices.ContainsFunc(all, func(set []int) bool { return len(set) > 0 })
			fitting, err := r.tryLimits(ctx, values, plans, replace)
			if err != nil {
				return err
			}
			for _, kind := range fitting {
				found[kind] = append(found[kind], changed)
			}
		}
	}
	return nil
}

// searchBacklogs adds the hardest cases: the equalities match many rows, and the range only just rejects them.
// The planner then expects rows where there are none, and may pass over an index that it takes for any other values.
func (r *reproduction) searchBacklogs(ctx context.Context, slots []*slot) error {
	at := slices.IndexFunc(slots, func(s *slot) bool { return s.isBound(r.statement) })
	if at < 0 || r.observed.Rows >= 0.5 {
		return nil
	}
	others, bound := slices.Delete(slices.Clone(slots), at, at+1), slots[at]
	limit, guesses := len(r.cases)+maxBacklogs, r.guesses+maxGuesses/2
	for changed := range subsets(others) {
		for values := range r.assignments(others, changed) {
			if r.guesses++; len(others) == 0 || len(r.cases) >= limit || r.guesses >= guesses || r.lateFor(0.4) {
				return nil
			}
			options, err := r.rangeOptions(ctx, r.statement, r.statement.Params[bound.params[0]], values)
			if err != nil && !rejected(ctx, err) {
				return err
			}
			if len(options) == 0 || slices.Equal(options[len(options)-1], bound.options[len(bound.options)-1]) {
				continue // no row has those values, or it is the bound of the whole table
			}
			for _, param := range bound.params {
				values[param] = query.Value{Text: options[len(options)-1][0]}
			}
			if _, err := r.tryLimits(ctx, values, r.statement.plans(), false); err != nil {
				return err
			}
		}
	}
	return nil
}

// subsets yields the sets of slots that can leave their first option, the smaller sets first.
func subsets(slots []*slot) iter.Seq[[]int] {
	const most = 4
	return func(yield func([]int) bool) {
		level := [][]int{{}}
		for size := 0; size <= most && len(level) <= 1000; size++ {
			var next [][]int
			for _, subset := range level {
				if !yield(subset) {
					return
				}
				for i, s := range slots {
					if len(s.options) > 1 && (size == 0 || i > subset[size-1]) {
						next = append(next, append(slices.Clone(subset), i))
					}
				}
			}
			level = next
		}
	}
}

func isSubset(smaller, larger []int) bool {
	return !slices.ContainsFunc(smaller, func(i int) bool { return !slices.Contains(larger, i) })
}

// assignments yields values in which the changed slots step through their other options together.
func (r *reproduction) assignments(slots []*slot, changed []int) iter.Seq[[]query.Value] {
	return func(yield func([]query.Value) bool) {
		steps := 1
		for _, i := range changed {
			steps = max(steps, len(slots[i].options)-1)
		}
		for step := 1; step <= steps; step++ {
			values := r.ordinaryValues(r.statement)
			for i, s := range slots {
				option := s.options[0]
				if slices.Contains(changed, i) {
					option = s.options[min(step, len(s.options)-1)]
				}
				for n, param := range s.params {
					values[param] = query.Value{Text: option[n%len(option)]}
				}
			}
			if !yield(values) {
				return
			}
		}
	}
}

// tryLimits keeps each batch size with which the values reproduce the cost, and returns the plans under which they fit all the evidence.
// With replace, such values take the place of the cases so far.
func (r *reproduction) tryLimits(ctx context.Context, values []query.Value, plans []planning, replace bool) (fitting []planning, err error) {
	limits := LimitOptions(r.observed.Rows)
	if !slices.ContainsFunc(r.statement.Params, func(p *query.Param) bool { return p.Limit && p.Value == nil }) {
		limits = limits[:1]
	}
	for n, limit := range limits {
		if len(fitting) > 0 && (n > 1 || len(r.best()) > 2) {
			break
		}
		values = slices.Clone(values)
		for i, p := range r.statement.Params {
			if p.Limit && p.Value == nil {
				values[i] = query.Value{Text: limit}
			}
		}
		g, ran, err := r.try(ctx, values, plans)
		switch {
		case rejected(ctx, err):
			r.failure = cmp.Or(r.failure, err)
			return fitting, nil
		case err != nil:
			return nil, err
		case !ran && n == 0 && r.observed.Rows < 0.5:
			return nil, nil // no batch size makes rows go away
		case !ran:
			continue
		}
		if replace && len(fitting) == 0 && g.fit() == FitsPlan {
			r.cases, r.Ambiguous = nil, true
		}
		r.keep(g)
		for _, kind := range plans {
			if g.under[kind].fit == FitsPlan {
				fitting = append(fitting, kind)
			}
		}
	}
	return fitting, nil
}

// try explains the values under each of the plans. ran is false if they return other rows than were observed.
func (r *reproduction) try(ctx context.Context, values []query.Value, plans []planning) (g guess, ran bool, err error) {
	r.guesses++
	g.boundQuery = boundQuery{r.statement, values}
	if r.reading != nil {
		if m, err := r.measure(ctx, r.reading, values, custom, nil); err != nil || !r.rowsAgree(m.Rows) {
			return g, false, err
		}
	}
	for _, kind := range plans {
		// A client that gets custom plans may still prepare, and settle on a generic plan after a fix. But that plan alone explains nothing.
		if kind == settled && r.PlanCalls.OnlyCustom() && g.under[custom].fit == FitsNothing {
			break
		}
		m, err := r.measure(ctx, r.statement, values, kind, nil)
		if err != nil || !r.rowsAgree(m.Rows) {
			return g, false, err
		}
		if distance := r.distance(m.Pages); distance < r.nearest {
			r.nearest, r.Measurement, r.closest = distance, m, values
		}
		if g.under[kind], err = r.explain(ctx, g.boundQuery, kind, m); err != nil {
			return g, false, err
		}
	}
	if r.PlanCalls.OnlyCustom() {
		g.under[settled].fit = min(g.under[settled].fit, g.under[custom].fit)
	}
	return g, true, nil
}

// plans are those that a client can get.
func (st *statement) plans() []planning {
	if len(st.types) == 0 {
		return []planning{custom}
	}
	return []planning{custom, settled}
}

// rowsAgree allows for a queue that changes, and for a function that returns a row of its own.
func (r *reproduction) rowsAgree(rows float64) bool {
	return !r.Guessed || rows <= 3*r.observed.Rows+0.5
}

// distance is the factor between the copy's pages and the real ones. On a sample, a scan costs less and a look-up does not.
func (r *reproduction) distance(pages float64) float64 {
	factor := func(pages float64) float64 {
		return max(max(pages, 1)/r.observed.Pages, r.observed.Pages/max(pages, 1))
	}
	return min(factor(pages), factor(pages/r.Share))
}

// lateFor reports whether a share of the time limit has passed.
func (s *Sandbox) lateFor(share float64) bool {
	return time.Until(s.deadline).Seconds() < (1-share)*s.Limits.Timeout.Seconds()
}
