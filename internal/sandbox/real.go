package sandbox

import (
	"context"
	"maps"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// plan asks how the statement would be run with the values. Nothing is run.
func (t *target) plan(ctx context.Context, st *statement, values []query.Value, kind planning) (plan stats.Plan, err error) {
	err = t.prepared(ctx, st, values, func() error {
		sc, execute := st.call(values, kind, nil)
		if kind == settled {
			sc.Statements = slices.Repeat([]string{"EXPLAIN " + execute}, customPlans+1)
		}
		sc.Value = "EXPLAIN (VERBOSE, FORMAT JSON) " + execute
		text, err := t.run(ctx, sc)
		if err == nil {
			plan, err = readPlan(text, t.realNames)
		}
		return err
	})
	return plan, err
}

// A planner plans one query on the real tables and on their copy. Both get it without its writes, which the role may not make.
type planner struct {
	copied         *Copy
	tables         *target
	onReal, onCopy *statement
}

// planner returns nil if the server refuses the query in that form.
func (c *Copy) planner(ctx context.Context, q *query.Query) (p *planner, err error) {
	p = &planner{copied: c}
	if p.tables, p.onReal, err = c.onRealTables(ctx, q); err == nil {
		p.onCopy, err = c.prepare(ctx, q, true)
	}
	if rejected(ctx, err) {
		return nil, nil
	}
	return p, err
}

// A planPair is the real tables' plan and the copy's, for the same values.
type planPair struct {
	real, copied stats.Plan
	// share is the part of the rows that the copy has.
	share float64
}

// plans returns nil if the real tables cannot be asked.
func (p *planner) plans(ctx context.Context, values []query.Value, kind planning) (pair *planPair, err error) {
	if p == nil {
		return nil, nil
	}
	pair = &planPair{share: p.copied.Share}
	if pair.real, err = p.tables.plan(ctx, p.onReal, values, kind); err == nil {
		pair.copied, err = p.copied.plan(ctx, p.onCopy, values, kind)
	}
	if rejected(ctx, err) {
		return nil, nil
	}
	return pair, err
}

// estimatesDiffer reports whether the two planners expect a scan's rows to be a factor apart. A sample scales some estimates, and not others.
func (p *planPair) estimatesDiffer(factor float64) bool {
	return slices.ContainsFunc(p.real.Scans, func(r stats.PlanScan) bool {
		return slices.ContainsFunc(p.copied.Scans, func(c stats.PlanScan) bool {
			return r.Table == c.Table && r.Alias == c.Alias && min(ratio(r.ExpectedRows, c.ExpectedRows), ratio(r.ExpectedRows, c.ExpectedRows/p.share)) >= factor
		})
	})
}

// ratio is the factor between two counts.
func ratio(x, y float64) float64 { return max(x, y, 1) / max(min(x, y), 1) }

// samePaths reports whether two plans read a table through the same indexes. The zero name stands for every table.
func samePaths(x, y stats.Plan, table sqltext.Name) bool {
	type path struct {
		table sqltext.Name
		index string
	}
	paths := func(plan stats.Plan) map[path]bool {
		all := map[path]bool{}
		for _, s := range plan.Scans {
			if table != (sqltext.Name{}) && s.Table != table {
				continue
			}
			if len(s.Indexes) == 0 {
				all[path{table: s.Table}] = true
			}
			for _, index := range s.Indexes {
				all[path{s.Table, index}] = true
			}
		}
		return all
	}
	return maps.Equal(paths(x), paths(y))
}
