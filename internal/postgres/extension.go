package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// Columns follow the extension's version, not the server's, so they are looked up.
const extensionSQL = `SELECT n.nspname, e.extversion, has_schema_privilege(n.oid, 'USAGE'),
		has_function_privilege(f.oid, 'EXECUTE'), array_to_string(f.proargnames, ' '),
		has_function_privilege(info.oid, 'EXECUTE')
	FROM pg_extension e
	JOIN pg_namespace n ON n.oid = e.extnamespace
	LEFT JOIN pg_proc f ON f.pronamespace = n.oid AND f.proname = 'pg_stat_statements' AND f.proargtypes = '16'
	LEFT JOIN pg_proc info ON info.pronamespace = n.oid AND info.proname = 'pg_stat_statements_info' AND info.pronargs = 0
	WHERE e.extname = 'pg_stat_statements'`

// Extension returns nil if the session's database does not have pg_stat_statements.
func (s *Session) Extension(ctx context.Context) (*stats.Extension, error) {
	var extension *stats.Extension
	err := s.Read(ctx, Query{SQL: extensionSQL, Each: func(r *Row) {
		extension = &stats.Extension{
			Schema: r.Text(), Version: r.Text(), CanUseSchema: r.Bool(), CanExecute: r.Bool(),
			Columns: strings.Fields(r.Text()), HasInfo: r.Bool(),
		}
	}})
	return extension, err
}

// columnOr returns column if this version has it, else the stand-in.
func columnOr(e *stats.Extension, column, fallback string) string {
	if e.HasColumn(column) {
		return column
	}
	return fallback
}

func extensionFunction(e *stats.Extension, name string) string {
	return pgx.Identifier{e.Schema, name}.Sanitize()
}
