package query

import (
	"slices"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A change is one kind of write to one relation.
type change struct {
	table   sqltext.Name
	command pg.CmdType
	// set has each column that an UPDATE sets, with its value or nil.
	set map[string]*Value
	// found has what the query asks of the columns of the rows that it changes, as far as that is one value.
	found map[string]*Value
}

// changes lists a query's writes, its own first.
func (q *Query) changes() (changes []change) {
	add := func(table *pg.RangeVar, command pg.CmdType, targets []*pg.Node) {
		c := change{table: relationName(table), command: command, set: map[string]*Value{}}
		for _, node := range targets {
			target := node.GetResTarget()
			if c.set[target.GetName()] = nil; len(target.GetIndirection()) == 0 && keepsValue(target.GetVal()) {
				c.set[target.GetName()] = valueOf(target.GetVal(), q)
			}
		}
		changes = append(changes, c)
	}
	each(q.tree, func(node *pg.Node) {
		switch n := node.Node.(type) {
		case *pg.Node_InsertStmt:
			add(n.InsertStmt.Relation, pg.CmdType_CMD_INSERT, nil)
			if targets := n.InsertStmt.OnConflictClause.GetTargetList(); len(targets) > 0 {
				add(n.InsertStmt.Relation, pg.CmdType_CMD_UPDATE, targets)
			}
		case *pg.Node_UpdateStmt:
			add(n.UpdateStmt.Relation, pg.CmdType_CMD_UPDATE, n.UpdateStmt.TargetList)
		case *pg.Node_DeleteStmt:
			add(n.DeleteStmt.Relation, pg.CmdType_CMD_DELETE, nil)
		case *pg.Node_MergeStmt:
			for _, when := range n.MergeStmt.MergeWhenClauses {
				if w := when.GetMergeWhenClause(); w.CommandType == pg.CmdType_CMD_UPDATE {
					add(n.MergeStmt.Relation, w.CommandType, w.TargetList)
				} else if w.CommandType != pg.CmdType_CMD_NOTHING {
					add(n.MergeStmt.Relation, w.CommandType, nil)
				}
			}
		}
	})
	return changes
}

// equalities returns the one value that a query asks of each column of a table, where it asks for one.
func (q *Query) equalities(table sqltext.Name) map[string]*Value {
	found := map[string]*Value{}
	for _, scan := range q.Scans {
		for _, part := range scan.Where.Conjuncts() {
			if p := part.Predicate; p != nil && table.Matches(scan.Table.Name) && !scan.Anti && p.Column != nil && p.Operator == Equal && len(p.Values) == 1 {
				found[p.Column.Name] = &Value{Text: p.Values[0]}
			}
		}
	}
	return found
}

// sets reports whether an UPDATE sets a column, or one from which it is generated.
func (c change) sets(table *stats.Relation, name string) bool {
	_, set := c.set[name]
	column := table.Column(name)
	return set || (column != nil && c.setsAnyIn(column.Stored+column.Virtual))
}

func (c change) setsAnyIn(sql string) bool {
	return slices.ContainsFunc(sqltext.Tokens(sql), func(t sqltext.Token) bool {
		_, set := c.set[t.Name()]
		return set
	})
}

// through returns the change that the server makes to the one relation under a view.
func (c change) through(view *stats.Relation, work *budget) (below change, ok bool) {
	tree, _ := work.parse(view.ViewSQL)
	s := tree.GetSelectStmt()
	if len(s.GetFromClause()) != 1 || s.FromClause[0].GetRangeVar() == nil {
		return c, false
	}
	below = change{table: relationName(s.FromClause[0].GetRangeVar()), command: c.command, set: map[string]*Value{}}
	for _, node := range s.TargetList {
		name := nameOf(node.GetResTarget().GetVal().GetColumnRef().GetFields()).Name
		shown := node.GetResTarget().GetName()
		if shown == "" {
			shown = name
		}
		if value, set := c.set[shown]; set {
			below.set[name] = value
		}
	}
	return below, true
}

// reading returns a SELECT that reads what a write reads, and the expressions that it leaves out. It is nil if there is none.
// Values that are made up for NEW and OLD could break a constraint, if they were written.
func reading(write *pg.Node) (read *pg.Node, leftOut []*pg.Node) {
	var s *pg.SelectStmt
	switch n := clone(write).Node.(type) {
	case *pg.Node_InsertStmt:
		i := n.InsertStmt
		if contains[*pg.SubLink](i.OnConflictClause) || contains[*pg.SubLink](i.ReturningClause) || (i.WithClause != nil && i.SelectStmt.GetSelectStmt().GetWithClause() != nil) {
			return nil, nil
		}
		if s, leftOut = i.SelectStmt.GetSelectStmt(), i.OnConflictClause.GetTargetList(); s == nil {
			s = &pg.SelectStmt{}
		}
		if i.WithClause != nil {
			s.WithClause = i.WithClause
		}
		each(s, func(node *pg.Node) {
			if node.GetSetToDefault() != nil {
				node.Node = &pg.Node_AConst{AConst: &pg.A_Const{Isnull: true}}
			}
		})
	case *pg.Node_UpdateStmt:
		u := n.UpdateStmt
		s, leftOut = readingRows(u.Relation, u.FromClause, u.WhereClause, slices.Concat(u.TargetList, u.ReturningClause.GetExprs()))
		s.WithClause = u.WithClause
	case *pg.Node_DeleteStmt:
		d := n.DeleteStmt
		s, leftOut = readingRows(d.Relation, d.UsingClause, d.WhereClause, d.ReturningClause.GetExprs())
		s.WithClause = d.WithClause
	default:
		return nil, nil
	}
	if read = selectNode(s); (&Query{tree: read}).Writes() {
		return nil, nil
	}
	return read, leftOut
}

// readingRows selects the rows of an UPDATE or a DELETE, and those of its values that have a subquery.
func readingRows(table *pg.RangeVar, from []*pg.Node, where *pg.Node, values []*pg.Node) (s *pg.SelectStmt, leftOut []*pg.Node) {
	whole := pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(aliasOf(table)), pg.MakeAStarNode()}, -1)
	s = &pg.SelectStmt{TargetList: targets(whole), FromClause: append([]*pg.Node{rangeNode(table)}, from...), WhereClause: where}
	for _, node := range values {
		value := node.GetResTarget().GetVal()
		if several := value.GetMultiAssignRef(); several.GetColno() > 1 {
			continue
		} else if several != nil {
			value = several.Source
			if link := value.GetSubLink(); link != nil {
				link.Subselect = selectNode(&pg.SelectStmt{TargetList: targets(columnNode("assigned")), FromClause: []*pg.Node{subqueryNode(link.Subselect, "assigned")}})
			}
		}
		if contains[*pg.SubLink](value) {
			s.TargetList = append(s.TargetList, targets(value)...)
		} else {
			leftOut = append(leftOut, value)
		}
	}
	if len(s.TargetList) > 1 && where != nil { // the subqueries must run even if a key that was made up finds no row
		rows, always := s.FromClause[0], pg.MakeBoolExprNode(pg.BoolExprType_NOT_EXPR, []*pg.Node{nullTest(pg.MakeAConstIntNode(0, -1), pg.NullTestType_IS_NULL)}, -1)
		for _, item := range from {
			rows = pg.MakeJoinExprNode(pg.JoinType_JOIN_INNER, rows, item, always)
		}
		s.FromClause, s.WhereClause = []*pg.Node{pg.MakeJoinExprNode(pg.JoinType_JOIN_LEFT, subqueryNode(selectNode(&pg.SelectStmt{}), "once"), rows, where)}, nil
	}
	return s, leftOut
}

func subqueryNode(query *pg.Node, alias string) *pg.Node {
	return &pg.Node{Node: &pg.Node_RangeSubselect{RangeSubselect: &pg.RangeSubselect{Subquery: query, Alias: &pg.Alias{Aliasname: alias}}}}
}
