package stats

import "slices"

// Extension is pg_stat_statements as installed in one database.
type Extension struct {
	Schema  string
	Version string
	// CanUseSchema and CanExecute are our role's privileges on it.
	CanUseSchema, CanExecute bool
	// Columns are those of the pg_stat_statements view.
	Columns []string
	// HasInfo is whether our role can read pg_stat_statements_info.
	HasInfo bool
}

// TooOld reports a version before 1.8, which has no WAL or execution time.
func (e *Extension) TooOld() bool { return !e.HasColumn("total_exec_time") }

// Usable reports whether the extension is there and can be read.
func (e *Extension) Usable() bool {
	return e != nil && !e.TooOld() && e.CanUseSchema && e.CanExecute
}

// HasTopLevel reports whether nested statements are told from top-level ones (1.9 and later).
func (e *Extension) HasTopLevel() bool { return e.HasColumn("toplevel") }

// HasColumn reports whether this version of the view has a column.
func (e *Extension) HasColumn(column string) bool { return slices.Contains(e.Columns, column) }
