package query

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// This file has what the server makes of a comparison without the text saying so.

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

// An equality is a predicate that a scan's key equals another scan's.
type equality struct {
	test *Predicate
	key  string
}

func (r *reader) noteJoin(t *Predicate, expression *pg.Node, s *scope, scan *Scan) {
	if t.Operator != Equal || t.Operand != Joined || t.Many {
		return
	}
	for _, side := range []*pg.Node{expression.GetAExpr().GetLexpr(), expression.GetAExpr().GetRexpr()} {
		if side.GetColumnRef() == nil {
			continue
		}
		from := s.resolve(side.GetColumnRef()).from
		for other, column := range from {
			if key, ok := keyOf(column, other.Table); ok && other != scan && len(from) == 1 {
				r.joins, t.Partner, t.PartnerColumn = append(r.joins, equality{t, key.SQL}), other, key.Column
			}
		}
	}
}

// passValues lets a.x = b.x AND b.x = $1 search a by that value, as the planner does.
func (r *reader) passValues() {
	for _, j := range r.joins {
		r.budget.spend(1 + len(j.test.Partner.Where.All)/10)
		for _, part := range j.test.Partner.Where.Conjuncts() {
			if t := part.Predicate; t != nil && t.Key == j.key && t.Operator == Equal && !t.Many && t.Operand < Joined {
				j.test.Operand, j.test.HasParams = Variable, t.HasParams
			}
		}
	}
}
