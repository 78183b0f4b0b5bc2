package query

import (
	"cmp"
	"slices"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Param is a $n, or a function's argument or variable.
type Param struct {
	// Value is nil if it is not known.
	Value *Value
	// Type is the declared type in SQL, or "" if the server is to infer it.
	Type string
	// LikelyType is to be tried if the server cannot infer one: pg_stat_statements' text has lost its constants' types.
	LikelyType string
	// Limit and Offset are set if it is the count of that clause.
	Limit, Offset bool
	// Predicate is the first condition that has it, in Scan, or nil.
	Predicate *Predicate
	Scan      *Scan
	// Key is what it is compared with, if it is that condition's whole value.
	Key *Key
	// Field is set for a field of NEW or OLD, and for the key that a foreign key looks up. It is that column of the written table.
	Field *stats.Column

	// reassigned is set for an argument that its function may have changed.
	reassigned bool
}

// param returns the parameter that a node is, under any casts, or nil.
func (q *Query) param(node *pg.Node) *Param { return q.bareParam(uncast(node)) }

func (q *Query) bareParam(node *pg.Node) *Param {
	if n := int(node.GetParamRef().GetNumber()); n >= 1 && n <= len(q.Params) {
		return q.Params[n-1]
	}
	return nil
}

func (q *Query) noteLimits() {
	each(q.tree, func(s *pg.SelectStmt) {
		if p := q.param(s.LimitCount); p != nil {
			p.Limit = true
		}
		if p := q.param(s.LimitOffset); p != nil {
			p.Offset = true
		}
	})
	each(q.tree, func(e *pg.A_Expr) {
		operator := nameOf(e.Name).Name
		if operator != "-" && operator != "+" {
			return
		}
		left, right := q.param(e.Lexpr), q.param(e.Rexpr)
		switch {
		case left != nil && right != nil && left.LikelyType == "":
			left.LikelyType, right.LikelyType = "int", "int"
		case right != nil && e.Rexpr.GetParamRef() != nil && (isClock(e.Lexpr) || right.comparedWithTime()):
			right.LikelyType = "interval"
		}
	})
}

// restoreFields mends extract($1 FROM x), which pg_stat_statements writes and the server cannot read. A poll's field is nearly always epoch.
func (q *Query) restoreFields() {
	each(q.tree, func(call *pg.FuncCall) {
		if nameOf(call.Funcname).Name != "extract" || call.Funcformat != pg.CoercionForm_COERCE_SQL_SYNTAX || len(call.Args) == 0 {
			return
		}
		if p := q.param(call.Args[0]); p != nil {
			call.Args[0] = pg.MakeAConstStrNode(cmp.Or(p.Value, &Value{Text: "epoch"}).Text, -1)
		}
	})
}

func isClock(node *pg.Node) bool {
	call := node.GetFuncCall()
	return node.GetSqlvalueFunction() != nil || (call != nil && len(call.Args) == 0)
}

func (p *Param) comparedWithTime() bool {
	return p.Predicate != nil && p.Predicate.Column != nil && p.Predicate.Column.Category == stats.CategoryTime
}

// noteParams ties the parameters in a predicate's values to that predicate.
func (q *Query) noteParams(scan *Scan, predicate *Predicate, c comparison) {
	keys := map[*pg.Node]Key{}
	for i, value := range c.values {
		subject := c.subject
		if row := subject.GetRowExpr(); row != nil && i < len(row.Args) {
			subject = row.Args[i]
		}
		eachOutsideSubqueries(value, func(node *pg.Node) {
			p := q.bareParam(node)
			if p == nil {
				return
			}
			if predicate.HasParams = true; p.Predicate == nil {
				p.Predicate, p.Scan = predicate, scan
			}
			if _, done := keys[subject]; !done {
				keys[subject], _ = keyOf(subject, scan.Table)
			}
			if key := keys[subject]; key.SQL != "" && p.Key == nil && uncast(value) == node {
				p.Predicate, p.Scan, p.Key = predicate, scan, &key
				if key.Column != nil && predicate.Operator != Contains {
					if p.LikelyType = key.Column.Type; c.array {
						p.LikelyType += "[]"
					}
				}
			}
		})
	}
}

// ParamTypes returns the types to prepare the query with. With guess it includes the likely ones.
func (q *Query) ParamTypes(guess bool) []string {
	types := slices.Repeat([]string{"text"}, len(q.Params)) // for one that is not used
	each(q.tree, func(node *pg.Node) {
		if p := q.bareParam(node); p != nil {
			fallback := "unknown"
			if guess {
				fallback = cmp.Or(p.LikelyType, fallback)
			}
			types[node.GetParamRef().Number-1] = cmp.Or(p.Type, fallback)
		}
	})
	return types
}

// UnknownValues counts the parameters whose values are not known.
func (q *Query) UnknownValues() int {
	unknown := map[*Param]bool{}
	each(q.tree, func(node *pg.Node) {
		if p := q.param(node); p != nil && p.Value == nil {
			unknown[p] = true
		}
	})
	return len(unknown)
}

// Literals returns the query's string constants, which must not be shown.
func (q *Query) Literals() (literals []string) {
	each(q.tree, func(c *pg.A_Const) {
		if c.GetSval() != nil {
			literals = append(literals, c.GetSval().Sval)
		}
	})
	return literals
}
