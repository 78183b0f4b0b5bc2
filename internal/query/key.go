package query

import (
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func isTextType(name *pg.TypeName) bool {
	base := nameOf(name.GetNames()).Name
	return (base == "text" || base == "varchar") && len(name.Typmods) == 0
}

// ownColumn returns the column that a localized node is, or nil.
func ownColumn(node *pg.Node, table *stats.Relation) *stats.Column {
	if fields := node.GetColumnRef().GetFields(); len(fields) == 1 {
		return table.Column(nameOf(fields).Name)
	}
	return nil
}

// columnsIn returns the table's columns in a localized expression, and whether it also uses other tables.
func columnsIn(expression *pg.Node, table *stats.Relation) (columns []*stats.Column, others bool) {
	each(expression, func(node *pg.Node) {
		column := ownColumn(node, table)
		if column != nil {
			columns = appendNew(columns, column)
		}
		others = others || node.GetSubLink() != nil || (column == nil && node.GetColumnRef() != nil)
	})
	return columns, others
}

// simplified drops the casts that change nothing, which the catalogs print and people leave out.
func simplified(expression *pg.Node, table *stats.Relation) *pg.Node {
	expression = clone(expression)
	each(expression, func(node *pg.Node) {
		for cast := node.GetTypeCast(); cast != nil; cast = node.GetTypeCast() {
			column, textual := ownColumn(cast.Arg, table), isTextType(cast.TypeName) && len(cast.TypeName.ArrayBounds) == 0
			if !textual || (cast.Arg.GetAConst().GetSval() == nil && (column == nil || (column.BaseType != "text" && column.BaseType != "varchar"))) {
				break
			}
			node.Node = cast.Arg.Node
		}
	})
	return expression
}

// keyOf writes a localized expression of the table's own columns as an index's key.
func keyOf(expression *pg.Node, table *stats.Relation) (Key, bool) {
	if expression == nil {
		return Key{}, false
	}
	expression = simplified(expression, table)
	columns, others := columnsIn(expression, table)
	switch {
	case others || len(columns) == 0:
		return Key{}, false
	case ownColumn(expression, table) != nil:
		return ColumnKey(columns[0]), true
	}
	return Key{SQL: "(" + expressionSQL(expression) + ")", Columns: columns, Type: typeOf(expression, table)}, true
}

// keepType are the functions whose result has their first argument's type.
var keepType = strings.Fields("lower upper left right btrim ltrim rtrim reverse replace substr substring split_part")

// typeOf returns the type of a localized expression, or "" where that is not certain.
func typeOf(expression *pg.Node, table *stats.Relation) string {
	ifText := func(node *pg.Node) string {
		if (Key{Type: typeOf(node, table)}).IsText() {
			return "text"
		}
		return ""
	}
	switch n := expression.GetNode().(type) {
	case *pg.Node_ColumnRef:
		if column := ownColumn(expression, table); column != nil {
			return column.BaseType
		}
	case *pg.Node_TypeCast:
		if len(n.TypeCast.TypeName.ArrayBounds) == 0 {
			return nameOf(n.TypeCast.TypeName.Names).Name
		}
	case *pg.Node_CoalesceExpr:
		return typeOf(n.CoalesceExpr.Args[0], table)
	case *pg.Node_FuncCall:
		if len(n.FuncCall.Args) > 0 && slices.Contains(keepType, nameOf(n.FuncCall.Funcname).Name) {
			return ifText(n.FuncCall.Args[0])
		}
	case *pg.Node_BoolExpr, *pg.Node_NullTest, *pg.Node_BooleanTest:
		return "bool"
	case *pg.Node_CaseExpr:
		if n.CaseExpr.Defresult.GetAConst().GetIval() != nil &&
			!slices.ContainsFunc(n.CaseExpr.Args, func(when *pg.Node) bool { return when.GetCaseWhen().GetResult().GetAConst().GetIval() == nil }) {
			return "int4"
		}
	case *pg.Node_AExpr:
		switch nameOf(n.AExpr.Name).Name {
		case "=", "<>", "<", "<=", ">", ">=", "~~", "~~*", "!~~", "!~~*", "BETWEEN", "NOT BETWEEN":
			if n.AExpr.Kind != pg.A_Expr_Kind_AEXPR_NULLIF {
				return "bool"
			}
		case "->>", "#>>":
			return "text"
		case "->", "#>":
			if left := typeOf(n.AExpr.Lexpr, table); left == "json" || left == "jsonb" {
				return left
			}
		case "||":
			return ifText(n.AExpr.Lexpr)
		}
	}
	return ""
}

// ColumnKey returns a column as an index's key.
func ColumnKey(column *stats.Column) Key {
	return Key{SQL: sqltext.QuoteName(column.Name), Column: column, Columns: []*stats.Column{column}, Type: column.BaseType}
}

// key is keyOf, if an index can be made on the expression.
func (r *reader) key(expression *pg.Node, table *stats.Relation) (Key, bool) {
	r.spendOn(expression, table)
	key, ok := keyOf(expression, table)
	return key, ok && (key.Column != nil || (r.isImmutable(expression, table) && !mayRaise(expression, table)))
}

// spendOn pays for the copies of a localized expression, the walks over it, and its SQL.
func (r *reader) spendOn(expression *pg.Node, table *stats.Relation) {
	const passes = 15
	r.budget.spend(visitsPerParse + size(expression)*(passes+len(table.Columns)/namesPerVisit))
}

// isImmutable is true only where that is certain without asking the server.
func (r *reader) isImmutable(expression *pg.Node, table *stats.Relation) bool {
	immutable, converts := true, false
	each(expression, func(node *pg.Node) {
		switch n := node.Node.(type) {
		case *pg.Node_FuncCall:
			overloads := r.catalog.Overloads(nameOf(n.FuncCall.Funcname), len(n.FuncCall.Args))
			converts = true
			immutable = immutable && len(overloads) > 0 && !slices.ContainsFunc(overloads, func(f *stats.Function) bool {
				return f.Volatility != "i" || !f.Builtin || f.Aggregate
			})
		case *pg.Node_TypeCast:
			converts = true
			immutable = immutable && slices.Contains(immutableCasts, nameOf(n.TypeCast.TypeName.Names).Name)
		case *pg.Node_AExpr:
			converts = converts || !slices.Contains(comparisons, nameOf(n.AExpr.Name).Name)
		case *pg.Node_ColumnRef, *pg.Node_AConst, *pg.Node_String_, *pg.Node_List, *pg.Node_AArrayExpr, *pg.Node_CoalesceExpr, *pg.Node_MinMaxExpr,
			*pg.Node_CaseExpr, *pg.Node_CaseWhen, *pg.Node_BoolExpr, *pg.Node_NullTest, *pg.Node_BooleanTest:
		default:
			immutable = false
		}
	})
	// Arithmetic on a time depends on the time zone, as does a mix of time types. An enum's text depends on its labels.
	columns, others := columnsIn(expression, table)
	timeType := ""
	for _, c := range columns {
		if c.Category == stats.CategoryTime {
			converts, timeType = converts || (timeType != "" && timeType != c.BaseType), c.BaseType
		}
	}
	unstable := timeType != "" || slices.ContainsFunc(columns, func(c *stats.Column) bool { return c.Category == stats.CategoryEnum })
	return immutable && !others && (!converts || !unstable)
}

var immutableCasts = []string{"text", "varchar", "bool", "int2", "int4", "int8", "float8", "numeric", "uuid", "jsonb"}

func (r *reader) isVolatile(expression *pg.Node) (volatile bool) {
	each(expression, func(call *pg.FuncCall) {
		overloads := r.catalog.Overloads(nameOf(call.Funcname), len(call.Args))
		volatile = volatile || slices.ContainsFunc(overloads, func(f *stats.Function) bool { return f.Volatility == "v" })
	})
	return volatile
}

// neverRaise are the functions that have a result for every value.
var neverRaise = strings.Fields(`lower upper md5 length char_length octet_length left right btrim ltrim rtrim reverse replace starts_with
	hashtext hashtextextended cardinality jsonb_typeof jsonb_exists jsonb_extract_path jsonb_extract_path_text`)

// mayRaise reports whether an expression can fail for some row. In an index, it would make that row's INSERT fail.
func mayRaise(expression *pg.Node, table *stats.Relation) (raises bool) {
	varies := func(node *pg.Node) bool { return node != nil && contains[*pg.ColumnRef](node) }
	each(expression, func(node *pg.Node) {
		switch n := node.Node.(type) {
		case *pg.Node_TypeCast:
			column, to := ownColumn(n.TypeCast.Arg, table), nameOf(n.TypeCast.TypeName.Names).Name
			widens := column != nil && strings.HasPrefix(column.BaseType, "int") && (to == "int8" || to == "float8" || to == "numeric") && len(n.TypeCast.TypeName.Typmods) == 0
			raises = raises || (varies(n.TypeCast.Arg) && !isTextType(n.TypeCast.TypeName) && !widens)
		case *pg.Node_AExpr:
			operator := nameOf(n.AExpr.Name).Name
			raises = raises || (slices.Contains([]string{"/", "%", "~", "~*", "~~", "~~*"}, operator) && varies(n.AExpr.Rexpr))
		case *pg.Node_FuncCall:
			name, arguments := nameOf(n.FuncCall.Funcname).Name, n.FuncCall.Args
			// These fail only by their later arguments.
			byConstants := slices.Contains([]string{"mod", "substr", "substring", "split_part"}, name) && len(arguments) > 0 && !slices.ContainsFunc(arguments[1:], varies)
			raises = raises || (slices.ContainsFunc(arguments, varies) && !slices.Contains(neverRaise, name) && !byConstants && name != "abs")
		}
	})
	return raises
}
