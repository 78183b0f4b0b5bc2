package query

import (
	"slices"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/stats"
)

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
			visible = &scope{parent: s.parent, ctes: s.ctes, budget: r.budget}
		}
		item, alias = r.statement(n.RangeSubselect.Subquery, visible), n.RangeSubselect.Alias
	case *pg.Node_RangeFunction:
		r.subqueries(node, s)
		alias = n.RangeFunction.Alias
	}
	if r.budget.spend(1 + len(item.columns)); alias != nil {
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
		if r.views++; r.views > maxViews {
			return fromItem{open: true}
		}
		tree, err := r.budget.parse(table.ViewSQL)
		if err != nil {
			return fromItem{open: true}
		}
		r.budget.spend(5 * size(tree))
		defer func(outer *stats.Relation) { r.view = outer }(r.view)
		r.view = table
		return r.statement(tree, nil)
	}
	scan := &Scan{Table: table, Query: r.query, Alias: aliasOf(ref), view: r.view}
	r.query.Scans = append(r.query.Scans, scan)
	r.budget.spend(2 * len(table.Columns))
	// Several policies may be for other roles or commands.
	if table.Restricted && len(table.Policies) == 1 {
		scan.Where = ReadCheck(table.Policies[0], table, r.catalog)
	}
	return tableItem(scan)
}

func tableItem(scan *Scan) fromItem {
	item := fromItem{alias: scan.Alias, scans: []*Scan{scan}}
	for _, column := range scan.Table.Columns {
		value := columnNode(column.Name)
		if column.Virtual != "" { // the planner sees only its expression, and only that can be indexed
			value, _ = parseExpression(column.Virtual)
		}
		item.columns = append(item.columns, output{name: column.Name, from: map[*Scan]*pg.Node{scan: value}})
	}
	return item
}

func (r *reader) join(join *pg.JoinExpr, s *scope) {
	first := len(s.items)
	r.from(join.Larg, s)
	middle, mergedBefore := len(s.items), slices.Clone(s.merged)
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
	r.filter(join.Quals, s, filtered)
	leftScope, rightScope := r.scopeOf(leftItems...), r.scopeOf(rightItems...)
	leftScope.merged = mergedBefore
	var merged []output
	for _, name := range words(join.UsingClause) {
		column := columnNode(name)
		r.filter(equals(column, foreign()), leftScope, filtered)
		r.filter(equals(column, foreign()), rightScope, filtered)
		merged = append(merged, usingColumn(name, join.Jointype, leftScope.resolve(column.GetColumnRef()), rightScope.resolve(column.GetColumnRef())))
	}
	r.budget.spend(len(s.merged) * (1 + len(merged)))
	s.merged = slices.Concat(merged, slices.DeleteFunc(s.merged, func(o output) bool { return indexOf(merged, o.name) >= 0 }))
	for _, scan := range optional {
		r.nullable[scan] = true
	}
	for _, scan := range slices.Concat(left, right) {
		scan.Joined, scan.Incomplete = true, scan.Incomplete || join.IsNatural || join.Alias != nil
	}
}

// usingColumn returns the one column that USING makes of two.
func usingColumn(name string, joinType pg.JoinType, left, right output) output {
	left.name, right.name = name, name
	switch joinType {
	case pg.JoinType_JOIN_LEFT:
		return left
	case pg.JoinType_JOIN_RIGHT:
		return right
	case pg.JoinType_JOIN_FULL:
		return left.with(right).fence() // it is a COALESCE of both
	}
	return left.with(right)
}

// An equality is a predicate that a scan's key equals another scan's.
type equality struct {
	predicate *Predicate
	key       string
}

func (r *reader) noteJoin(p *Predicate, expression *pg.Node, s *scope, scan *Scan) {
	r.query.joinToWrittenRow(p, expression, scan)
	if p.Operator != Equal || p.Operand != Joined || p.Many {
		return
	}
	for _, side := range []*pg.Node{expression.GetAExpr().GetLexpr(), expression.GetAExpr().GetRexpr()} {
		if side.GetColumnRef() == nil {
			continue
		}
		from := s.resolve(side.GetColumnRef()).from
		for other, column := range from {
			if key, ok := keyOf(column, other.Table); ok && other != scan && len(from) == 1 {
				r.joins, p.Partner, p.PartnerColumn = append(r.joins, equality{p, key.SQL}), other, key.Column
			}
		}
	}
}

// passValues lets a.x = b.x AND b.x = $1 search a by that value, as the planner does.
func (r *reader) passValues() {
	for _, j := range r.joins {
		r.budget.spend(1 + len(j.predicate.Partner.Where.All)/10)
		for _, part := range j.predicate.Partner.Where.Conjuncts() {
			if p := part.Predicate; p != nil && p.Key == j.key && p.Operator == Equal && !p.Many && p.Operand < Joined {
				j.predicate.Operand, j.predicate.HasParams = Variable, p.HasParams
			}
		}
	}
}
