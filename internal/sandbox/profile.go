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
	for _, scan := range s.Scans() {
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
			if err := c.measureLengths(ctx, table, columns); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (c *Copy) measureLengths(ctx context.Context, table *stats.Relation, columns []*stats.Column) error {
	longest := make([]string, len(columns))
	for i, column := range columns {
		size := "pg_column_size"
		if column.BaseType == "text" || column.BaseType == "varchar" || column.BaseType == "bytea" {
			size = "octet_length" // before compression, which the next value may not allow
		}
		longest[i] = "coalesce(max(" + size + "(" + sqltext.QuoteName(column.Name) + ")), 0)"
	}
	answer, err := c.run(ctx, script{Value: "SELECT to_json(ARRAY[" + strings.Join(longest, ", ") + "]) FROM " + c.of(table.Name), ReadOnly: true})
	if err != nil {
		return err
	}
	var lengths []int
	if err := json.Unmarshal([]byte(answer), &lengths); err != nil {
		return err
	}
	for i, column := range columns {
		column.LongestBytes = &lengths[i]
	}
	return nil
}
