package sandbox

import (
	"context"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// How says how a statement is run on generated rows.
type How struct {
	// Prepared asks for the plan that a lasting connection settles on. ReadOnly leaves out the writes and the row locks.
	Prepared, ReadOnly bool
}

// A Run is one call of a statement, with all its queries.
type Run struct {
	Pages float64
	// Found is the most rows that a query had to read for its result.
	Found float64
	// Scans counts the statement's readings of a table.
	Scans int

	how How
	// The rest is about the costliest query.
	call      rowgen.Call
	statement *statement
	costliest Measurement
}

// Run measures the statement.
func (g *Generated) Run(ctx context.Context, how How) (Run, error) {
	return g.runWith(ctx, how, advise.Fix{})
}

// Try measures the statement with a fix, in each of the ways. It returns no runs if the server refuses the fix.
func (g *Generated) Try(ctx context.Context, fix advise.Fix, ways []How) (runs []Run, err error) {
	g.untried = nil
	err = g.undone(ctx, func() error {
		if err := g.apply(ctx, fix); err != nil {
			return err
		}
		for _, how := range ways {
			run, err := g.runWith(ctx, how, fix)
			if runs = append(runs, run); err != nil {
				return err
			}
		}
		return nil
	})
	if failsOneTrial(ctx, err) {
		return nil, g.untried
	}
	return runs, err
}

func (g *Generated) runWith(ctx context.Context, how How, fix advise.Fix) (run Run, err error) {
	plan := custom
	if run.how = how; how.Prepared {
		plan = lasting
	}
	for _, call := range g.Calls {
		st, err := g.prepare(ctx, call.Query, how.ReadOnly && call.WritesOrLocks())
		if err == nil && !call.Inner {
			st, err = g.rewritten(ctx, g.source, st, fix)
		}
		if err != nil {
			return run, err
		}
		m, err := g.measure(ctx, st, call.Values, plan, settingsOf(fix))
		if err != nil {
			return run, err
		}
		if run.statement == nil || m.Pages > run.costliest.Pages {
			run.call, run.statement, run.costliest = call, st, m
		}
		run.Pages, run.Found, run.Scans = run.Pages+m.Pages, max(run.Found, rowsFound(call.Query, m.Plan)), run.Scans+len(call.Scans)
	}
	return run, nil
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

const countsSQL = `SELECT relname, greatest(reltuples, 0)::int8 FROM pg_class WHERE relnamespace = pg_my_temp_schema()`

// Evidence describes a run. It changes the catalog to describe the generated tables, as they are now.
// prepared is set if the plan of a prepared statement is also too costly.
func (g *Generated) Evidence(ctx context.Context, e advise.Evidence, run Run, prepared bool) (advise.Evidence, error) {
	pages, err := g.sizes(ctx)
	if err != nil {
		return e, err
	}
	rows := map[string]int64{}
	if err := g.send(ctx, postgres.Query{SQL: countsSQL, Each: func(r *postgres.Row) { name := r.Text(); rows[name] = r.Int() }}); err != nil {
		return e, err
	}
	for _, table := range g.Catalog.Relations {
		table.Pages, table.LiveRows, table.AllVisible, table.LastVacuum = int64(pages[table.Name]), rows[g.temporary[table.Name]], 1, e.Now
		table.DeadRows, table.ChangedSinceAnalyze, table.Updates, table.HOTUpdates = 0, 0, 0, 0
		for _, i := range table.Indexes {
			i.Pages, i.Rows = int64(pages[indexName(table, i)]), rows[g.temporary[indexName(table, i)]]
		}
	}
	g.freshPages = pages
	e.Holders, e.Plan, e.Accesses = nil, &run.costliest.Plan, run.costliest.Accesses(g.Catalog)
	e.Pages, e.Rows = run.costliest.Pages, run.costliest.Rows
	e.Copy = &advise.CopyEvidence{Generated: true, Custom: !run.how.Prepared, Generic: prepared, Query: run.call.Query, FreshPages: g.FreshPages(g.Catalog)}
	return e, g.Profile(ctx, g.source)
}

// Cure searches a diagnosis's candidates for the fix of the run that it was made from.
func (g *Generated) Cure(ctx context.Context, run Run, e advise.Evidence, d advise.Diagnosis) (*Baseline, Result, error) {
	b := &Baseline{
		Measurement: run.costliest, Custom: e.Copy.Custom, Generic: e.Copy.Generic, SamePlan: true,
		statement: run.statement, cases: [][]query.Value{run.call.Values},
	}
	result, err := g.Search(ctx, g.source, b, d)
	return b, result, err
}
