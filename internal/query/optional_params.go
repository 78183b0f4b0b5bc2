package query

import (
	pg "github.com/sqlc-dev/oliphant"
)

// OptionalParams returns those for which the query provides for NULL, as "$1 IS NULL OR …" and coalesce($1, 1000) do.
func (q *Query) OptionalParams() (optional []*Param) {
	note := func(node *pg.Node) {
		if p := q.param(node); p != nil {
			optional = appendNew(optional, p)
		}
	}
	each(q.tree, func(test *pg.NullTest) { note(test.Arg) })
	each(q.tree, func(c *pg.CoalesceExpr) {
		for _, argument := range c.Args[:max(len(c.Args)-1, 0)] {
			note(argument)
		}
	})
	return optional
}

// LimitParams returns those that have a part in the count of a LIMIT. scalar are those of a subquery that may return only one row.
func (q *Query) LimitParams() (all, scalar []*Param) {
	in := func(s *pg.SelectStmt) (params []*Param) {
		if s.GetLimitCount() != nil {
			eachOutsideSubqueries(s.LimitCount, func(node *pg.Node) {
				if p := q.bareParam(node); p != nil {
					params = append(params, p)
				}
			})
		}
		return params
	}
	each(q.tree, func(s *pg.SelectStmt) { all = append(all, in(s)...) })
	each(q.tree, func(link *pg.SubLink) {
		if link.SubLinkType == pg.SubLinkType_EXPR_SUBLINK {
			scalar = append(scalar, in(link.Subselect.GetSelectStmt())...)
		}
	})
	return all, scalar
}
