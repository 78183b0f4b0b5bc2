// Package rowgen works out the rows that a rehearsal generates, and writes them as SQL.
// Package queue says which rows are finished, due or another lane's. This one lists likely values for each
// column, and lets the server say which of them meet the conditions and the constraints. It does no I/O of its own.
package rowgen

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Operators names those in the generated SQL, so that an application's operators of the same names can be checked.
const Operators = "SELECT 1 + 1 - 1 * 1 / 1 % 1 || ''"

const (
	// RowNumber numbers the generated rows from 1, and the existing ones from 0.
	RowNumber = "pgflatline_n"
	// MaxExisting is how many of a table's existing rows are followed.
	MaxExisting = 1000
	maxReadings = 4
)

// A Server evaluates SQL.
type Server interface {
	// Value runs a query for one value. ok is false if the server refuses it.
	Value(sql string) (text string, ok bool)
	// Safe reports whether an expression of the application's may be run.
	Safe(expression string) bool
}

// A Call is a query with a value and a type for each parameter.
type Call struct {
	*query.Query
	Values []query.Value
	Types  []string
}

// Existing is a temporary table with a table's first rows and their RowNumber.
type Existing struct {
	Name string
	Rows int
}

// Given is what the user says a column holds. Name may be qualified by the table. In a value, {n} is the row's number.
type Given struct {
	Name   string
	Values []query.Value
}

func (g Given) names(table *stats.Relation, column *stats.Column) bool {
	qualified := table.Name.Name + "." + column.Name
	return g.Name == column.Name || g.Name == qualified || g.Name == table.Name.Schema+"."+qualified
}

// In reports whether one of a catalog's tables has the column.
func (g Given) In(catalog *stats.Catalog) bool {
	return slices.ContainsFunc(catalog.Roots(), func(table *stats.Relation) bool {
		return slices.ContainsFunc(table.Columns, func(column *stats.Column) bool { return g.names(table, column) })
	})
}

// Options say what to generate rows for.
type Options struct {
	Catalog  *stats.Catalog
	Calls    []Call
	Existing map[*stats.Relation]Existing
	Given    []Given
	// Declarations are the entries of the queues file.
	Declarations []queue.Declaration
	// Finished rows are numbered up to this, and each backlog has the Waiting rows after them.
	Finished, Waiting int
	// Others are the tables' other statements, which show what becomes of a row.
	Others []*query.Statement
	// Reading chooses among the plan's Readings, from 0.
	Reading int
}

// Kind says what the poll makes of a batch's rows.
type Kind int

// The kinds.
const (
	Finished Kind = iota
	Due
	Future
	OtherLane
)

// BacklogTitle names a due or a future backlog for a reader.
func (k Kind) BacklogTitle() string {
	return map[Kind]string{Due: "Backlog, due", Future: "Backlog, in the future"}[k]
}

// A Batch is rows of one kind.
type Batch struct {
	Kind Kind
	// Column is the one by which OtherLane's rows differ.
	Column string
	// Impossible, if not empty, says why there are no such rows.
	Impossible string
	// Unchecked is set if only running the poll can show whether it excludes the rows.
	Unchecked bool
	// Assumed says what the columns that the poll tests hold.
	Assumed string
	// Doubt, if not empty, says why so many such rows may never be there.
	Doubt string

	rows []*rowSet
}

// A Reading is what a poll's finished rows may be: those that fail a condition, or none if they are deleted.
type Reading struct {
	State query.Condition
	// Cursor is set if the condition is a position.
	Deleted, Cursor bool
}

// A Plan is all the rows of a rehearsal.
type Plan struct {
	// Table is the polled one.
	Table *stats.Relation
	// History is nil if the poll has no condition that could exclude a finished row.
	History *Batch
	// Readings are the interpretations of which any one may be true. They differ in what finished rows are.
	Readings []Reading
	// LooksUp is set if the poll only asks for rows by their key. Otherwise Backlogs has Due last.
	LooksUp  bool
	Backlogs []*Batch
	// Assumed says what the other columns and tables hold.
	Assumed []string
	// UnorderedDue names the due time's column if the poll sorts by something else first.
	UnorderedDue string
	// Bytes is about the size of the history and one backlog, with their indexes.
	Bytes float64

	lookups []*rowSet
}

type planner struct {
	Options
	Server
	tables []*table
	root   *table
	// answers keeps the server from being asked twice.
	answers map[string]*string
}

// New plans the rows.
func New(server Server, options Options) (*Plan, error) {
	p := &planner{Options: options, Server: server, answers: map[string]*string{}}
	if err := p.readTables(); err != nil {
		return nil, err
	}
	plan := &Plan{Table: p.root.Relation}
	if err := p.planBatches(plan); err != nil {
		return nil, err
	}
	for _, t := range p.tables {
		if t.size == few {
			rows, err := p.lookupRows(t)
			if err != nil {
				return nil, err
			}
			plan.lookups = append(plan.lookups, rows)
		}
	}
	plan.Assumed, plan.Bytes = p.assumptions(plan), p.bytes(plan)
	return plan, nil
}

func (p *planner) planBatches(plan *Plan) (err error) {
	hasState, unchecked := p.chooseInterpretations(plan)
	for _, t := range p.tables {
		for _, c := range t.columns {
			c.sources = nil // they depend on the interpretations
		}
		if err := p.checkDeclared(t); err != nil {
			return err
		}
	}
	main := p.root.main
	// A sweep for running rows passes over the waiting ones, even where finished ones are deleted.
	hasState = hasState || (main.hasState() && p.asksForRunning())
	if whole := main.lookUp || p.readsHistory(); hasState || unchecked || whole {
		if plan.History, err = p.batch(Finished, nil); err != nil {
			return err
		}
		plan.History.Unchecked = !hasState && !whole
	}
	if plan.LooksUp = main.lookUp; plan.LooksUp {
		return nil
	}
	return p.planBacklogs(plan)
}

func (p *planner) batch(kind Kind, lane *column) (*Batch, error) {
	b := &Batch{Kind: kind}
	if lane != nil {
		b.Column = lane.Name
	}
	for _, t := range p.tables {
		if t.size != many && (t.size != finishedOnly || kind != Finished) {
			continue
		}
		rows, unmet, err := p.choose(t, kind, p.goals(t, kind, t.target(kind, lane)))
		if err != nil {
			return nil, err
		}
		if len(unmet) > 0 {
			b.Impossible = fmt.Sprintf("no values of %s were found that make such a row and meet the table's constraints. %s", t.names(unmet), t.hint(unmet[0]))
		}
		b.rows = append(b.rows, rows)
		// Two ways of numbering could give a waiting row a finished one's key.
		for _, c := range filter(t.columns, func(c *column) bool { return kind == Finished && c.distinct && c.generated() == "" && c.given == nil }) {
			c.sources = slices.Insert(c.sources, 0, rows.sources[c])
		}
	}
	b.Assumed = p.describe(b.rows, true)
	return b, nil
}

// ask decodes the JSON that a query returns.
func (p *planner) ask(sql string, answer any) bool {
	text, asked := p.answers[sql]
	if !asked {
		if value, ok := p.Value(sql); ok {
			text = &value
		}
		p.answers[sql] = text
	}
	return text != nil && json.Unmarshal([]byte(*text), answer) == nil
}

var quote = sqltext.QuoteName

func literal(v query.Value) string {
	if v.Null {
		return "NULL"
	}
	return sqltext.QuoteLiteral(v.Text)
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
