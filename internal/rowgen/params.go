package rowgen

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// batchSize is taken for a LIMIT that is not known.
const batchSize = "100"

// Infer improves on the values of those parameters that are not known and are compared with a column.
// anHourAgo is the server's.
func (c Call) Infer(options Options, anHourAgo string) error {
	taken := map[*stats.Column][]string{}
	optional := c.OptionalParams()
	limits, scalarLimits := c.LimitParams()
	for n, p := range c.Params {
		switch {
		case p.Value != nil:
		case slices.Contains(optional, p):
			c.Values[n] = query.Value{Null: true}
		case slices.Contains(scalarLimits, p):
			c.Values[n] = query.Value{Text: "1"}
		case slices.Contains(limits, p):
			c.Values[n] = query.Value{Text: batchSize}
		case c.Types[n] == "interval" && p.Predicate != nil && c.isLowerBound(p) && c.otherBound(p) != nil:
			c.Values[n] = query.Value{Text: "30 days"} // the upper bound's is a minute
		}
		if p.Value != nil || slices.Contains(optional, p) || p.Key == nil || len(p.Key.Columns) != 1 {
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
			if other := c.otherBound(p); other != nil && len(column.Labels) == 0 {
				values = c.windowBound(p, other, options.Finished, anHourAgo)
			}
		}
		if c.FiredBy != "" && p.Predicate.Operator == query.Equal && len(values) == 0 && slices.Contains([]string{"int4", "int8"}, column.BaseType) {
			values = []string{strconv.Itoa(options.Finished + options.Waiting)} // the row that is written is among the newest
		}
		if strings.HasSuffix(c.Types[n], "range") {
			values = []string{map[bool]string{true: "[0,1)", false: "[now,tomorrow]"}[isNumberRange(c.Types[n])]}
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
	values = append(indexedValues(p.Scan, column, catalog), values...)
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

// indexedValues returns a column's values in a partial index that seems made for the scan: its predicate tests other columns too, as the scan does.
func indexedValues(scan *query.Scan, column *stats.Column, catalog *stats.Catalog) (values []string) {
	for _, i := range query.IndexesOf(catalog.Largest(scan.Table), catalog) {
		others := i.Where.KeepOnly(func(t *query.Predicate) bool { return t.Column != column })
		for _, t := range i.Where.Predicates() {
			if t.Column == column && t.Operator == query.Equal && !others.IsTrue() && scan.Where.Implies(others) {
				values = append(values, t.Values...)
			}
		}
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

// isLowerBound reports whether a parameter is in the lower end of a range. Of BETWEEN's two, that is the first.
func (c Call) isLowerBound(p *query.Param) bool {
	if p.Predicate.Comparison == "" {
		return c.Params[slices.IndexFunc(c.Params, func(other *query.Param) bool { return other.Predicate == p.Predicate })] == p
	}
	return strings.HasPrefix(p.Predicate.Comparison, ">")
}

// otherBound returns the predicate that closes a parameter's range at the other end, or nil.
func (c Call) otherBound(p *query.Param) *query.Predicate {
	own := p.Predicate
	for _, condition := range p.Scan.Where.Conjuncts() {
		t := condition.Predicate
		if t == nil || t.Operator != query.Range || own.Operator != query.Range || t.Key != own.Key {
			continue
		}
		if (t == own && own.Comparison == "") || (t.Comparison != "" && own.Comparison != "" && t.Comparison[0] != own.Comparison[0]) {
			return t
		}
	}
	return nil
}

// windowBound returns one end of a range that has two, so that the backlog's rows fit between them.
func (c Call) windowBound(p *query.Param, other *query.Predicate, position int, anHourAgo string) []string {
	lower := c.isLowerBound(p)
	switch category := p.Key.Column.Category; {
	case category == stats.CategoryTime && !lower:
		return []string{"now"}
	case category == stats.CategoryTime && (queue.LiesBack(other) || len(other.Values) > 0):
		return []string{"epoch"}
	case category == stats.CategoryTime:
		return []string{anHourAgo}
	case category != stats.CategoryNumber:
		return []string{map[bool]string{true: "0", false: "z"}[lower]}
	case p.Key.Column.BaseType == "int2":
		return []string{map[bool]string{true: "0", false: "32767"}[lower]}
	case lower && len(other.Values) > 0:
		return []string{"0"}
	case lower:
		return []string{strconv.Itoa(position)}
	}
	return []string{strconv.Itoa(math.MaxInt32)}
}

func isNumberRange(sqlType string) bool {
	return slices.ContainsFunc([]string{"int", "num"}, func(prefix string) bool { return strings.HasPrefix(sqlType, prefix) })
}
