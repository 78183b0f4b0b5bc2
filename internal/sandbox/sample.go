package sandbox

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const pageBytes = 8192

// A quota is how much of one table, with its partitions, may be copied.
type quota struct {
	// share of the table is sampled. rows and bytes are the hard limits, should the sample turn out larger.
	share       float64
	rows, bytes int64
}

// quotas shares the limits out. A small table is copied whole, and leaves the rest of its part to the large ones.
func quotas(catalog *stats.Catalog, limits Limits) map[*stats.Relation]quota {
	type size struct{ rows, pages, dataPages int64 }
	sizes := map[*stats.Relation]size{}
	roots := catalog.Roots()
	for _, root := range roots {
		var sum size
		for _, table := range catalog.Family(root) {
			sum.rows, sum.dataPages = sum.rows+table.LiveRows, sum.dataPages+table.Pages+table.ToastPages
			for _, i := range table.Indexes {
				sum.pages += i.Pages
			}
		}
		sum.pages += sum.dataPages
		sizes[root] = sum
	}
	slices.SortStableFunc(roots, func(a, b *stats.Relation) int { return cmp.Compare(sizes[a].pages, sizes[b].pages) })
	result := map[*stats.Relation]quota{}
	rowsLeft, pagesLeft := int64(limits.MaxRows), limits.MaxPages
	for n, root := range roots {
		size, others := sizes[root], int64(len(roots)-n)
		rows, pages := max(rowsLeft/others, 1), max(pagesLeft/others, 1)
		share := min(1, float64(rows)/float64(max(size.rows, 1)), float64(pages)/float64(max(size.pages, 1)))
		result[root] = quota{share, rows, int64(float64(pages*pageBytes) * float64(size.dataPages+1) / float64(size.pages+1))}
		rowsLeft, pagesLeft = rowsLeft-min(rows, size.rows), pagesLeft-min(pages, size.pages)
	}
	return result
}

// fillSQL copies a table's rows, and counts them. One more than the quota shows that the table had more.
func (q quota) fillSQL(copied string, table *stats.Relation, from string) string {
	columns := storedColumns(table)
	source := "SELECT " + columns + " FROM " + from
	if q.share < 1 {
		// A few rows may hold most of the TOAST data. pg_column_size does not fetch it.
		sizes := []string{"0::int8"}
		for _, column := range table.Columns {
			if column.MaxBytes == 0 && column.Virtual == "" {
				sizes = append(sizes, "coalesce(pg_column_size("+sqltext.QuoteName(column.Name)+"), 0)")
			}
		}
		columns = columnList(table)
		source = fmt.Sprintf("SELECT %[1]s FROM (SELECT %[1]s, sum(%[2]s) OVER (ROWS UNBOUNDED PRECEDING) AS pgflatline_bytes FROM %s TABLESAMPLE SYSTEM (%f)) sampled "+
			"WHERE pgflatline_bytes <= %d", columns, strings.Join(sizes, " + "), from, 100*q.share, q.bytes)
	}
	return fmt.Sprintf("WITH copied AS (%s %s LIMIT %d RETURNING 1) SELECT count(*) FROM copied", insertInto(copied, columns), source, q.rows+1)
}

// storedColumns is "*" unless the table has virtual columns. A child by inheritance may have more columns than are known.
func storedColumns(table *stats.Relation) string {
	if slices.ContainsFunc(table.Columns, func(c *stats.Column) bool { return c.Virtual != "" }) {
		return columnList(table)
	}
	return "*"
}

func columnList(table *stats.Relation) string {
	var names []string
	for _, column := range table.Columns {
		if column.Virtual == "" {
			names = append(names, sqltext.QuoteName(column.Name))
		}
	}
	return strings.Join(names, ", ")
}

func insertInto(table, columns string) string {
	if columns == "*" {
		return "INSERT INTO " + table
	}
	return "INSERT INTO " + table + " (" + columns + ")"
}

// fillFactor is the percentage that makes a compact copy as large as the real relation, or 0 if it is near enough.
// The planner goes by the size, so a copy without the real one's empty space can get another plan.
func fillFactor(compactPages, realPages, usual float64) int {
	const leastExcess, leastPages, least = 1.3, 50, 10
	if realPages < leastPages || realPages < leastExcess*compactPages {
		return 0
	}
	return max(int(math.Round(usual*compactPages/realPages)), least)
}
