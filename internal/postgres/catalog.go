package postgres

import (
	"context"
	"time"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Relation is a table's or a view's definition and upkeep.
type Relation struct {
	// Parent is zero unless it is a partition or inherits.
	OID, Parent stats.OID
	Name        sqltext.Name
	// Kind is pg_class.relkind.
	Kind string
	// PartitionKey, Bound and ViewSQL are in SQL, or empty.
	PartitionKey, Bound, ViewSQL string
	// Pages, ToastPages and Rows are as of the last vacuum or analyze; Rows is negative before the first.
	Pages, ToastPages        int64
	Rows                     float64
	LiveRows, DeadRows       int64
	ChangedSinceAnalyze      int64
	LastVacuum               time.Time
	AutovacuumOff, CanSelect bool

	Columns []Column
	Indexes []*IndexDefinition
}

// A Column has the category of its type from pg_type, or "uuid".
type Column struct {
	Name, Category string
	// Serial is set if its default comes from a sequence.
	Serial bool
	// MostlyOne is set if it has few values, and one is nine rows in ten. Only a role that may read it can know.
	MostlyOne bool
}

// An IndexDefinition is one index, valid or not.
type IndexDefinition struct {
	OID  stats.OID
	Name string
	// Keys are columns or expressions, in SQL. Using is the definition from "USING" on.
	Keys             []string
	Predicate, Using string
	Pages            int64

	BTree, Primary, Unique, Valid, Building, Attached bool
}

// The pg_get_* functions take ACCESS SHARE for a moment, so these are for the commands, never for a scrape.
const (
	relationsSQL = `SELECT c.oid, (SELECT min(inhparent::int8) FROM pg_inherits WHERE inhrelid = c.oid), n.nspname, c.relname, c.relkind,
		CASE c.relkind WHEN 'p' THEN pg_get_partkeydef(c.oid) END, pg_get_expr(c.relpartbound, c.oid),
		CASE c.relkind WHEN 'v' THEN pg_get_viewdef(c.oid) END,
		c.relpages, (SELECT relpages FROM pg_class WHERE oid = c.reltoastrelid), c.reltuples::float8,
		pg_stat_get_live_tuples(c.oid), pg_stat_get_dead_tuples(c.oid), pg_stat_get_mod_since_analyze(c.oid),
		greatest(pg_stat_get_last_vacuum_time(c.oid), pg_stat_get_last_autovacuum_time(c.oid)),
		NOT current_setting('autovacuum')::bool OR EXISTS (SELECT FROM pg_options_to_table(c.reloptions)
			WHERE CASE option_name WHEN 'autovacuum_enabled' THEN NOT option_value::bool END),
		has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = ANY ($1::oid[]) ORDER BY n.nspname, c.relname`

	columnsSQL = `SELECT a.attrelid, a.attname, CASE t.typname WHEN 'uuid' THEN 'uuid' ELSE t.typcategory::text END,
		t.typcategory = 'N' AND (a.attidentity <> '' OR pg_get_expr(d.adbin, d.adrelid) LIKE 'nextval(%'),
		EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			JOIN pg_stats s ON s.schemaname = n.nspname AND s.tablename = c.relname AND s.attname = a.attname
			WHERE c.oid = a.attrelid AND s.n_distinct BETWEEN 1 AND 10 AND s.most_common_freqs[1] >= 0.9)
	FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
	WHERE a.attrelid = ANY ($1::oid[]) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attrelid, a.attnum`

	// One row for each key.
	indexDefinitionsSQL = `SELECT i.indrelid, c.oid, c.relname, pg_get_expr(i.indpred, i.indrelid),
		substr(definition, strpos(definition, on_table) + length(on_table) + 1), c.relpages,
		c.relam = 403, i.indisprimary, i.indisunique, i.indisvalid, ` + buildingSQL + `, c.relispartition,
		pg_get_indexdef(c.oid, key, true)
	FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid, generate_series(1, i.indnkeyatts) key, pg_get_indexdef(c.oid) definition,
		concat(' ON ', CASE c.relkind WHEN 'I' THEN 'ONLY ' END, i.indrelid::regclass) on_table
	WHERE i.indrelid = ANY ($1::oid[]) ORDER BY c.oid, key`
)

// Relations reads the definitions of the given tables and views, in order of name.
func (s *Session) Relations(ctx context.Context, oids []stats.OID) ([]*Relation, error) {
	var relations []*Relation
	byOID, args := map[stats.OID]*Relation{}, []string{IntArray(oids)}
	var last *IndexDefinition
	err := s.Read(ctx,
		Query{SQL: relationsSQL, Args: args, Each: func(r *Row) {
			relation := &Relation{
				OID: r.OID(), Parent: r.OID(), Name: sqltext.Name{Schema: r.Text(), Name: r.Text()}, Kind: r.Text(),
				PartitionKey: r.Text(), Bound: r.Text(), ViewSQL: r.Text(), Pages: r.Int(), ToastPages: r.Int(), Rows: r.Float(),
				LiveRows: r.Int(), DeadRows: r.Int(), ChangedSinceAnalyze: r.Int(), LastVacuum: r.Time(), AutovacuumOff: r.Bool(), CanSelect: r.Bool(),
			}
			relations, byOID[relation.OID] = append(relations, relation), relation
		}},
		Query{SQL: columnsSQL, Args: args, Each: func(r *Row) {
			if relation := byOID[r.OID()]; relation != nil {
				relation.Columns = append(relation.Columns, Column{Name: r.Text(), Category: r.Text(), Serial: r.Bool(), MostlyOne: r.Bool()})
			}
		}},
		Query{SQL: indexDefinitionsSQL, Args: args, Each: func(r *Row) {
			relation := byOID[r.OID()]
			index := &IndexDefinition{
				OID: r.OID(), Name: r.Text(), Predicate: r.Text(), Using: r.Text(), Pages: r.Int(),
				BTree: r.Bool(), Primary: r.Bool(), Unique: r.Bool(), Valid: r.Bool(), Building: r.Bool(), Attached: r.Bool(),
			}
			if last == nil || last.OID != index.OID {
				if last = index; relation != nil {
					relation.Indexes = append(relation.Indexes, index)
				}
			}
			last.Keys = append(last.Keys, r.Text())
		}},
	)
	return relations, err
}

const namesLikeSQL = `SELECT relname FROM pg_class WHERE relname ~ $2 AND relnamespace IN (SELECT relnamespace FROM pg_class WHERE oid = ANY ($1::oid[]))`

// NamesLike returns the names that match a pattern, in the schemas of the given relations.
func (s *Session) NamesLike(ctx context.Context, oids []stats.OID, pattern string) (names []string, err error) {
	err = s.Read(ctx, Query{SQL: namesLikeSQL, Args: []string{IntArray(oids), pattern}, Each: func(r *Row) { names = append(names, r.Text()) }})
	return names, err
}

// SQLName is the relation's qualified name, ready to paste.
func (r *Relation) SQLName() string { return r.Sibling(r.Name.Name) }

// Sibling qualifies the name of something in the same schema, such as an index.
func (r *Relation) Sibling(name string) string {
	return sqltext.QuoteName(r.Name.Schema) + "." + sqltext.QuoteName(name)
}

// HasStorage is false for views, partitioned tables and foreign tables.
func (r *Relation) HasStorage() bool { return r.Kind == "r" || r.Kind == "m" }
