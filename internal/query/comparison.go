package query

import (
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Operator is a predicate's kind, as an index sees it.
type Operator int

// The operators.
const (
	Other    Operator = iota
	Equal             // =, IN, = ANY, a boolean
	NotEqual          // <>, NOT IN, <> ALL
	Range             // <, <=, >, >=, BETWEEN, a row comparison
	Prefix            // LIKE 'x%'
	Contains          // @>, &&, ?
	IsNull
	NotNull
)

// Operand says what a predicate compares its key with.
type Operand int

// The operands, from the most to the least constant.
const (
	Constant Operand = iota // written in the text, and the same in every call that was seen
	Bound                   // a parameter whose value is known
	Variable                // any other parameter, the time, or a constant that varies
	Joined                  // another table's column, or a subquery
	Volatile                // changes from row to row, so no index can be searched by it
)

// A Predicate is one comparison on a table's rows.
type Predicate struct {
	Operator Operator
	Operand  Operand
	// Key is the compared column or expression, as an index's Key.SQL, or "" if there is none. Column is set for a plain column.
	Key    string
	Column *stats.Column
	// Keys are the index keys that serve it: several for a row comparison, and none if no index can be made.
	Keys []Key
	// Columns are all the table's columns in it.
	Columns []*stats.Column
	// Symbol is the operator as pg_amop would list it, with the key on its left, or "" if the test is of another form.
	Symbol string
	// Comparison is <, <=, > or >= for a Range with one bound.
	Comparison string
	// Distinct is set for IS DISTINCT FROM, whose Operator is Other.
	Distinct bool
	// Many is set for a list or an array of values.
	Many bool
	// Values are the constants compared with, if they are known.
	Values    []string
	HasParams bool
	// Subquery is set if the value is a subquery's one result.
	Subquery bool
	// SQL has bare column names, and the parameters' values where they are known.
	SQL string
	// Immutable is set if the server would take SQL as an index's predicate.
	Immutable bool
	// Rewrite, if not nil, is the same predicate without the cast that hides its column.
	Rewrite *Rewrite
	// Partner is the other scan whose column it must equal, or nil.
	Partner       *Scan
	PartnerColumn *stats.Column

	compared  comparison
	canonical string
	// passesNull is set for <> ALL of an array that may be empty. replacesNull is set if Key can have a value where its columns have none.
	passesNull, replacesNull bool
	// booleanTest is set for IS TRUE and IS FALSE.
	booleanTest bool
}

var (
	comparisons = []string{"=", "<>", "<", "<=", ">", ">="}
	commuted    = map[string]string{"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<=", "@>": "<@", "<@": "@>", "&&": "&&", "@@": "@@"}
	negations   = map[string]string{"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
)

// condition reads an expression as it applies to one scan. NOT moves down to the predicates.
func (r *reader) condition(expression *pg.Node, negated bool, s *scope, scan *Scan) Condition {
	b := expression.GetBoolExpr()
	if b == nil {
		b = rowEquality(expression.GetAExpr())
	}
	if b == nil {
		if r.predicates++; r.predicates > maxPredicates {
			scan.Incomplete = true
			return Condition{}
		}
		local := s.localize(expression, scan)
		if local.GetBoolExpr() != nil { // a subquery's column that is itself a condition
			r.budget.spend(len(scan.Table.Columns))
			return r.condition(local, negated, r.scopeOf(tableItem(scan).named("", nil)), scan)
		}
		p := r.predicate(local, negated, scan)
		if !negated && r.view == nil {
			p.Rewrite = r.withoutCast(expression, p)
		}
		r.noteJoin(p, expression, s, scan)
		return Condition{Predicate: p}
	}
	var parts []Condition
	for _, argument := range b.Args {
		parts = append(parts, r.condition(argument, negated != (b.Boolop == pg.BoolExprType_NOT_EXPR), s, scan))
	}
	if b.Boolop != pg.BoolExprType_NOT_EXPR && (b.Boolop == pg.BoolExprType_OR_EXPR) != negated {
		return or(parts...)
	}
	return And(parts...)
}

// rowEquality reads (a, b) = (x, y) as the server does, and returns nil for anything else.
func rowEquality(e *pg.A_Expr) *pg.BoolExpr {
	left, right := e.GetLexpr().GetRowExpr().GetArgs(), e.GetRexpr().GetRowExpr().GetArgs()
	if e.GetKind() != pg.A_Expr_Kind_AEXPR_OP || !slices.Equal(words(e.Name), []string{"="}) || len(left) == 0 || len(left) != len(right) {
		return nil
	}
	all := &pg.BoolExpr{Boolop: pg.BoolExprType_AND_EXPR}
	for i := range left {
		all.Args = append(all.Args, equals(left[i], right[i]))
	}
	return all
}

// A comparison is a predicate taken apart.
type comparison struct {
	operator Operator
	symbol   string
	subject  *pg.Node
	values   []*pg.Node
	// many is set for a list, and array if values[0] is one value that holds the list.
	many, array bool
	// plain is set if a row passes when the operator holds for its subject and any one of the values.
	plain bool
}

func (r *reader) predicate(expression *pg.Node, negated bool, scan *Scan) *Predicate {
	table := scan.Table
	r.spendOn(expression, table)
	expression = simplified(expression, table)
	if null := expression.GetNullTest(); null != nil && negated && null.Arg.GetRowExpr() == nil {
		null.Nulltesttype, negated = pg.NullTestType_IS_NULL+pg.NullTestType_IS_NOT_NULL-null.Nulltesttype, false
	}
	p := &Predicate{}
	p.Columns, _ = columnsIn(expression, table)
	c := split(expression, table)
	if negated {
		c = c.negate()
		expression = pg.MakeBoolExprNode(pg.BoolExprType_NOT_EXPR, []*pg.Node{expression}, -1)
	}
	// Any other predicate of a row says nothing of its first column.
	if c.subject.GetRowExpr() != nil && c.operator != Range && c.operator != Equal {
		c = comparison{}
	}
	c.subject = r.withImplicitCast(c, table)
	p.Distinct = !negated && expression.GetAExpr().GetKind() == pg.A_Expr_Kind_AEXPR_DISTINCT
	if r.setKeys(p, c.subject, table); p.Key == "" || slices.ContainsFunc(c.values, func(v *pg.Node) bool { own, _ := columnsIn(v, table); return len(own) > 0 }) {
		c, p.Key, p.Column, p.Keys = comparison{values: []*pg.Node{expression}}, "", nil, nil
	}
	p.Operator, p.Many, p.compared = c.operator, c.many, c
	if c.plain && !negated {
		p.Symbol = c.symbol
	}
	if c.operator == Range && c.subject.GetRowExpr() == nil {
		p.Comparison = c.symbol
	}
	r.query.noteParams(scan, p, c)
	for _, value := range c.values {
		p.Operand, p.Subquery = max(p.Operand, r.operand(value, p.Column, table)), p.Subquery || contains[*pg.SubLink](value)
	}
	each(c.subject, func(node *pg.Node) {
		if node.GetParamRef() != nil {
			p.Operand, p.HasParams = max(p.Operand, r.query.param(node).operand()), true
		}
		p.replacesNull = p.replacesNull || replacesNull(node)
	})
	if p.Operand <= Bound {
		r.inlineValues(expression, c.values, p.Column)
		p.Values = c.constants(p.Column)
	}
	p.passesNull = c.operator == NotEqual && (len(c.values) == 0 || (c.array && len(p.Values) == 0))
	if p.Operator == Prefix && len(p.Values) == 1 && strings.IndexAny(p.Values[0], "%_") == 0 {
		p.Operator = Other
	}
	p.SQL = expressionSQL(expression)
	p.Immutable = p.Operand <= Bound && p.SQL != "" && r.isImmutable(expression, table) && !mayRaise(expression, table)
	p.booleanTest = expression.GetBooleanTest() != nil
	if p.canonical = p.SQL; p.Operator == Equal && len(p.Values) == 1 && !p.booleanTest {
		p.canonical = p.Key + " = " + sqltext.QuoteLiteral(p.Values[0])
	}
	return p
}

// Operands returns the SQL of what the key is compared with. array is set if that is one array of values.
func (p *Predicate) Operands() (sql []string, array bool) {
	if p.Key == "" {
		return nil, false
	}
	values := p.compared.values
	if p.compared.subject.GetRowExpr() != nil {
		values = values[:1] // Key is the row's first column
	}
	for _, value := range values {
		sql = append(sql, expressionSQL(value))
	}
	return sql, p.compared.array
}

func replacesNull(node *pg.Node) bool {
	switch n := node.Node.(type) {
	case *pg.Node_CoalesceExpr, *pg.Node_CaseExpr, *pg.Node_MinMaxExpr, *pg.Node_NullTest, *pg.Node_BooleanTest, *pg.Node_BoolExpr, *pg.Node_AArrayExpr:
		return true
	case *pg.Node_AExpr:
		return n.AExpr.Kind != pg.A_Expr_Kind_AEXPR_OP
	case *pg.Node_FuncCall:
		return slices.Contains([]string{"concat", "concat_ws", "format", "num_nulls", "num_nonnulls"}, nameOf(n.FuncCall.Funcname).Name)
	}
	return false
}

func (r *reader) setKeys(p *Predicate, subject *pg.Node, table *stats.Relation) {
	parts := []*pg.Node{subject}
	if row := subject.GetRowExpr(); row != nil {
		parts = row.Args
	}
	for i, part := range parts {
		if key, ok := keyOf(part, table); ok && i == 0 {
			p.Key, p.Column = key.SQL, key.Column
		}
		key, ok := r.key(part, table)
		if !ok {
			return
		}
		p.Keys = append(p.Keys, key)
	}
}

func booleanConstant(value bool) []*pg.Node {
	return []*pg.Node{{Node: &pg.Node_AConst{AConst: &pg.A_Const{Val: &pg.A_Const_Boolval{Boolval: &pg.Boolean{Boolval: value}}}}}}
}

func split(expression *pg.Node, table *stats.Relation) comparison {
	switch n := expression.Node.(type) {
	case *pg.Node_ColumnRef:
		return comparison{operator: Equal, symbol: "=", subject: expression, values: booleanConstant(true)}
	case *pg.Node_NullTest:
		if n.NullTest.Nulltesttype == pg.NullTestType_IS_NULL {
			return comparison{operator: IsNull, subject: n.NullTest.Arg}
		}
		return comparison{operator: NotNull, subject: n.NullTest.Arg}
	case *pg.Node_BooleanTest:
		if kind := n.BooleanTest.Booltesttype; kind == pg.BoolTestType_IS_TRUE || kind == pg.BoolTestType_IS_FALSE {
			return comparison{operator: Equal, subject: n.BooleanTest.Arg, values: booleanConstant(kind == pg.BoolTestType_IS_TRUE)}
		}
	case *pg.Node_SubLink:
		if isIn(n.SubLink) {
			return comparison{operator: Equal, subject: n.SubLink.Testexpr, values: []*pg.Node{foreign()}, many: true}
		}
	case *pg.Node_AExpr:
		return splitOperator(n.AExpr, table)
	}
	return comparison{}
}

func splitOperator(e *pg.A_Expr, table *stats.Relation) comparison {
	c := comparison{symbol: nameOf(e.Name).Name, subject: e.Lexpr, values: []*pg.Node{e.Rexpr}}
	if e.Lexpr == nil || len(e.Name) > 1 {
		return comparison{}
	}
	c.plain = slices.Contains([]pg.A_Expr_Kind{pg.A_Expr_Kind_AEXPR_OP, pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_LIKE, pg.A_Expr_Kind_AEXPR_ILIKE}, e.Kind)
	switch e.Kind {
	case pg.A_Expr_Kind_AEXPR_OP:
		if own, _ := columnsIn(e.Lexpr, table); len(own) == 0 && commuted[c.symbol] != "" {
			c.symbol, c.subject, c.values = commuted[c.symbol], e.Rexpr, []*pg.Node{e.Lexpr}
		}
		if row := c.values[0].GetRowExpr(); row != nil && c.subject.GetRowExpr() != nil {
			c.values = row.Args
		}
		c.operator = operators[c.symbol]
		if c.subject.GetRowExpr() != nil && c.operator != Range {
			return comparison{}
		}
	case pg.A_Expr_Kind_AEXPR_IN:
		c.operator, c.values = operators[c.symbol], e.Rexpr.GetList().GetItems()
		c.many = len(c.values) > 1 || c.values[0].GetParamRef() != nil
	case pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_OP_ALL:
		// "= ALL" and "<> ANY" are not IN and NOT IN.
		if (e.Kind == pg.A_Expr_Kind_AEXPR_OP_ANY && c.symbol == "=") || (e.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL && c.symbol == "<>") {
			c.operator = operators[c.symbol]
		}
		c.many, c.array = true, true
		if list := uncast(e.Rexpr).GetAArrayExpr(); list != nil && keepsValue(e.Rexpr) {
			c.values, c.array = list.Elements, false
		}
	case pg.A_Expr_Kind_AEXPR_BETWEEN:
		c.operator, c.symbol, c.values = Range, "", e.Rexpr.GetList().GetItems()
	case pg.A_Expr_Kind_AEXPR_LIKE:
		c.operator = operators[c.symbol]
	}
	return c
}

var operators = map[string]Operator{
	"=": Equal, "<>": NotEqual, "<": Range, "<=": Range, ">": Range, ">=": Range, "~~": Prefix, "@>": Contains, "<@": Contains, "&&": Contains, "?": Contains,
}

func (c comparison) negate() comparison {
	switch {
	case c.operator == Other: // such as IS DISTINCT FROM and = ALL, whose symbol is also "="
		return c
	case negations[c.symbol] == "":
		return comparison{}
	}
	c.symbol = negations[c.symbol]
	c.operator = operators[c.symbol]
	if len(c.values) == 1 && c.values[0].GetAConst().GetBoolval() != nil && c.operator == NotEqual {
		c.operator, c.values = Equal, booleanConstant(!c.values[0].GetAConst().GetBoolval().Boolval)
	}
	return c
}

// IsNotNull returns the predicate that a column has a value.
func IsNotNull(column *stats.Column) Condition {
	key := ColumnKey(column)
	sql := key.SQL + " IS NOT NULL"
	return Condition{Predicate: &Predicate{
		Operator: NotNull, Key: key.SQL, Column: column, Keys: []Key{key}, Columns: key.Columns, SQL: sql, Immutable: true, canonical: sql,
	}}
}
