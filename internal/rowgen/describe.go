package rowgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/queue"
)

// describe says what the columns hold: those that the poll tests, or the others.
func (p *planner) describe(sets []*rowSet, tested bool) string {
	var order []string
	columns := map[string][]string{}
	for _, rows := range sets {
		for _, c := range rows.table.columns {
			s, chosen := rows.sources[c]
			if !chosen || c.decides() != tested {
				continue
			}
			name := quote(c.Name)
			if rows.table != p.root {
				name = rows.table.names([]*column{c})
			}
			order, columns[s.says] = appendNew(order, s.says), append(columns[s.says], name)
		}
	}
	for n, says := range order {
		order[n] = strings.Join(columns[says], ", ") + " (" + says + ")"
	}
	return strings.Join(order, ", ")
}

// decides reports whether the poll tests the column, or one that is generated from it.
func (c *column) decides() bool {
	return len(c.predicates()) > 0 || slices.ContainsFunc(c.table.columns, func(other *column) bool {
		return len(other.predicates()) > 0 && slices.Contains(c.table.columnsIn(other.generated()), c)
	})
}

func basis(q queue.Queue) string {
	switch {
	case q.Basis == queue.Declared || q.Declaration.Finished.SQL != "":
		return "as the queues file declares"
	case q.Basis == queue.FromLibrary:
		return "known, since the table is " + q.Library.Name + "'s"
	case q.Basis == queue.FromCatalog:
		return "inferred from the catalogs"
	}
	return "inferred from the poll"
}

func (p *planner) assumptions(plan *Plan) (lines []string) {
	lines = []string{"Waiting and finished rows are " + basis(p.root.main.queue) + "."}
	first := plan.History
	if first == nil {
		first = plan.Backlogs[0]
	}
	if others := p.describe(first.rows, false); others != "" {
		lines = append(lines, "The other columns are "+others+".")
	}
	if q := p.root.main.queue; q.Deleted && q.Library == nil && q.Declaration.Finished.SQL == "" && len(plan.Readings) < 2 {
		lines = append(lines, "Another statement deletes rows by their key, so finished rows are taken not to stay.")
	}
	if p.root.main.queue.Backlogs != nil {
		lines = append(lines, "Future rows and another queue's rows are rehearsed only if the queues file or the table's library lists that backlog.")
	}
	for _, t := range p.tables {
		name := quote(t.Name.Name)
		switch copied := slices.ContainsFunc(plan.lookups, func(rows *rowSet) bool { return rows.table == t && rows.sources == nil }); {
		case t == p.root:
		case t.size == many:
			lines = append(lines, fmt.Sprintf("Table %s has a row for each of %s's.", name, quote(p.root.Name.Name)))
		case t.size == finishedOnly:
			lines = append(lines, fmt.Sprintf("Table %s has a row for each finished row of %s.", name, quote(p.root.Name.Name)))
		case copied:
			lines = append(lines, fmt.Sprintf("Table %s keeps its existing rows, up to %s.", name, human.Number(MaxExisting)))
		case t.size == few:
			lines = append(lines, fmt.Sprintf("Table %s has %s, and does not grow.", name, human.Count(float64(t.rows), "row")))
		default:
			lines = append(lines, fmt.Sprintf("Table %s is empty.", name))
		}
		lines = append(lines, t.notes...)
	}
	return lines
}
