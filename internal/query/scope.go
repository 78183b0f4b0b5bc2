package query

import (
	"maps"
	"slices"

	pg "github.com/sqlc-dev/oliphant"
)

// An output is one column of a FROM item, traced back to the scans that it comes from.
type output struct {
	name string
	// from has the column as an expression of a scan's own columns. A UNION has one for each branch.
	from map[*Scan]*pg.Node
	// fenced are scans that it comes from, but that the planner does not pass a condition down to.
	fenced []*Scan
}

// A fromItem is a table, a subquery or a function, as the block around it sees it.
type fromItem struct {
	alias   string
	columns []output
	// scans are those that a condition on its columns can reach.
	scans []*Scan
	// open is set if it may have columns that are not listed.
	open bool
}

// fence returns the item as one that is computed whole before any outer condition applies.
func (item fromItem) fence() fromItem {
	fenced := fromItem{alias: item.alias, open: item.open}
	for _, column := range item.columns {
		fenced.columns = append(fenced.columns, column.fence())
	}
	return fenced
}

func (o output) fence() output {
	return output{name: o.name, fenced: slices.AppendSeq(slices.Clone(o.fenced), maps.Keys(o.from))}
}

// with returns a column that stands for both, as in a UNION or a USING.
func (o output) with(other output) output {
	both := output{name: o.name, from: map[*Scan]*pg.Node{}, fenced: appendNew(slices.Clone(o.fenced), other.fenced...)}
	maps.Copy(both.from, o.from)
	maps.Copy(both.from, other.from)
	return both
}

// weight is the work of copying its columns.
func (item fromItem) weight() (visits int) {
	for _, column := range item.columns {
		visits += 1 + len(column.from) + len(column.fenced)
	}
	return visits
}

func (item fromItem) named(alias string, columns []*pg.Node) fromItem {
	item.alias, item.columns = alias, slices.Clone(item.columns)
	for i, name := range words(columns) {
		if i == len(item.columns) {
			item.columns = append(item.columns, output{})
		}
		item.columns[i].name = name
	}
	return item
}

// A scope has the names that one query block can use.
type scope struct {
	parent *scope
	items  []fromItem
	ctes   map[string]fromItem
	// merged are the columns of USING, which a bare name means.
	merged []output
	budget *budget
}

func (r *reader) scopeOf(items ...fromItem) *scope { return &scope{items: items, budget: r.budget} }

func indexOf(columns []output, name string) int {
	return slices.IndexFunc(columns, func(o output) bool { return o.name == name })
}

func (s *scope) cte(name string) (fromItem, bool) {
	for ; s != nil; s = s.parent {
		if item, ok := s.ctes[name]; ok {
			return item, true
		}
	}
	return fromItem{}, false
}

func scansOf(items []fromItem) (scans []*Scan) {
	for _, item := range items {
		scans = append(scans, item.scans...)
	}
	return scans
}

// resolve returns the zero output for a column that comes from no scan.
func (s *scope) resolve(ref *pg.ColumnRef) output {
	name := nameOf(ref.Fields)
	for ; s != nil; s = s.parent {
		s.budget.spend(1 + (len(s.items)+len(s.merged))/namesPerVisit)
		if at := indexOf(s.merged, name.Name); at >= 0 && name.Schema == "" {
			return s.merged[at]
		}
		found := false
		for _, item := range s.items {
			if name.Schema != "" && name.Schema != item.alias {
				continue
			}
			s.budget.spend(len(item.columns) / namesPerVisit)
			if at := indexOf(item.columns, name.Name); at >= 0 {
				s.budget.spend(len(item.columns[at].from) + len(item.columns[at].fenced))
				return item.columns[at]
			}
			found = found || name.Schema != "" || item.open
		}
		if found {
			break
		}
	}
	return output{}
}

// foreign stands for a column that is not the scan's own. The scan's own are never qualified.
func foreign() *pg.Node { return columnNode("other", "column") }

// localize writes an expression in terms of one scan's columns.
func (s *scope) localize(expression *pg.Node, scan *Scan) *pg.Node {
	s.budget.spend(4 * size(expression))
	local := clone(expression)
	replace(local, func(node *pg.Node) *pg.Node {
		switch {
		case node.GetSelectStmt() != nil:
			return selectNode(&pg.SelectStmt{})
		case node.GetColumnRef() == nil:
			return nil
		}
		if own := s.resolve(node.GetColumnRef()).from[scan]; own != nil {
			s.budget.spend(4 * size(own))
			return clone(own)
		}
		return foreign()
	})
	return local
}

// trace finds the scans that an expression's columns come from.
func (s *scope) trace(expression *pg.Node) output {
	traced := output{from: map[*Scan]*pg.Node{}}
	eachOutsideSubqueries(expression, func(node *pg.Node) {
		if ref := node.GetColumnRef(); ref != nil {
			column := s.resolve(ref)
			for scan := range column.from {
				traced.from[scan] = nil
			}
			traced.fenced = appendNew(traced.fenced, column.fenced...)
		}
	})
	for scan := range traced.from {
		// Nested views can double an expression at every level.
		if traced.from[scan] = s.localize(expression, scan); size(traced.from[scan]) > maxExpressionNodes {
			traced.from[scan] = foreign()
			scan.Incomplete = true
		}
	}
	return traced
}

const maxExpressionNodes = 500
