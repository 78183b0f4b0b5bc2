package rowgen

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// size says how many rows a table gets.
type size int

const (
	// none is for a table that is only written, or whose rows would hold the queue back.
	none size = iota
	// few is for one that the poll looks things up in.
	few
	// many is a row for each of the queue's, and finishedOnly one for each that is finished.
	many
	finishedOnly
)

// lookupTableRows is the size of an empty table that the queue refers to.
const lookupTableRows = 1000

type table struct {
	*stats.Relation
	existing Existing
	columns  []*column
	indexes  []index
	// constraints are the checks and the partitions' bounds.
	constraints []string
	scans       []*scan
	// main is the scan that the waiting rows are made for, or nil.
	main *scan
	size size
	// rows is for a table of few.
	rows  int
	joins []*column
	notes []string
}

type index struct {
	query.TableIndex
	// excluded is set for a unique index in which only the predicate can keep rows from clashing.
	excluded bool
}

type column struct {
	*stats.Column
	table *table
	given []query.Value
	// unique is set if it is a unique key by itself, and distinct if it must differ from row to row.
	unique, distinct bool
	// joined has the values by which it meets another table's rows.
	joined *source
	// bounds are the first values of the partitions that it is the key of.
	bounds []string
	ranged bool
	// sources has what is to be tried, once that is known.
	sources []source
}

func (t *table) column(name string) *column {
	if at := slices.IndexFunc(t.columns, func(c *column) bool { return c.Name == name }); at >= 0 {
		return t.columns[at]
	}
	return nil
}

// columnsIn returns the columns that an expression may name.
func (t *table) columnsIn(expression string) (columns []*column) {
	for _, token := range sqltext.Tokens(expression) {
		if c := t.column(token.Name()); c != nil && !slices.Contains(columns, c) {
			columns = append(columns, c)
		}
	}
	return columns
}

func (t *table) names(columns []*column) string {
	var names []string
	for _, c := range columns {
		names = append(names, quote(t.Name.Name)+"."+quote(c.Name))
	}
	return strings.Join(names, ", ")
}

func (t *table) hint(c *column) string {
	return fmt.Sprintf("Give values with --column '%s.%s=VALUE', in which {n} stands for the row's number", t.Name.Name, c.Name)
}

func (c *column) isName() bool {
	return c.Category == stats.CategoryString || c.Category == stats.CategoryEnum
}

func (c *column) generated() string { return c.Stored + c.Virtual }

func (p *planner) readTables() error {
	for _, root := range p.Catalog.Roots() {
		t, err := p.readTable(root)
		if err != nil {
			return err
		}
		p.tables = append(p.tables, t)
		if t.main != nil && (p.root == nil || t.main.rank() > p.root.main.rank()) {
			p.root = t
		}
	}
	if p.root == nil {
		return errors.New("the statement reads no table")
	}
	p.root.size = many
	p.follow(p.root)
	for _, t := range p.tables {
		if t.size == none && t.main != nil && !t.main.Anti {
			p.sizeAlone(t)
		}
	}
	return nil
}

func (p *planner) readTable(root *stats.Relation) (*table, error) {
	t := &table{Relation: root, existing: p.Existing[root]}
	for _, definition := range root.Columns {
		c := &column{Column: definition, table: t}
		if t.columns = append(t.columns, c); c.generated() != "" && !p.Safe(c.generated()) {
			return nil, fmt.Errorf("the expression of the generated column %s is not safe to run", t.names([]*column{c}))
		}
		for _, given := range p.Given {
			if given.names(root, definition) {
				c.given = given.Values
			}
		}
		if c.given != nil && c.generated() != "" {
			return nil, fmt.Errorf("%s is a generated column: give values for the columns that it is made from", t.names([]*column{c}))
		}
	}
	if err := p.readConstraints(t); err != nil {
		return nil, err
	}
	family := p.Catalog.Family(root)
	for _, call := range p.Calls {
		for _, source := range call.Scans {
			if !slices.Contains(family, source.Table) {
				continue
			}
			s, err := p.readScan(t, source, call)
			if err != nil {
				return nil, err
			}
			if t.scans = append(t.scans, s); t.main == nil || s.rank() > t.main.rank() {
				t.main = s
			}
		}
	}
	t.keepUnique()
	return t, nil
}

// follow sizes the tables that are joined to one, and gives the columns on both sides values that meet.
func (p *planner) follow(t *table) {
	var reached []*table
	for _, other := range p.tables {
		if other.size != none {
			continue
		}
		for _, pair := range joinsOf(t, other) {
			p.join(pair[0], pair[1])
		}
		if other.size != none {
			reached = append(reached, other)
		}
	}
	for _, other := range reached {
		p.follow(other)
	}
}

// joinsOf returns the pairs of columns that the poll equates, with a unique one of from's first.
func joinsOf(from, to *table) (pairs [][2]*column) {
	for side, t := range []*table{from, to} {
		other := []*table{to, from}[side]
		for _, s := range t.scans {
			for _, own := range s.Where.Predicates() {
				if own.Column == nil || own.PartnerColumn == nil || !slices.Contains(other.Columns, own.PartnerColumn) {
					continue
				}
				var pair [2]*column
				pair[side], pair[1-side] = t.column(own.Column.Name), other.column(own.PartnerColumn.Name)
				if !slices.Contains(pairs, pair) && pair[0].distinct {
					pairs = slices.Insert(pairs, 0, pair)
				}
				pairs = appendNew(pairs, pair)
			}
		}
	}
	return pairs
}

func (p *planner) join(from, to *column) {
	t := to.table
	if t.size == none {
		switch oneEach := from.distinct && from.table.size != few; {
		case oneEach && t.main.Anti:
			t.size = finishedOnly
		case oneEach:
			t.size = many
		case t.main.Anti:
			return
		case from.table.size != few && len(from.equalTo()) == 0 && !to.inUniqueKey() && !to.isName(): // a table that is looked up has a key, or goes by a name
			t.size = many
		default:
			t.size, t.rows = few, lookupTableRows
		}
	}
	t.joins = append(t.joins, to)
	says := "the values of " + from.table.names([]*column{from})
	switch own := from.equalTo(); {
	case len(own) > 0:
		to.joined = &source{cycle(own), says}
		if t.size == few && len(t.joins) == 1 {
			t.rows = len(own)
		}
	case t.size == few && t.existing.Rows > 0:
		var keys []string
		p.ask(fmt.Sprintf("SELECT pg_catalog.json_agg(%[1]s::pg_catalog.text ORDER BY %s) FROM %s WHERE %[1]s IS NOT NULL", quote(to.Name), RowNumber, t.existing.Name), &keys)
		from.joined = &source{cycle(keys), "the values of " + t.names([]*column{to})}
	default:
		if from.joined == nil {
			number := RowNumber
			if t.size == few && from.table.size != few {
				number = fmt.Sprintf("(1 + %s %% %d)", RowNumber, t.rows)
			}
			from.joined = &source{numbered(from, number), "keys of " + quote(t.Name.Name)}
		}
		to.joined = &source{from.joined.sql, says}
		if t.size == few {
			to.joined.sql = numbered(from, RowNumber)
		}
	}
}

// sizeAlone sizes a table that no equality ties to the queue.
func (p *planner) sizeAlone(t *table) {
	s := t.main
	probed := s.Where.Has(func(own *query.Predicate) bool { return own.Operand == query.Joined && own.Operator == query.Equal })
	// A switch on a table of settings is no sign of a queue.
	polled := (s.Locks && s.Limited) || s.Query.FiredBy != "" || (s.Limited && !s.OneRow && len(s.Order) > 0 && len(s.predicates) > 0) || slices.ContainsFunc(s.predicates, (*predicate).isDue) ||
		s.interpretations[0].Fit >= queue.VeryStrong || (s.Query != p.root.main.Query && s.interpretations[0].Fit >= queue.Strong)
	if t.size, t.rows = few, 1; !s.lookUp && (polled || (probed && t.existing.Rows == 0)) {
		t.size = many
	}
	p.follow(t)
}

// predicates are those of all the table's scans that have the column, the main scan's first.
func (c *column) predicates() (predicates []*predicate) {
	for _, s := range slices.Concat([]*scan{c.table.main}, c.table.scans) {
		if s != nil {
			predicates = appendNew(predicates, filter(s.predicates, func(own *predicate) bool { return slices.Contains(own.Columns, c.Column) })...)
		}
	}
	return predicates
}

// equalTo returns the values that the main scan asks for.
func (c *column) equalTo() (values []string) {
	for _, own := range c.predicates() {
		if own.scan == c.table.main && own.Operator == query.Equal && own.Column != nil {
			values = appendNew(values, own.operands...)
		}
	}
	return values
}
