package sandbox

import (
	"context"
	"fmt"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// onRealTables prepares a query's read-only form, which takes no lock but ACCESS SHARE.
func (s *Sandbox) onRealTables(ctx context.Context, q *query.Query) (*target, *statement, error) {
	t := &target{Sandbox: s, counted: namesOf(s.Catalog), underPolicies: newChecker(s.Catalog).policiesAreHarmless()}
	if err := s.mayLock("reading the statement's tables and indexes", readingLocks(s.Catalog)); err != nil {
		return nil, nil, err
	}
	st, err := t.prepare(ctx, q, true)
	return t, st, err
}

// Measure runs a query on the real tables, without its writes and row locks, under the plan that a lasting connection gets.
// A parameter of unknown value gets an ordinary one of its type.
func (s *Sandbox) Measure(ctx context.Context, q *query.Query) (Measurement, error) {
	t, st, err := s.onRealTables(ctx, q)
	if err != nil {
		return Measurement{}, s.withGrants(err)
	}
	m, err := t.measure(ctx, st, t.ordinaryValues(st), settled, nil)
	return m, s.withGrants(err)
}

// Plan asks how the server would read the real tables. Nothing is run. Without all the values, it is the plan for any values.
func (s *Sandbox) Plan(ctx context.Context, q *query.Query) (plan stats.Plan, err error) {
	t, st, err := s.onRealTables(ctx, q)
	if err != nil {
		return plan, err
	}
	values, kind := t.ordinaryValues(st), custom
	if q.UnknownValues() > 0 {
		values, kind = nil, generic
	}
	err = t.prepared(ctx, st, values, func() error {
		sc, execute := st.call(values, kind, map[string]string{"enable_partition_pruning": fmt.Sprint(kind == custom)})
		sc.Value = "EXPLAIN (VERBOSE, FORMAT JSON) " + execute
		text, err := t.run(ctx, sc)
		if err == nil {
			plan, err = readPlan(text, nil)
		}
		return err
	})
	return plan, err
}

func (s *Sandbox) withGrants(err error) error {
	if postgres.SQLState(err) != postgres.InsufficientPrivilege {
		return err
	}
	if grants := Grants(s.Catalog, s.backend.role); grants != "" {
		return fmt.Errorf("%w. The role needs: %s", err, grants)
	}
	return fmt.Errorf("%w; the measurement needs a role that sees every row", err)
}
