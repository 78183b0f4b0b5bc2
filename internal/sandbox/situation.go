package sandbox

import (
	"context"
	"maps"
	"slices"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Situation is a state of the copy's rows, with the calls that a fix must keep cheap in it.
type Situation struct {
	Name  string
	Calls []Call
	// Neighbours must not get worse.
	Neighbours []*Neighbour
	// Rows is how many the copy then has.
	Rows int64
	// Enter runs use with the situation's rows. It is nil for the rows as they are.
	Enter func(ctx context.Context, use func() error) error
}

// A Call is the statement with one set of values, under one kind of plan.
type Call struct {
	// Pages is its cost without a fix, and Limit the most that it may cost. RowPages of those are for the rows that it finds.
	Pages, Limit, RowPages float64
	// Found is the most rows that a query had to read for its result. Scans counts its readings of a table.
	Found float64
	Scans int
	// Prepared is set for the plan that a lasting connection settles on.
	Prepared bool

	queries []boundQuery
	// forcing has the settings that hold the planner to the real table's plan.
	forcing map[string]string
	// costliest is the position of that query, and measurement is its run.
	costliest   int
	measurement Measurement
}

type boundQuery struct {
	*statement
	values []query.Value
}

// Pages returns the cost of the costliest call.
func (s *Situation) Pages() (most float64) {
	for _, call := range s.Calls {
		most = max(most, call.Pages)
	}
	return most
}

// Failing returns the position of the first call that is over its limit without a fix, or -1.
func (s *Situation) Failing() int {
	return slices.IndexFunc(s.Calls, func(call Call) bool { return call.Pages > call.Limit })
}

func (s *Situation) enter(ctx context.Context, use func() error) error {
	if s.Enter == nil {
		return use()
	}
	return s.Enter(ctx, use)
}

// measureCall runs a call's queries, with a candidate's rewrites and settings.
func (c *Copy) measureCall(ctx context.Context, source *query.Statement, call Call, candidate fix.Candidate) (Call, error) {
	plan, settings := custom, settingsOf(candidate)
	if call.Prepared {
		plan = settled
	}
	if !candidate.CanBeTried() {
		maps.Copy(settings, call.forcing)
	}
	call.Pages, call.Found, call.Scans = 0, 0, 0
	written := map[*query.Query]float64{}
	for n, q := range call.queries {
		st, err := c.rewritten(ctx, source, q.statement, candidate)
		if err != nil {
			return call, err
		}
		m, err := c.measure(ctx, st, q.values, plan, settings)
		if err != nil {
			return call, err
		}
		written[q.source], m.Pages = max(m.Rows, m.Limited, m.Aggregated), q.source.PagesFor(written[q.source.Cause], m.Pages, PagesPerRow)
		if n == 0 || m.Pages > call.measurement.Pages {
			call.costliest, call.measurement = n, m
		}
		if call.Pages += m.Pages; q.source.FiredBy == "" {
			call.Found, call.Scans = max(call.Found, rowsFound(q.source, m.Plan)), call.Scans+len(q.source.Scans)
		}
	}
	return call, nil
}

// rowsFound counts the rows behind a result, such as those in a count. min() and max() need only one.
func rowsFound(q *query.Query, plan stats.Plan) float64 {
	has := func(is func(*query.Scan) bool) bool { return slices.ContainsFunc(q.Scans, is) }
	counts := has(func(s *query.Scan) bool { return s.Aggregated && !s.Limited }) || (q.Writes() && !has(func(s *query.Scan) bool { return s.Limited }))
	if counts && !has(func(s *query.Scan) bool { return s.OneRow || s.Locks }) {
		return max(plan.Rows, plan.Limited, plan.Aggregated)
	}
	return max(plan.Rows, plan.Limited)
}
