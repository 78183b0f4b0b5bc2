package sandbox

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Profile reads a statement again, with a catalog of its own in which the columns that it uses have the copy's statistics
// and their longest values. The statement may have been read with another server's catalog.
func (c *Copy) Profile(ctx context.Context, original *query.Statement) (*query.Statement, error) {
	s, err := query.Read(original.Source, original.Catalog().Clone())
	if err != nil {
		return nil, err
	}
	unlimited := map[*stats.Relation][]*stats.Column{}
	expressions := map[*stats.Relation][]query.Key{}
	for _, scan := range s.Scans() {
		keys := slices.Clone(scan.Order)
		for _, t := range scan.Where.Predicates() {
			keys = append(keys, t.Keys...)
		}
		expressions[scan.Table] = append(expressions[scan.Table], slices.DeleteFunc(keys, func(key query.Key) bool { return key.Column != nil })...)
		used := query.Index{Keys: scan.Order, Where: scan.Where}.Columns()
		unlimited[scan.Table] = append(unlimited[scan.Table], slices.DeleteFunc(used, func(column *stats.Column) bool { return column.MaxBytes > 0 && column.MaxBytes < 256 })...)
	}
	for table, columns := range unlimited {
		if c.temporary[table.Name] == "" {
			continue
		}
		if err := c.send(ctx, postgres.ColumnStats(sqltext.Name{Schema: "pg_temp", Name: c.temporary[table.Name]}, table)); err != nil {
			return nil, err
		}
		// A sample can miss the long values, and then the real table's TOAST data has to tell.
		if len(columns) > 0 && c.Share == 1 {
			if err := c.measureLengths(ctx, table, columns, expressions[table]); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (c *Copy) measureLengths(ctx context.Context, table *stats.Relation, columns []*stats.Column, expressions []query.Key) error {
	longest := make([]string, len(columns))
	for i, column := range columns {
		size := "pg_column_size"
		if column.BaseType == "text" || column.BaseType == "varchar" || column.BaseType == "bytea" {
			size = "octet_length" // before compression, which the next value may not allow
		}
		longest[i] = "coalesce(max(" + size + "(" + sqltext.QuoteName(column.Name) + ")), 0)"
	}
	// A field of a large document may be short. One that needs the application's search_path stays unmeasured.
	expressions = slices.DeleteFunc(expressions, func(key query.Key) bool {
		return slices.ContainsFunc(key.Columns, func(column *stats.Column) bool { return column.BaseType != "jsonb" && column.BaseType != "json" })
	})
	for _, key := range expressions {
		longest = append(longest, "coalesce(max(octet_length("+key.SQL+"::text)), 0)")
	}
	answer, err := c.run(ctx, script{Value: "SELECT to_json(ARRAY[" + strings.Join(longest, ", ") + "]) FROM " + c.of(table.Name), ReadOnly: true})
	if len(expressions) > 0 && rejected(ctx, err) {
		return c.measureLengths(ctx, table, columns, nil)
	} else if err != nil {
		return err
	}
	var lengths []int
	if err := json.Unmarshal([]byte(answer), &lengths); err != nil {
		return err
	}
	for i, column := range columns {
		column.LongestBytes = &lengths[i]
	}
	table.LongestBytes = map[string]int{}
	for i, key := range expressions {
		table.LongestBytes[key.SQL] = lengths[len(columns)+i]
	}
	return nil
}
