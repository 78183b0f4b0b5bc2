package query

import (
	"cmp"
	"strconv"

	pg "github.com/sqlc-dev/oliphant"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// walk calls visit for a message and, while visit returns true, for all below it.
func walk(message proto.Message, visit func(proto.Message) bool) {
	if message.ProtoReflect().IsValid() && visit(message) {
		eachChild(message, func(child proto.Message) { walk(child, visit) })
	}
}

func eachChild(message proto.Message, use func(proto.Message)) {
	switch message.(type) {
	case *pg.A_Const, *pg.String, *pg.ParamRef: // most of a tree, and reflection is slow
		return
	}
	m := message.ProtoReflect()
	fields := m.Descriptor().Fields()
	if _, isNode := message.(*pg.Node); isNode {
		if field := m.WhichOneof(fields.Get(0).ContainingOneof()); field != nil {
			use(m.Get(field).Message().Interface())
		}
		return
	}
	// Not Range, whose order varies.
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.Kind() != protoreflect.MessageKind || !m.Has(field):
		case field.IsList():
			for list, n := m.Get(field).List(), 0; n < list.Len(); n++ {
				use(list.Get(n).Message().Interface())
			}
		default:
			use(m.Get(field).Message().Interface())
		}
	}
}

// each calls use for every message of one type.
func each[T proto.Message](root proto.Message, use func(T)) {
	walk(root, func(m proto.Message) bool {
		if typed, ok := m.(T); ok {
			use(typed)
		}
		return true
	})
}

// eachOutsideSubqueries calls use for every node of an expression, and for its subqueries but not their insides.
func eachOutsideSubqueries(expression *pg.Node, use func(*pg.Node)) {
	walk(expression, func(m proto.Message) bool {
		if node, ok := m.(*pg.Node); ok && node.GetSelectStmt() == nil {
			use(node)
		} else if ok {
			return false
		}
		return true
	})
}

// replace puts what substitute returns in place of each node, and does not look inside a replacement.
func replace(root proto.Message, substitute func(*pg.Node) *pg.Node) {
	walk(root, func(m proto.Message) bool {
		if node, ok := m.(*pg.Node); ok {
			if other := substitute(node); other != nil {
				node.Node = other.Node
				return false
			}
		}
		return true
	})
}

func contains[T proto.Message](root proto.Message) (found bool) {
	walk(root, func(m proto.Message) bool {
		_, is := m.(T)
		found = found || is
		return !found
	})
	return found
}

func clone(node *pg.Node) *pg.Node { return proto.CloneOf(node) }

// words returns the parts of a dotted name, with "*" for a star.
func words(nodes []*pg.Node) []string {
	parts := make([]string, len(nodes))
	for i, node := range nodes {
		if parts[i] = node.GetString_().GetSval(); node.GetAStar() != nil {
			parts[i] = "*"
		}
	}
	return parts
}

func nameOf(nodes []*pg.Node) (name sqltext.Name) {
	parts := words(nodes)
	if n := len(parts); n > 1 {
		return sqltext.Name{Schema: parts[n-2], Name: parts[n-1]}
	} else if n == 1 {
		name.Name = parts[0]
	}
	return name
}

func relationName(r *pg.RangeVar) sqltext.Name {
	return sqltext.Name{Schema: r.GetSchemaname(), Name: r.GetRelname()}
}

func aliasOf(r *pg.RangeVar) string { return cmp.Or(r.GetAlias().GetAliasname(), r.GetRelname()) }

func nameNodes(parts ...string) []*pg.Node {
	nodes := make([]*pg.Node, len(parts))
	for i, part := range parts {
		nodes[i] = pg.MakeStrNode(part)
	}
	return nodes
}

func columnNode(parts ...string) *pg.Node { return pg.MakeColumnRefNode(nameNodes(parts...), -1) }

func builtinCall(name string, arguments ...*pg.Node) *pg.Node {
	return pg.MakeFuncCallNode(nameNodes("pg_catalog", name), arguments, -1)
}

func selectNode(s *pg.SelectStmt) *pg.Node {
	if s.Op == pg.SetOperation_SET_OPERATION_UNDEFINED {
		s.Op, s.LimitOption = pg.SetOperation_SETOP_NONE, pg.LimitOption_LIMIT_OPTION_DEFAULT
	}
	return &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: s}}
}

func rangeNode(r *pg.RangeVar) *pg.Node { return &pg.Node{Node: &pg.Node_RangeVar{RangeVar: r}} }

func castNode(argument *pg.Node, to *pg.TypeName) *pg.Node {
	return &pg.Node{Node: &pg.Node_TypeCast{TypeCast: &pg.TypeCast{Arg: argument, TypeName: to}}}
}

func nullTest(argument *pg.Node, test pg.NullTestType) *pg.Node {
	return &pg.Node{Node: &pg.Node_NullTest{NullTest: &pg.NullTest{Arg: argument, Nulltesttype: test}}}
}

func targets(expressions ...*pg.Node) []*pg.Node {
	list := make([]*pg.Node, len(expressions))
	for i, expression := range expressions {
		list[i] = pg.MakeResTargetNodeWithVal(expression, -1)
	}
	return list
}

func equals(left, right *pg.Node) *pg.Node {
	return pg.MakeAExprNode(pg.A_Expr_Kind_AEXPR_OP, nameNodes("="), left, right, -1)
}

// and adds to a condition, which may be nil.
func and(condition, more *pg.Node) *pg.Node {
	if condition == nil {
		return more
	}
	if all := condition.GetBoolExpr(); all.GetBoolop() == pg.BoolExprType_AND_EXPR {
		all.Args = append(all.Args, more)
		return condition
	}
	return pg.MakeBoolExprNode(pg.BoolExprType_AND_EXPR, []*pg.Node{condition, more}, -1)
}

func uncast(node *pg.Node) *pg.Node {
	for node.GetTypeCast() != nil {
		node = node.GetTypeCast().Arg
	}
	return node
}

// constantText returns a constant as its type's input function would take it. NULL has none.
func constantText(node *pg.Node) (text string, ok bool) {
	switch c := node.GetAConst(); {
	case c == nil || c.Isnull:
		return "", false
	case c.GetIval() != nil:
		return strconv.Itoa(int(c.GetIval().Ival)), true
	case c.GetFval() != nil:
		return c.GetFval().Fval, true
	case c.GetBoolval() != nil:
		return strconv.FormatBool(c.GetBoolval().Boolval), true
	default:
		return c.GetSval().GetSval(), c.GetSval() != nil
	}
}
