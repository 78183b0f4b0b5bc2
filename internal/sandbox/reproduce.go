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

// Observed is what one call costs on the real tables.
type Observed struct {
	Pages, Rows float64
	// Scan, if not nil, is how the costliest table is read. MayHaveOldPlan is set if that table's rows have changed since ANALYZE.
	Scan           *stats.PlanScan
	MayHaveOldPlan bool
}

// readsAlike reports whether a plan reads the table through the observed index, or sequentially if that was observed.
func (o Observed) readsAlike(plan stats.Plan) bool {
	return o.Scan == nil || slices.ContainsFunc(plan.Scans, func(s stats.PlanScan) bool {
		return s.Table == o.Scan.Table && (len(s.Indexes)+len(o.Scan.Indexes) == 0 || (len(o.Scan.Indexes) > 0 && slices.Contains(s.Indexes, o.Scan.Indexes[0])))
	})
}

// A Baseline is a query on the copy, before any fix.
type Baseline struct {
	// Measurement is that of the first case, or if none reproduces the cost, of the run that came nearest.
	Measurement
	// Custom and Generic say which plans reproduce the cost. Generic is the plan that a prepared statement settles on.
	Custom, Generic bool
	// Guessed is set if values were guessed. Ambiguous is set if the guess also had to assume that few rows match.
	Guessed, Ambiguous bool

	// SamePlan is set if a case also reads the table in the observed way.
	SamePlan bool
	// PlanForced is set if the copy costs that only when the planner is held to the real plan, which old statistics must have caused.
	PlanForced bool

	statement *statement
	// forcing has the settings that do so.
	forcing map[string]string
	// cases are the sets of values that reproduce the cost.
	cases [][]query.Value
	// closest are the values of the run that came nearest.
	closest []query.Value
}

// Reproduced reports whether the copy costs what the real tables do.
func (b *Baseline) Reproduced() bool { return b.Custom || b.Generic }

// Situation has a call for each set of values that reproduces the cost, under each plan that the client may get. Each must be cut to a tenth.
func (c *Copy) Situation(b *Baseline) *Situation {
	s, cases := &Situation{Rows: c.Rows}, b.cases
	if len(cases) == 0 {
		cases = [][]query.Value{b.closest}
	}
	mayPrepare := b.Generic || (!b.Reproduced() && len(b.statement.types) > 0)
	for _, prepared := range []bool{false, true} {
		for _, values := range cases {
			call := Call{Limit: b.Pages / provedCut, Prepared: prepared, queries: []boundQuery{{b.statement, values}}, forcing: b.forcing}
			if prepared || b.Custom || !mayPrepare {
				call.Pages = b.Pages
			}
			if !prepared || mayPrepare {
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
	r := &reproduction{Copy: c, Baseline: &Baseline{statement: st, Guessed: q.UnknownValues() > 0}, observed: observed, nearest: math.Inf(1)}
	if r.Guessed && q.WritesOrLocks() {
		if r.reading, err = c.prepare(ctx, q, true); err != nil && !rejected(ctx, err) {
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
	if math.IsInf(r.nearest, 1) {
		return nil, cmp.Or(r.failure, errors.New("no values were found with which the copy returns the observed rows"))
	}
	if !r.SamePlan && observed.MayHaveOldPlan && observed.Scan != nil {
		err = r.forcePlan(ctx)
	}
	return r.Baseline, err
}

// forcePlan looks for the real plan, which the copy's fresh statistics do not lead to, by turning the other ways of reading off.
func (r *reproduction) forcePlan(ctx context.Context) error {
	for _, off := range [][]string{{"seqscan"}, {"seqscan", "bitmapscan", "sort"}, {"indexscan", "indexonlyscan", "bitmapscan"}} {
		settings := map[string]string{}
		for _, kind := range off {
			settings["enable_"+kind] = "off"
		}
		m, err := r.measure(ctx, r.statement, r.closest, custom, settings)
		if err != nil {
			return err
		}
		if r.distance(m.Pages) <= tolerance && r.observed.readsAlike(m.Plan) {
			r.Measurement, r.cases, r.forcing = m, [][]query.Value{r.closest}, settings
			r.PlanForced, r.SamePlan, r.Custom, r.Generic = true, true, true, len(r.statement.types) > 0
			return nil
		}
	}
	return nil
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
	var found [][]int
	for changed := range subsets(slots) {
		if slices.ContainsFunc(found, func(smaller []int) bool {
			return isSubset(smaller, changed) && (len(smaller) > 0 || (!aggregate && !filtered))
		}) {
			continue
		}
		for values := range r.assignments(slots, changed) {
			if r.guesses >= maxGuesses || len(r.cases) >= maxCases || r.lateFor(0.3) && r.guesses > 0 {
				return nil
			}
			reproduces, err := r.tryLimits(ctx, values, aggregate && len(found) == 1 && len(found[0]) == 0)
			if err != nil {
				return err
			}
			if reproduces {
				found = append(found, changed)
				break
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
			if _, err := r.tryLimits(ctx, values, false); err != nil {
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

// tryLimits keeps each batch size with which the values reproduce the cost. replace drops the cases so far.
func (r *reproduction) tryLimits(ctx context.Context, values []query.Value, replace bool) (reproduces bool, err error) {
	limits := LimitOptions(r.observed.Rows)
	if !slices.ContainsFunc(r.statement.Params, func(p *query.Param) bool { return p.Limit && p.Value == nil }) {
		limits = limits[:1]
	}
	for n, limit := range limits {
		if reproduces && (n > 1 || len(r.cases) > 2) {
			break
		}
		values = slices.Clone(values)
		for i, p := range r.statement.Params {
			if p.Limit && p.Value == nil {
				values[i] = query.Value{Text: limit}
			}
		}
		m, plans, err := r.try(ctx, values)
		switch {
		case rejected(ctx, err):
			r.failure = cmp.Or(r.failure, err)
			return false, nil
		case err != nil:
			return false, err
		case m == nil && n == 0 && r.observed.Rows < 0.5:
			return false, nil // no batch size makes rows go away
		case len(plans) == 0:
			continue
		}
		if replace && !reproduces {
			r.cases, r.Ambiguous = nil, true
		}
		if len(r.cases) == 0 {
			r.Measurement = *m
		}
		r.cases, reproduces = append(r.cases, values), true
		r.Custom, r.Generic = r.Custom || slices.Contains(plans, custom), r.Generic || slices.Contains(plans, settled)
	}
	return reproduces, nil
}

// try returns the plans under which the values reproduce the cost, and no measurement if they return other rows than were observed.
func (r *reproduction) try(ctx context.Context, values []query.Value) (result *Measurement, plans []planning, err error) {
	r.guesses++
	if r.reading != nil {
		if m, err := r.measure(ctx, r.reading, values, custom, nil); err != nil || !r.rowsAgree(m.Rows) {
			return nil, nil, err
		}
	}
	for _, plan := range r.statement.plans() {
		m, err := r.measure(ctx, r.statement, values, plan, nil)
		if err != nil || !r.rowsAgree(m.Rows) {
			return nil, nil, err
		}
		distance := r.distance(m.Pages)
		if distance < r.nearest && len(r.cases) == 0 {
			r.nearest, r.Measurement, r.closest = distance, m, values
		}
		if distance <= tolerance {
			plans, r.SamePlan = append(plans, plan), r.SamePlan || r.observed.readsAlike(m.Plan)
		}
		if result == nil || (distance <= tolerance && len(plans) == 1) {
			result = &m
		}
	}
	return result, plans, nil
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
