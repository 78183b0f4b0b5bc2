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

const (
	pageBytes = 8192
	// trialRowBytes is kept free for each row: an entry in a trial index, and one in its sort file.
	trialRowBytes = 100
)

// A quota is how much of one table, with its partitions, may be copied.
type quota struct {
	// share of the table is sampled. rows and bytes are the hard limits, should the sample turn out larger.
	share       float64
	rows, bytes int64
}

// quotas shares the limits out. A small table is copied whole, and leaves the rest of its part to the large ones.
// peak is about the most that will be on the disk. Behind a pooler, a copy that is padded stays there twice.
func quotas(catalog *stats.Catalog, rowsLeft int, bytesLeft int64, pooled bool) (result map[*stats.Relation]quota, peak float64) {
	type size struct{ rows, bytes, data int64 }
	sizes := map[*stats.Relation]size{}
	roots := catalog.Roots()
	for _, root := range roots {
		var sum size
		var largestIndex int64
		for _, table := range catalog.Family(root) {
			sum.rows, sum.data = sum.rows+table.LiveRows, sum.data+(table.Pages+table.ToastPages)*pageBytes
			for _, i := range table.Indexes {
				sum.bytes, largestIndex = sum.bytes+i.Pages*pageBytes, max(largestIndex, i.Pages*pageBytes)
			}
		}
		if sum.bytes += sum.data; pooled {
			sum.bytes *= 2
		}
		// Rebuilding an index takes its old file and a sort file. A sample may be larger than its share.
		sum.bytes += max(sum.rows*trialRowBytes, 2*largestIndex) + sum.data/10
		sizes[root] = sum
	}
	slices.SortStableFunc(roots, func(a, b *stats.Relation) int { return cmp.Compare(sizes[a].bytes, sizes[b].bytes) })
	result = map[*stats.Relation]quota{}
	for n, root := range roots {
		size, others := sizes[root], len(roots)-n
		rows, bytes := int64(max(rowsLeft/others, 1)), max(bytesLeft/int64(others), 1)
		share := min(1, float64(rows)/float64(max(size.rows, 1)), float64(bytes)/float64(max(size.bytes, 1)))
		result[root] = quota{share, rows, int64(float64(bytes) * float64(size.data+1) / float64(size.bytes+1))}
		rowsLeft, bytesLeft, peak = rowsLeft-int(min(rows, size.rows)), bytesLeft-min(bytes, size.bytes), peak+share*float64(size.bytes)
	}
	return result, peak
}

// rowsSQL is the end of an INSERT that copies a table's rows. One more than the quota shows that the table had more.
func (q quota) rowsSQL(table *stats.Relation, from string) string {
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
	if columns != "*" {
		source = "(" + columns + ") " + source
	}
	return fmt.Sprintf("%s LIMIT %d", source, q.rows+1)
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

// fillFactor is the percentage that makes a compact copy as large as the real relation, or 0 if it is near enough.
// The planner goes by the size, so a copy without the real one's empty space can get another plan.
func fillFactor(compactPages, realPages, usual float64) int {
	const leastExcess, leastPages, least = 1.3, 50, 10
	if realPages < leastPages || realPages < leastExcess*compactPages {
		return 0
	}
	return max(int(math.Round(usual*compactPages/realPages)), least)
}
