package monitor

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxDefinitions bounds the relations whose definitions a scrape reads for one statement.
const maxDefinitions = 500

var errLocked = errors.New("one of its tables is locked")

// lookupsOf returns nil unless indexes can serve all that a statement reads.
func (db *database) lookupsOf(ctx context.Context, session *postgres.Session, r trackedStatement, text string) (lookups []detect.Lookup, err error) {
	// A fault in the analysis of one odd statement must not end the exporter.
	defer func() {
		if recover() != nil {
			lookups = nil
		}
	}()
	if len(r.tables) == 0 || len(r.tables) > maxDefinitions {
		return nil, nil
	}
	catalog, err := readCatalog(ctx, session, r)
	if err != nil {
		return nil, err
	}
	// Each tenant's tables are judged by their own indexes.
	for _, schema := range r.source.Schemas {
		tenant, sql := catalog, text
		if len(r.source.Schemas) > 1 || r.source.OtherText {
			tenant, sql = inSchema(catalog, text, schema)
		}
		statement, err := query.Read(query.Source{SQL: sql, Normalized: true}, tenant)
		if err != nil {
			return nil, nil //nolint:nilerr // The error could quote the text.
		}
		found := advise.Lookups(statement, db.tracker.options.QueuesIn(db.name))
		if found == nil {
			return nil, nil
		}
		checks, indexed, err := foreignKeyLookups(ctx, session, statement)
		if err != nil || !indexed {
			return nil, err
		}
		lookups = detect.MergeLookups(slices.Concat(lookups, found, checks))
	}
	return lookups, nil
}

func readCatalog(ctx context.Context, session *postgres.Session, r trackedStatement) (catalog *stats.Catalog, err error) {
	if locked, err := session.AnyLocked(ctx, r.tables); err != nil || locked {
		return nil, cmp.Or(err, errLocked)
	}
	catalog = &stats.Catalog{Client: r.role}
	if catalog.Relations, err = session.Relations(ctx, r.tables); err != nil {
		return nil, err
	}
	for _, name := range r.text.functions {
		catalog.FunctionNames = append(catalog.FunctionNames, name.Name)
	}
	if len(catalog.FunctionNames) > 0 {
		if catalog.Functions, err = session.FunctionDefinitions(ctx, catalog.FunctionNames); err != nil {
			return nil, err
		}
	}
	var types []string
	for _, table := range catalog.Roots() {
		for _, i := range query.IndexesOf(catalog.Largest(table), catalog) {
			for _, key := range i.Keys {
				if i.Method != "btree" {
					types = append(types, key.Type)
				}
			}
		}
	}
	if slices.Sort(types); len(types) > 0 {
		catalog.Classes, err = session.OperatorClasses(ctx, slices.Compact(types))
	}
	return catalog, err
}

// inSchema makes a text's names stand for one schema's tables, where it has them.
func inSchema(catalog *stats.Catalog, text, schema string) (*stats.Catalog, string) {
	tenant := *catalog
	own := slices.DeleteFunc(slices.Clone(catalog.Relations), func(r *stats.Relation) bool { return r.Name.Schema != schema })
	tenant.Relations = slices.Concat(own, slices.DeleteFunc(slices.Clone(catalog.Relations), func(r *stats.Relation) bool { return r.Name.Schema == schema }))
	return &tenant, sqltext.ReplaceSchemas(text, func(name sqltext.Name) string {
		if catalog.Relation(sqltext.Name{Schema: schema, Name: name.Name}) != nil {
			return schema
		}
		return name.Schema
	})
}

// foreignKeyLookups returns the searches that a statement's deletes cause, and whether each has an index.
func foreignKeyLookups(ctx context.Context, session *postgres.Session, s *query.Statement) (lookups []detect.Lookup, indexed bool, err error) {
	var tables []stats.OID
	for _, scan := range s.Scans() {
		writes, _ := query.WritesOf(scan.Query.Text)
		if slices.ContainsFunc(writes, func(w query.Write) bool { return w.Deletes && w.Table == scan.Table.Name.Name }) {
			tables = append(tables, scan.Table.OID)
		}
	}
	if len(tables) == 0 {
		return nil, true, nil
	}
	references, err := session.ReferencesTo(ctx, tables)
	for _, r := range references {
		lookups = append(lookups, detect.Lookup{Table: r.Table, Indexes: []stats.OID{r.Index}, Repeats: true, Checked: true, Pages: float64(r.Pages), Rows: float64(r.Rows)})
	}
	for i := 0; len(references) > 0 && i < len(tables); i++ {
		lookups = append(lookups, detect.Lookup{Table: tables[i], Repeats: true, Checked: true})
	}
	return lookups, !slices.ContainsFunc(references, func(r postgres.Reference) bool { return r.Index == 0 }), err
}
