package postgres

import (
	"context"
	"fmt"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// A row of pg_class or pg_attribute gets a new xmin from DDL and GRANT, but not from VACUUM.
	familySQL = `WITH RECURSIVE family (oid) AS (SELECT $1::oid UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = family.oid)
	SELECT c.oid, pg_relation_size(c.oid) / current_setting('block_size')::int8, concat_ws(' ', c.oid, c.xmin, c.relnamespace::regnamespace,
		(SELECT string_agg(concat(indexrelid, indisvalid), ' ' ORDER BY indexrelid) FROM pg_index WHERE indrelid = c.oid),
		(SELECT string_agg(oid::text, ' ' ORDER BY oid) FROM pg_statistic_ext WHERE stxrelid = c.oid),
		(SELECT string_agg(xmin::text, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND c.oid = $1::oid))
	FROM family, LATERAL (SELECT xmin, * FROM pg_class WHERE oid = family.oid OFFSET 0) c ORDER BY c.oid <> $1::oid, c.oid`

	// A built-in function has no row in pg_depend, and only a superuser can add one in C.
	plannedCodeSQL = `WITH objects (class, oid) AS (
		SELECT 'pg_class'::regclass, unnest($1::oid[])
		UNION ALL SELECT 'pg_class'::regclass, indexrelid FROM pg_index WHERE indrelid = ANY ($1::oid[])
		UNION ALL SELECT 'pg_statistic_ext'::regclass, oid FROM pg_statistic_ext WHERE stxrelid = ANY ($1::oid[]))
	SELECT DISTINCT n.nspname, p.proname, d.refclassid = 'pg_proc'::regclass
	FROM objects, LATERAL (SELECT * FROM pg_depend WHERE classid = objects.class AND objid = objects.oid OFFSET 0) d, LATERAL (
		SELECT d.refobjid WHERE d.refclassid = 'pg_proc'::regclass
		UNION ALL SELECT oprcode::oid FROM pg_operator WHERE d.refclassid = 'pg_operator'::regclass AND oid = d.refobjid
		UNION ALL SELECT amproc::oid FROM pg_opclass c JOIN pg_amproc ON amprocfamily = opcfamily WHERE d.refclassid = 'pg_opclass'::regclass AND c.oid = d.refobjid
	) code (oid), LATERAL (SELECT * FROM pg_proc WHERE oid = code.oid OFFSET 0) p JOIN pg_namespace n ON n.oid = p.pronamespace
	WHERE p.oid >= 16384 AND p.prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('c', 'internal'))`

	lackingSQL = `SELECT current_user::text, row_security_active(c.oid), NOT has_schema_privilege(relnamespace, 'USAGE'),
		(SELECT json_agg(name)::text FROM unnest($2::text[]) name WHERE NOT has_column_privilege(c.oid, name, 'SELECT')) FROM pg_class c WHERE oid = $1::oid`

	// With row_security off, a policy that would apply is an error. Constraint exclusion would evaluate CHECK constraints.
	rowsGuardSQL = `SELECT set_config('row_security', 'off', true), set_config('constraint_exclusion', 'off', true),
		set_config('standard_conforming_strings', 'on', true), set_config('random_page_cost', '1', true), set_config('enable_indexscan', 'on', true),
		set_config('enable_seqscan', $1, true), set_config('enable_bitmapscan', $1, true),
		set_config('enable_sort', $1, true), set_config('enable_incremental_sort', $1, true)`

	pagesSoFarSQL = `SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::int8, current_setting('track_counts')::bool FROM unnest($1::oid[]) oid`
)

// A Family is a table with all those below it.
type Family struct {
	// OIDs starts with the table's own. It is empty if the table is gone.
	OIDs  []stats.OID
	Pages map[stats.OID]int64
	// Version changes with their definitions.
	Version string
}

// Family reads a table's family as it is now.
func (s *Session) Family(ctx context.Context, table stats.OID) (Family, error) {
	f := Family{Pages: map[stats.OID]int64{}}
	var version []byte
	err := s.Read(ctx, Query{SQL: familySQL, Args: []string{fmt.Sprint(table)}, Each: func(r *Row) {
		oid := r.OID()
		f.OIDs, f.Pages[oid] = append(f.OIDs, oid), r.Int()
		version = append(append(version, r.Text()...), ';')
	}})
	f.Version = string(version)
	return f, err
}

// PlannedCode is an application's function that the planner meets in a table's indexes, statistics or partition key.
type PlannedCode struct {
	Name sqltext.Name
	// Direct is false if an operator or an operator class runs it.
	Direct bool
}

// PlannedCode reads that of the given tables.
func (s *Session) PlannedCode(ctx context.Context, tables []stats.OID) (code []PlannedCode, err error) {
	err = s.Read(ctx, Query{SQL: plannedCodeSQL, Args: []string{IntArray(tables)}, Each: func(r *Row) {
		code = append(code, PlannedCode{sqltext.Name{Schema: r.Text(), Name: r.Text()}, r.Bool()})
	}})
	return code, err
}

// Lacking is what a role may not use.
type Lacking struct {
	Role    string
	Schema  bool
	Columns []string
	// RowSecurity is set if it hides the table's rows from the role.
	RowSecurity bool
}

// Lacking reads what keeps the session's role from reading some columns of a table.
func (s *Session) Lacking(ctx context.Context, table stats.OID, columns []string) (l Lacking, err error) {
	err = s.Read(ctx, Query{SQL: lackingSQL, Args: []string{fmt.Sprint(table), sqltext.Array(columns)}, Each: func(r *Row) {
		l = Lacking{Role: r.Text(), RowSecurity: r.Bool(), Schema: r.Bool(), Columns: r.Texts()}
	}})
	return l, err
}

// ReadRows runs a query of ours on an application's table, and returns the pages of the given relations that it touched.
// They are -1 if the server does not count them. With byIndex, the planner avoids all but index scans.
func (s *Session) ReadRows(ctx context.Context, q Query, byIndex bool, relations []stats.OID) (pages int64, err error) {
	others, counts := "on", false
	if byIndex {
		others = "off"
	}
	functions, err := s.CounterFunctions(ctx)
	if err != nil {
		return -1, err
	}
	soFar := Query{SQL: functions.OfRelations(pagesSoFarSQL), Args: []string{IntArray(relations)}, Each: func(r *Row) { pages, counts = r.Int()-pages, r.Bool() }}
	if err = s.Read(ctx, Query{SQL: rowsGuardSQL, Args: []string{others}}, soFar, q, soFar); err != nil || !counts {
		return -1, err
	}
	return pages, nil
}
