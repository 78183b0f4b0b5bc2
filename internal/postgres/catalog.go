package postgres

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// The count of live rows doubles after a load and a VACUUM in one session, so the last known density caps it.
// The size and pg_get_* functions take ACCESS SHARE for a moment, so a scrape reads these rarely, and waits only briefly.
// Each looks its rows up by key, so that the cost is linear in the partitions.
const (
	relationsSQL = `SELECT c.oid, (SELECT min(inhparent::int8) FROM pg_inherits WHERE inhrelid = c.oid), c.relowner, n.nspname, c.relname, c.relkind,
		CASE c.relkind WHEN 'p' THEN pg_get_partkeydef(c.oid) END, pg_get_expr(c.relpartbound, c.oid),
		CASE c.relkind WHEN 'v' THEN pg_get_viewdef(c.oid) END, to_json(c.reloptions)::text,
		pg_relation_size(c.oid) / block, pg_relation_size(nullif(c.reltoastrelid, 0)) / block, c.relallvisible::float8 / greatest(c.relpages, 1),
		least(coalesce(nullif(pg_stat_get_live_tuples(c.oid), 0), CASE WHEN pg_stat_get_dead_tuples(c.oid) = 0 THEN greatest(c.reltuples, 0) ELSE 0 END),
			CASE WHEN c.reltuples > 0 THEN c.reltuples / greatest(c.relpages, 1) * greatest(pg_relation_size(c.oid) / block, c.relpages) END)::int8,
		pg_stat_get_dead_tuples(c.oid), pg_stat_get_mod_since_analyze(c.oid),
		pg_stat_get_tuples_updated(c.oid), pg_stat_get_tuples_hot_updated(c.oid),
		greatest(pg_stat_get_last_vacuum_time(c.oid), pg_stat_get_last_autovacuum_time(c.oid)),
		NOT current_setting('autovacuum')::bool OR EXISTS (SELECT FROM pg_options_to_table(c.reloptions)
			WHERE CASE option_name WHEN 'autovacuum_enabled' THEN NOT option_value::bool END), NOT current_setting('autovacuum')::bool,
		has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'), c.relrowsecurity,
		EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled <> 'D' AND tgfoid::regproc::text NOT LIKE '%RI_FKey_check%'),
		(SELECT json_agg(pg_get_expr(conbin, conrelid))::text FROM pg_constraint WHERE conrelid = c.oid AND contype = 'c'),
		(SELECT json_agg(pg_get_statisticsobjdef(oid))::text FROM pg_statistic_ext WHERE stxrelid = c.oid),
		(SELECT json_agg(pg_get_expr(polqual, polrelid))::text FROM pg_policy WHERE polrelid = c.oid AND polqual IS NOT NULL AND c.relrowsecurity)
	FROM unnest($1::oid[]) WITH ORDINALITY wanted (oid, position), CAST(current_setting('block_size') AS int8) block,
		LATERAL (SELECT * FROM pg_class WHERE oid = wanted.oid OFFSET 0) c, LATERAL (SELECT * FROM pg_namespace WHERE oid = c.relnamespace OFFSET 0) n
	ORDER BY position`

	// A partition whose parent is wanted too shares the parent's columns.
	columnsSQL = `SELECT a.attrelid, a.attname, format_type(a.atttypid, -1), b.typname, b.typcategory,
		CASE WHEN b.typlen > 0 THEN b.typlen WHEN b.typname IN ('varchar', 'bpchar') THEN 4 * greatest(a.atttypmod - 4, t.typtypmod - 4, 0)
			WHEN b.typname IN ('numeric', 'inet', 'cidr') THEN 24 ELSE 0 END,
		a.attnotnull, a.attidentity <> '',
		(SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum AND a.attgenerated = ''),
		(SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum AND a.attgenerated = 'v'),
		(SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum AND a.attgenerated = 's'),
		format_type(a.atttypid, a.atttypmod),
		CASE t.typtype WHEN 'd' THEN (SELECT json_agg(pg_get_expr(conbin, 0) ORDER BY oid)::text FROM pg_constraint WHERE contypid IN (t.oid, b.oid) AND contype = 'c') END,
		(SELECT json_agg(enumlabel ORDER BY enumsortorder)::text FROM pg_enum WHERE enumtypid = b.oid),
		CASE a.attcollation WHEN 100 THEN (SELECT datcollate IN ('C', 'POSIX') AND coalesce(to_json(d) ->> 'datlocprovider', 'c') = 'c'
			FROM pg_database d WHERE datname = current_database()) ELSE a.attcollation IN (950, 951) END
	FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid JOIN pg_type b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
	WHERE a.attrelid = ANY ($1::oid[]) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attrelid, a.attnum`

	indexDefinitionsSQL = `SELECT i.indrelid, c.oid, c.relname, pg_get_indexdef(c.oid), pg_relation_size(c.oid) / current_setting('block_size')::int8,
		c.reltuples::int8, pg_stat_get_numscans(c.oid), i.indisprimary, i.indisunique,
		EXISTS (SELECT FROM pg_constraint WHERE conrelid = i.indrelid AND conindid = c.oid AND contype IN ('p', 'u', 'x')),
		i.indisvalid, ` + buildingSQL + `, c.relispartition
	FROM unnest($1::oid[]) wanted (oid), LATERAL (SELECT * FROM pg_index WHERE indrelid = wanted.oid OFFSET 0) i,
		LATERAL (SELECT * FROM pg_class WHERE oid = i.indexrelid OFFSET 0) c ORDER BY c.oid`
)

// Relations reads the definitions of the given tables and views, in the given order.
func (s *Session) Relations(ctx context.Context, oids []stats.OID) ([]*stats.Relation, error) {
	var relations []*stats.Relation
	byOID, args := map[stats.OID]*stats.Relation{}, []string{IntArray(oids)}
	functions, err := s.CounterFunctions(ctx)
	if err != nil {
		return nil, err
	}
	err = s.Read(ctx,
		Query{SQL: relationsSQL, Args: args, Each: func(r *Row) {
			relation := &stats.Relation{
				OID: r.OID(), Parent: r.OID(), Owner: r.OID(), Name: sqltext.Name{Schema: r.Text(), Name: r.Text()}, Kind: r.Text(),
				PartitionKey: r.Text(), Bound: r.Text(), ViewSQL: r.Text(), Options: r.Texts(),
				Pages: r.Int(), ToastPages: r.Int(), AllVisible: r.Float(), LiveRows: r.Int(), DeadRows: r.Int(), ChangedSinceAnalyze: r.Int(),
				Updates: r.Int(), HOTUpdates: r.Int(), LastVacuum: r.Time(), AutovacuumOff: r.Bool(), ServerAutovacuumOff: r.Bool(),
				CanSelect: r.Bool(), RowSecurity: r.Bool(), Triggers: r.Bool(),
				Checks: r.Texts(), Statistics: r.Texts(), Policies: r.Texts(),
			}
			relations, byOID[relation.OID] = append(relations, relation), relation
		}},
		Query{SQL: functions.OfIndexes(indexDefinitionsSQL), Args: args, Each: func(r *Row) {
			if relation := byOID[r.OID()]; relation != nil {
				relation.Indexes = append(relation.Indexes, &stats.IndexDefinition{
					OID: r.OID(), Name: r.Text(), SQL: r.Text(), Pages: r.Int(), Rows: r.Int(), Scans: r.Int(),
					Primary: r.Bool(), Unique: r.Bool(), Constraint: r.Bool(), Valid: r.Bool(), Building: r.Bool(), Attached: r.Bool(),
				})
			}
		}},
	)
	if err != nil {
		return nil, err
	}
	catalog := &stats.Catalog{Relations: relations}
	if err := s.markHypertables(ctx, catalog); err != nil {
		return nil, err
	}
	return relations, s.readColumns(ctx, catalog)
}

func (s *Session) readColumns(ctx context.Context, catalog *stats.Catalog) error {
	var oids []stats.OID
	roots := map[stats.OID]*stats.Relation{}
	var queries []Query
	for _, root := range catalog.Roots() {
		oids, roots[root.OID] = append(oids, root.OID), root
		// Autovacuum does not analyze a partitioned table, so its largest partition speaks for it.
		queries = append(queries, ColumnStats(catalog.Largest(root).Name, root))
	}
	columns := Query{SQL: columnsSQL, Args: []string{IntArray(oids)}, Each: func(r *Row) {
		root := roots[r.OID()]
		root.Columns = append(root.Columns, &stats.Column{
			Name: r.Text(), Type: r.Text(), BaseType: r.Text(), Category: r.Text(), MaxBytes: int(r.Int()),
			NotNull: r.Bool(), Identity: r.Bool(), Default: r.Text(), Virtual: r.Text(), Stored: r.Text(),
			Declared: r.Text(), DomainChecks: r.Texts(), Labels: r.Texts(), Bytewise: r.Bool(),
		})
	}}
	err := s.Read(ctx, append([]Query{columns}, queries...)...)
	for _, root := range roots {
		for _, table := range catalog.Family(root) {
			table.Columns = root.Columns
		}
	}
	return err
}

const namesLikeSQL = `WITH schemas AS (SELECT DISTINCT relnamespace FROM pg_class WHERE oid = ANY ($1::oid[]))
	SELECT relname FROM pg_class WHERE relname ~ $2 AND relnamespace IN (TABLE schemas)
	UNION SELECT stxname FROM pg_statistic_ext WHERE stxname ~ $2 AND stxnamespace IN (TABLE schemas)`

// NamesLike returns the names of relations and statistics objects that match a pattern, in the schemas of the given relations.
func (s *Session) NamesLike(ctx context.Context, oids []stats.OID, pattern string) (names []string, err error) {
	err = s.Read(ctx, Query{SQL: namesLikeSQL, Args: []string{IntArray(oids), pattern}, Each: func(r *Row) { names = append(names, r.Text()) }})
	return names, err
}

const publicCatalogsSQL = `SELECT n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relname = ANY ($1::name[]) AND n.nspname IN ('pg_catalog', 'information_schema') AND has_table_privilege('public', c.oid, 'SELECT')`

// PublicCatalogs returns those of the named relations that are the system's, and that every role may read.
func (s *Session) PublicCatalogs(ctx context.Context, names []sqltext.Name) (found []sqltext.Name, err error) {
	err = s.Read(ctx, Query{SQL: publicCatalogsSQL, Args: nameArrays(names)[1:], Each: func(r *Row) {
		found = append(found, sqltext.Name{Schema: r.Text(), Name: r.Text()})
	}})
	return found, err
}
