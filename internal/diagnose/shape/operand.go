package shape

import (
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A reader reads expressions in which the table goes by alias.
type reader struct {
	source Source
	table  Table
	alias  string
}

// An operand is one side of a comparison.
type operand struct {
	// sql has no table names, and known parameters' values in their place.
	sql     string
	columns []string
	// constants are its literals and known parameters, without quotes.
	constants []string
	// parameter is set if it has one, unknown if one's value is not known.
	parameter, unknown bool
	// varies is set if it depends on the time, another table or anything else that we cannot vouch for.
	varies bool
	// joined is set if it names another table's column.
	joined bool
	// cast and computed say that it is more than a column or a list of constants.
	cast, computed bool
}

var (
	immutableFunctions = strings.Fields(`lower upper btrim ltrim rtrim length char_length abs mod md5 substr left right
		coalesce nullif greatest least cardinality array_length jsonb_typeof jsonb_array_length`)
	// syntaxWords may stand in a constant or an indexed expression.
	syntaxWords = strings.Fields(`and or not is null true false in any all some array between like ilike distinct from
		case when then else end isnull notnull`)
	timeTypes = strings.Fields(`timestamp timestamptz date time timetz interval`)
)

func (r reader) operand(tokens run) operand {
	tokens = tokens.unwrapped()
	var o operand
	var sql strings.Builder
	for i := 0; i < len(tokens); {
		if i > 0 && tokens[i].Start > tokens[i-1].End() {
			sql.WriteByte(' ')
		}
		text, used := r.term(&o, tokens, i)
		sql.WriteString(text)
		i += used
	}
	o.sql = sql.String()
	// A varchar is compared as text whether or not that is written.
	if o.cast && !o.computed && len(o.columns) == 1 && r.table.Columns[o.columns[0]] == Text && tokens.has("text", "varchar") {
		o.cast, o.sql = false, sqltext.QuoteName(o.columns[0])
	}
	// Casting or computing with these depends on settings, so it cannot be indexed.
	if slices.ContainsFunc(o.columns, func(c string) bool { return r.table.Columns[c] == Time || r.table.Columns[c] == Enum }) {
		o.varies = o.varies || o.cast || (o.computed && !tokens.at(0).Is("coalesce"))
	}
	return o
}

// term reads what starts at i into o, and returns its text and how many tokens it took.
func (r reader) term(o *operand, tokens run, i int) (text string, used int) {
	t := tokens[i]
	switch {
	case isLiteral(t):
		o.constants = append(o.constants, unquoted(t))
	case t.Type == sqltext.Placeholder:
		return r.parameter(o, t.Text, t.Text), 1
	case t.Is("::") || t.Is("as"):
		name := typeName(tokens[i+1:])
		o.cast, o.varies = true, o.varies || name.has(timeTypes...)
		start, end := tokens[i : i+1+len(name)].span()
		return r.source.SQL[start:end], 1 + len(name)
	case t.Is("(") && isAny(tokens.at(i+1), "select", "with", "values"):
		o.varies, o.computed = true, true
		return "(…)", min(len(tokens[i+1:].until())+2, len(tokens)-i)
	case t.Type == sqltext.Operator:
		o.computed = true
	case t.Is("cast") || isAny(t, syntaxWords...):
		o.computed = o.computed || t.Is("case")
	case t.IsName():
		return r.name(o, tokens[i:])
	}
	return t.Text, 1
}

// name reads a column, variable or function, with its qualifiers.
func (r reader) name(o *operand, tokens run) (text string, used int) {
	used = 1
	for tokens.at(used).Is(".") && tokens.at(used+1).IsName() {
		used += 2
	}
	name := tokens[used-1].Name()
	start, end := tokens[:used].span()
	text = r.source.SQL[start:end]
	_, isColumn := r.table.Columns[name]
	_, isVariable := r.source.Parameters[name]
	switch {
	case tokens.at(used).Is("("):
		o.computed, o.varies = true, o.varies || used > 1 || !slices.Contains(immutableFunctions, name)
	case isColumn && (used == 1 || tokens[used-3].Name() == r.alias):
		if !slices.Contains(o.columns, name) {
			o.columns = append(o.columns, name)
		}
		return sqltext.QuoteName(name), used
	case isVariable:
		return r.parameter(o, name, text), used
	default:
		o.varies, o.joined = true, o.joined || used > 1
	}
	return text, used
}

func (r reader) parameter(o *operand, name, text string) string {
	value := r.source.Parameters[name]
	o.parameter = o.parameter || !r.source.Normalized
	if value == "" {
		o.unknown = true
		return text
	}
	for _, token := range sqltext.Tokens(value) {
		if isLiteral(token) {
			o.constants = append(o.constants, unquoted(token))
		}
	}
	return value
}

// typeName returns the tokens of the type that the run starts with.
func typeName(tokens run) run {
	n := min(1, len(tokens))
	for n < len(tokens) {
		switch t := tokens[n]; {
		case t.Is("."):
			n += 2
		case isAny(t, "varying", "precision", "with", "without", "time", "zone"):
			n++
		case t.Is("(") || t.Is("["):
			n += len(tokens[n+1:].until()) + 2
		default:
			return tokens[:n]
		}
	}
	return tokens[:min(n, len(tokens))]
}

func isLiteral(t sqltext.Token) bool {
	return t.Type == sqltext.String || t.Type == sqltext.Number || isAny(t, "true", "false")
}

func unquoted(t sqltext.Token) string {
	if t.Type == sqltext.Word {
		return t.Name()
	}
	return strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(t.Text, "'"), "'"), "''", "'")
}

func (o operand) isColumn() bool {
	return len(o.columns) == 1 && !o.cast && !o.computed && len(o.constants) == 0
}

func (o operand) indexable() bool {
	return len(o.columns) > 0 && !o.varies && !o.unknown && !o.parameter
}

// key is the operand as a key of CREATE INDEX.
func (o operand) key() string {
	if o.isColumn() {
		return sqltext.QuoteName(o.columns[0])
	}
	return "(" + o.sql + ")"
}
