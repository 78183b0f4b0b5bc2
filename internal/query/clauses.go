package query

import (
	"slices"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// aggregates returns the calls of aggregates and window functions in a block's select list.
func (r *reader) aggregates(block *pg.SelectStmt) (calls []*pg.FuncCall) {
	for _, target := range block.TargetList {
		eachOutsideSubqueries(target, func(node *pg.Node) {
			call := node.GetFuncCall()
			if call != nil && (call.AggStar || call.Over != nil || isMinOrMax(call) ||
				slices.ContainsFunc(r.catalog.Overloads(nameOf(call.Funcname), -1), func(f *stats.Function) bool { return f.Aggregate })) {
				calls = append(calls, call)
			}
		})
	}
	return calls
}

// isMinOrMax needs no catalog, which may have been read for another statement.
func isMinOrMax(call *pg.FuncCall) bool {
	name := nameOf(call.Funcname).Name
	return (name == "min" || name == "max") && len(call.Args) == 1
}

// usesEveryRow is false for an aggregate that tests its rows.
func usesEveryRow(call *pg.FuncCall) bool {
	return call.AggFilter == nil && !slices.Contains([]string{"bool_or", "bool_and", "every"}, nameOf(call.Funcname).Name) &&
		!contains[*pg.CaseExpr](call)
}

// distinctOn returns nothing for a plain DISTINCT.
func distinctOn(block *pg.SelectStmt) []*pg.Node {
	return slices.DeleteFunc(slices.Clone(block.DistinctClause), func(n *pg.Node) bool { return n.GetNode() == nil })
}

// isGrouped reports whether a block's result has other rows than its tables do.
func (r *reader) isGrouped(block *pg.SelectStmt) bool {
	return len(block.GroupClause) > 0 || block.HavingClause != nil || len(distinctOn(block)) > 0 || len(r.aggregates(block)) > 0
}

// hasLimit is false for LIMIT ALL.
func hasLimit(block *pg.SelectStmt) bool {
	return block.LimitCount != nil && !block.LimitCount.GetAConst().GetIsnull()
}

// fenceAggregates leaves open the columns that a block groups by: the planner passes a condition on those down.
func fenceAggregates(block *pg.SelectStmt, s *scope, result fromItem) fromItem {
	fenced, keys := result.fence(), slices.Concat(block.GroupClause, distinctOn(block))
	s.budget.spend(size(block))
	if (len(block.GroupClause) > 0 && len(distinctOn(block)) > 0) || len(keys) == 0 || contains[*pg.WindowDef](block) {
		return fenced
	}
	for _, scan := range result.scans {
		grouping := map[*stats.Column]bool{}
		for _, key := range keys {
			grouping[ownColumn(sortExpression(key, scan, s, result), scan.Table)] = true
		}
		s.budget.spend(len(result.columns))
		for i, column := range result.columns {
			if own := ownColumn(column.from[scan], scan.Table); own != nil && grouping[own] {
				fenced.columns[i], fenced.scans = column, appendNew(fenced.scans, scan)
			}
		}
	}
	return fenced
}

// noteClauses records what a block's ORDER BY, LIMIT, grouping and locking mean for its scans.
func (r *reader) noteClauses(block *pg.SelectStmt, s *scope, result fromItem, grouped bool) {
	extreme, locked := r.extreme(block, s), lockedAliases(block)
	skips := slices.ContainsFunc(block.LockingClause, func(n *pg.Node) bool {
		return n.GetLockingClause().GetWaitPolicy() == pg.LockWaitPolicy_LockWaitSkip
	})
	calls := r.aggregates(block)
	counts := len(calls) == 1 && len(block.GroupClause) == 0 && nameOf(calls[0].Funcname).Name == "count" && !calls[0].AggDistinct &&
		calls[0].Over == nil && calls[0].AggFilter == nil
	sifts := block.HavingClause != nil || (len(calls) > 0 && !slices.ContainsFunc(calls, usesEveryRow))
	for _, scan := range result.scans {
		scan.Sifted = scan.Sifted || sifts
		if counts && !scan.Aggregated && !scan.Limited {
			scan.Counted, scan.CountsRows = true, len(calls[0].Args) == 0 || calls[0].Args[0].GetAConst() != nil
		}
		scan.Joined, scan.Locks, scan.SkipLocked = scan.Joined || len(s.items) > 1, scan.Locks || locked(scan.Alias), scan.SkipLocked || skips
		if extreme != nil && !scan.Aggregated {
			if key, ok := r.key(s.localize(extreme, scan), scan.Table); ok {
				scan.Order, scan.Limited, scan.OneRow = []Key{key}, true, true
				continue
			}
		}
		if scan.Aggregated = scan.Aggregated || grouped; !scan.Aggregated {
			r.noteOrder(scan, block, s, result)
		}
	}
}

func (r *reader) noteOrder(scan *Scan, block *pg.SelectStmt, s *scope, result fromItem) {
	if hasLimit(block) {
		scan.Limited, scan.Limit = true, float64(block.LimitCount.GetAConst().GetIval().GetIval())
		// Under DISTINCT, only what is selected can be sorted by.
		if len(block.SortClause)+len(block.DistinctClause) == 0 && r.view == nil && len(s.items) == 1 && s.items[0].alias == scan.Alias {
			r.budget.spend(size(block.LimitCount))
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
	s.budget.spend(1 + len(result.columns)/namesPerVisit)
	at := int(node.GetAConst().GetIval().GetIval()) - 1
	if name := nameOf(node.GetColumnRef().GetFields()); name.Schema == "" && name.Name != "" {
		at = indexOf(result.columns, name.Name)
	}
	if at < 0 || at >= len(result.columns) {
		return s.localize(node, scan)
	}
	if expression := result.columns[at].from[scan]; expression != nil {
		return expression
	}
	return foreign()
}

// extreme returns the argument of a lone min() or max(), which the planner reads as ORDER BY with LIMIT 1, or nil.
func (r *reader) extreme(block *pg.SelectStmt, s *scope) *pg.Node {
	calls := r.aggregates(block)
	if len(calls) != 1 || len(block.GroupClause) > 0 || len(s.items) != 1 {
		return nil
	}
	call := calls[0]
	if !isMinOrMax(call) || call.AggFilter != nil || call.Over != nil {
		return nil
	}
	return call.Args[0]
}

func (k Key) directed(direction pg.SortByDir, nulls pg.SortByNulls) Key {
	k.Descending = direction == pg.SortByDir_SORTBY_DESC
	k.NullsReversed = (k.Descending && nulls == pg.SortByNulls_SORTBY_NULLS_LAST) || (!k.Descending && nulls == pg.SortByNulls_SORTBY_NULLS_FIRST)
	return k
}

// Skips reports whether the query has an OFFSET, as a numbered page has.
func (q *Query) Skips() (found bool) {
	each(q.tree, func(s *pg.SelectStmt) { found = found || s.LimitOffset != nil })
	return found
}

// FiltersBySubquery reports whether a WHERE has a subquery whose one value it tests, as an anti-join written with IS NULL or count() = 0 does.
func (q *Query) FiltersBySubquery() (found bool) {
	each(q.tree, func(s *pg.SelectStmt) {
		if s.WhereClause != nil {
			each(s.WhereClause, func(link *pg.SubLink) { found = found || link.SubLinkType == pg.SubLinkType_EXPR_SUBLINK })
		}
	})
	return found
}
