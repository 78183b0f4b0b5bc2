package postgres

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// Only a superuser's plain table is read, since anyone's view of that name would run with our rights.
	hasHypertablesSQL = `SELECT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_roles owner ON owner.oid = c.relowner
		WHERE c.relname = 'hypertable' AND n.nspname = '_timescaledb_catalog' AND c.relkind = 'r' AND owner.rolsuper
			AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'))`
	hypertablesSQL = `SELECT schema_name, table_name FROM _timescaledb_catalog.hypertable WHERE table_name = ANY ($1::name[])`
)

// markHypertables asks TimescaleDB's catalog about the tables that others inherit from, as its chunks do.
func (s *Session) markHypertables(ctx context.Context, catalog *stats.Catalog) error {
	var parents []string
	for _, root := range catalog.Roots() {
		if root.Kind == "r" && len(catalog.Children(root)) > 0 {
			parents = append(parents, root.Name.Name)
		}
	}
	if len(parents) == 0 {
		return nil
	}
	var installed bool
	if err := s.Read(ctx, Query{SQL: hasHypertablesSQL, Each: func(r *Row) { installed = r.Bool() }}); err != nil || !installed {
		return err
	}
	return s.Read(ctx, Query{SQL: hypertablesSQL, Args: []string{sqltext.Array(parents)}, Each: func(r *Row) {
		if table := catalog.Relation(sqltext.Name{Schema: r.Text(), Name: r.Text()}); table != nil {
			table.Hypertable = true
		}
	}})
}
