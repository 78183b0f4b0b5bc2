package postgres

import (
	"context"
	"slices"
	"strings"
)

// Extension is pg_stat_statements as installed in one database.
type Extension struct {
	Schema  string
	Version string
	// CanUseSchema and CanExecute are our role's privileges on it.
	CanUseSchema, CanExecute bool

	columns []string
	hasInfo bool
}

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
func (s *Session) Extension(ctx context.Context) (*Extension, error) {
	var extension *Extension
	err := s.Read(ctx, Query{SQL: extensionSQL, Each: func(r *Row) {
		extension = &Extension{
			Schema: r.Text(), Version: r.Text(), CanUseSchema: r.Bool(), CanExecute: r.Bool(),
			columns: strings.Fields(r.Text()), hasInfo: r.Bool(),
		}
	}})
	return extension, err
}

// TooOld reports a version before 1.8, which has no WAL or execution time.
func (e *Extension) TooOld() bool { return !e.has("total_exec_time") }

// Usable reports whether the extension is there and can be read.
func (e *Extension) Usable() bool {
	return e != nil && !e.TooOld() && e.CanUseSchema && e.CanExecute
}

// TellsLevels reports whether nested statements are told from top-level ones (1.9 and later).
func (e *Extension) TellsLevels() bool { return e.has("toplevel") }

func (e *Extension) has(column string) bool { return slices.Contains(e.columns, column) }

// columnOr returns column if this version has it, else the stand-in.
func (e *Extension) columnOr(column, standIn string) string {
	if e.has(column) {
		return column
	}
	return standIn
}

func (e *Extension) function(name string) string { return QuoteIdentifier(e.Schema, name) }
