package depth

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// readCatalog reads a family's definitions, and refuses it if reading or planning could run the application's code.
func readCatalog(ctx context.Context, session *postgres.Session, family []stats.OID) (*stats.Catalog, error) {
	relations, err := session.Relations(ctx, family)
	if err != nil {
		return nil, err
	}
	if len(relations) == 0 || relations[0].OID != family[0] {
		return nil, errGone
	}
	for _, r := range relations {
		if r.Kind != "r" && r.Kind != "p" {
			return nil, refuse("%s is a view or a foreign table, and only plain tables are read.", r.Name)
		}
		// Without a policy, row security only says who may read at all.
		if r.RowSecurity && len(r.Policies) > 0 {
			return nil, refuse("%s has row security, whose policies are neither run nor bypassed.", r.Name)
		}
	}
	catalog := &stats.Catalog{Relations: relations}
	if catalog.IndexNames, err = session.NamesLike(ctx, family, fix.AdvisedNames.String()); err != nil {
		return nil, err
	}
	if catalog.Implicit, err = session.ImplicitCode(ctx, family[:1], nil, nil); err != nil {
		return nil, err
	}
	code, err := session.PlannedCode(ctx, family)
	if err != nil {
		return nil, err
	}
	for _, c := range code {
		inert := c.Direct && needsRow(c.Name, catalog)
		if inert {
			if inert, err = isInertIfInlined(ctx, session, c.Name, catalog); err != nil {
				return nil, err
			}
		}
		if !inert {
			return nil, refuse("Planning a query could run the function %s, which an index, statistics or the partition key has.", c.Name)
		}
	}
	return catalog, nil
}

// needsRow reports whether every call of a function takes a column. The planner evaluates any other.
func needsRow(function sqltext.Name, catalog *stats.Catalog) (called bool) {
	for _, table := range catalog.Relations {
		definitions := slices.Clone(table.Statistics)
		if table.PartitionKey != "" {
			definitions = append(definitions, query.PartitionKeySQL(table))
		}
		for _, index := range table.Indexes {
			definitions = append(definitions, index.SQL)
		}
		for _, sql := range definitions {
			uses, err := query.UsesOf(sql)
			if err != nil {
				return false
			}
			for _, call := range uses.Calls {
				if call.Name == function && !call.OnColumn {
					return false
				}
				called = called || call.Name == function
			}
		}
	}
	return called
}

// isInertIfInlined reports whether a function's defaults, and a body that the planner may put in its place, have only built-in code.
func isInertIfInlined(ctx context.Context, session *postgres.Session, name sqltext.Name, catalog *stats.Catalog) (bool, error) {
	functions, err := session.FunctionDefinitions(ctx, []string{name.Name})
	if err != nil {
		return false, err
	}
	for _, f := range functions {
		switch {
		case f.Name != name:
			continue
		case f.MinArguments < len(f.ArgumentTypes):
			return false, nil
		case f.Language != "sql":
			continue
		}
		if !hasOnlyBuiltins(f, catalog) {
			return false, nil
		}
	}
	return true, nil
}

// hasOnlyBuiltins relies on our search_path, under which a bare name is a built-in one. A cast has no name, so any of the application's counts.
func hasOnlyBuiltins(f *stats.Function, catalog *stats.Catalog) bool {
	uses, err := query.UsesOfFunction(f)
	isKnownType := func(name string) bool {
		return query.CheckDeclared("a::"+sqltext.QuoteName(name)) == nil || isArgumentType(name, f) ||
			slices.ContainsFunc(uses.Calls, func(c query.Call) bool { return c.Name.Name == name })
	}
	return err == nil && !qualifiedOperator.MatchString(f.SQL) &&
		!slices.ContainsFunc(uses.Calls, func(c query.Call) bool { return c.Name.Schema != "" && c.Name.Schema != "pg_catalog" }) &&
		!slices.ContainsFunc(uses.Types, func(name string) bool { return !isKnownType(name) }) &&
		!slices.ContainsFunc(catalog.Implicit, func(c stats.ImplicitCode) bool { return strings.HasPrefix(c.Source, "the cast ") })
}

var qualifiedOperator = regexp.MustCompile(`(?i)\boperator\b`)

func isArgumentType(name string, f *stats.Function) bool {
	return slices.ContainsFunc(f.ArgumentTypes, func(t string) bool { return t == name || strings.HasSuffix(t, "."+name) })
}
