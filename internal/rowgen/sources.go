package rowgen

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	numberMark = "{n}"
	// keyValues is how many values an indexed column has. From PostgreSQL 18, a skip scan costs a few pages for each.
	keyValues = 100
	// A filler is textBytes long, or documentBytes in JSON and bytea.
	textBytes, documentBytes = 20, 100
	// maxConstants bounds the values that are taken from one list.
	maxConstants = 24
	// pollsValue is all that a report says of a literal.
	pollsValue = "a value that the poll names"
	// otherText stands for a state or a queue's name that nothing names.
	otherText = "other"
)

// A source gives a column its values. sql is an expression of RowNumber and of an existing row, and says is for the report.
type source struct{ sql, says string }

var null = source{"NULL", "NULL"}

// constants are shown in the report, unless says is given.
func constants(says string, values ...string) (sources []source) {
	for _, value := range values[:min(len(values), maxConstants)] {
		s := source{sqltext.QuoteLiteral(value), says}
		if says == "" {
			s.says = s.sql
		}
		sources = append(sources, s)
	}
	return sources
}

// cycle takes the values in turn.
func cycle(values []string) string {
	if len(values) == 1 {
		return sqltext.QuoteLiteral(values[0])
	}
	return fmt.Sprintf("(%s::pg_catalog.text[])[1 + %s %% %d]", sqltext.QuoteLiteral(sqltext.Array(values)), RowNumber, max(len(values), 1))
}

// numbered returns a value of a column's type that differs for each number, or "" if there is none.
func numbered(c *column, number string) string {
	text := number + "::pg_catalog.text"
	switch {
	case c.Category == stats.CategoryNumber:
		return number
	case c.Category == stats.CategoryTime:
		return fmt.Sprintf("pg_catalog.now() - interval '1 year' + %s * interval '1 second'", number)
	case c.BaseType == "uuid":
		return "pg_catalog.md5(" + text + ")"
	case c.Category == stats.CategoryString, c.BaseType == "bytea":
		return fmt.Sprintf("pg_catalog.lpad(pg_catalog.to_hex(%s), %d, '0')", number, c.width())
	case c.BaseType == "json", c.BaseType == "jsonb":
		return text
	}
	return ""
}

// width is a filler text's, within the type's limit.
func (c *column) width() int {
	const bytesPerCharacter = 4
	if c.MaxBytes > 0 {
		return min(textBytes, c.MaxBytes/bytesPerCharacter)
	}
	return textBytes
}

// sourcesOf lists what a column could hold, the likeliest first.
func (p *planner) sourcesOf(c *column, kind Kind) []source {
	if c.sources == nil {
		c.sources = slices.Concat(p.ownSources(c), p.checkSources(c))
		if c.joined != nil {
			c.sources = slices.Insert(c.sources, 0, *c.joined)
		}
	}
	given := c.givenSources()
	switch {
	case given == nil:
		return c.sources
	case kind == Finished || (len(c.predicates()) == 0 && c.joined == nil):
		return given[:1]
	case c.joined != nil:
		return slices.Concat(c.sources[:1], given, c.sources[1:])
	}
	return slices.Concat(given, c.sources)
}

// givenSources has all the user's values in turn, and then each by itself.
func (c *column) givenSources() (sources []source) {
	var each []string
	for _, value := range c.given {
		sql := literal(value)
		if strings.Contains(value.Text, numberMark) {
			sql = fmt.Sprintf("pg_catalog.replace(%s, '%s', %s::pg_catalog.text)", sql, numberMark, RowNumber)
		}
		each, sources = append(each, sql), append(sources, source{sql, "a value that you gave"})
	}
	if len(each) < 2 {
		return sources
	}
	all := fmt.Sprintf("(ARRAY[%s]::pg_catalog.text[])[1 + %s %% %d]", strings.Join(each, ", "), RowNumber, len(each))
	return slices.Insert(sources, 0, source{all, "the values that you gave"})
}

func (p *planner) ownSources(c *column) []source {
	var sources []source
	predicates := c.predicates()
	switch {
	case c.table.size == few && c.Category == stats.CategoryNumber && !c.distinct && len(predicates) == 0 && len(c.table.joins) == 0:
		sources = constants("the last finished row's number", strconv.Itoa(p.Finished)) // it may be the position that the poll has reached
	case slices.ContainsFunc(predicates, (*predicate).isLease), !c.NotNull && c.Default == "" && !c.read() && !p.hasValues(c) && !c.nullsClash():
		sources = []source{null}
	}
	if sources = append(sources, p.rangeTypeSources(c)...); c.searched() {
		sources = append(sources, c.varied()...)
	}
	if c.distinct && c.table.size != few {
		return slices.Concat(sources, p.distinctSources(c), p.boundSources(c), p.rangeSources(c))
	}
	sources = slices.Concat(sources, p.pollSources(c), p.boundSources(c))
	if c.distinct {
		return append(sources, p.distinctSources(c)...)
	}
	if _, finished := c.values(); len(finished) > 1 && c.table.main.queue.KnowsFinished(c.Column) {
		sources = append(sources, source{cycle(finished), "each of its finished values"})
	}
	return slices.Concat(sources, p.existingSources(c), p.usualSources(c), p.rangeSources(c), []source{null}, unusualSources(c))
}

// searched reports whether the poll looks for a text in the column, or an index is there for that.
func (c *column) searched() bool {
	return slices.ContainsFunc(c.predicates(), (*predicate).searches) || slices.ContainsFunc(c.table.indexes, func(i index) bool {
		return i.Method != "btree" && c.Category == stats.CategoryString && slices.Contains(query.Index{Keys: i.Keys}.Columns(), c.Column)
	})
}

// varied has texts that share few trigrams and no word, so that a text index tells them apart.
func (c *column) varied() []source {
	const says = "a different text in each row"
	text := fmt.Sprintf("pg_catalog.left(pg_catalog.md5(%s::pg_catalog.text), %d)", RowNumber, c.width())
	if !strings.HasPrefix(c.BaseType, "json") {
		return []source{{text, says}}
	}
	// A search in a document names the keys on the way to its text.
	if searches := filter(c.predicates(), (*predicate).searches); len(searches) > 0 {
		for _, key := range slices.Backward(sqltext.Literals(searches[0].Key)) {
			text = fmt.Sprintf("pg_catalog.json_build_object(%s::pg_catalog.text, %s)", sqltext.QuoteLiteral(key), text)
		}
	}
	return []source{{"pg_catalog.to_json(" + text + ")::pg_catalog.text", says}}
}

// read reports whether the poll's cost can depend on the column's values.
func (c *column) read() bool {
	return len(c.predicates()) > 0 || c.indexed() || slices.ContainsFunc(c.table.scans, func(s *scan) bool {
		return slices.Contains(query.Index{Keys: s.Order, Where: s.Where}.Columns(), c.Column)
	})
}

// indexed leaves out the keys of a unique index, which in a column that may be NULL are rarely set.
func (c *column) indexed() bool {
	return slices.ContainsFunc(c.table.indexes, func(i index) bool {
		return i.Method == "btree" && (!i.Unique || c.NotNull) && !i.Where.Has(func(t *query.Predicate) bool { return t.Column == c.Column }) &&
			slices.ContainsFunc(i.Keys, func(key query.Key) bool { return slices.Contains(key.Columns, c.Column) })
	})
}

// nullsClash reports whether two rows with NULL in the column could break a unique index.
func (c *column) nullsClash() bool {
	return c.distinct && slices.ContainsFunc(c.table.indexes, func(i index) bool {
		return i.Unique && slices.ContainsFunc(i.Keys, func(key query.Key) bool {
			return slices.Contains(key.Columns, c.Column) && (key.Column == nil || strings.Contains(i.SQL, "NULLS NOT DISTINCT"))
		})
	})
}

func (p *planner) distinctSources(c *column) (sources []source) {
	const says = "different in each row"
	if c.Category == stats.CategoryTime {
		return append(p.times(), source{fmt.Sprintf("pg_catalog.now() - (%d - %s) * interval '1 day'", p.last(), RowNumber), says})
	}
	var width int
	if c.Category == stats.CategoryString && p.hasValues(c) {
		p.ask(fmt.Sprintf("SELECT pg_catalog.avg(pg_catalog.length(%s::pg_catalog.text))::pg_catalog.int4 FROM %s", quote(c.Name), c.table.existing.Name), &width)
		sources = []source{{fmt.Sprintf("pg_catalog.lpad(pg_catalog.to_hex(%s), %d, '0')", RowNumber, width), says + ", as wide as the existing rows"}}
	}
	if sql := numbered(c, RowNumber); sql != "" {
		sources = append(sources, source{sql, says})
	}
	if c.Category == stats.CategoryString {
		sources = append(sources, source{"'user' || " + RowNumber + " || '@example.com'", says}, source{RowNumber + "::pg_catalog.text", says})
	}
	return sources
}

// pollSources has the values that make the poll's predicates true, or under <>, false.
func (p *planner) pollSources(c *column) (sources []source) {
	if values := c.equalTo(); len(values) > 0 && c.Category != stats.CategoryBoolean {
		sources = []source{{cycle(values), "what the poll asks for"}}
	}
	for _, t := range c.predicates() {
		values, literals := slices.Clone(t.operands), sqltext.Literals(t.sql)
		switch {
		case t.Operator == query.Range || t.isDue() || t.isLease() || c.Category == stats.CategoryBoolean || (t.scan.lookUp && c.table.size != few):
			continue
		case (t.Operator == query.NotEqual || t.Distinct) && len(values) > 0:
			waiting, _ := c.values()
			waiting = append(filter(waiting, func(value string) bool { return !slices.Contains(values, value) }), otherText)
			sources = append(append(sources, constants("", waiting[0])...), source{cycle(values), "what the poll excludes"})
		case t.Operator == query.Prefix || t.Operator == query.Other:
			for _, pattern := range slices.Concat(t.operands, literals) {
				values = append(values, strings.ReplaceAll(pattern, "%", ""))
			}
		}
		if t.Column == nil || t.Operator == query.Contains {
			values = append(values, containing(c, slices.Concat(literals, t.operands))...)
		}
		sources = append(sources, constants(pollsValue, appendNew(nil, values...)...)...)
	}
	return sources
}

// containing returns arrays or JSON objects that have an expression's literals in them.
func containing(c *column, literals []string) (values []string) {
	for n, text := range literals {
		switch {
		case c.Category == stats.CategoryArray:
			values = append(values, sqltext.Array([]string{text}))
		case strings.HasPrefix(c.BaseType, "json"):
			last := literals[len(literals)-1]
			nested := strconv.Quote(last)
			for _, key := range slices.Backward(literals[n : len(literals)-1]) {
				nested = fmt.Sprintf("{%q: %s}", key, nested)
			}
			values = append(values, nested, fmt.Sprintf("{%q: %q}", text, last))
		}
	}
	return values
}

func (p *planner) hasValues(c *column) bool {
	var count int
	return c.table.existing.Rows > 0 && p.ask(fmt.Sprintf("SELECT pg_catalog.count(%s) FROM %s", quote(c.Name), c.table.existing.Name), &count) && count > 0
}

// existingSources repeats the existing rows. Their times are not repeated, since a history's times differ.
func (p *planner) existingSources(c *column) []source {
	if !p.hasValues(c) {
		return nil
	}
	const says = "as in the existing rows"
	own := "pgflatline_existing." + quote(c.Name)
	if c.Category == stats.CategoryTime {
		return []source{{fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN %s END", own, p.times()[0].sql), "in the past where the existing rows have a time"}}
	}
	var common []string
	if len(c.predicates()) > 0 {
		p.ask(fmt.Sprintf("SELECT pg_catalog.to_json(ARRAY(SELECT %[1]s::pg_catalog.text FROM %s WHERE %[1]s IS NOT NULL GROUP BY 1 ORDER BY pg_catalog.count(*) DESC, 1 LIMIT 4))",
			quote(c.Name), c.table.existing.Name), &common)
	}
	return append([]source{{own, says}}, constants("a common value of the existing rows", common...)...)
}

// usualSources has what the catalogs and the type suggest. There is always one.
func (p *planner) usualSources(c *column) (sources []source) {
	if c.Category == stats.CategoryTime {
		return p.times()
	}
	initial, hasDefault := query.DefaultValue(c.Column)
	values, finished := c.values()
	if (len(finished) > 0 && c.table.main.queue.Finished != nil) || slices.ContainsFunc(c.predicates(), func(t *predicate) bool { return t.selects() || (t.Column != nil && len(c.Labels) > 0) }) {
		if c.Category == stats.CategoryString { // the catalogs may name only the waiting states
			values = append(values, otherText)
		}
		slices.Reverse(values) // a state's labels end with the finished ones
		return slices.Concat(constants("", append(finished, values...)...), fillers(c))
	}
	if start, err := strconv.Atoi(initial); err == nil && c.read() && len(c.predicates()) == 0 {
		sources = []source{{fmt.Sprintf("%d + %s %% 3", start, RowNumber), "3 values"}}
	} else if sql := numbered(c, fmt.Sprintf("(1 + %s %% %d)", RowNumber, keyValues)); sql != "" && c.read() && len(c.predicates()) == 0 {
		sources = []source{{sql, fmt.Sprint(keyValues, " values")}}
	} else if len(c.Labels) > 0 && c.indexed() {
		sources = []source{{cycle(c.Labels), "each of its labels"}}
	}
	if hasDefault {
		sources = append(sources, constants("its default", initial)...)
	}
	return slices.Concat(sources, fillers(c), constants("", values...))
}

func fillers(c *column) []source {
	switch {
	case c.Category == stats.CategoryBoolean:
		return []source{{"false", "false"}, {"true", "true"}}
	case c.Category == stats.CategoryNumber:
		return []source{{"1", "1"}, {"0", "0"}, {"25", "25"}}
	case c.Category == stats.CategoryString:
		return constants(fmt.Sprint(c.width(), " characters"), strings.Repeat("x", c.width()))
	case c.BaseType == "json" || c.BaseType == "jsonb":
		return constants(fmt.Sprint(documentBytes, " bytes"), `{"x": "`+strings.Repeat("x", documentBytes-len(`{"x": ""}`))+`"}`)
	case c.BaseType == "bytea":
		return constants(fmt.Sprint(documentBytes, " bytes"), strings.Repeat("x", documentBytes))
	case c.BaseType == "uuid":
		return constants("one value", "00000000-0000-4000-8000-000000000001", "00000000-0000-4000-8000-000000000002")
	case len(c.Labels) > 0:
		return constants("", c.Labels[0])
	}
	// The server says which of these the type takes.
	return constants("", "{}", "{1}", "{x}", "1", "00:00:01", "127.0.0.1", "(0,0)", "[1,2)", "empty", "08:00:2b:01:02:03", "0/0", "((0,0),(1,1))", "<x/>")
}

// unusualSources are for checks that the usual ones fail.
func unusualSources(c *column) []source {
	switch {
	case c.Category == stats.CategoryString:
		return constants("", "x", "X", "1", "", "user@example.com", "https://example.com")
	case c.Category == stats.CategoryNumber:
		return constants("", "2", "-1")
	case strings.HasPrefix(c.BaseType, "json"):
		return constants("", "{}", "[]", "[1]")
	}
	return nil
}

// checkSources has the values in a column's checks and declared conditions, their neighbours, and texts of those lengths.
func (p *planner) checkSources(c *column) (sources []source) {
	var literals []string
	checks := c.table.Checks
	if s := c.table.main; s != nil {
		checks = slices.Concat(checks, []string{s.queue.Declaration.Waiting.SQL, s.queue.Declaration.Finished.SQL})
	}
	for _, check := range slices.Concat(c.DomainChecks, filter(checks, func(check string) bool { return slices.Contains(c.table.columnsIn(check), c) })) {
		literals = appendNew(literals, sqltext.Literals(check)...)
	}
	values := slices.Concat(literals, containing(c, literals))
	for _, text := range literals {
		n, err := strconv.Atoi(text)
		switch {
		case err != nil:
		case c.Category == stats.CategoryNumber && c.distinct:
			sources = append(sources, source{fmt.Sprintf("%d + %s", n, RowNumber), "different in each row"})
		case c.Category == stats.CategoryNumber:
			values = append(values, strconv.Itoa(n+1), strconv.Itoa(n-1))
		case n > 0 && n <= documentBytes*10:
			for _, length := range []int{n, n + 1} {
				number := "1"
				if c.distinct {
					number = RowNumber
				}
				sources = append(sources, source{fmt.Sprintf("pg_catalog.lpad(pg_catalog.to_hex(%s), %d, '0')", number, length), fmt.Sprint(length, " characters")})
			}
		}
	}
	if c.distinct {
		return sources
	}
	return append(constants("", appendNew(nil, values...)...), sources...)
}

// boundSources spread the rows over the partitions in order, as a history does.
func (p *planner) boundSources(c *column) []source {
	const says = "spread over the partitions"
	if len(c.bounds) == 0 {
		return nil
	}
	if !c.ranged {
		return append([]source{{cycle(c.bounds), says}}, constants("", c.bounds...)...)
	}
	spread := func(bounds []string) []source {
		block := (p.Finished + len(bounds) - 1) / len(bounds)
		first := fmt.Sprintf("(%s::pg_catalog.text[])[1 + LEAST((%s - 1) / %d, %d)]", sqltext.QuoteLiteral(sqltext.Array(bounds)), RowNumber, block, len(bounds)-1)
		switch {
		case c.Category == stats.CategoryTime:
			return []source{{fmt.Sprintf("%s::pg_catalog.timestamptz + %s * interval '1 millisecond'", first, RowNumber), says}}
		case c.distinct && c.Category == stats.CategoryNumber:
			return []source{{fmt.Sprintf("%s::pg_catalog.int8 + %s - 1 - %d * LEAST((%[2]s - 1) / %[3]d, %d)", first, RowNumber, block, len(bounds)-1), says}}
		}
		return []source{{first, says}}
	}
	last := spread(c.bounds[len(c.bounds)-1:])
	last[0].says = "in the last partition"
	if c.Category != stats.CategoryTime {
		return slices.Concat(spread(c.bounds), last)
	}
	if past := filter(c.bounds, func(bound string) bool { return bound <= time.Now().Format(time.DateTime) }); len(past) > 0 {
		return slices.Concat(spread(past), p.times(), last)
	}
	return slices.Concat(spread(c.bounds), last)
}
