package live

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxLayouts bounds how many different definitions of a table are diagnosed.
const maxLayouts = 20

// inSchema narrows a finding to the table in one of its schemas, with that table's share of the calls and the pages.
func (w Window) inSchema(f monitor.Finding, at int) monitor.Finding {
	if len(f.Source.Schemas) < 2 {
		return f
	}
	accesses := w.tableAccesses(f.Database)
	var own, all stats.Access
	for _, table := range w.Last.Tables {
		if table.Database == f.Database && slices.Contains(f.Tables, table.OID) && slices.Contains(f.Source.Schemas, table.Schema) {
			if all = all.Add(accesses[table.OID]); table.Schema == f.Source.Schemas[at] {
				own = own.Add(accesses[table.OID])
			}
		}
	}
	f.Source.Schemas, f.Source.OIDs = f.Source.Schemas[at:at+1], f.Source.OIDs[at:at+1]
	if own.Scans > 0 && own.Pages > 0 {
		pages, seconds := f.Window.Pages()*own.Pages/all.Pages, f.Window.Seconds
		f.Window = f.Window.Scaled(own.Scans / all.Scans)
		f.Window.Seconds, f.Window.BlocksHit, f.Window.BlocksRead = seconds, pages, 0
	}
	return f
}

// retarget makes a text that names the finding's table in another schema name it in the finding's.
func retarget(sql string, source monitor.TableSource) string {
	relations, _ := sqltext.References(sql)
	if source.Table == "" || slices.Contains(relations, sqltext.Name{Schema: source.Schemas[0], Name: source.Table}) {
		return sql
	}
	for _, name := range relations {
		if name.Name == source.Table && name.Schema != "" {
			return sqltext.MoveSchema(sql, name.Schema, source.Schemas[0])
		}
	}
	return sql
}

// inSourceSchema keeps, for each name, the candidate in the finding's schema, or else those that the exporter chose.
func inSourceSchema(names [][]stats.RelationCandidate, f monitor.Finding) [][]stats.RelationCandidate {
	names = slices.Clone(names)
	for i, candidates := range names {
		chosen := slices.DeleteFunc(slices.Clone(candidates), func(c stats.RelationCandidate) bool { return !slices.Contains(f.Tables, c.Relation) })
		if at := slices.IndexFunc(candidates, func(c stats.RelationCandidate) bool { return slices.Contains(f.Source.Schemas, c.Schema) }); at >= 0 && len(chosen) != 1 {
			chosen = candidates[at : at+1]
		}
		if len(chosen) > 0 {
			names[i] = chosen
		}
	}
	return names
}

// withIdleSchemas adds the same-named tables that nothing read in the window: among many tenants, some are not polled in it.
func (w Window) withIdleSchemas(m monitor.Finding) monitor.Finding {
	names, idle := map[string]bool{}, map[string]bool{}
	m.Source.Schemas, m.Source.OIDs, m.Tables = slices.Clone(m.Source.Schemas), slices.Clone(m.Source.OIDs), slices.Clone(m.Tables)
	for _, table := range w.Last.Tables {
		switch {
		case table.Database != m.Database:
		case slices.Contains(m.Tables, table.OID):
			names[table.Name] = true
		case table.Name == m.Source.Table && table.Window.Pages() == 0:
			idle[table.Schema] = true
			m.Source.Schemas, m.Source.OIDs = append(m.Source.Schemas, table.Schema), append(m.Source.OIDs, table.OID)
		}
	}
	for _, table := range w.Last.Tables {
		if table.Database == m.Database && idle[table.Schema] && names[table.Name] {
			m.Tables = append(m.Tables, table.OID)
		}
	}
	return m
}

// forAllSchemas extends the costliest schema's fix to the finding's other schemas. Its notes say how far.
func (r *Reader) forAllSchemas(ctx context.Context, advice advise.Advice, m monitor.Finding) advise.Advice {
	polled := len(m.Source.Schemas)
	if polled < 2 || advice.Fix == nil || len(advice.Fix.Steps) == 0 {
		return advice
	}
	wider := r.withIdleSchemas(m)
	schemas, costliest := wider.Source.Schemas, sqltext.QuoteName(m.Source.Schemas[0])
	layouts, err := r.layouts(ctx, wider)
	if err != nil {
		advice.Note("The fix covers only schema %s: the other schemas' tables could not be read: %v", costliest, err)
		return advice
	}
	type schemaFix struct {
		schema string
		fix.Fix
	}
	fixes := map[string]schemaFix{layouts[0]: {schemas[0], *advice.Fix}}
	var odd, uncovered []string
	for at := 1; at < len(schemas); at++ {
		model, known := fixes[layouts[at]]
		if !known && at < polled && len(fixes) < maxLayouts {
			model = schemaFix{schemas[at], r.fixFor(ctx, r.inSchema(m, at))}
			fixes[layouts[at]] = model
		}
		if advice.Fix = new(advice.Fix.WithSchema(model.Fix, model.schema, schemas[at])); len(model.Steps) == 0 {
			uncovered = append(uncovered, sqltext.QuoteName(schemas[at]))
		} else if layouts[at] != layouts[0] {
			odd = append(odd, sqltext.QuoteName(schemas[at]))
		}
	}
	advice.Note("The cause is that of the costliest schema, %s. The fix covers %d of the %d schemas.", costliest, len(schemas)-len(uncovered), len(schemas))
	if idle := len(schemas) - polled; idle > 0 {
		advice.Note("%d of them had no call in the window, and get a fix only if their table is defined like one that had.", idle)
	}
	if advice.Fix.Proof != nil {
		advice.Note("--prove measured only schema %s.", costliest)
	}
	if len(odd) > 0 {
		advice.Note("These schemas' tables are defined unlike the costliest's, so their fix was worked out apart and is unproved: %s.", human.SomeOf(odd))
	}
	if len(uncovered) > 0 {
		advice.Note("These schemas' tables are defined differently, and have no fix here: %s. Run diagnose again once the others are fixed.", human.SomeOf(uncovered))
	}
	return advice
}

// fixFor advises on one schema by itself.
func (r *Reader) fixFor(ctx context.Context, m monitor.Finding) (none fix.Fix) {
	subject, err := r.read(ctx, m)
	if err != nil {
		return none
	}
	if own := subject.Advise(ctx).Fix; own != nil && len(own.Changes) == 0 {
		return *own
	}
	return none
}

// layouts describes the finding's tables in each schema, so that two are equal if the same SQL suits both.
func (r *Reader) layouts(ctx context.Context, m monitor.Finding) (layouts []string, err error) {
	tables := map[string][]stats.OID{}
	for _, table := range r.Last.Tables {
		if table.Database == m.Database && slices.Contains(m.Tables, table.OID) && !slices.Contains(m.Source.OIDs, table.OID) {
			tables[table.Schema] = append(tables[table.Schema], table.OID)
		}
	}
	err = r.connect(ctx, m.DatabaseName, func(ctx context.Context, session *postgres.Session) error {
		// A schema at a time, since reading an index's definition locks its table until the transaction ends.
		// If the connection had to give way, this goes on where it stopped.
		for at := len(layouts); at < len(m.Source.Schemas); at++ {
			schema := m.Source.Schemas[at]
			oids := slices.Concat(tables[schema], m.Source.OIDs[at:at+1])
			relations, err := session.Relations(ctx, oids)
			if err != nil {
				return err
			}
			parts, err := session.NamesLike(ctx, oids, fix.AdvisedNames.String())
			if err != nil {
				return err
			}
			layouts = append(layouts, layoutOf(relations, parts, schema))
		}
		return nil
	})
	return layouts, err
}

func layoutOf(relations []*stats.Relation, takenNames []string, schema string) string {
	parts := slices.Clone(takenNames)
	for _, table := range relations {
		name := table.SQLName()
		parts = append(parts, name+" "+table.Kind+" "+table.PartitionKey)
		for _, column := range table.Columns {
			parts = append(parts, fmt.Sprintln(name, sqltext.QuoteName(column.Name), column.Type, column.Labels))
		}
		for _, index := range table.Indexes {
			parts = append(parts, fmt.Sprintln(index.SQL, index.Valid))
		}
	}
	for n, part := range parts {
		parts[n] = sqltext.MoveSchema(part, schema, "")
	}
	slices.Sort(parts)
	return strings.Join(parts, "\n")
}
