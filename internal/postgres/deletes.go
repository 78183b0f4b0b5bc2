package postgres

import (
	"context"
	"fmt"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	tablesNamedSQL = `SELECT c.oid, n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relname = $2::name AND $1::text IN ('', n.nspname) AND c.relkind IN ('r', 'p') AND c.relpersistence <> 't'
		AND n.nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY 2`

	ancestorsSQL = `WITH RECURSIVE above (oid) AS (SELECT $1::oid UNION SELECT inhparent FROM above JOIN pg_inherits ON inhrelid = above.oid)
	SELECT oid FROM above WHERE oid <> $1::oid`

	// A row comparison can follow only an index that is in its columns' own order, and passes over NULL. An extension's operators may be off the search_path.
	walkableKeysSQL = `SELECT DISTINCT ON (i.indrelid) i.indrelid, k.names
	FROM pg_index i, LATERAL (
		SELECT json_agg(a.attname ORDER BY n)::text, bool_and(coalesce(a.attnotnull AND o.opcdefault AND o.oid < 16384 AND a.attcollation = i.indcollation[n]
			AND i.indoption[n] = i.indoption[0] AND i.indoption[n] IN (0, 3), false))
		FROM generate_series(0, i.indnkeyatts - 1) n JOIN pg_opclass o ON o.oid = i.indclass[n]
		LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[n]) k (names, plain)
	WHERE i.indrelid = ANY ($1::oid[]) AND i.indisunique AND i.indisvalid AND NOT i.indisexclusion AND i.indpred IS NULL AND k.plain
	ORDER BY i.indrelid, i.indisprimary DESC, i.indexrelid`

	// The bits of tgtype are 1 for a row's trigger and 8 for DELETE.
	deleteEffectsSQL = `WITH RECURSIVE deleted (oid) AS (
		SELECT unnest($1::oid[])
	UNION
		SELECT conrelid FROM deleted JOIN pg_constraint ON confrelid = deleted.oid AND contype = 'f' AND confdeltype = 'c'
	), effects (kind, name, rel, indexed) AS (
		SELECT CASE confdeltype WHEN 'c' THEN 'cascade' WHEN 'n' THEN 'set' WHEN 'd' THEN 'set' ELSE 'restrict' END, conname, conrelid,
			EXISTS (SELECT FROM pg_index i WHERE i.indrelid = conrelid AND i.indisvalid AND i.indnkeyatts >= cardinality(conkey)
				AND (i.indkey::int2[])[0:cardinality(conkey) - 1] @> conkey
				AND (i.indpred IS NULL OR pg_get_expr(i.indpred, conrelid) IN (
					SELECT format('(%I IS NOT NULL)', attname) FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey))))
		FROM pg_constraint WHERE contype = 'f' AND confrelid IN (TABLE deleted)
		UNION SELECT CASE tgtype & 1 WHEN 1 THEN 'row trigger' ELSE 'statement trigger' END, tgname, tgrelid, false FROM pg_trigger
		WHERE tgrelid IN (TABLE deleted) AND tgtype & 8 <> 0 AND tgenabled IN ('O', 'A') AND (NOT tgisinternal OR tgparentid <> 0) AND tgconstrrelid = 0
		UNION SELECT 'rule', rulename, ev_class, false FROM pg_rewrite WHERE ev_class IN (TABLE deleted) AND ev_type = '4' AND ev_enabled IN ('O', 'A')
		UNION SELECT CASE WHEN p.pubdelete THEN 'publication' ELSE 'publication without deletes' END, p.pubname, t.relid, false
		FROM pg_publication p, pg_get_publication_tables(p.pubname::text) t
		WHERE t.relid IN (TABLE deleted UNION SELECT pg_partition_ancestors(oid)::oid FROM deleted))
	SELECT kind, name, rel, n.nspname, c.relname, indexed FROM effects JOIN pg_class c ON c.oid = rel JOIN pg_namespace n ON n.oid = c.relnamespace ORDER BY 1, 4, 5, 2`
)

// TablesNamed returns the application's tables that a name could stand for, with only their OIDs and names, and the database's name.
func (s *Session) TablesNamed(ctx context.Context, name sqltext.Name) (tables []*stats.Relation, database string, err error) {
	err = s.Read(ctx, Query{SQL: tablesNamedSQL, Args: []string{name.Schema, name.Name}, Each: func(r *Row) {
		tables = append(tables, &stats.Relation{OID: r.OID(), Name: sqltext.Name{Schema: r.Text(), Name: r.Text()}})
	}}, Query{SQL: "SELECT current_database()", Each: func(r *Row) { database = r.Text() }})
	return tables, database, err
}

// Ancestors returns the tables above a table.
func (s *Session) Ancestors(ctx context.Context, table stats.OID) (oids []stats.OID, err error) {
	err = s.Read(ctx, Query{SQL: ancestorsSQL, Args: []string{fmt.Sprint(table)}, Each: func(r *Row) { oids = append(oids, r.OID()) }})
	return oids, err
}

// WalkableKeys returns, for each table that has one, the columns of a unique index through which every row can be visited in order.
func (s *Session) WalkableKeys(ctx context.Context, tables []stats.OID) (map[stats.OID][]string, error) {
	keys := map[stats.OID][]string{}
	err := s.Read(ctx, Query{SQL: walkableKeysSQL, Args: []string{IntArray(tables)}, Each: func(r *Row) {
		oid := r.OID()
		keys[oid] = r.Texts()
	}})
	return keys, err
}

// The kinds of DeleteEffect.
const (
	Cascades         = "cascade"
	SetsColumns      = "set"
	Restricts        = "restrict"
	RowTrigger       = "row trigger"
	StatementTrigger = "statement trigger"
	Rule             = "rule"
	Published        = "publication"
	NotPublished     = "publication without deletes"
)

// A DeleteEffect is a foreign key, trigger, rule or publication that a DELETE concerns.
type DeleteEffect struct {
	Kind, Name string
	// OID and Table are of the table that has it.
	OID   stats.OID
	Table sqltext.Name
	// Indexed is set if an index serves the foreign key.
	Indexed bool
}

// DeleteEffects lists what a delete from the tables sets off, following cascades.
func (s *Session) DeleteEffects(ctx context.Context, tables []stats.OID) (effects []DeleteEffect, err error) {
	err = s.Read(ctx, Query{SQL: deleteEffectsSQL, Args: []string{IntArray(tables)}, Each: func(r *Row) {
		effects = append(effects, DeleteEffect{r.Text(), r.Text(), r.OID(), sqltext.Name{Schema: r.Text(), Name: r.Text()}, r.Bool()})
	}})
	return effects, err
}

const tableFactsSQL = `SELECT bool_or(relpersistence = 'u'), bool_or(relkind = 'r' AND relreplident <> 'f' AND NOT EXISTS (SELECT FROM pg_index
		WHERE indrelid = c.oid AND CASE relreplident WHEN 'd' THEN indisprimary ELSE indisreplident END))
	FROM pg_class c WHERE oid = ANY ($1::oid[])`

// TableFacts says whether any of some tables is unlogged, and whether any lacks a replica identity.
func (s *Session) TableFacts(ctx context.Context, tables []stats.OID) (unlogged, lacksIdentity bool, err error) {
	err = s.Read(ctx, Query{SQL: tableFactsSQL, Args: []string{IntArray(tables)}, Each: func(r *Row) { unlogged, lacksIdentity = r.Bool(), r.Bool() }})
	return unlogged, lacksIdentity, err
}
