package query

import (
	"slices"

	pg "github.com/sqlc-dev/oliphant"
	"google.golang.org/protobuf/proto"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// These bound the work on a huge statement, or on views that repeat one another.
const (
	maxScans      = 100
	maxViews      = 50
	maxPredicates = 2000
)

// A reader follows a query's blocks down to its scans.
type reader struct {
	query      *Query
	catalog    *stats.Catalog
	joins      []equality
	views      int
	predicates int
	// view is the innermost view around the present block, whose text is then not the query's.
	view *stats.Relation
	// nullable has the scans on the optional side of an outer join, for the rest of the query.
	nullable map[*Scan]bool
	budget   *budget
}

func newReader(q *Query, catalog *stats.Catalog, b *budget) *reader {
	return &reader{query: q, catalog: catalog, nullable: map[*Scan]bool{}, budget: b}
}

func (r *reader) statement(node *pg.Node, outer *scope) fromItem {
	switch n := node.GetNode().(type) {
	case *pg.Node_SelectStmt:
		return r.selectBlock(n.SelectStmt, outer)
	case *pg.Node_InsertStmt:
		s := r.with(n.InsertStmt.WithClause, n.InsertStmt, outer)
		r.statement(n.InsertStmt.SelectStmt, s)
	case *pg.Node_UpdateStmt, *pg.Node_DeleteStmt:
		r.writeBlock(node, outer)
	case *pg.Node_MergeStmt:
		r.merge(n.MergeStmt, outer)
	}
	return fromItem{open: true}
}

func (r *reader) writeBlock(node *pg.Node, outer *scope) {
	block := asSelect(node)
	// SET (a, b) = (SELECT …) has the one subquery under each column.
	set := slices.DeleteFunc(slices.Clone(node.GetUpdateStmt().GetTargetList()), func(target *pg.Node) bool {
		return target.GetResTarget().GetVal().GetMultiAssignRef().GetColno() > 1
	})
	block.TargetList = slices.Concat(block.TargetList, set)
	block.LockingClause = nil
	r.selectBlock(block, outer)
}

// mergeJoin returns the join that the server makes of a MERGE.
func mergeJoin(m *pg.MergeStmt) *pg.Node {
	has := func(kind pg.MergeMatchKind) bool {
		return slices.ContainsFunc(m.MergeWhenClauses, func(n *pg.Node) bool {
			return n.GetMergeWhenClause().GetMatchKind() == kind && n.GetMergeWhenClause().GetCommandType() != pg.CmdType_CMD_NOTHING
		})
	}
	joinType := pg.JoinType_JOIN_INNER
	switch byTarget, bySource := has(pg.MergeMatchKind_MERGE_WHEN_NOT_MATCHED_BY_TARGET), has(pg.MergeMatchKind_MERGE_WHEN_NOT_MATCHED_BY_SOURCE); {
	case byTarget && bySource:
		joinType = pg.JoinType_JOIN_FULL
	case byTarget:
		joinType = pg.JoinType_JOIN_RIGHT
	case bySource:
		joinType = pg.JoinType_JOIN_LEFT
	}
	return pg.MakeJoinExprNode(joinType, rangeNode(m.Relation), m.SourceRelation, m.JoinCondition)
}

func (r *reader) merge(m *pg.MergeStmt, outer *scope) {
	s := r.with(m.WithClause, m, outer)
	r.from(mergeJoin(m), s)
	for _, when := range m.MergeWhenClauses {
		r.subqueries(when, s)
		// The server checks a WHEN's condition only after the join.
		for _, scan := range s.trace(when.GetMergeWhenClause().GetCondition()).fence().fenced {
			scan.Fenced = true
		}
	}
}

// with reads a block's CTEs, and returns the block's scope.
func (r *reader) with(with *pg.WithClause, block proto.Message, outer *scope) *scope {
	s := &scope{parent: outer, ctes: map[string]fromItem{}, budget: r.budget}
	if with == nil {
		return s
	}
	r.budget.spend(6 * size(block))
	references := map[string]int{}
	each(block, func(ref *pg.RangeVar) {
		if ref.Schemaname == "" {
			references[ref.Relname]++
		}
	})
	each(block, func(lock *pg.LockingClause) { each(lock, func(ref *pg.RangeVar) { references[ref.Relname]-- }) })
	for _, node := range with.Ctes {
		cte := node.GetCommonTableExpr()
		if references[cte.Ctename] == 0 && !isWrite(cte.Ctequery) {
			continue // the server does not run it
		}
		item := r.statement(cte.Ctequery, s).named(cte.Ctename, cte.Aliascolnames)
		switch shared := references[cte.Ctename] > 1; {
		case shared && cte.Ctematerialized == pg.CTEMaterialize_CTEMaterializeNever:
			for _, scan := range item.scans {
				scan.Incomplete = true // each reference has conditions of its own
			}
			item = item.fence()
		case shared || cte.Ctematerialized == pg.CTEMaterialize_CTEMaterializeAlways || contains[*pg.LockingClause](cte) || r.isVolatile(node):
			item = item.fence()
		}
		s.ctes[cte.Ctename] = item
	}
	return s
}

func (r *reader) selectBlock(block *pg.SelectStmt, outer *scope) fromItem {
	s := r.with(block.WithClause, block, outer)
	var result fromItem
	var scans []*Scan
	if block.Larg != nil {
		result = union(r.selectBlock(block.Larg, s), r.selectBlock(block.Rarg, s))
		if block.Op == pg.SetOperation_SETOP_EXCEPT {
			result = result.fence()
		}
		scans = result.scans
	} else {
		for _, item := range block.FromClause {
			r.from(item, s)
		}
		scans = scansOf(s.items)
		r.filter(block.WhereClause, s, scans)
		for _, expression := range slices.Concat(block.TargetList, block.ValuesLists, block.GroupClause, block.SortClause,
			[]*pg.Node{block.HavingClause, block.LimitCount, block.LimitOffset}) {
			r.subqueries(expression, s)
		}
		result = r.outputs(block, s)
	}
	r.budget.spend(result.weight())
	result.scans = scans
	grouped := r.isGrouped(block)
	r.noteClauses(block, s, result, grouped)
	switch {
	case hasLimit(block) || block.LimitOffset != nil:
		return result.fence()
	case grouped:
		return fenceAggregates(block, s, result)
	}
	return result
}

func union(left, right fromItem) fromItem {
	result := fromItem{scans: slices.Concat(left.scans, right.scans), open: left.open || right.open}
	for i, column := range left.columns {
		if i < len(right.columns) && !result.open {
			column = column.with(right.columns[i])
		}
		result.columns = append(result.columns, column)
	}
	for _, scan := range result.scans {
		scan.Incomplete = scan.Incomplete || result.open
	}
	return result
}

// outputs traces a block's select list.
func (r *reader) outputs(block *pg.SelectStmt, s *scope) fromItem {
	result := fromItem{open: len(block.ValuesLists) > 0}
	for _, node := range block.TargetList {
		target := node.GetResTarget()
		ref := nameOf(uncast(target.GetVal()).GetColumnRef().GetFields())
		if ref.Name == "*" {
			star := s.star(ref.Schema)
			result.columns, result.open = append(result.columns, star.columns...), result.open || star.open
			continue
		}
		column := s.trace(target.GetVal())
		if column.name = target.GetName(); column.name == "" {
			column.name = ref.Name
		}
		// A whole row, or a field of one, is not followed.
		for _, item := range s.items {
			if ref.Name != "" && ref.Schema == "" && ref.Name == item.alias && len(column.from) == 0 {
				for _, scan := range item.scans {
					scan.Incomplete = true
				}
			}
		}
		result.columns = append(result.columns, column)
	}
	return result
}

// star returns the columns of alias.*, or of a bare *, which has those of USING first and once.
func (s *scope) star(alias string) (all fromItem) {
	if alias == "" {
		all.columns = slices.Clone(s.merged)
	}
	s.budget.spend(len(s.items) + len(s.merged))
	for _, item := range s.items {
		if alias != "" && alias != item.alias {
			continue
		}
		s.budget.spend(len(item.columns) * (1 + len(s.merged)))
		for _, column := range item.columns {
			if alias != "" || indexOf(s.merged, column.name) < 0 {
				all.columns = append(all.columns, column)
			}
		}
		all.open = all.open || item.open
	}
	return all
}

// filter adds a WHERE or an ON to the scans that it applies to.
func (r *reader) filter(expression *pg.Node, s *scope, scans []*Scan) {
	if and := expression.GetBoolExpr(); and.GetBoolop() == pg.BoolExprType_AND_EXPR {
		for _, part := range and.Args {
			r.filter(part, s, scans)
		}
		return
	}
	if expression == nil {
		return
	}
	r.subqueries(expression, s)
	traced, hasSubquery, correlated := map[*Scan]bool{}, false, false
	inner := &scope{items: s.items, merged: s.merged, budget: s.budget}
	eachOutsideSubqueries(expression, func(node *pg.Node) {
		hasSubquery = hasSubquery || node.GetSubLink() != nil
		if ref := node.GetColumnRef(); ref != nil {
			column := s.resolve(ref)
			correlated = correlated || (column.name != "" && inner.resolve(ref).name == "")
			for _, scan := range column.fenced {
				scan.Fenced = true
			}
			for scan := range column.from {
				traced[scan] = true
			}
		}
	})
	r.budget.spend(1 + (len(scans)+len(s.items))/10)
	for _, scan := range scans {
		if scan.Joined = scan.Joined || hasSubquery; !traced[scan] {
			continue
		}
		condition := r.condition(expression, false, s, scan)
		if r.nullable[scan] { // IS NULL there asks for the rows that have no match
			scan.Anti = scan.Anti || (condition.Predicate != nil && condition.Predicate.Operator == IsNull)
			condition = condition.KeepOnly(func(p *Predicate) bool { return p.RejectsNull() && !p.replacesNull })
		}
		r.budget.spend(len(scan.Where.All) / 10)
		scan.Where, scan.Correlated = And(scan.Where, condition), scan.Correlated || correlated
	}
}

// subqueries reads those in an expression.
func (r *reader) subqueries(expression *pg.Node, s *scope) {
	var negated *pg.SubLink
	eachOutsideSubqueries(expression, func(node *pg.Node) {
		if not := node.GetBoolExpr(); not.GetBoolop() == pg.BoolExprType_NOT_EXPR {
			negated = not.Args[0].GetSubLink()
		}
		link := node.GetSubLink()
		if link == nil {
			return
		}
		item := r.statement(link.Subselect, s)
		for _, scan := range item.scans {
			if scan.Anti = scan.Anti || link == negated; link.SubLinkType == pg.SubLinkType_EXISTS_SUBLINK && !scan.Aggregated {
				scan.Limited, scan.OneRow = true, true
			}
		}
		// x IN (SELECT y …) joins on y. NOT IN reads every y.
		if isIn(link) && link != negated && len(item.columns) == 1 {
			r.filter(equals(columnNode("joined"), foreign()), r.scopeOf(item.named("", nameNodes("joined"))), item.scans)
		}
	})
}

func isIn(link *pg.SubLink) bool {
	symbol := nameOf(link.OperName).Name
	return link.SubLinkType == pg.SubLinkType_ANY_SUBLINK && (symbol == "" || symbol == "=")
}
