package query

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"
	"google.golang.org/protobuf/proto"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// operand classifies one localized value of a predicate. column is the compared one, or nil.
func (r *reader) operand(value *pg.Node, column *stats.Column, table *stats.Relation) Operand {
	if r.isVolatile(value) {
		return Volatile
	}
	if _, others := columnsIn(value, table); others {
		return Joined
	}
	operand := Constant
	walk(value, func(m proto.Message) bool {
		call, isCall := m.(*pg.FuncCall)
		if isCall && !r.isImmutable(&pg.Node{Node: &pg.Node_FuncCall{FuncCall: call}}, table) {
			operand = Variable
		}
		return !isCall
	})
	each(value, func(node *pg.Node) {
		switch {
		case node.GetParamRef() != nil:
			operand = max(operand, r.query.param(node).operand())
		case node.GetSqlvalueFunction() != nil:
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

func (p *Param) operand() Operand {
	if p == nil || p.Value == nil || p.Value.Null {
		return Variable
	}
	return Bound
}

// keepsValue is false for a constant whose cast may round or cut it.
func keepsValue(value *pg.Node) bool {
	text, _ := constantText(uncast(value))
	for cast := value.GetTypeCast(); cast != nil; cast = cast.Arg.GetTypeCast() {
		rounds := slices.Contains([]string{"int2", "int4", "int8"}, nameOf(cast.TypeName.Names).Name) && strings.ContainsAny(text, ".eE")
		if rounds || len(cast.TypeName.Typmods) > 0 {
			return false
		}
	}
	return true
}

// inlineValues writes the known parameters into a predicate, and drops its values' casts to the column's own type.
func (r *reader) inlineValues(expression *pg.Node, values []*pg.Node, column *stats.Column) {
	each(expression, func(node *pg.Node) {
		if p := r.query.bareParam(node); p != nil {
			node.Node = pg.MakeAConstStrNode(p.Value.Text, -1).Node
		}
	})
	for _, value := range values {
		if cast := value.GetTypeCast(); cast != nil && column != nil && cast.Arg.GetAConst() != nil && keepsValue(value) && nameOf(cast.TypeName.Names).Name == column.BaseType {
			value.Node = cast.Arg.Node
		}
	}
}

// maxValues keeps the comparison of two lists quick.
const maxValues = 100

// constants returns nil unless every value is a constant.
func (c comparison) constants(column *stats.Column) (texts []string) {
	for _, value := range c.values {
		text, ok := constantText(uncast(value))
		switch {
		case !ok || !keepsValue(value):
			return nil
		case c.array:
			texts = simpleArray(text)
		default:
			texts = append(texts, text)
		}
	}
	if len(texts) > maxValues {
		return nil
	}
	if column != nil && column.Category == stats.CategoryBoolean {
		for i, text := range texts {
			texts[i] = booleanText(text)
		}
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
	if inner, closed := strings.CutSuffix(inner, "}"); ok && closed && inner != "" && !strings.ContainsAny(inner, "{}\"\\ \t\r\n") {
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

// withImplicitCast returns a comparison's subject. The server casts an integer column that is compared with a fraction.
func (r *reader) withImplicitCast(c comparison, table *stats.Relation) *pg.Node {
	column := ownColumn(c.subject, table)
	if column == nil || !slices.Contains([]string{"int2", "int4", "int8"}, column.BaseType) || c.many {
		return c.subject
	}
	for _, value := range c.values {
		if name := r.fractionType(value); name != "" {
			return castNode(c.subject, &pg.TypeName{Names: nameNodes("pg_catalog", name), Typemod: -1})
		}
	}
	return c.subject
}

// fractionType returns numeric or float8 if an expression is known to have that type, and otherwise "".
func (r *reader) fractionType(value *pg.Node) string {
	switch n := value.GetNode().(type) {
	case *pg.Node_AConst:
		if strings.ContainsAny(n.AConst.GetFval().GetFval(), ".") {
			return "numeric"
		}
	case *pg.Node_TypeCast:
		if name := nameOf(n.TypeCast.TypeName.Names).Name; name == "numeric" || name == "float8" {
			return name
		}
	case *pg.Node_AExpr:
		if slices.Contains([]string{"+", "-", "*", "/"}, nameOf(n.AExpr.Name).Name) {
			left, right := r.fractionType(n.AExpr.Lexpr), r.fractionType(n.AExpr.Rexpr)
			if right == "float8" {
				return right
			}
			return cmp.Or(left, right)
		}
	case *pg.Node_FuncCall:
		switch name := nameOf(n.FuncCall.Funcname).Name; {
		case name == "extract" && len(r.catalog.Overloads(sqltext.Name{Name: name}, -1)) > 0: // before PostgreSQL 14 it is date_part
			return "numeric"
		case name == "extract" || name == "date_part":
			return "float8"
		case slices.Contains([]string{"floor", "ceil", "round", "trunc"}, name) && len(n.FuncCall.Args) > 0:
			return r.fractionType(n.FuncCall.Args[0])
		}
	}
	return ""
}
