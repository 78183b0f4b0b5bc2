package rowgen

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func (p *planner) readConstraints(t *table) error {
	for _, member := range p.Catalog.Family(t.Relation) {
		if member != t.Relation && member.Bound == "" {
			return fmt.Errorf("%s has children by inheritance, and nothing says which of them gets a row: name a child in the poll", t.Name)
		}
		for _, i := range query.IndexesOf(member, p.Catalog) {
			if i.Valid && (!i.Attached || member == t.Relation) {
				t.indexes = append(t.indexes, index{TableIndex: i})
			}
		}
	}
	for _, i := range t.indexes {
		if i.Unique && i.Where.IsTrue() && len(i.Keys) == 1 && i.Keys[0].Column != nil {
			t.column(i.Keys[0].Column.Name).unique = true
		}
	}
	for _, check := range t.Checks {
		if p.evaluates(t, check) {
			t.constraints = append(t.constraints, check)
		} else {
			t.notes = appendNew(t.notes, fmt.Sprintf("A check on %s is not safe to run, so the rows may not meet it.", cmp.Or(t.names(t.columnsIn(check)), quote(t.Name.Name))))
		}
	}
	switch routed := p.routed(t, t.Relation); routed {
	case "false":
		return fmt.Errorf("%s has no partition that could take a row: create one first", t.Name)
	case "true":
	default:
		t.constraints = append(t.constraints, "("+routed+") IS TRUE")
	}
	return nil
}

// routed returns the condition that a row has a partition to go to, and notes the bounds in the key's column.
func (p *planner) routed(t *table, parent *stats.Relation) string {
	if p.Catalog.AwaitsPartitions(parent) {
		t.notes = append(t.notes, fmt.Sprintf("Table %s has no partition yet, so its rows were put in one. "+
			"A fix's SQL is for the table as it is: where it has partitions, run explain there for theirs.", quote(t.Name.Name)))
	}
	if p.Catalog.HoldsRows(parent) || parent.PartitionKey == "" {
		return "true"
	}
	partitioning, err := query.ReadIndex(query.PartitionKeySQL(parent), parent, p.Catalog)
	if err != nil {
		return "true"
	}
	key := partitioning.Keys[0]
	var branches []string
	for _, child := range p.Catalog.Children(parent) {
		bound, _ := query.ReadPartitionBound(child.Bound)
		conditions := filter(append(boundSQL(key.SQL, bound, len(partitioning.Keys) > 1), p.routed(t, child)), func(sql string) bool { return sql != "true" })
		if slices.Contains(conditions, "false") {
			continue
		}
		if branches = append(branches, cmp.Or(strings.Join(conditions, " AND "), "true")); len(key.Columns) == 1 {
			t.column(key.Columns[0].Name).noteBound(bound)
		}
	}
	switch {
	case len(branches) == 0:
		return "false"
	case slices.Contains(branches, "true"):
		return "true"
	}
	return "(" + strings.Join(branches, " OR ") + ")"
}

func boundSQL(key string, bound query.PartitionBound, moreKeys bool) (conditions []string) {
	var values []string
	for _, value := range bound.In {
		values = append(values, literal(value))
	}
	if len(values) > 0 {
		conditions = append(conditions, key+" IN ("+strings.Join(values, ", ")+")")
	}
	if bound.From != nil {
		conditions = append(conditions, key+" >= "+literal(*bound.From))
	}
	// With more keys, the first may be the same in both ends.
	if bound.To != nil && (!moreKeys || bound.From == nil || *bound.From != *bound.To) {
		conditions = append(conditions, key+" < "+literal(*bound.To))
	} else if bound.To != nil {
		conditions = append(conditions, key+" <= "+literal(*bound.To))
	}
	return conditions
}

func (c *column) noteBound(bound query.PartitionBound) {
	if bound.From != nil {
		c.ranged, bound.In = true, []query.Value{*bound.From}
	}
	for _, value := range bound.In {
		if !value.Null {
			c.bounds = appendNew(c.bounds, value.Text)
		}
	}
	slices.SortFunc(c.bounds, func(a, b string) int {
		x, _ := strconv.ParseFloat(a, 64)
		y, _ := strconv.ParseFloat(b, 64)
		return cmp.Or(cmp.Compare(x, y), cmp.Compare(a, b))
	})
}

// keepUnique picks a column of each unique index that is to differ from row to row.
func (t *table) keepUnique() {
	for _, c := range t.columns {
		c.distinct = c.unique || c.serial()
	}
	for n, i := range t.indexes {
		var keys []*column
		for _, key := range i.Keys {
			for _, definition := range key.Columns {
				c := t.column(definition.Name)
				keys = append(append(keys, c), t.columnsIn(c.generated())...)
			}
		}
		// The copy has no exclusion constraints, but the same column keeps most of them.
		if (!i.Unique && !i.Constraint) || slices.ContainsFunc(keys, func(c *column) bool { return c.distinct }) {
			continue
		}
		keys = filter(keys, func(c *column) bool {
			pinned := slices.ContainsFunc(c.predicates(), func(own *predicate) bool { return own.Operator != query.Range && own.Operator != query.NotNull })
			return numbered(c, RowNumber) != "" && !pinned && c.generated() == "" && (len(c.bounds) == 0 || c.ranged) && (c.given == nil || c.givenNumbered())
		})
		if len(keys) == 0 {
			t.indexes[n].excluded = true
			continue
		}
		slices.Reverse(keys)
		slices.MaxFunc(keys, func(a, b *column) int { return a.fitAsKey() - b.fitAsKey() }).distinct = true
	}
}

func (c *column) serial() bool { return c.Identity || strings.Contains(c.Default, "nextval(") }

func (c *column) givenNumbered() bool {
	return slices.ContainsFunc(c.given, func(v query.Value) bool { return strings.Contains(v.Text, numberMark) })
}

// fitAsKey is highest for the column whose values are the likeliest to differ in the application too.
func (c *column) fitAsKey() int {
	_, constant := query.DefaultValue(c.Column)
	switch {
	case c.givenNumbered():
		return 4
	case c.refers():
		return -1
	case c.BaseType == "uuid":
		return 3
	case constant || c.BaseType == "int2" || c.BaseType == "date" || len(c.predicates()) > 0:
		return 0
	case len(c.bounds) > 0:
		return 1
	}
	return 2
}

// refers reports whether the poll joins the column to the whole key of another table.
func (c *column) refers() bool {
	return slices.ContainsFunc(c.table.scans, func(s *scan) bool {
		return s.Where.Has(func(own *query.Predicate) bool {
			return own.Column == c.Column && own.Partner != nil && own.Partner.Table != s.Table &&
				slices.ContainsFunc(query.IndexesOf(own.Partner.Table, s.catalog), func(i query.TableIndex) bool {
					return i.Unique && len(i.Keys) == 1 && i.Keys[0].Column == own.PartnerColumn
				})
		})
	})
}

func (c *column) inUniqueKey() bool {
	return slices.ContainsFunc(c.table.indexes, func(i index) bool { return i.Unique && slices.Contains(query.Index{Keys: i.Keys}.Columns(), c.Column) })
}
