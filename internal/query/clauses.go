package query

import (
	"slices"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// isGrouped reports whether a block's result has other rows than its tables do.
func (r *reader) isGrouped(block *pg.SelectStmt) bool {
	grouped := len(block.GroupClause) > 0 || block.HavingClause != nil || slices.ContainsFunc(block.DistinctClause, func(n *pg.Node) bool { return n.GetNode() != nil })
	for _, target := range block.TargetList {
		eachOutsideSubqueries(target, func(node *pg.Node) {
			if call := node.GetFuncCall(); call != nil {
				overloads := r.catalog.Overloads(nameOf(call.Funcname), -1)
				grouped = grouped || call.AggStar || call.Over != nil || slices.ContainsFunc(overloads, func(f *stats.Function) bool { return f.Aggregate })
			}
		})
	}
	return grouped
}

// noteClauses records what a block's ORDER BY, LIMIT, grouping and locking mean for one of its scans.
func (r *reader) noteClauses(scan *Scan, block *pg.SelectStmt, s *scope, result fromItem, grouped bool) {
	for _, clause := range block.LockingClause {
		scan.Locks = scan.Locks || lockedAliases(block)(scan.Alias)
		scan.SkipLocked = scan.SkipLocked || clause.GetLockingClause().GetWaitPolicy() == pg.LockWaitPolicy_LockWaitSkip
	}
	if key, ok := r.extreme(scan, block, s); ok {
		scan.Order, scan.Limited, scan.OneRow = []Key{key}, true, true
		return
	}
	if scan.Aggregated = scan.Aggregated || grouped; grouped {
		return
	}
	if block.LimitCount != nil {
		scan.Limited, scan.Limit = true, float64(block.LimitCount.GetAConst().GetIval().GetIval())
		if len(block.SortClause) == 0 && r.view == nil && len(s.items) == 1 && s.items[0].alias == scan.Alias {
			scan.limitAt, _ = extent(block.LimitCount)
		}
	}
	if len(block.SortClause) == 0 {
		return
	}
	scan.Order = nil
	for _, node := range block.SortClause {
		by := node.GetSortBy()
		key, ok := r.key(sortExpression(by.Node, scan, s, result), scan.Table)
		if !ok || len(by.UseOp) > 0 {
			break
		}
		scan.Order = append(scan.Order, key.directed(by.SortbyDir, by.SortbyNulls))
	}
}

// sortExpression looks in the select list first, by position or by name, as the server does.
func sortExpression(node *pg.Node, scan *Scan, s *scope, result fromItem) *pg.Node {
	at := int(node.GetAConst().GetIval().GetIval()) - 1
	if name := nameOf(node.GetColumnRef().GetFields()); name.Schema == "" && name.Name != "" {
		at = slices.IndexFunc(result.columns, func(o output) bool { return o.name == name.Name })
	}
	if at < 0 || at >= len(result.columns) {
		return s.localize(node, scan)
	}
	if expression := result.columns[at].from[scan]; expression != nil {
		return expression
	}
	return foreign()
}

// extreme returns the argument of a lone min() or max(), which the planner reads as ORDER BY with LIMIT 1.
func (r *reader) extreme(scan *Scan, block *pg.SelectStmt, s *scope) (Key, bool) {
	var aggregates []*pg.FuncCall
	for _, target := range block.TargetList {
		eachOutsideSubqueries(target, func(node *pg.Node) {
			if r.isGrouped(&pg.SelectStmt{TargetList: []*pg.Node{callAlone(node)}}) {
				aggregates = append(aggregates, node.GetFuncCall())
			}
		})
	}
	if len(aggregates) != 1 || len(block.GroupClause) > 0 || len(s.items) != 1 {
		return Key{}, false
	}
	call := aggregates[0]
	if name := nameOf(call.Funcname).Name; (name != "min" && name != "max") || len(call.Args) != 1 || call.AggFilter != nil || call.Over != nil {
		return Key{}, false
	}
	return r.key(s.localize(call.Args[0], scan), scan.Table)
}

// callAlone returns a call without its arguments, and nil for any other node.
func callAlone(node *pg.Node) *pg.Node {
	call := node.GetFuncCall()
	if call == nil {
		return nil
	}
	return &pg.Node{Node: &pg.Node_FuncCall{FuncCall: &pg.FuncCall{Funcname: call.Funcname, AggStar: call.AggStar, Over: call.Over}}}
}

func (k Key) directed(direction pg.SortByDir, nulls pg.SortByNulls) Key {
	k.Descending = direction == pg.SortByDir_SORTBY_DESC
	k.NullsReversed = (k.Descending && nulls == pg.SortByNulls_SORTBY_NULLS_LAST) || (!k.Descending && nulls == pg.SortByNulls_SORTBY_NULLS_FIRST)
	return k
}
