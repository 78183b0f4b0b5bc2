package shape

import (
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// maxDepth is how deep ANDs and ORs are followed.
const maxDepth = 20

// A Condition is a Test, or All or Any of other conditions. The zero Condition is always true.
type Condition struct {
	All, Any []Condition
	Test     *Test
}

// Operator is what a Test does with its subject.
type Operator int

// The operators. A boolean column alone is In, of true or false.
const (
	Other Operator = iota
	In
	NotIn
	Null
	NotNull
	Range
)

// A Test is one comparison.
type Test struct {
	Operator Operator
	// Subject is the column or expression tested, as a key of CREATE INDEX.
	Subject string
	// Columns are the table's, on either side.
	Columns []string
	// Cast and Computed say that Subject wraps its column, and Indexable that an index could hold it anyway.
	Cast, Computed, Indexable bool
	// Values are the constants of In and NotIn, if all are known.
	Values []string
	// Parameter means that a generic plan does not know what it compares with, and Unknown that neither do we.
	Parameter, Unknown bool
	// Joins means that it compares with another table.
	Joins bool
	// Fixed means that SQL can be the predicate of an index.
	Fixed bool
	// SQL has no table names, and known values in place of parameters.
	SQL string
	// Start and End are its place in the source.
	Start, End int
	// Plain, if not empty, means the same there without a cast on either side.
	Plain string
}

func allOf(conditions []Condition) Condition {
	var flat []Condition
	for _, c := range conditions {
		if c.Test != nil || c.Any != nil {
			flat = append(flat, c)
		}
		flat = append(flat, c.All...)
	}
	if len(flat) == 1 {
		return flat[0]
	}
	return Condition{All: flat}
}

func (r reader) condition(tokens run, depth int) Condition {
	tokens = tokens.unwrapped()
	for _, separator := range []string{"or", "and"} {
		parts := tokens.split(separator)
		if len(parts) == 1 {
			continue
		}
		if depth == maxDepth {
			return Condition{Test: &Test{}}
		}
		conditions := make([]Condition, len(parts))
		for i, part := range parts {
			conditions[i] = r.condition(part, depth+1)
		}
		if separator == "or" {
			return Condition{Any: conditions}
		}
		return allOf(conditions)
	}
	return Condition{Test: r.test(tokens)}
}

func (r reader) test(tokens run) *Test {
	whole := r.operand(tokens)
	t := &Test{Columns: whole.columns, SQL: whole.sql, Parameter: whole.parameter, Unknown: whole.unknown, Joins: whole.joined}
	t.Start, t.End = tokens.span()

	subjectTokens, operator, valueTokens, implied := splitComparison(tokens)
	subject, value := r.operand(subjectTokens), r.operand(valueTokens)
	if len(subject.columns) == 0 {
		subject, value, subjectTokens, valueTokens = value, subject, valueTokens, subjectTokens
	}
	if len(subject.columns) == 0 {
		return t
	}
	t.Fixed = !subject.varies && !value.varies && !whole.unknown
	t.Subject, t.Cast, t.Computed, t.Indexable = subject.key(), subject.cast, subject.computed, subject.indexable()
	if len(value.columns) > 0 || (implied != "" && !subject.isColumn()) {
		return t
	}
	t.Operator = operator
	columnType := r.table.Columns[subject.columns[0]]
	switch {
	case implied != "":
		t.Values = []string{implied}
	case (operator == In || operator == NotIn) && !value.varies && !value.unknown && !value.computed:
		t.Values = normalised(value.constants, valueTokens.has("any", "all"), columnType)
	}
	// A time that is written out was worked out by the client, and will be another tomorrow.
	t.Fixed = t.Fixed && (columnType != Time || operator == Null || operator == NotNull)
	// Only these print one way for each value, so that comparing their text is comparing them.
	exact := columnType == Enum || columnType == UUID
	if exact && len(t.Values) > 0 && !subject.computed && (!subject.cast || subjectTokens.has("text", "varchar")) && (subject.cast || valueTokens.has("text")) {
		inner := subjectTokens.unwrapped()
		if inner.at(0).Is("cast") {
			inner = inner[min(2, len(inner)):]
		}
		from, to := inner.until("as", "::").span()
		t.Plain = r.source.SQL[from:to] + t.comparison()
		if !subject.cast {
			// A cast from text is made at run time, so it hides the value from the planner as a parameter does.
			t.SQL, t.Parameter = t.Subject+t.comparison(), true
		}
	}
	return t
}

// comparison writes the right side of an In or NotIn.
func (t *Test) comparison() string {
	literals := make([]string, len(t.Values))
	for i, value := range t.Values {
		literals[i] = sqltext.QuoteLiteral(value)
	}
	if len(literals) == 1 {
		return map[Operator]string{In: " = ", NotIn: " <> "}[t.Operator] + literals[0]
	}
	return map[Operator]string{In: " IN (", NotIn: " NOT IN ("}[t.Operator] + strings.Join(literals, ", ") + ")"
}

// splitComparison returns a test's two sides. implied is the value of a test that needs no right side to say it.
func splitComparison(tokens run) (subject run, operator Operator, value run, implied string) {
	if tokens.at(0).Is("not") {
		if inner := tokens[1:].unwrapped(); len(inner) <= 3 && inner.find("is", "=", "<>", "<", ">", "!=", "<=", ">=") < 0 {
			return inner, In, nil, "false"
		}
		return tokens, Other, nil, ""
	}
	at := tokens.find("is", "isnull", "notnull", "=", "<>", "!=", "<", "<=", ">", ">=", "not", "in", "between", "like", "ilike")
	if at < 0 {
		return tokens, In, nil, "true"
	}
	subject, value = tokens[:at], tokens[at+1:]
	switch t := tokens[at]; {
	case t.Is("isnull") || (t.Is("is") && value.at(0).Is("null")):
		return subject, Null, nil, ""
	case t.Is("notnull") || (t.Is("is") && value.at(0).Is("not") && value.at(1).Is("null")):
		return subject, NotNull, nil, ""
	case isAny(t, "=", "in") || (t.Is("is") && isAny(value.at(0), "true", "false")):
		return subject, In, value, ""
	case isAny(t, "<>", "!=") || (t.Is("not") && value.at(0).Is("in")):
		return subject, NotIn, value, ""
	case isAny(t, "<", "<=", ">", ">=", "between"):
		return subject, Range, value, ""
	}
	return subject, Other, value, ""
}

// normalised spells constants one way, opening an array that is written as one string.
func normalised(constants []string, array bool, columnType Type) []string {
	if array && len(constants) == 1 && strings.HasPrefix(constants[0], "{") {
		constants = strings.Split(strings.Trim(constants[0], "{}"), ",")
		for i := range constants {
			constants[i] = strings.Trim(constants[i], ` "`)
		}
	}
	for i, constant := range constants {
		if columnType == Boolean {
			constants[i] = map[bool]string{true: "true", false: "false"}[slices.Contains([]string{"t", "true", "y", "yes", "on", "1"}, strings.ToLower(constant))]
		}
	}
	return constants
}

// Tests returns every test in the condition.
func (c Condition) Tests() []*Test {
	if c.Test != nil {
		return []*Test{c.Test}
	}
	var tests []*Test
	for _, part := range slices.Concat(c.All, c.Any) {
		tests = append(tests, part.Tests()...)
	}
	return tests
}

// Conjuncts returns the parts that must all hold.
func (c Condition) Conjuncts() []Condition {
	if c.Test != nil || c.Any != nil {
		return []Condition{c}
	}
	return c.All
}

// Weakened keeps only the tests that keep accepts, so that c implies the result. That may be always true.
func (c Condition) Weakened(keep func(*Test) bool) Condition {
	if c.Test != nil {
		if keep(c.Test) {
			return c
		}
		return Condition{}
	}
	var parts []Condition
	for _, part := range slices.Concat(c.All, c.Any) {
		part = part.Weakened(keep)
		if part.IsTrue() && c.Any != nil {
			return Condition{}
		}
		parts = append(parts, part)
	}
	if c.Any != nil {
		return Condition{Any: parts}
	}
	return allOf(parts)
}

// IsTrue reports whether the condition tests nothing.
func (c Condition) IsTrue() bool { return c.Test == nil && len(c.All) == 0 && len(c.Any) == 0 }

// SQL writes the condition out.
func (c Condition) SQL() string {
	if c.Test != nil {
		return c.Test.SQL
	}
	var parts []string
	for _, part := range slices.Concat(c.All, c.Any) {
		if text := part.SQL(); part.Test == nil {
			parts = append(parts, "("+text+")")
		} else {
			parts = append(parts, text)
		}
	}
	if c.Any != nil {
		return strings.Join(parts, " OR ")
	}
	return strings.Join(parts, " AND ")
}

// Implies reports whether every row that meets c is sure to meet other, by the kind of proof that the planner makes.
func (c Condition) Implies(other Condition) bool {
	impliedBy := func(part Condition) bool { return part.Implies(other) }
	switch {
	case other.Test == nil && other.Any == nil:
		return !slices.ContainsFunc(other.All, func(part Condition) bool { return !c.Implies(part) })
	case c.Any != nil:
		return !slices.ContainsFunc(c.Any, func(part Condition) bool { return !impliedBy(part) })
	case c.Test == nil:
		return slices.ContainsFunc(c.All, impliedBy) || slices.ContainsFunc(other.Any, c.Implies)
	case c.Test.Operator == In && len(c.Test.Values) > 1:
		return !slices.ContainsFunc(c.Test.Values, func(value string) bool {
			return !Condition{Test: &Test{Operator: In, Subject: c.Test.Subject, Values: []string{value}}}.Implies(other)
		})
	case other.Any != nil:
		return slices.ContainsFunc(other.Any, c.Implies)
	}
	return c.Test.implies(other.Test)
}

func (t *Test) implies(other *Test) bool {
	switch known := len(t.Values) > 0 && len(other.Values) > 0; {
	case t.Subject == "" || bare(t.Subject) != bare(other.Subject):
		return false
	case other.Operator == NotNull:
		return t.Operator != Null && t.Operator != Other
	case known && t.Operator == In:
		return slices.Contains(other.Values, t.Values[0]) == (other.Operator == In)
	case known && other.Operator == NotIn:
		return !slices.ContainsFunc(other.Values, func(value string) bool { return !slices.Contains(t.Values, value) })
	}
	return t.Operator == other.Operator && (t.Operator == Null || (t.Fixed && bare(t.SQL) == bare(other.SQL)))
}

// bare drops the brackets and casts that the server adds when it prints an expression.
func bare(sql string) string {
	var words []string
	tokens := run(sqltext.Tokens(sql))
	for i := 0; i < len(tokens); i++ {
		switch t := tokens[i]; {
		case t.Is("::") && (tokens.at(i-1).Type == sqltext.String || tokens.at(i+1).Is("text")):
			i += len(typeName(tokens[i+1:]))
		case t.IsName():
			words = append(words, t.Name())
		case !t.Is("(") && !t.Is(")"):
			words = append(words, t.Text)
		}
	}
	return strings.Join(words, " ")
}

// SameKey reports whether two keys are one expression, however each is written.
func SameKey(a, b string) bool { return bare(a) == bare(b) }
