package sandbox

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// CheckOwners returns an error if a function or a view under a statement names a table that its owner may not use.
// Measuring its query, or copying that table, would lend the owner our rights.
func CheckOwners(s *query.Statement, catalog *stats.Catalog) error {
	check := func(what string, owner stats.OID, uses query.Uses) error {
		for _, name := range uses.Relations {
			if r := catalog.Relation(name); r != nil && slices.Contains(r.DeniedTo, owner) {
				return fmt.Errorf("%s names %s, which its owner may not read", what, r.Name)
			}
		}
		return nil
	}
	var errs []error
	for _, f := range s.Functions {
		uses, _ := query.UsesOfFunction(f) // one that cannot be parsed has no query to run
		errs = append(errs, check("the function "+f.Name.String(), f.Owner, uses))
	}
	for _, r := range catalog.Relations {
		if uses, err := query.UsesOf(r.ViewSQL); err == nil {
			errs = append(errs, check("the view "+r.Name.String(), r.Owner, uses))
		}
	}
	return cmp.Or(errs...)
}
