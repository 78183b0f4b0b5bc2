package rowgen

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A rowSet is one table's part of a batch. Without sources, it is the table's existing rows.
type rowSet struct {
	table   *table
	sources map[*column]source
}

// An Insert fills one table.
type Insert struct {
	Table *stats.Relation
	// SQL is what follows the table's name in an INSERT.
	SQL string
}

// Inserts returns the statements that make the batch's rows from first to last.
func (b *Batch) Inserts(first, last int) (inserts []Insert) {
	for _, rows := range b.rows {
		inserts = append(inserts, rows.insert(first, last))
	}
	return inserts
}

// Lookups returns the statements that fill the tables which do not grow with the queue.
func (p *Plan) Lookups() (inserts []Insert) {
	for _, rows := range p.lookups {
		inserts = append(inserts, rows.insert(1, rows.table.rows))
	}
	return inserts
}

func (p *planner) lookupRows(t *table) (*rowSet, error) {
	followsPosition := len(t.joins) == 0 && p.root.main.Where.Has(func(own *query.Predicate) bool {
		return own.Operand == query.Joined && p.root.main.queue.Role(own) == queue.Cursor
	})
	if t.existing.Rows > 0 && !followsPosition && (len(t.joins) == 0 || t.joins[0].joined == nil) {
		t.rows = t.existing.Rows
		return &rowSet{table: t}, nil
	}
	rows, _, err := p.choose(t, Due, p.goals(t, Due, func(*predicate) bool { return false }))
	return rows, err
}

func (r *rowSet) insert(first, last int) Insert {
	stored := filter(r.table.columns, func(c *column) bool { return c.Virtual == "" })
	var names []string
	for _, c := range stored {
		names = append(names, quote(c.Name))
	}
	columns := strings.Join(names, ", ")
	if r.sources == nil {
		return Insert{r.table.Relation, fmt.Sprintf("(%s) SELECT %[1]s FROM %s", columns, r.table.existing.Name)}
	}
	numbers := fmt.Sprintf("SELECT pg_catalog.generate_series(%d::pg_catalog.int8, %d)", first, last)
	return Insert{r.table.Relation, "(" + columns + ") " + r.selectSQL(r.table.fromSQL(numbers))}
}

func (r *rowSet) selectSQL(from string) string {
	var chosen, stored []string
	for _, c := range r.table.columns {
		switch {
		case c.Stored != "":
			stored = append(stored, fmt.Sprintf("CAST(%s AS %s)", c.Stored, c.Declared))
		case c.Virtual == "":
			chosen, stored = append(chosen, c.cast(r.sources[c])+" AS "+quote(c.Name)), append(stored, quote(c.Name))
		}
	}
	return fmt.Sprintf("SELECT %s FROM (SELECT %s FROM %s) chosen", strings.Join(stored, ", "), strings.Join(chosen, ", "), from)
}

func (c *column) cast(s source) string { return "CAST(" + s.sql + " AS " + c.Declared + ")" }

// fromSQL pairs each number with one of the existing rows, in turn.
func (t *table) fromSQL(numbers string) string {
	from := fmt.Sprintf("(%s) pgflatline_numbers (%s)", numbers, RowNumber)
	if t.existing.Rows == 0 {
		return from
	}
	return fmt.Sprintf("%s JOIN %s pgflatline_existing (pgflatline_existing_n) ON pgflatline_existing_n = %s %% %d", from, t.existing.Name, RowNumber, t.existing.Rows)
}

// sampleSQL has a kind's first rows, its last ones, and some in between.
func (p *planner) sampleSQL(t *table, kind Kind) string {
	const each = 6
	first, last := p.Finished+1, p.last()
	switch {
	case t.size == few:
		first, last = 1, t.rows
	case kind == Finished:
		first, last = 1, p.Finished
	}
	var numbers []string
	for i := range each {
		for _, n := range []int{first + i, first + (last-first)*i/each, last - i} {
			numbers = appendNew(numbers, strconv.Itoa(min(max(n, first), last)))
		}
	}
	return t.fromSQL("SELECT pg_catalog.unnest('{" + strings.Join(numbers, ",") + "}'::pg_catalog.int8[])")
}

// bytes estimates the size from a sample of the rows.
func (p *planner) bytes(plan *Plan) (total float64) {
	const indexEntryBytes = 40
	add := func(b *Batch, count int) {
		for _, rows := range b.rows {
			var width float64
			p.ask("SELECT pg_catalog.avg(pg_catalog.pg_column_size(sample.*)) FROM ("+rows.selectSQL(p.sampleSQL(rows.table, b.Kind))+") sample", &width)
			whole := filter(rows.table.indexes, func(i index) bool { return i.Where.IsTrue() })
			total += float64(count) * (width + float64(indexEntryBytes*len(whole)))
		}
	}
	if plan.History != nil {
		add(plan.History, p.Finished)
	}
	if len(plan.Backlogs) > 0 {
		add(plan.Backlogs[0], p.Waiting)
	}
	return total
}
