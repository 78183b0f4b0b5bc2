package rowgen

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Infer improves on the values of those parameters that are not known and are compared with a column.
// anHourAgo is the server's.
func (c Call) Infer(options Options, anHourAgo string) error {
	taken := map[*stats.Column][]string{}
	for n, p := range c.Params {
		if p.Value != nil || p.Key == nil || len(p.Key.Columns) != 1 {
			continue
		}
		column := p.Key.Columns[0]
		queues, err := queue.Of(p.Scan, options.Catalog, options.Declarations)
		if err != nil {
			return err
		}
		values := likelyValues(p, column, queues[0], options.Catalog)
		if p.Predicate.Operator == query.Range && p.Key.Column != nil {
			values = likelyBounds(p, queues[0].Role(p.Predicate), options.Finished, anHourAgo)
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
	return nil
}

func likelyValues(p *query.Param, column *stats.Column, q queue.Queue, catalog *stats.Catalog) []string {
	table := p.Scan.Table
	values, finished := q.Values(column)
	switch {
	case p.Key.Column == nil && len(column.Labels) == 0 && column.Category != stats.CategoryString:
		return nil
	case p.Predicate.Operator == query.NotEqual:
		slices.Reverse(values)
		return append(finished, values[:min(len(values), len(column.Labels))]...)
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
	return values
}

func likelyBounds(p *query.Param, role queue.Role, position int, anHourAgo string) []string {
	const attempts, epoch = "5", "2000000000"
	switch column := p.Key.Column; {
	case len(column.Labels) > 1:
		return column.Labels[1:]
	case column.Category == stats.CategoryTime && role == queue.Cursor:
		return []string{anHourAgo}
	case column.Category != stats.CategoryNumber:
		return nil
	case role == queue.Cursor:
		return []string{strconv.Itoa(position)}
	case role == queue.Due:
		return []string{epoch}
	case strings.HasPrefix(p.Predicate.Comparison, ">"):
		return []string{"0"}
	}
	return []string{attempts}
}
