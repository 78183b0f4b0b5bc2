package testenv

import (
	"fmt"
	"testing"
)

// The statistics functions that serve both tables and indexes before PostgreSQL 20, with and without "xact_".
var sharedCounters = []string{"numscans", "tuples_returned", "tuples_fetched", "blocks_fetched", "blocks_hit"}

// SplitCounters has database postgres count as PostgreSQL 20 does: the functions for tables give 0 for an index, and those for indexes
// give 0 for a table. A function for indexes has infix in its name, which on PostgreSQL 20 is "idx_".
func (pg *Postgres) SplitCounters(t testing.TB, infix string) {
	t.Helper()
	const create = `CREATE FUNCTION pg_catalog.%s(oid) RETURNS int8 LANGUAGE sql STRICT AS
		'SELECT CASE WHEN pg_catalog.pg_index_has_property($1, ''index_scan'') IS %s THEN pg_catalog.real_%s($1) ELSE 0 END'`
	var statements []string
	for _, prefix := range []string{"pg_stat_get_", "pg_stat_get_xact_"} {
		for _, counter := range sharedCounters {
			name := prefix + counter
			statements = append(statements, fmt.Sprintf("ALTER FUNCTION pg_catalog.%s RENAME TO real_%[1]s", name),
				fmt.Sprintf(create, name, "NULL", name), fmt.Sprintf(create, prefix+infix+counter, "NOT NULL", name))
		}
	}
	pg.Exec(t, "postgres", statements...)
}
