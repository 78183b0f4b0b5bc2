package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// absentText is a value that no application has.
const absentText = "pgflatline"

// A slot is the unknown parameters that are compared with one key, and what to try for them.
type slot struct {
	params []int
	// options go from letting the most rows through to the fewest. The nth parameter takes an option's nth value.
	options [][]string
}

// isBound reports whether the slot is one end of a range on a key.
func (s *slot) isBound(st *statement) bool {
	p := st.Params[s.params[0]]
	return p.Key != nil && p.Predicate.Operator == query.Range && p.Predicate.Comparison != "" && p.Key.Columns[0].Category != stats.CategoryEnum
}

// ordinaryValues has the known values, and for the others the first that their types suggest.
func (t *target) ordinaryValues(st *statement) []query.Value {
	values := make([]query.Value, len(st.Params))
	for i, p := range st.Params {
		switch {
		case p.Value != nil:
			values[i] = *p.Value
		case p.Limit:
			values[i].Text = "100"
		case p.Offset:
			values[i].Text = "0"
		default:
			if options := t.byType(st.types[i]); len(options) > 0 {
				values[i].Text = options[0]
			} else {
				values[i].Null = true
			}
		}
	}
	return values
}

var valuesByType = map[string][]string{
	"smallint": {"1", "0", "1000"}, "integer": {"1", "0", "1000000"}, "bigint": {"1", "0", "1000000"},
	"numeric": {"1", "0", "1000000"}, "real": {"1", "0", "1000000"}, "double precision": {"1", "0", "1000000"},
	"boolean": {"t", "f"}, "interval": {"1 minute", "1 day", "90 days", "100 years"},
	"timestamp with time zone": {"now"}, "timestamp without time zone": {"now"}, "date": {"now"}, "time without time zone": {"now"},
	"uuid": {"00000000-0000-0000-0000-000000000000"}, "json": {`{"` + absentText + `": 1}`}, "jsonb": {`{"` + absentText + `": 1}`},
	// A text that is cast again is most often a number or an interval.
	"text": {"1"}, "character varying": {"1"}, "bpchar": {"1"}, "name": {"1"}, "bytea": {"1"},
}

// byType returns values for a parameter that is compared with no column.
func (t *target) byType(sqlType string) []string {
	if element, isArray := strings.CutSuffix(sqlType, "[]"); isArray {
		var arrays []string
		for _, length := range []int{8, 2, 1, 32} {
			arrays = append(arrays, sqltext.Array(slices.Repeat(t.byType(element)[:min(len(t.byType(element)), 1)], length)))
		}
		return arrays
	}
	for _, table := range t.Catalog.Roots() {
		for _, column := range table.Columns {
			if column.Type == sqlType && len(column.Labels) > 0 {
				return column.Labels[:1]
			}
		}
	}
	return valuesByType[sqlType]
}

// slots groups the unknown parameters, but for LIMIT's and OFFSET's.
func (c *Copy) slots(ctx context.Context, st *statement) (slots []*slot, err error) {
	type identity struct {
		scan            *query.Scan
		key, comparison string
		operator        query.Operator
		sqlType         string
	}
	byKey := map[identity]*slot{}
	for i, p := range st.Params {
		if p.Value != nil || p.Limit || p.Offset {
			continue
		}
		var id identity
		if p.Key != nil && (p.Predicate.Operator != query.Range || p.Predicate.Comparison != "") {
			id = identity{p.Scan, p.Key.SQL, p.Predicate.Comparison, p.Predicate.Operator, st.types[i]}
			if s := byKey[id]; s != nil {
				s.params = append(s.params, i)
				continue
			}
		}
		s := &slot{params: []int{i}}
		if s.options, err = c.options(ctx, st, i); err != nil {
			return nil, err
		}
		if len(s.options) > 0 {
			slots, byKey[id] = append(slots, s), s
		}
	}
	return slots, nil
}

func (c *Copy) options(ctx context.Context, st *statement, param int) (options [][]string, err error) {
	p, sqlType := st.Params[param], st.types[param]
	switch {
	case p.Key == nil || p.Predicate.Operator == query.Contains || p.Predicate.Operator == query.Other:
	case p.Predicate.Operator == query.Range:
		options, err = c.rangeOptions(ctx, st, p, nil)
	default:
		options, err = c.equalityOptions(ctx, st, p, strings.HasSuffix(sqlType, "[]") && p.Predicate.Many)
	}
	if err != nil && !rejected(ctx, err) {
		return nil, err
	}
	if len(options) > 0 {
		return options, nil
	}
	values := c.byType(sqlType)
	// Outside a condition any value will do, but an array's length says how often a table is probed.
	if p.Predicate == nil && !strings.HasSuffix(sqlType, "[]") {
		values = values[:min(len(values), 1)]
	}
	for _, value := range values {
		options = append(options, []string{value})
	}
	return options, nil
}

// ask runs a query on a scan's table, with %[1]s for the parameter's key, %[2]s for the table and %[3]s for the constant conditions.
// With values, those include the equalities with other parameters.
func (c *Copy) ask(ctx context.Context, st *statement, p *query.Param, values []query.Value, format string, answer any) error {
	conditions := "(" + cmp.Or(p.Scan.Where.KeepOnly(func(t *query.Predicate) bool { return t.Immutable && t.Operand <= query.Bound }).SQL(), "true") + ")"
	for _, part := range p.Scan.Where.Conjuncts() {
		var choices []string
		for i, other := range st.Params[:len(values)] {
			if other.Predicate == part.Predicate && other.Key != nil && other.Predicate.Operator == query.Equal {
				value := valueSQL(i+1, st.types[i])
				if strings.HasSuffix(st.types[i], "[]") && other.Predicate.Many {
					value = "ANY (" + value + ")"
				}
				choices = append(choices, other.Key.SQL+" = "+value)
			}
		}
		if len(choices) > 0 {
			conditions += " AND (" + strings.Join(choices, " OR ") + ")"
		}
	}
	sc, _ := st.call(values, custom, nil)
	sc.Value = fmt.Sprintf(format, p.Key.SQL, c.of(p.Scan.Table.Name), conditions)
	text, err := c.run(ctx, sc)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), answer)
}

// The most and the least common values among the rows that meet the constant conditions, and the most common of the others.
// Totals has more values than the statistics keep by default.
const frequenciesSQL = `WITH counts AS (
		SELECT pg_catalog.concat(value) AS value, total, matching FROM (
			SELECT %[1]s AS value, pg_catalog.count(*) AS total, pg_catalog.count(*) FILTER (WHERE %[3]s) AS matching FROM %[2]s WHERE %[1]s IS NOT NULL GROUP BY 1) grouped)
	SELECT pg_catalog.json_build_object(
		'Totals', (SELECT pg_catalog.json_object_agg(value, total) FROM (SELECT * FROM counts WHERE pg_catalog.length(value) OPERATOR(pg_catalog.<) 256 ORDER BY total DESC LIMIT 300) top),
		'Common', ARRAY(SELECT value FROM counts WHERE matching OPERATOR(pg_catalog.>) 0 ORDER BY matching DESC, value LIMIT 8),
		'Rare', ARRAY(SELECT value FROM counts WHERE matching OPERATOR(pg_catalog.>) 0 ORDER BY matching, value DESC LIMIT 2),
		'Excluded', ARRAY(SELECT value FROM counts WHERE matching OPERATOR(pg_catalog.=) 0 ORDER BY total DESC, value LIMIT 2))`

// equalityOptions puts values that are in the table first: with an absent one, any index wins.
func (c *Copy) equalityOptions(ctx context.Context, st *statement, p *query.Param, array bool) (options [][]string, err error) {
	var found struct {
		Common, Rare, Excluded []string
		Totals                 map[string]float64
	}
	if err := c.ask(ctx, st, p, nil, frequenciesSQL, &found); err != nil {
		return nil, err
	}
	absent := c.absentValues(p, slices.Concat(found.Common, found.Rare, found.Excluded))
	all := [][]string{found.Common}
	for _, value := range found.Common[min(len(found.Common), 1):min(len(found.Common), 3)] {
		all = append(all, []string{value})
	}
	for _, values := range [][]string{c.overestimated(p, found.Totals), found.Rare, found.Excluded} {
		for _, value := range values {
			all = append(all, []string{value})
		}
	}
	all = append(all, absent)
	if p.Predicate.Operator == query.NotEqual {
		all = [][]string{absent, found.Common}
	}
	for _, values := range all {
		if array && len(values) > 0 {
			values = []string{sqltext.Array(values)}
		}
		if len(values) > 0 && !slices.ContainsFunc(options, func(have []string) bool { return slices.Equal(have, values) }) {
			options = append(options, values)
		}
	}
	return options, nil
}

// overestimated returns the values that the real table's statistics most take for common, though few rows have them now.
func (c *Copy) overestimated(p *query.Param, totals map[string]float64) (values []string) {
	const factor, leastRows = 10, 100
	if p.Key.Column == nil || p.Key.Column.Stats == nil {
		return nil
	}
	shares, rows := p.Key.Column.Stats.Common, float64(p.Scan.Table.LiveRows)*c.Share
	for value, share := range shares {
		if share*rows >= max(factor*totals[value], leastRows) {
			values = append(values, value)
		}
	}
	slices.SortFunc(values, func(x, y string) int { return cmp.Or(cmp.Compare(shares[y], shares[x]), cmp.Compare(x, y)) })
	return values[:min(len(values), 2)]
}

// absentValues prefers those that the catalogs mention, since a partial index may be waiting for them.
func (c *Copy) absentValues(p *query.Param, present []string) []string {
	column := p.Key.Column
	if column == nil {
		return []string{"-1"} // which reads as a number, and as a text
	}
	var values []string
	if queues, err := queue.Of(p.Scan, c.Catalog, c.Declarations); err == nil {
		values, _ = queues[0].Values(column)
	}
	switch column.Category {
	case stats.CategoryNumber:
		values = append(values, "0", "-1")
	case stats.CategoryString:
		// Under LIKE these are prefixes.
		values = append(values, absentText+"%", absentText+"2%")
	default:
		values = append(values, c.byType(column.Type)...)
	}
	var absent []string
	for _, value := range values {
		if !slices.Contains(present, value) && !slices.Contains(absent, value) && len(absent) < 2 {
			absent = append(absent, value)
		}
	}
	return absent
}

// rangeOptions has a bound that lets every row through, and the nearest one that lets none of those that have the other values.
func (c *Copy) rangeOptions(ctx context.Context, st *statement, p *query.Param, others []query.Value) ([][]string, error) {
	category, step := "", ""
	if column := p.Key.Columns[0]; p.Key.Column != nil || column.Category == stats.CategoryTime {
		category = column.Category
	}
	switch {
	case category == stats.CategoryTime && p.Key.Columns[0].BaseType != "date":
		step = " OPERATOR(pg_catalog.%s) interval '1 second'"
	case category == stats.CategoryTime || category == stats.CategoryNumber:
		step = " OPERATOR(pg_catalog.%s) 1"
	}
	end := func(direction, sign string) string {
		return "ARRAY(SELECT pg_catalog.unnest(ARRAY[pg_catalog.concat(%[1]s), pg_catalog.concat(%[1]s" + strings.ReplaceAll(step, "%s", sign) + ")]) " +
			"FROM (SELECT * FROM %[2]s WHERE %[1]s IS NOT NULL AND (%[3]s) ORDER BY %[1]s " + direction + " LIMIT 1) last)"
	}
	// Each has the extreme value, and the next one beyond it.
	var ends struct{ Low, High []string }
	if err := c.ask(ctx, st, p, others, "SELECT pg_catalog.json_build_object('Low', "+end("ASC", "-")+", 'High', "+end("DESC", "+")+")", &ends); err != nil || len(ends.Low) == 0 {
		return nil, err
	}
	low, below, high, above := ends.Low[0], ends.Low[1], ends.High[0], ends.High[1]
	if category == stats.CategoryTime && strings.HasPrefix(p.Predicate.Comparison, "<") {
		high, above = "now", "now" // a poll asks for what is due
	}
	values := map[string][]string{"<": {above, low}, "<=": {high, below}, ">": {below, high}, ">=": {low, above}, "": {low, high, above}}[p.Predicate.Comparison]
	var options [][]string
	for _, value := range slices.Compact(values) {
		options = append(options, []string{value})
	}
	return options, nil
}

// LimitOptions are the batch sizes to try. A statement that returns rows likely fills its batch.
func LimitOptions(observedRows float64) []string {
	if observedRows >= 1 {
		return []string{fmt.Sprint(math.Ceil(observedRows)), fmt.Sprint(max(100, 4*math.Ceil(observedRows)))}
	}
	return []string{"100", "1", "1000"}
}
