package query

import (
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// operand classifies one localized value of a test. column is the compared one, or nil.
func (r *reader) operand(value *pg.Node, column *stats.Column, table *stats.Relation) Operand {
	if r.isVolatile(value) {
		return Volatile
	}
	if _, others := columnsIn(value, table); others {
		return Joined
	}
	operand := Constant
	each(value, func(node *pg.Node) {
		switch p := r.query.param(node); {
		case node.GetParamRef() != nil && p != nil && p.Value != nil && !p.Value.Null:
			operand = max(operand, Bound)
		case node.GetParamRef() != nil, node.GetSqlvalueFunction() != nil:
			operand = Variable
		case node.GetFuncCall() != nil && !r.isImmutable(node, table):
			operand = Variable
		case node.GetTypeCast().GetArg().GetTypeCast() != nil && column != nil && column.Category == stats.CategoryEnum:
			operand = Variable // text becomes an enum only when the statement runs
		}
	})
	// A time is a constant only until the client sends the next one.
	if column != nil && column.Category == stats.CategoryTime {
		return Variable
	}
	return operand
}

// inlineValues writes the known parameters into a test, and drops its values' casts to the column's own type.
func (r *reader) inlineValues(expression *pg.Node, values []*pg.Node, column *stats.Column) {
	each(expression, func(node *pg.Node) {
		if p := r.query.param(node); p != nil && node.GetParamRef() != nil {
			node.Node = pg.MakeAConstStrNode(p.Value.Text, -1).Node
		}
	})
	for _, value := range values {
		if cast := value.GetTypeCast(); cast != nil && column != nil && cast.Arg.GetAConst() != nil && nameOf(cast.TypeName.Names).Name == column.BaseType {
			value.Node = cast.Arg.Node
		}
	}
}

// constants returns nil unless every value is a constant.
func (c comparison) constants(column *stats.Column) (texts []string) {
	for _, value := range c.values {
		text, ok := constantText(uncast(value))
		switch {
		case !ok:
			return nil
		case c.array:
			return simpleArray(text)
		case column != nil && column.Category == stats.CategoryBoolean:
			text = booleanText(text)
		}
		texts = append(texts, text)
	}
	return texts
}

// booleanText writes a boolean as pg_stats does.
func booleanText(text string) string {
	if text = strings.ToLower(strings.TrimSpace(text)); text == "on" || strings.IndexAny(text, "ty1") == 0 {
		return "t"
	}
	return "f"
}

// simpleArray splits an array constant whose elements need no quotes, and returns nil for any other.
func simpleArray(text string) []string {
	inner, ok := strings.CutPrefix(text, "{")
	if inner, closed := strings.CutSuffix(inner, "}"); ok && closed && inner != "" && !strings.ContainsAny(inner, `{}"\ `) {
		if elements := strings.Split(inner, ","); !slices.ContainsFunc(elements, func(e string) bool { return strings.EqualFold(e, "null") }) {
			return elements
		}
	}
	return nil
}

// DefaultValue returns a column's default if that is a constant.
func DefaultValue(column *stats.Column) (text string, ok bool) {
	expression, err := parseExpression(column.Default)
	if err != nil {
		return "", false
	}
	return constantText(uncast(expression))
}
