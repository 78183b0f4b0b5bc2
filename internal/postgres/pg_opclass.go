package postgres

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A class takes its own type, or any of a polymorphic type's. A type with no class of its own, such as varchar, has those of
// the preferred type that it is stored as. An array's class needs an order for its elements, which json[] lacks.
// BRIN is left out: it reads whole ranges of pages, and only suits a column that follows the table's order.
const operatorClassesSQL = `WITH wanted AS (SELECT oid, typname, typelem, typlen FROM pg_type WHERE typname = ANY ($1::name[])),
	takes AS (
		SELECT t.oid AS type, c.* FROM pg_type t, LATERAL (
			VALUES (t.oid), (CASE WHEN t.typelem <> 0 AND t.typlen < 0 THEN 'anyarray'::regtype ELSE to_regtype(CASE t.typtype
				WHEN 'e' THEN 'anyenum' WHEN 'r' THEN 'anyrange' WHEN 'm' THEN 'anymultirange' WHEN 'c' THEN 'record' ELSE 'void' END) END::oid), (t.typbasetype)
			UNION SELECT casttarget FROM pg_cast JOIN pg_type target ON target.oid = casttarget
			WHERE castsource IN (t.oid, t.typbasetype) AND castmethod = 'b' AND castcontext = 'i' AND target.typispreferred
				AND NOT EXISTS (SELECT FROM pg_opclass WHERE opcintype = castsource)) input (oid)
		JOIN pg_opclass c ON c.opcintype = input.oid
		WHERE t.oid = ANY (ARRAY(SELECT unnest(ARRAY[oid, typelem]) FROM wanted)))
	SELECT w.typname, m.amname, n.nspname, c.opcname, coalesce(c.opcdefault, false),
		(SELECT json_agg(DISTINCT (SELECT oprname FROM pg_operator WHERE oid = amopopr))::text FROM pg_amop
			WHERE amopfamily = c.opcfamily AND amoplefttype = c.opcintype AND amoppurpose = 's')
	FROM wanted w LEFT JOIN (takes c JOIN pg_am m ON m.oid = c.opcmethod AND m.amname = ANY ($2::name[]) JOIN pg_namespace n ON n.oid = c.opcnamespace)
		ON c.type = w.oid AND (c.opcintype <> 'anyarray'::regtype OR EXISTS (SELECT FROM takes WHERE type = w.typelem AND opcmethod = 403))
	ORDER BY w.typname, c.opcdefault DESC, array_position($2::name[], m.amname), c.opcname`

// indexMethods are in order of preference.
var indexMethods = []string{"btree", "hash", "gin", "gist", "spgist"}

// OperatorClasses reads which indexes can be made on values of the types, and which operators those serve.
func (s *Session) OperatorClasses(ctx context.Context, types []string) (stats.OperatorClasses, error) {
	classes := stats.OperatorClasses{}
	return classes, s.Read(ctx, Query{SQL: operatorClassesSQL, Args: []string{sqltext.Array(types), sqltext.Array(indexMethods)}, Each: func(r *Row) {
		name := r.Text()
		class := stats.OperatorClass{Method: r.Text(), Name: sqltext.Name{Schema: r.Text(), Name: r.Text()}, Default: r.Bool(), Operators: r.Texts()}
		if class.Method != "" {
			classes[name] = append(classes[name], class)
		} else if classes[name] == nil {
			classes[name] = []stats.OperatorClass{} // the type is known to have none
		}
	}})
}

const trigramsSQL = `SELECT coalesce((SELECT nspname::text FROM pg_namespace WHERE nspname = 'public'), $1::text)
	FROM pg_available_extensions WHERE name = 'pg_trgm' AND installed_version IS NULL`

// AvailableTrigrams returns pg_trgm's class if the server has that extension and the database does not.
// It belongs in public, or else in the given schema. This reads every extension's control file.
func (s *Session) AvailableTrigrams(ctx context.Context, schema string) (classes []stats.OperatorClass, err error) {
	err = s.Read(ctx, Query{SQL: trigramsSQL, Args: []string{schema}, Each: func(r *Row) { classes = append(classes, stats.Trigrams(r.Text())) }})
	return classes, err
}
