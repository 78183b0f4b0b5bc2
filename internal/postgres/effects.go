package postgres

import (
	"context"
	"slices"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// Before PostgreSQL 15, a partition's copy of its parent's trigger is internal too.
	triggersSQL = `SELECT t.tgrelid, t.tgname, pg_get_triggerdef(t.oid), n.nspname, p.proname
	FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid JOIN pg_namespace n ON n.oid = p.pronamespace
	WHERE t.tgrelid = ANY ($1::oid[]) AND t.tgenabled IN ('O', 'A') AND NOT (t.tgisinternal AND p.oid < 16384) ORDER BY 1, 2`

	rulesSQL = `SELECT ev_class, rulename, pg_get_ruledef(oid) FROM pg_rewrite
	WHERE ev_class = ANY ($1::oid[]) AND ev_type <> '1' AND ev_enabled IN ('O', 'A') ORDER BY 1, 2`

	// A foreign key acts only through its triggers, which may be disabled.
	foreignKeysSQL = `SELECT k.confrelid, k.conname, n.nspname, c.relname, c.relkind = 'p',
		(SELECT json_agg(attname ORDER BY array_position(k.conkey, attnum))::text FROM pg_attribute WHERE attrelid = k.conrelid AND attnum = ANY (k.conkey)),
		(SELECT json_agg(attname ORDER BY array_position(k.confkey, attnum))::text FROM pg_attribute WHERE attrelid = k.confrelid AND attnum = ANY (k.confkey)),
		k.confupdtype, k.confdeltype
	FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE k.contype = 'f' AND (k.oid, k.confrelid) IN (SELECT tgconstraint, tgrelid FROM pg_trigger
		WHERE tgrelid = ANY ($1::oid[]) AND tgenabled IN ('O', 'A') AND tgfoid::regproc::text NOT LIKE '%RI_FKey_check%') ORDER BY k.oid`

	// A check can read a table only through a subquery or a function of the application's.
	writePoliciesSQL = `SELECT polrelid, polname FROM pg_policy p WHERE polrelid = ANY ($1::oid[])
		AND ((polcmd IN ('w', 'd') AND pg_get_expr(polqual, polrelid) <> 'true') OR polwithcheck::text LIKE '%{SUBLINK %'
			OR (polwithcheck IS NOT NULL AND EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_policy'::regclass AND objid = p.oid AND refclassid = 'pg_proc'::regclass)))
	ORDER BY 1, 2`
)

// Targets reads relations as Relations does, with what a write to each sets off.
func (s *Session) Targets(ctx context.Context, oids []stats.OID) ([]*stats.Relation, error) {
	relations, err := s.Relations(ctx, oids)
	if err != nil {
		return nil, err
	}
	byOID := map[stats.OID]*stats.Relation{}
	var all, withTriggers []stats.OID
	for _, r := range relations {
		if byOID[r.OID], all = r, append(all, r.OID); r.Triggers {
			withTriggers = append(withTriggers, r.OID)
		}
	}
	return relations, s.Read(ctx,
		Query{SQL: triggersSQL, Args: []string{IntArray(withTriggers)}, Each: func(r *Row) {
			table := byOID[r.OID()]
			table.Fires = append(table.Fires, stats.Trigger{Name: r.Text(), SQL: r.Text(), Function: sqltext.Name{Schema: r.Text(), Name: r.Text()}})
		}},
		Query{SQL: rulesSQL, Args: []string{IntArray(all)}, Each: func(r *Row) {
			table := byOID[r.OID()]
			table.Rules = append(table.Rules, stats.Rule{Name: r.Text(), SQL: r.Text()})
		}},
		Query{SQL: foreignKeysSQL, Args: []string{IntArray(withTriggers)}, Each: func(r *Row) {
			table := byOID[r.OID()]
			table.ReferredToBy = append(table.ReferredToBy, stats.ForeignKey{
				Name: r.Text(), Table: sqltext.Name{Schema: r.Text(), Name: r.Text()}, Partitioned: r.Bool(),
				Columns: r.Texts(), Keys: r.Texts(), OnUpdate: r.Text(), OnDelete: r.Text(),
			})
		}},
	)
}

// ReadWritePolicies sets WritePolicies for a catalog's relations and targets, and RowSecurityOff.
func (s *Session) ReadWritePolicies(ctx context.Context, catalog *stats.Catalog) error {
	byOID := map[stats.OID][]*stats.Relation{}
	var oids []stats.OID
	for _, r := range slices.Concat(catalog.Relations, catalog.Targets) {
		if r.RowSecurity {
			byOID[r.OID], oids = append(byOID[r.OID], r), append(oids, r.OID)
		}
	}
	if len(oids) == 0 {
		return nil
	}
	return s.Read(ctx,
		Query{SQL: `SELECT NOT current_setting('row_security')::bool`, Each: func(r *Row) { catalog.RowSecurityOff = r.Bool() }},
		Query{SQL: writePoliciesSQL, Args: []string{IntArray(oids)}, Each: func(r *Row) {
			tables, name := byOID[r.OID()], r.Text()
			for _, table := range tables {
				table.WritePolicies = append(table.WritePolicies, name)
			}
		}},
	)
}
