package postgres

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// packagedSQL tells whether function p belongs to an extension, or was made with a type.
const packagedSQL = `EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype IN ('e', 'i'))`

const functionDefinitionsSQL = `SELECT n.nspname, p.proname, p.proowner, p.oid::regprocedure::text, l.lanname, p.provolatile,
		p.oid < 16384, p.oid < 16384 OR ` + packagedSQL + `, has_function_privilege('public', p.oid, 'EXECUTE'), p.prokind IN ('a', 'w'),
		l.lanname = 'sql' AND p.proretset AND p.provolatile <> 'v' AND NOT p.proisstrict AND NOT p.prosecdef AND p.proconfig IS NULL,
		p.pronargs - p.pronargdefaults, (SELECT json_agg(format_type(t, -1))::text FROM unnest(p.proargtypes) t), p.provariadic <> 0,
		coalesce((SELECT json_agg(name) FROM unnest(p.proargnames, p.proargmodes) a (name, mode) WHERE mode IN ('o', 'b', 't')),
			(SELECT json_agg(attname ORDER BY attnum) FROM pg_type t JOIN pg_attribute ON attrelid = t.typrelid
				WHERE t.oid = p.prorettype AND attnum > 0 AND NOT attisdropped))::text,
		to_json(p.proconfig)::text,
		CASE WHEN p.oid >= 16384 AND l.lanname IN ('sql', 'plpgsql') THEN pg_get_functiondef(p.oid) END
	FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
	WHERE p.proname = ANY ($1::name[]) AND n.nspname NOT LIKE 'pg\_temp\_%' ORDER BY p.oid`

// FunctionDefinitions reads every function, in any schema, that has one of the names.
func (s *Session) FunctionDefinitions(ctx context.Context, names []string) (functions []*stats.Function, err error) {
	err = s.Read(ctx, Query{SQL: functionDefinitionsSQL, Args: []string{sqltext.Array(names)}, Each: func(r *Row) {
		functions = append(functions, &stats.Function{
			Name: sqltext.Name{Schema: r.Text(), Name: r.Text()}, Owner: r.OID(), Signature: r.Text(), Language: r.Text(), Volatility: r.Text(),
			Builtin: r.Bool(), Packaged: r.Bool(), Public: r.Bool(), Aggregate: r.Bool(), Inlinable: r.Bool(),
			MinArguments: int(r.Int()), ArgumentTypes: r.Texts(), Variadic: r.Bool(), Results: r.Texts(), Settings: r.Texts(), SQL: r.Text(),
		})
	}})
	return functions, err
}
