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

// copyIndexes builds the valid indexes, one of each table at a time. A parent's come last, children first, so that they adopt theirs.
func (c *Copy) copyIndexes(ctx context.Context) error {
	var parents []string
	for n, more := 0, true; more; n++ {
		var statements []string
		built := map[*stats.Relation][]query.Index{}
		more = false
		for _, table := range c.Catalog.Relations {
			if n < len(table.Indexes) && c.Catalog.HoldsRows(table) {
				if more = true; table.Indexes[n].Valid && !c.leftOut[table.Indexes[n]] {
					if sql := c.indexSQL(table, table.Indexes[n]); sql != nil {
						statements, built[table] = append(statements, sql...), c.parsed(table, table.Indexes[n])
					}
				}
			}
		}
		if err := c.build(ctx, built, statements...); err != nil {
			return err
		}
	}
	for _, root := range c.Catalog.Roots() {
		for _, table := range slices.Backward(c.Catalog.Family(root)) {
			for _, i := range table.Indexes {
				// The planner reads only the partitions' indexes, but ON CONFLICT needs the parent's.
				if i.Valid && !c.Catalog.HoldsRows(table) && i.Unique {
					parents = append(parents, c.indexSQL(table, i)...)
				}
			}
		}
	}
	return c.exec(ctx, parents...)
}

// parsed has an index with no keys if its definition cannot be read.
func (c *Copy) parsed(table *stats.Relation, i *stats.IndexDefinition) []query.Index {
	index, _ := query.ReadIndex(i.SQL, table, c.Catalog)
	return []query.Index{index}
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
	if (i.Primary || (i.Unique && i.Constraint)) && c.Catalog.HoldsRows(table) && table.Bound == "" {
		kind := "UNIQUE"
		if i.Primary {
			kind = "PRIMARY KEY"
		}
		return []string{sql, "ALTER TABLE " + c.of(table.Name) + " ADD " + kind + " USING INDEX " + name}
	}
	return []string{sql}
}

// bloatIndexes makes each B-tree as large as the real one. It rebuilds one at a time, so that only one has an old file and a sort file.
func (c *Copy) bloatIndexes(ctx context.Context) error {
	const usualFillFactor, leastBloat = 90, 1.5 // splitting pages leaves a healthy index up to that much larger
	pages, err := c.sizes(ctx)
	var rebuilds [][]string
	var growth int64
	bloated := map[*stats.Relation][]query.Index{}
	for _, table := range c.Catalog.Relations {
		for _, i := range table.Indexes {
			name, realPages := indexName(table, i), float64(i.Pages)*c.shares[table]
			if pages[name] == 0 {
				continue
			}
			c.freshPages[name] = pages[name] / c.shares[table]
			parsed, err := query.ReadIndex(i.SQL, table, c.Catalog)
			if percent := fillFactor(pages[name], realPages, usualFillFactor); percent > 0 && realPages > leastBloat*pages[name] && err == nil && parsed.Method == "btree" {
				rebuilds = append(rebuilds, []string{fmt.Sprintf("ALTER INDEX %s SET (fillfactor = %d)", c.of(name), percent), "REINDEX INDEX " + c.of(name)})
				bloated[table], growth = append(bloated[table], parsed), growth+int64(pages[name]*pageBytes*(usualFillFactor/float64(percent)-1))
				if c.pooled() {
					c.dropped += int64(pages[name]) * pageBytes
				}
			}
		}
	}
	if err != nil || len(rebuilds) == 0 {
		return err
	}
	_, largest, err := c.indexBytes(ctx, bloated, growth)
	if err == nil {
		err = c.room(ctx, growth+2*largest)
	}
	for n := 0; n < len(rebuilds) && err == nil; n++ {
		err = c.exec(ctx, rebuilds[n]...)
	}
	return err
}
