package rowgen

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Infer improves on the values of those parameters that are not known and are compared with a column.
// position is the last finished row's number, and anHourAgo is the server's.
func (c Call) Infer(catalog *stats.Catalog, position int, anHourAgo string) {
	taken := map[*stats.Column][]string{}
	for n, p := range c.Params {
		if p.Value != nil || p.Key == nil || len(p.Key.Columns) != 1 {
			continue
		}
		column := p.Key.Columns[0]
		values := likelyValues(p, column, catalog)
		if p.Predicate.Operator == query.Range && p.Key.Column != nil {
			values = likelyBounds(p, column, position, anHourAgo)
		}
		if len(values) == 0 {
			continue
		}
		// status = $1 OR status = $2 asks for two states.
		value := values[max(slices.IndexFunc(values, func(v string) bool { return !slices.Contains(taken[column], v) }), 0)]
		if taken[column] = append(taken[column], value); strings.HasSuffix(c.Types[n], "[]") && p.Predicate.Many {
			value = sqltext.Array([]string{value})
		}
		c.Values[n] = query.Value{Text: value}
	}
}

func likelyValues(p *query.Param, column *stats.Column, catalog *stats.Catalog) []string {
	table := p.Scan.Table
	values := declared(table, column, catalog, query.Equal)
	switch {
	case p.Key.Column == nil && len(column.Labels) == 0 && column.Category != stats.CategoryString:
		return nil
	case p.Predicate.Operator == query.NotEqual:
		slices.Reverse(values)
		return slices.Concat(declared(table, column, catalog, query.NotEqual), filter(values, query.MeansFinished), values[:min(len(values), len(column.Labels))])
	case p.Predicate.Operator != query.Equal && p.Predicate.Operator != query.Prefix:
		return nil
	}
	if key, err := query.ReadIndex(query.PartitionKeySQL(table), table, catalog); err == nil && key.Keys[0].Column == column {
		for _, child := range catalog.Children(table) {
			if bound, _ := query.ReadPartitionBound(child.Bound); len(bound.In) > 0 && !bound.In[0].Null {
				values = append(values, bound.In[0].Text)
			}
		}
	}
	if column.Category == stats.CategoryBoolean {
		values = append(values, "f")
	}
	return filter(values, func(value string) bool { return !query.MeansFinished(value) })
}

func likelyBounds(p *query.Param, column *stats.Column, position int, anHourAgo string) []string {
	const attempts = "5"
	switch after := strings.HasPrefix(p.Predicate.Comparison, ">"); {
	case len(column.Labels) > 1:
		return column.Labels[1:]
	case column.Category == stats.CategoryTime && after:
		return []string{anHourAgo}
	case column.Category != stats.CategoryNumber:
		return nil
	case after && column.BaseType == "int2":
		return []string{"0"}
	case after:
		return []string{strconv.Itoa(position)}
	}
	return []string{attempts}
}

// isPosition reports whether a test asks for what came after a value that a subquery reads.
func isPosition(t *query.Predicate) bool {
	return t.Operator == query.Range && t.Operand == query.Joined && strings.HasPrefix(t.Comparison, ">")
}
