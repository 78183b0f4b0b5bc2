package sandbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func indexName(table *stats.Relation, i *stats.IndexDefinition) sqltext.Name {
	return sqltext.Name{Schema: table.Name.Schema, Name: i.Name}
}

// copyIndexes builds the valid indexes, children first, so that a parent's index adopts theirs.
func (c *Copy) copyIndexes(ctx context.Context) error {
	var statements []string
	for _, root := range c.Catalog.Roots() {
		for _, table := range slices.Backward(c.Catalog.Family(root)) {
			for _, i := range table.Indexes {
				// The planner reads only the partitions' indexes, but ON CONFLICT needs the parent's.
				if i.Valid && (table.HasStorage() || i.Unique) && !c.leftOut[i] {
					statements = append(statements, c.indexSQL(table, i)...)
				}
			}
		}
	}
	return c.exec(ctx, statements...)
}

func (c *Copy) indexSQL(table *stats.Relation, i *stats.IndexDefinition) []string {
	if err := c.checker.parsed(i.SQL, c.checker.expression); err != nil {
		c.Notes = append(c.Notes, fmt.Sprintf("The copy lacks the index %s, which %v.", sqltext.QuoteName(i.Name), err))
		return nil
	}
	name := c.name(indexName(table, i))
	sql, err := query.OnCopy(i.SQL, name, c.temporary[table.Name])
	if err != nil {
		return nil // it has just been parsed
	}
	// GROUP BY may rely on the primary key, and ON CONFLICT may name a constraint.
	if (i.Primary || (i.Unique && i.Constraint)) && table.HasStorage() && table.Bound == "" {
		kind := "UNIQUE"
		if i.Primary {
			kind = "PRIMARY KEY"
		}
		return []string{sql, "ALTER TABLE " + c.of(table.Name) + " ADD " + kind + " USING INDEX " + name}
	}
	return []string{sql}
}

// bloatIndexes makes each B-tree as large as the real one.
func (c *Copy) bloatIndexes(ctx context.Context) error {
	const usualFillFactor, leastBloat = 90, 1.5 // splitting pages leaves a healthy index up to that much larger
	pages, err := c.sizes(ctx)
	if err != nil {
		return err
	}
	var statements []string
	for _, table := range c.Catalog.Relations {
		for _, i := range table.Indexes {
			name, realPages := indexName(table, i), float64(i.Pages)*c.shares[table]
			if pages[name] == 0 {
				continue
			}
			c.freshPages[name] = pages[name] / c.shares[table]
			parsed, err := query.ReadIndex(i.SQL, table, c.Catalog)
			if percent := fillFactor(pages[name], realPages, usualFillFactor); percent > 0 && realPages > leastBloat*pages[name] && err == nil && parsed.Method == "btree" {
				statements = append(statements, fmt.Sprintf("ALTER INDEX %s SET (fillfactor = %d)", c.of(name), percent), "REINDEX INDEX "+c.of(name))
			}
		}
	}
	return c.exec(ctx, statements...)
}
