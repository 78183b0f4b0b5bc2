package query

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A frame is one call of a body. It works out the values that are the same at every such call. Nothing is run.
type frame struct {
	*body
	catalog  *stats.Catalog
	function *stats.Function
	// values are the arguments', each nil if it is not known.
	values []*Value
	// firing is set if the body sees NEW and OLD.
	firing *firing
	depth  int
	// literals, if not nil, counts the parameters so far. A quoted value that is not known then becomes the next one.
	literals *int
}

// A constant is a value, with as much of its type as decides what || and = do.
type constant struct {
	Value
	kind kind
}

type kind int

const (
	otherKind kind = iota
	textKind
	integerKind
)

var kinds = map[string]kind{"text": textKind, "varchar": textKind, "name": textKind, "int2": integerKind, "int4": integerKind, "int8": integerKind}

func textConstant(text string) *constant { return &constant{Value{Text: text}, textKind} }

// as returns nil if the type may cut or round the value.
func (c *constant) as(to *pg.TypeName) *constant {
	if c == nil || to == nil || len(to.Typmods) > 0 || to.PctType {
		return nil
	}
	cast := &constant{c.Value, kinds[nameOf(to.Names).Name]}
	switch _, err := strconv.ParseInt(c.Text, 10, 64); {
	case len(to.ArrayBounds) > 0:
		cast.kind = otherKind
	case cast.kind == integerKind && !c.Null && err != nil:
		return nil
	}
	return cast
}

func (fr *frame) typed(c *constant, sqlType string) *constant {
	return c.as(fr.parsed("SELECT NULL::" + sqlType).GetTypeCast().GetTypeName())
}

// parsed returns the expression of a SELECT that has nothing else, or nil.
func (fr *frame) parsed(sql string) *pg.Node {
	fr.budget.spend(visitsPerParse)
	tree, _ := fr.budget.parse(sql)
	s := tree.GetSelectStmt()
	if len(s.GetTargetList()) != 1 || len(s.FromClause) > 0 || s.WhereClause != nil || s.HavingClause != nil || s.LimitCount != nil || s.LimitOffset != nil {
		return nil
	}
	return s.TargetList[0].GetResTarget().GetVal()
}

// value returns nil if it cannot be worked out.
func (fr *frame) value(node *pg.Node, at *assignment) *constant {
	fr.budget.spend(1)
	switch n := node.GetNode().(type) {
	case *pg.Node_AConst:
		text, _ := constantText(node)
		c := &constant{Value: Value{Text: text, Null: n.AConst.Isnull}}
		if n.AConst.GetIval() != nil {
			c.kind = integerKind
		} else if c.Null || n.AConst.GetSval() != nil {
			c.kind = textKind
		}
		return c
	case *pg.Node_TypeCast:
		return fr.value(n.TypeCast.Arg, at).as(n.TypeCast.TypeName)
	case *pg.Node_ParamRef:
		if i := int(n.ParamRef.Number) - 1; i >= 0 && i < len(fr.arguments) && fr.writes["$"+strconv.Itoa(i+1)] <= 1 {
			return fr.variable(fr.argumentName(i), at)
		}
	case *pg.Node_ColumnRef:
		parts := words(n.ColumnRef.Fields)
		if c := fr.firing.value(strings.Join(parts, ".")); c != nil && fr.writes[parts[0]] == 0 {
			return c
		} else if len(parts) == 1 {
			return fr.variable(parts[0], at)
		}
	case *pg.Node_AIndirection:
		if index := n.AIndirection.Indirection[0].GetAIndices(); len(n.AIndirection.Indirection) == 1 && !index.GetIsSlice() {
			subscript, _ := constantText(index.GetUidx())
			return fr.firing.value(strings.Join(words(n.AIndirection.Arg.GetColumnRef().GetFields()), ".") + "[" + subscript + "]")
		}
	case *pg.Node_CoalesceExpr:
		for _, argument := range n.CoalesceExpr.Args {
			if c := fr.value(argument, at); c == nil || !c.Null {
				return c
			}
		}
	case *pg.Node_AExpr:
		if n.AExpr.Kind == pg.A_Expr_Kind_AEXPR_OP && nameOf(n.AExpr.Name) == (sqltext.Name{Name: "||"}) {
			return fr.concatenation(fr.value(n.AExpr.Lexpr, at), fr.value(n.AExpr.Rexpr, at))
		}
	case *pg.Node_FuncCall:
		return fr.call(n.FuncCall, at)
	}
	return nil
}

func (fr *frame) concatenation(left, right *constant) *constant {
	if left == nil || right == nil || left.kind == otherKind || right.kind == otherKind {
		return nil
	}
	fr.budget.spend(len(left.Text) + len(right.Text))
	return &constant{Value{Text: left.Text + right.Text, Null: left.Null || right.Null}, textKind}
}

// variable knows an argument that is never assigned, and a variable whose one assignment has certainly been made.
func (fr *frame) variable(name string, at *assignment) *constant {
	if fr.writes[name] > 1 {
		return nil
	}
	for i, value := range fr.values {
		if fr.argumentName(i) == name && value != nil && i < len(fr.function.ArgumentTypes) {
			return fr.typed(&constant{Value: *value}, fr.function.ArgumentTypes[i])
		}
	}
	for ; at != nil; at = at.earlier {
		if fr.budget.spend(1); at.name != name {
			continue
		}
		value := fr.value(fr.parsed(at.value), at.earlier)
		if declared, ok := fr.variables[name]; ok {
			return fr.typed(value, declared)
		}
		return value
	}
	return nil
}

func (fr *frame) call(call *pg.FuncCall, at *assignment) *constant {
	name := nameOf(call.Funcname)
	overloads := fr.catalog.Overloads(name, len(call.Args))
	switch {
	case len(overloads) == 0 || call.FuncVariadic:
		return nil
	case !slices.ContainsFunc(overloads, func(f *stats.Function) bool { return !f.Builtin }):
		arguments := make([]*constant, len(call.Args))
		for i, argument := range call.Args {
			arguments[i] = fr.value(argument, at)
		}
		return fr.builtin(name.Name, arguments)
	case len(overloads) == 1:
		return fr.helper(overloads[0], call, at)
	}
	return nil
}

var returnsText = regexp.MustCompile(`\sRETURNS (text|character varying|name)\s`)

// helper follows a function that has only one way to return. Whatever else it does, it returns that or fails.
func (fr *frame) helper(f *stats.Function, call *pg.FuncCall, at *assignment) *constant {
	header, _, _ := strings.Cut(f.SQL, "LANGUAGE")
	if fr.depth >= maxCallDepth || f.Variadic || !returnsText.MatchString(header) {
		return nil
	}
	b, err := readBody(f.SQL, f.Language, fr.budget)
	if err != nil {
		return nil
	}
	if f.Language == "sql" && len(b.queries) == 1 {
		b.returns = []assignment{{value: b.queries[0].text}}
	}
	inner := &frame{body: b, catalog: fr.catalog, function: f, depth: fr.depth + 1}
	for _, argument := range b.argumentsOf(call) {
		c := fr.exactly().value(argument, at)
		if c == nil || c.Null { // the function may be strict
			return nil
		}
		inner.values = append(inner.values, &c.Value)
	}
	if len(b.returns) != 1 {
		return nil
	}
	return fr.typed(inner.value(inner.parsed(b.returns[0].value), b.returns[0].earlier), "text")
}

// exactly returns the frame as one that puts no parameter in the place of a value.
func (fr *frame) exactly() *frame {
	exact := *fr
	exact.literals = nil
	return &exact
}

// mayRun is false if a branch is certainly not taken.
func (fr *frame) mayRun(at place) bool {
	return !slices.ContainsFunc(at.guards, func(g guard) bool { return !fr.mayBe(fr.parsed(g.condition), g.held, at.assigned) })
}

// mayBe is false only if a condition certainly has the other value, which is not NULL.
func (fr *frame) mayBe(condition *pg.Node, value bool, at *assignment) bool {
	if e := condition.GetBoolExpr(); e != nil {
		switch {
		case e.Boolop == pg.BoolExprType_NOT_EXPR:
			return fr.mayBe(e.Args[0], !value, at)
		case (e.Boolop == pg.BoolExprType_OR_EXPR) == value:
			return slices.ContainsFunc(e.Args, func(part *pg.Node) bool { return fr.mayBe(part, value, at) })
		}
		return !slices.ContainsFunc(e.Args, func(part *pg.Node) bool { return !fr.mayBe(part, value, at) })
	}
	e := condition.GetAExpr()
	operator, distinct := nameOf(e.GetName()).Name, e.GetKind() == pg.A_Expr_Kind_AEXPR_DISTINCT
	if operator != "=" && operator != "<>" {
		return true
	}
	others := []*pg.Node{e.Rexpr}
	switch {
	case e.Kind == pg.A_Expr_Kind_AEXPR_IN:
		others = e.Rexpr.GetList().GetItems()
	case e.Kind == pg.A_Expr_Kind_AEXPR_OP_ANY && operator == "=" && e.Rexpr.GetAArrayExpr() != nil:
		others = e.Rexpr.GetAArrayExpr().Elements
	case e.Kind != pg.A_Expr_Kind_AEXPR_OP && !distinct:
		return true
	}
	wantsEqual := value == (operator == "=" && !distinct)
	if column := fr.firing.unchanged(e.Lexpr, e.Rexpr); column != nil && (distinct || column.NotNull) {
		return wantsEqual
	}
	left, equal := fr.value(e.Lexpr, at), false
	for _, other := range others {
		right := fr.value(other, at)
		if left == nil || right == nil || left.Null || right.Null || left.kind != textKind {
			return true
		}
		if left.Text != right.Text && strings.EqualFold(left.Text, right.Text) { // a collation may take them for the same
			return true
		}
		equal = equal || left.Text == right.Text
	}
	return equal == wantsEqual
}
