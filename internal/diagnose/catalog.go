package diagnose

import (
	"context"
	"slices"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxRounds bounds how deep functions, views and types are followed. What is not read by then is not run.
const maxRounds = 10

// maxDeepRounds allows for a chain of triggers, each of which has a table and a function to read.
const maxDeepRounds = 30

// A catalogReader reads what a statement names, then what that names, until there is no more.
type catalogReader struct {
	session *postgres.Session
	catalog *stats.Catalog
	// choose decides which relations the names stand for.
	choose func([][]stats.RelationCandidate) []stats.OID

	// uses is all that has been named so far. asked has the relations' names that have been looked up.
	uses   query.Uses
	asked  []sqltext.Name
	tables []stats.OID
	parsed map[string]bool
	// written has the names of the targets that have been looked up.
	written []sqltext.Name
	targets []stats.OID
}

// ReadStatement parses a statement with the catalogs that it depends on. catalog has only the client's settings at first.
// ownSQL is what else will run under the client's search_path.
func ReadStatement(ctx context.Context, session *postgres.Session, catalog *stats.Catalog, source query.Source,
	choose func([][]stats.RelationCandidate) []stats.OID, ownSQL ...string) (_ *query.Statement, err error) {
	r := &catalogReader{session: session, catalog: catalog, choose: choose, parsed: map[string]bool{}}
	for _, sql := range append(ownSQL, source.SQL) {
		r.note(sql)
	}
	rounds := maxRounds
	if source.Deep {
		rounds = maxDeepRounds
	}
	for range rounds {
		statement, err := query.Read(source, catalog)
		if err != nil {
			return nil, err
		}
		for _, q := range statement.Queries {
			r.uses.Add(q.Uses())
		}
		r.uses.Add(query.Uses{Calls: statement.Calls})
		r.noteDefinitions()
		moreTargets, err := r.readTargets(ctx, statement.Targets)
		if err != nil {
			return nil, err
		}
		if more, err := r.readMore(ctx); err != nil {
			return nil, err
		} else if !more && !moreTargets {
			break
		}
	}
	if err := session.ReadPrivileges(ctx, catalog); err != nil {
		return nil, err
	}
	if source.Deep {
		if err := session.ReadWritePolicies(ctx, catalog); err != nil {
			return nil, err
		}
	}
	if catalog.IndexNames, err = session.NamesLike(ctx, r.tables, fix.AdvisedNames.String()); err != nil {
		return nil, err
	}
	statement, err := query.Read(source, catalog) // now with the policies that apply
	if err != nil {
		return nil, err
	}
	return statement, readOperatorClasses(ctx, session, statement)
}

// note adds what a text names. One that cannot be parsed is refused when it is checked.
func (r *catalogReader) note(sql string) {
	if !r.parsed[sql] {
		r.parsed[sql] = true
		uses, _ := query.UsesOf(sql)
		r.uses.Add(uses)
	}
}

func (r *catalogReader) noteDefinitions() {
	for _, table := range r.catalog.Relations {
		for _, sql := range append(sandbox.Definitions(table), table.ViewSQL) {
			r.note(sql)
		}
		for _, policy := range table.Policies {
			r.note("SELECT " + policy)
		}
		for _, column := range table.Columns {
			r.note("SELECT " + column.Default + column.Virtual + column.Stored)
		}
	}
	for _, code := range r.catalog.Implicit {
		r.note("SELECT " + code.Expression)
	}
	// The tables of a function that is not followed are never read, so they need no definitions.
	for _, f := range r.catalog.Functions {
		if f.SQL != "" && !r.parsed[f.SQL] {
			r.parsed[f.SQL] = true
			uses, _ := query.UsesOfFunction(f)
			uses.Relations = nil
			r.uses.Add(uses)
		}
	}
}

// readMore reads what has been named but not read, and reports whether there was any.
func (r *catalogReader) readMore(ctx context.Context) (more bool, err error) {
	var functions []string
	for _, call := range r.uses.Calls {
		if !slices.Contains(r.catalog.FunctionNames, call.Name.Name) {
			functions, r.catalog.FunctionNames = append(functions, call.Name.Name), append(r.catalog.FunctionNames, call.Name.Name)
		}
	}
	if len(functions) > 0 {
		found, err := r.session.FunctionDefinitions(ctx, functions)
		if r.catalog.Functions = append(r.catalog.Functions, found...); err != nil {
			return false, err
		}
	}
	names := slices.DeleteFunc(slices.Clone(r.uses.Relations), func(name sqltext.Name) bool {
		return slices.Contains(r.asked, name) || r.catalog.Relation(name) != nil
	})
	if len(names) > 0 {
		if err := r.readRelations(ctx, names); err != nil {
			return false, err
		}
	}
	known := len(r.catalog.Implicit)
	r.catalog.Implicit, err = r.session.ImplicitCode(ctx, r.tables, r.uses.Types, r.uses.Operators)
	return len(functions)+len(names) > 0 || len(r.catalog.Implicit) != known, err
}

func (r *catalogReader) readRelations(ctx context.Context, names []sqltext.Name) error {
	r.asked = append(r.asked, names...)
	system, err := r.session.PublicCatalogs(ctx, names)
	if err != nil {
		return err
	}
	r.catalog.PublicCatalogs = append(r.catalog.PublicCatalogs, system...)
	candidates, err := r.session.Resolve(ctx, names)
	if err != nil {
		return err
	}
	known := len(r.tables)
	for _, oid := range r.choose(candidates) {
		if !slices.Contains(r.tables[:known], oid) {
			r.tables = append(r.tables, oid)
		}
	}
	if len(r.tables) > known {
		r.catalog.Relations, err = r.session.Relations(ctx, r.tables)
	}
	return err
}

// readTargets reads what a write to each relation sets off. A table that is only written by a trigger is not one of the statement's.
func (r *catalogReader) readTargets(ctx context.Context, written []sqltext.Name) (more bool, err error) {
	names := slices.DeleteFunc(slices.Clone(written), func(name sqltext.Name) bool { return slices.Contains(r.written, name) })
	if len(names) == 0 {
		return false, nil
	}
	r.written = append(r.written, names...)
	candidates, err := r.session.Resolve(ctx, names)
	if err != nil {
		return false, err
	}
	for _, oid := range r.choose(candidates) {
		if !slices.Contains(r.targets, oid) {
			r.targets = append(r.targets, oid)
		}
	}
	r.catalog.Targets, err = r.session.Targets(ctx, r.targets)
	return true, err
}

// ClientCatalog returns a catalog with only the settings that the connections of the login role have.
// client is the role that runs the statement, which differs after SET ROLE.
func ClientCatalog(ctx context.Context, session *postgres.Session, login, client stats.OID, roleName string) (*stats.Catalog, error) {
	settings, err := session.RoleSettings(ctx, login)
	catalog := &stats.Catalog{Client: client, Settings: settings, SearchPath: stats.SearchPath(settings["search_path"], roleName)}
	if err == nil {
		catalog.OwnSettings, err = session.OwnSettings(ctx, login)
	}
	return catalog, err
}
