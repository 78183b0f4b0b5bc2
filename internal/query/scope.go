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
	// nullable are the scans on the optional side of an outer join.
	nullable []*Scan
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
		found := false
		for _, item := range s.items {
			if name.Schema != "" && name.Schema != item.alias {
				continue
			}
			if at := slices.IndexFunc(item.columns, func(o output) bool { return o.name == name.Name }); at >= 0 {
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
	local := clone(expression)
	replace(local, func(node *pg.Node) *pg.Node {
		switch {
		case node.GetSelectStmt() != nil:
			return selectNode(&pg.SelectStmt{})
		case node.GetColumnRef() == nil:
			return nil
		}
		if own := s.resolve(node.GetColumnRef()).from[scan]; own != nil {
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
			for _, scan := range column.fenced {
				if !slices.Contains(traced.fenced, scan) {
					traced.fenced = append(traced.fenced, scan)
				}
			}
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

func size(expression *pg.Node) (nodes int) {
	each(expression, func(*pg.Node) { nodes++ })
	return nodes
}
