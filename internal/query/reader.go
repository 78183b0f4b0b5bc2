package query

import (
	"slices"

	pg "github.com/sqlc-dev/oliphant"
	"google.golang.org/protobuf/proto"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// These bound the work on a huge statement, or on views that repeat one another.
const (
	maxScans = 100
	maxViews = 50
	maxTests = 2000
)

// A reader follows a query's blocks down to its scans.
type reader struct {
	query   *Query
	catalog *stats.Catalog
	views   int
	tests   int
	// view is the innermost view around the present block, whose text is then not the query's.
	view *stats.Relation
}

func newReader(q *Query, catalog *stats.Catalog) *reader { return &reader{query: q, catalog: catalog} }

func (r *reader) read() { r.statement(r.query.tree, nil) }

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
	block.TargetList = slices.Concat(block.TargetList, node.GetUpdateStmt().GetTargetList())
	block.LockingClause = nil
	r.selectBlock(block, outer)
}

// merge reads the join that the server makes of a MERGE.
func (r *reader) merge(m *pg.MergeStmt, outer *scope) {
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
	s := r.with(m.WithClause, m, outer)
	r.from(pg.MakeJoinExprNode(joinType, rangeNode(m.Relation), m.SourceRelation, m.JoinCondition), s)
	for _, when := range m.MergeWhenClauses {
		// The server tests a WHEN's condition only after the join.
		for _, scan := range s.trace(when.GetMergeWhenClause().GetCondition()).fence().fenced {
			scan.Fenced = true
		}
	}
}

// with reads a block's CTEs, and returns the block's scope.
func (r *reader) with(with *pg.WithClause, block proto.Message, outer *scope) *scope {
	s := &scope{parent: outer, ctes: map[string]fromItem{}}
	if with == nil {
		return s
	}
	references := map[string]int{}
	each(block, func(ref *pg.RangeVar) {
		if ref.Schemaname == "" {
			references[ref.Relname]++
		}
	})
	each(block, func(lock *pg.LockingClause) { each(lock, func(ref *pg.RangeVar) { references[ref.Relname]-- }) })
	for _, node := range with.Ctes {
		cte := node.GetCommonTableExpr()
		item := r.statement(cte.Ctequery, s).named(cte.Ctename, cte.Aliascolnames)
		switch shared := references[cte.Ctename] > 1; {
		case shared && cte.Ctematerialized == pg.CTEMaterialize_CTEMaterializeNever:
			for _, scan := range item.scans {
				scan.Incomplete = true // each reference has conditions of its own
			}
			item = item.fence()
		case shared || cte.Ctematerialized == pg.CTEMaterialize_CTEMaterializeAlways || contains[*pg.LockingClause](cte):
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
		r.filter(block.WhereClause, s, scans, s.nullable)
		for _, expression := range slices.Concat(block.TargetList, block.ValuesLists, []*pg.Node{block.HavingClause}, block.SortClause) {
			r.subqueries(expression, s)
		}
		result = r.outputs(block, s)
	}
	grouped := r.isGrouped(block)
	for _, scan := range scans {
		scan.Joined = scan.Joined || len(s.items) > 1
		r.noteClauses(scan, block, s, result, grouped)
	}
	if result.scans = scans; grouped || block.LimitCount != nil || block.LimitOffset != nil {
		return result.fence()
	}
	return result
}

func union(left, right fromItem) fromItem {
	result := fromItem{scans: slices.Concat(left.scans, right.scans), open: left.open || right.open}
	for i, column := range left.columns {
		merged := output{name: column.name, from: map[*Scan]*pg.Node{}, fenced: column.fenced}
		branches := []output{column}
		if i < len(right.columns) && !result.open {
			branches = append(branches, right.columns[i])
			merged.fenced = slices.Concat(column.fenced, right.columns[i].fenced)
		}
		for _, branch := range branches {
			for scan, expression := range branch.from {
				merged.from[scan] = expression
			}
		}
		result.columns = append(result.columns, merged)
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
			for _, item := range s.items {
				if ref.Schema == "" || ref.Schema == item.alias {
					result.columns, result.open = append(result.columns, item.columns...), result.open || item.open
				}
			}
			continue
		}
		column := s.trace(target.GetVal())
		if column.name = target.GetName(); column.name == "" {
			column.name = ref.Name
		}
		// A whole row, or a field of one, is not followed.
		for _, item := range s.items {
			if ref.Schema == "" && ref.Name == item.alias && len(column.from) == 0 {
				for _, scan := range item.scans {
					scan.Incomplete = true
				}
			}
		}
		result.columns = append(result.columns, column)
	}
	return result
}

// from adds a FROM item to the scope.
func (r *reader) from(node *pg.Node, s *scope) {
	item, alias := fromItem{open: true}, (*pg.Alias)(nil)
	switch n := node.GetNode().(type) {
	case *pg.Node_JoinExpr:
		r.join(n.JoinExpr, s)
		return
	case *pg.Node_RangeTableSample:
		r.from(n.RangeTableSample.Relation, s)
		return
	case *pg.Node_RangeVar:
		item, alias = r.relation(n.RangeVar, s), n.RangeVar.Alias
		item.alias = n.RangeVar.Relname
	case *pg.Node_RangeSubselect:
		visible := s
		if !n.RangeSubselect.Lateral {
			visible = &scope{parent: s.parent, ctes: s.ctes}
		}
		item, alias = r.statement(n.RangeSubselect.Subquery, visible), n.RangeSubselect.Alias
	case *pg.Node_RangeFunction:
		r.subqueries(node, s)
		alias = n.RangeFunction.Alias
	}
	if alias != nil {
		item = item.named(alias.Aliasname, alias.Colnames)
	}
	s.items = append(s.items, item)
}

func (r *reader) relation(ref *pg.RangeVar, s *scope) fromItem {
	if ref.Schemaname == "" {
		item, isCTE := s.cte(ref.Relname)
		item.open = item.open || !isCTE
		return item
	}
	table := r.catalog.Relation(relationName(ref))
	switch {
	case table == nil || len(r.query.Scans) == maxScans:
		return fromItem{open: true}
	case table.ViewSQL != "":
		tree, err := parse(table.ViewSQL)
		if r.views++; err != nil || r.views > maxViews {
			return fromItem{open: true}
		}
		defer func(outer *stats.Relation) { r.view = outer }(r.view)
		r.view = table
		return r.statement(tree, nil)
	}
	scan := &Scan{Table: table, Query: r.query, Alias: aliasOf(ref), view: r.view}
	r.query.Scans = append(r.query.Scans, scan)
	return tableItem(scan)
}

func tableItem(scan *Scan) fromItem {
	item := fromItem{alias: scan.Alias, scans: []*Scan{scan}}
	for _, column := range scan.Table.Columns {
		item.columns = append(item.columns, output{name: column.Name, from: map[*Scan]*pg.Node{scan: columnNode(column.Name)}})
	}
	return item
}

func (r *reader) join(join *pg.JoinExpr, s *scope) {
	first := len(s.items)
	r.from(join.Larg, s)
	middle := len(s.items)
	r.from(join.Rarg, s)
	leftItems, rightItems := s.items[first:middle], s.items[middle:]
	left, right := scansOf(leftItems), scansOf(rightItems)

	// ON filters only the sides whose rows need a match.
	var filtered, optional []*Scan
	switch join.Jointype {
	case pg.JoinType_JOIN_LEFT:
		filtered, optional = right, right
	case pg.JoinType_JOIN_RIGHT:
		filtered, optional = left, left
	case pg.JoinType_JOIN_FULL:
		optional = slices.Concat(left, right)
	default:
		filtered = slices.Concat(left, right)
	}
	r.filter(join.Quals, s, filtered, s.nullable)
	for _, name := range words(join.UsingClause) {
		equal := pg.MakeAExprNode(pg.A_Expr_Kind_AEXPR_OP, nameNodes("="), columnNode(name), foreign(), -1)
		r.filter(equal, &scope{items: leftItems}, filtered, s.nullable)
		r.filter(equal, &scope{items: rightItems}, filtered, s.nullable)
	}
	s.nullable = append(s.nullable, optional...)
	for _, scan := range slices.Concat(left, right) {
		scan.Joined, scan.Incomplete = true, scan.Incomplete || join.IsNatural || join.Alias != nil
	}
}

// filter adds a WHERE or an ON to the scans that it applies to.
func (r *reader) filter(expression *pg.Node, s *scope, scans, nullable []*Scan) {
	if and := expression.GetBoolExpr(); and.GetBoolop() == pg.BoolExprType_AND_EXPR {
		for _, part := range and.Args {
			r.filter(part, s, scans, nullable)
		}
		return
	}
	if expression == nil {
		return
	}
	r.subqueries(expression, s)
	var traced []output
	eachOutsideSubqueries(expression, func(node *pg.Node) {
		if ref := node.GetColumnRef(); ref != nil {
			traced = append(traced, s.resolve(ref))
		}
	})
	correlated := false
	for _, column := range traced {
		for _, scan := range column.fenced {
			scan.Fenced = true
		}
		for scan := range column.from {
			correlated = correlated || (s.parent != nil && !slices.Contains(scansOf(s.items), scan))
		}
	}
	for _, scan := range scans {
		scan.Joined = scan.Joined || contains[*pg.SubLink](expression)
		if !slices.ContainsFunc(traced, func(column output) bool { return column.from[scan] != nil }) {
			continue
		}
		condition := r.condition(expression, false, s, scan)
		if slices.Contains(nullable, scan) { // IS NULL there asks for the rows that have no match
			condition = condition.Weakened((*Test).RejectsNull)
		}
		scan.Where, scan.Correlated = And(scan.Where, condition), scan.Correlated || correlated
	}
}

// subqueries reads those in an expression.
func (r *reader) subqueries(expression *pg.Node, s *scope) {
	eachOutsideSubqueries(expression, func(node *pg.Node) {
		link := node.GetSubLink()
		if link == nil {
			return
		}
		item := r.statement(link.Subselect, s)
		for _, scan := range item.scans {
			if link.SubLinkType == pg.SubLinkType_EXISTS_SUBLINK {
				scan.Limited, scan.OneRow = true, true
			}
		}
		// x IN (SELECT y …) joins on y.
		if link.SubLinkType == pg.SubLinkType_ANY_SUBLINK && len(item.columns) == 1 {
			equal := pg.MakeAExprNode(pg.A_Expr_Kind_AEXPR_OP, nameNodes("="), columnNode("joined"), foreign(), -1)
			r.filter(equal, &scope{items: []fromItem{item.named("", nameNodes("joined"))}}, item.scans, nil)
		}
	})
}
