package postgres

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// implicitCodeSQL starts from the tables' column types ($1) and the named types ($2), and adds every type that
// a value of those can become. $3 has the operators' names. A superuser's session_replication_role is "replica" in a proof.
const implicitCodeSQL = `WITH RECURSIVE types (oid) AS (
		SELECT reltype FROM pg_class WHERE oid = ANY ($1::oid[])
		UNION SELECT oid FROM pg_type WHERE typname = ANY ($2::name[]) AND oid >= 16384
		UNION SELECT casttarget FROM pg_cast WHERE oid >= 16384 AND castsource < 16384 AND castcontext = 'i'
	UNION
		SELECT related.oid FROM types, LATERAL (SELECT * FROM pg_type WHERE oid = types.oid OFFSET 0) t, LATERAL (
			VALUES (t.typbasetype), (t.typelem), (t.typarray)
			UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid
			UNION ALL SELECT unnest(ARRAY[rngtypid, rngsubtype]) FROM pg_range r WHERE t.oid::text IN (rngtypid::text, to_json(r) ->> 'rngmultitypid')
			UNION ALL SELECT casttarget FROM pg_cast WHERE castsource = t.oid) related (oid)
		WHERE related.oid >= 16384
	), reachable AS (
		SELECT oid FROM types UNION SELECT oid FROM pg_type WHERE typtype = 'd' AND oid >= 16384
	), code (source, function, on_ddl) AS (
		SELECT 'the operator ' || oid::regoperator, unnest(ARRAY[oprcode, oprrest, oprjoin]::oid[]), false FROM pg_operator o
		WHERE oid >= 16384 AND (oprname = ANY ($3::name[]) OR oprnegate <> 0 OR oprcom <> 0)
			AND (oprleft < 16384 OR oprleft IN (TABLE reachable)) AND (oprright < 16384 OR oprright IN (TABLE reachable))
		UNION SELECT format('the cast from %s to %s', castsource::regtype, casttarget::regtype), castfunc, false FROM pg_cast
		WHERE oid >= 16384 AND (castsource < 16384 OR castsource IN (TABLE types)) AND (casttarget < 16384 OR casttarget IN (TABLE types))
		UNION SELECT 'an operator class of ' || amproclefttype::regtype, amproc, false FROM pg_amproc
		WHERE oid >= 16384 AND (amproclefttype < 16384 OR amproclefttype IN (TABLE types))
		UNION SELECT 'the type ' || rngtypid::regtype, unnest(ARRAY[rngcanonical, rngsubdiff]::oid[]), false FROM pg_range WHERE rngtypid IN (TABLE types)
		UNION SELECT 'the event trigger ' || quote_ident(evtname), evtfoid, true FROM pg_event_trigger
		WHERE evtenabled::text IN ('A', CASE current_setting('is_superuser') WHEN 'on' THEN 'R' ELSE 'O' END) AND evtevent <> 'login'
			AND (evttags IS NULL OR evttags && $4::text[])
	)
	SELECT source, format('%I.%I(%s)', n.nspname, p.proname, left(repeat('NULL, ', p.pronargs), -2)), on_ddl
	FROM code JOIN pg_proc p ON p.oid = function JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
	WHERE NOT (p.oid < 16384 AND p.provolatile = 'i') AND NOT (l.lanname IN ('c', 'internal') AND p.oid >= 16384 AND ` + packagedSQL + `)
	UNION SELECT 'the domain ' || contypid::regtype, pg_get_expr(conbin, 0), false FROM pg_constraint WHERE contypid IN (TABLE types) AND conbin IS NOT NULL
	UNION SELECT 'the domain ' || oid::regtype, pg_get_expr(typdefaultbin, 0), false FROM pg_type WHERE oid IN (TABLE types) AND typdefaultbin IS NOT NULL`

// copyCommands are those that a proof runs on its temporary objects.
var copyCommands = []string{
	"CREATE TABLE", "CREATE TABLE AS", "CREATE INDEX", "CREATE VIEW", "CREATE SEQUENCE", "CREATE STATISTICS",
	"ALTER TABLE", "ALTER INDEX", "DROP TABLE", "DROP INDEX", "REINDEX",
}

// ImplicitCode reads the application's code that can run, without being called by name, on values of the tables and types.
func (s *Session) ImplicitCode(ctx context.Context, tables []stats.OID, types, operators []string) (code []stats.ImplicitCode, err error) {
	args := []string{IntArray(tables), sqltext.Array(types), sqltext.Array(operators), sqltext.Array(copyCommands)}
	err = s.Read(ctx, Query{SQL: implicitCodeSQL, Args: args, Each: func(r *Row) {
		code = append(code, stats.ImplicitCode{Source: r.Text(), Expression: r.Text(), OnDDL: r.Bool()})
	}})
	return code, err
}
