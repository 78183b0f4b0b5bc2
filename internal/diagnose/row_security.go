package diagnose

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// unmeasuredPolicy returns an error for a policy that could change what the poller reads, and that a measurement leaves out.
func (s *Subject) unmeasuredPolicy() error {
	catalog := s.Catalog()
	writes := slices.ContainsFunc(s.Statement.Queries, func(q *query.Query) bool { return q.WritesOrLocks() || q.FiredBy != "" })
	for _, table := range slices.Concat(catalog.Relations, catalog.Targets) {
		filters := slices.Contains(catalog.Relations, table) && slices.ContainsFunc(table.Policies, func(policy string) bool { return policy != "true" })
		onWrites := writes && len(table.WritePolicies) > 0
		switch {
		case s.onlyForeignKeysRead(table):
		case table.Restricted && onWrites:
			return fmt.Errorf("the policy %s on %s applies to writes and row locks, which are left out of a measurement under row security",
				sqltext.QuoteName(table.WritePolicies[0]), table.Name)
		case !table.Restricted && !catalog.RowSecurityOff && (filters || onWrites):
			return fmt.Errorf("%s has row security, which does not apply to role %s but may to the poller. If it does, run pgflatline explain as the poller's role. "+
				"If it does not, say so with row_security=off among the DSN's parameters", table.Name, sqltext.QuoteName(s.Role))
		}
	}
	return nil
}

// onlyForeignKeysRead reports whether the statement reaches a table only through foreign keys, which no policy applies to.
func (s *Subject) onlyForeignKeysRead(table *stats.Relation) bool {
	scans := slices.DeleteFunc(s.Statement.Scans(), func(scan *query.Scan) bool { return scan.Table.OID != table.OID })
	return len(scans) > 0 && !slices.ContainsFunc(scans, func(scan *query.Scan) bool { return !scan.Query.ForeignKey })
}

// RowSecurityWarnings name the tables whose policies were said not to apply to the poller.
func (s *Subject) RowSecurityWarnings() (warnings []string) {
	for _, table := range s.Catalog().Roots() {
		if len(table.Policies) > 0 && !table.Restricted && s.Catalog().RowSecurityOff {
			warnings = append(warnings, fmt.Sprintf("%s has row security. It is taken not to apply to the poller, because row_security is off.", table.Name))
		}
	}
	return warnings
}
