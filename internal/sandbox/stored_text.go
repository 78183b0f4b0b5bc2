package sandbox

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// searchConstants adds the cases in which the last $n of pg_stat_statements' text are constants. A generic plan knows those, and not the others.
func (r *reproduction) searchConstants(ctx context.Context) error {
	s := r.observed.Stored
	if s == nil || r.statement.Inner || r.PlanCalls.OnlyCustom() {
		return nil
	}
	// With no parameter at all, the plan is the custom one.
	bound := max(LeastBound(s.Source.SQL), 1)
	for _, g := range r.best() {
		if bound >= len(g.values) || r.lateFor(0.4) {
			break
		}
		if slices.ContainsFunc(g.values[bound:], func(v query.Value) bool { return v.Null }) {
			continue
		}
		constants := map[*query.Param]string{}
		for i, p := range s.Queries[0].Params[bound:] {
			constants[p] = g.values[bound+i].Text
		}
		if err := r.tryConstants(ctx, s, constants, g.values[:bound]); err != nil && !rejected(ctx, err) {
			return err
		}
	}
	return nil
}

func (r *reproduction) tryConstants(ctx context.Context, s *query.Statement, constants map[*query.Param]string, values []query.Value) error {
	mixed, err := s.WithConstants(constants)
	if err != nil {
		return nil // no constant can stand there
	}
	g := guess{boundQuery: boundQuery{values: values}}
	if g.statement, err = r.prepare(ctx, mixed.Queries[0], false); err != nil {
		return err
	}
	m, err := r.measure(ctx, g.statement, values, settled, nil)
	if err == nil {
		g.under[settled] = explanation{Measurement: m, fit: min(r.fitOf(m), r.Fit)}
		r.keep(g)
	}
	return err
}

// LeastBound is how many parameters the client binds at least. The server numbers the constants after those, in the order of the text.
func LeastBound(stored string) (bound int) {
	var highest int
	for token := range sqltext.AllTokens(stored) {
		if digits, is := strings.CutPrefix(token.Text, "$"); is {
			if n, err := strconv.Atoi(digits); err == nil && n <= highest {
				bound = max(bound, n)
			} else if err == nil {
				highest = n
			}
		}
	}
	return bound
}
