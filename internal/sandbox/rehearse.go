package sandbox

import (
	"context"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/postgres"
)

// Measure runs the statement once on the generated rows. prepared asks for the plan that a lasting connection settles on,
// and readOnly leaves out the writes and the row locks.
func (g *Generated) Measure(ctx context.Context, prepared, readOnly bool) (Call, error) {
	call := Call{Prepared: prepared}
	for _, q := range g.Calls {
		st, err := g.prepare(ctx, q.Query, readOnly && q.WritesOrLocks())
		if err != nil {
			return call, err
		}
		call.queries = append(call.queries, boundQuery{st, q.Values})
	}
	return g.measureCall(ctx, g.source, call, fix.Candidate{})
}

const countsSQL = `SELECT relname, greatest(reltuples, 0)::int8 FROM pg_class WHERE relnamespace = pg_my_temp_schema()`

// Evidence describes a situation's first failing call, with a catalog of the generated tables as they are now.
func (g *Generated) Evidence(ctx context.Context, e advise.Evidence, s *Situation) (advise.Evidence, error) {
	pages, err := g.sizes(ctx)
	if err != nil {
		return e, err
	}
	rows := map[string]int64{}
	if err := g.send(ctx, postgres.Query{SQL: countsSQL, Each: func(r *postgres.Row) { name := r.Text(); rows[name] = r.Int() }}); err != nil {
		return e, err
	}
	if e.Statement, err = g.Profile(ctx, g.source); err != nil {
		return e, err
	}
	catalog := e.Statement.Catalog()
	for _, table := range catalog.Relations {
		table.Pages, table.LiveRows, table.AllVisible, table.LastVacuum = int64(pages[table.Name]), rows[g.temporary[table.Name]], 1, e.Now
		table.DeadRows, table.ChangedSinceAnalyze, table.Updates, table.HOTUpdates = 0, 0, 0, 0
		for _, i := range table.Indexes {
			i.Pages, i.Rows = int64(pages[indexName(table, i)]), rows[g.temporary[indexName(table, i)]]
		}
	}
	g.freshPages = pages
	call := s.Calls[s.Failing()]
	m, costliest := call.measurement, slices.Index(g.source.Queries, call.queries[call.costliest].source)
	e.Holders, e.Plan, e.Accesses, e.Pages, e.Rows = nil, &m.Plan, m.Accesses(catalog), m.Pages, m.Rows
	e.Copy = &advise.CopyEvidence{Custom: !call.Prepared, Generic: s.Calls[len(s.Calls)-1].Prepared, Query: e.Statement.Queries[costliest], FreshPages: g.FreshPages(catalog)}
	return e, nil
}
