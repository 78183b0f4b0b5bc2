package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pgflatline/pgflatline/internal/stats"
)

const deniedSQL = `SELECT relation, role FROM unnest($1::oid[]) relation, unnest($2::oid[]) role
	WHERE NOT has_any_column_privilege(role, relation, 'SELECT, INSERT')`

const restrictedSQL = `SELECT c.oid FROM pg_class c, pg_roles r WHERE c.oid = ANY ($1::oid[]) AND r.oid = $2::oid AND c.relrowsecurity
	AND NOT (r.rolsuper OR r.rolbypassrls) AND (c.relforcerowsecurity OR NOT pg_has_role(r.oid, c.relowner, 'USAGE'))`

// ReadPrivileges sets DeniedTo and Restricted for each of a catalog's relations.
func (s *Session) ReadPrivileges(ctx context.Context, catalog *stats.Catalog) error {
	relations, owners := map[stats.OID]*stats.Relation{}, map[stats.OID]bool{}
	for _, r := range catalog.Relations {
		if relations[r.OID] = r; r.ViewSQL != "" {
			owners[r.Owner] = true
		}
	}
	for _, r := range catalog.Targets {
		if len(r.Rules) > 0 {
			owners[r.Owner] = true
		}
	}
	for _, f := range catalog.Functions {
		if f.SQL != "" {
			owners[f.Owner] = true
		}
	}
	args := []string{IntArray(slices.Collect(maps.Keys(relations))), IntArray(slices.Collect(maps.Keys(owners)))}
	restricted := Query{SQL: restrictedSQL, Args: []string{args[0], fmt.Sprint(catalog.Client)}, Each: func(r *Row) { relations[r.OID()].Restricted = true }}
	return s.Read(ctx, restricted, Query{SQL: deniedSQL, Args: args, Each: func(r *Row) {
		relation := relations[r.OID()]
		relation.DeniedTo = append(relation.DeniedTo, r.OID())
	}})
}
