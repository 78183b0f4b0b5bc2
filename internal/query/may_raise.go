package query

import (
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// total are the functions that have a result for every value.
var total = strings.Fields(`lower upper md5 length char_length octet_length left right btrim ltrim rtrim reverse replace starts_with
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
			raises = raises || (slices.ContainsFunc(arguments, varies) && !slices.Contains(total, name) && !byConstants && name != "abs")
		}
	})
	return raises
}
