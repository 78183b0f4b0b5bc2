package query

import (
	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// ReadOnly returns a SELECT that finds the same rows in the same way, but neither locks nor changes them.
// Unlike the query itself, it can run on the real tables.
func (q *Query) ReadOnly(catalog *stats.Catalog) *Query {
	read := *q
	read.tree = clone(q.tree)
	var writes []string
	each(read.tree, func(cte *pg.CommonTableExpr) {
		if isWrite(cte.Ctequery) {
			writes = append(writes, cte.Ctename)
		}
		if (&Query{tree: cte.Ctequery}).WritesOrLocks() { // such a CTE is never folded into its parent
			cte.Ctematerialized = pg.CTEMaterialize_CTEMaterializeAlways
		}
	})
	each(read.tree, func(node *pg.Node) {
		if s := asSelect(node); s != nil {
			node.Node = selectNode(s).Node
		}
	})
	each(read.tree, func(s *pg.SelectStmt) { unlock(s, catalog) })
	// A CTE that writes runs to its end, whether or not anything reads it.
	for _, name := range writes {
		counted, err := parseExpression("(SELECT pg_catalog.count(*) FROM " + sqltext.QuoteName(name) + ") IS NOT NULL")
		if top := read.tree.GetSelectStmt(); err == nil && top.Larg == nil && len(top.ValuesLists) == 0 {
			top.WhereClause = and(top.WhereClause, counted)
		}
	}
	return &read
}

// asSelect returns nil unless the node is a write. The result locks the target, as the write would.
func asSelect(node *pg.Node) *pg.SelectStmt {
	reading := func(with *pg.WithClause, target *pg.RangeVar, from []*pg.Node, where *pg.Node, returning *pg.ReturningClause) *pg.SelectStmt {
		lock := &pg.LockingClause{LockedRels: []*pg.Node{rangeNode(&pg.RangeVar{Relname: aliasOf(target)})}}
		return &pg.SelectStmt{
			WithClause: with, TargetList: returning.GetExprs(), FromClause: append([]*pg.Node{rangeNode(target)}, from...), WhereClause: where,
			LockingClause: []*pg.Node{{Node: &pg.Node_LockingClause{LockingClause: lock}}},
		}
	}
	switch n := node.Node.(type) {
	case *pg.Node_UpdateStmt:
		u := n.UpdateStmt
		return reading(u.WithClause, u.Relation, u.FromClause, u.WhereClause, u.ReturningClause)
	case *pg.Node_DeleteStmt:
		d := n.DeleteStmt
		return reading(d.WithClause, d.Relation, d.UsingClause, d.WhereClause, d.ReturningClause)
	case *pg.Node_MergeStmt:
		m := n.MergeStmt
		s := reading(m.WithClause, m.Relation, nil, nil, m.ReturningClause)
		s.FromClause = []*pg.Node{mergeJoin(m)}
		return s
	case *pg.Node_InsertStmt:
		return insertAsSelect(n.InsertStmt)
	}
	return nil
}

// insertAsSelect reads the source, and takes the columns of RETURNING from no row of the target.
func insertAsSelect(i *pg.InsertStmt) *pg.SelectStmt {
	source := i.SelectStmt
	if source == nil || contains[*pg.SetToDefault](source) {
		source = selectNode(&pg.SelectStmt{})
	}
	from := &pg.Node{Node: &pg.Node_RangeSubselect{RangeSubselect: &pg.RangeSubselect{Subquery: source, Alias: &pg.Alias{Aliasname: "inserted"}}}}
	if i.ReturningClause == nil {
		return &pg.SelectStmt{WithClause: i.WithClause, FromClause: []*pg.Node{from}}
	}
	blank := selectNode(&pg.SelectStmt{FromClause: []*pg.Node{from}})
	from = &pg.Node{Node: &pg.Node_RangeSubselect{RangeSubselect: &pg.RangeSubselect{Subquery: blank, Alias: &pg.Alias{Aliasname: "inserted"}}}}
	never := nullTest(pg.MakeAConstIntNode(0, -1), pg.NullTestType_IS_NULL)
	join := pg.MakeJoinExprNode(pg.JoinType_JOIN_LEFT, from, rangeNode(i.Relation), never)
	return &pg.SelectStmt{WithClause: i.WithClause, TargetList: i.ReturningClause.Exprs, FromClause: []*pg.Node{join}}
}

// unlock drops FOR UPDATE. A lock needs the row's address, which rules an index-only scan out, so a condition asks for that.
func unlock(s *pg.SelectStmt, catalog *stats.Catalog) {
	locked := lockedAliases(s)
	s.LockingClause = nil
	var visit func(*pg.Node)
	visit = func(item *pg.Node) {
		if join := item.GetJoinExpr(); join != nil && join.Alias == nil {
			visit(join.Larg)
			visit(join.Rarg)
		}
		r := item.GetRangeVar()
		if table := catalog.Relation(relationName(r)); r.GetSchemaname() != "" && table != nil && table.ViewSQL == "" && locked(aliasOf(r)) {
			address := builtinCall("num_nulls", columnNode(aliasOf(r), "ctid"))
			s.WhereClause = and(s.WhereClause, nullTest(address, pg.NullTestType_IS_NOT_NULL))
		}
	}
	for _, item := range s.FromClause {
		visit(item)
	}
}

func lockedAliases(s *pg.SelectStmt) func(alias string) bool {
	all, named := false, map[string]bool{}
	for _, clause := range s.LockingClause {
		all = all || len(clause.GetLockingClause().GetLockedRels()) == 0
		each(clause, func(r *pg.RangeVar) { named[r.Relname] = true })
	}
	return func(alias string) bool { return all || named[alias] }
}
