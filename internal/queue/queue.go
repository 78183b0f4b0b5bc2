// Package queue is the one model of a queue: which rows wait, which are finished, when a row is due, and how that is known.
// It goes by a declaration, a known library, the catalogs and the poll's structure, never by a column's name or a value's meaning. It does no I/O.
//
//	queues, err := queue.Of(scan, catalog, declarations)
package queue

import (
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Basis says how a queue's waiting rows are known.
type Basis string

// The bases, the surest first.
const (
	Declared    Basis = "declared"
	FromLibrary Basis = "library"
	FromCatalog Basis = "catalog"
	FromPoll    Basis = "poll"
)

// A Queue is one interpretation of a table as a queue.
type Queue struct {
	Table *stats.Relation
	// Waiting is true of the rows that have yet to be taken, due or not. If it was inferred, it can have
	// a parameter or a cursor in it: only the predicates that IsFixed accepts can be an index's.
	Waiting query.Condition
	// Finished is set only by a declaration or a library, since rows that do not wait include the running ones.
	Finished *query.Condition
	// FinishedAt names a library's columns, the latest of which says when a row was finished.
	FinishedAt []string
	// Deleted is set if finished rows are known not to stay in the table.
	Deleted bool
	// MayBeDeleted is set by Weigh if it fits the evidence as well that they do not stay, and that the state is a lease or a lane.
	MayBeDeleted bool
	// Due is nil if a row is due as soon as it is made.
	Due *query.Key
	// Selectors are the keys by which a poll picks its own rows, such as a queue's name. They include a state that is not fixed.
	Selectors, Order []query.Key
	Library          *Library
	Basis            Basis
	// Lanes are the selectors whose values may be shown. They, and the rest, are set only by a declaration or a library.
	Lanes []query.Key
	// MaxAge is how long a due row may wait, or 0.
	MaxAge time.Duration
	// Backlogs are those that really occur. nil is unknown, and allows all.
	Backlogs []Backlog
	// NotQueue is set if the table is declared not to be a queue, so that nothing is a state.
	NotQueue bool
	Fit      Fit
	// Declaration is the table's entry in the queues file, or empty.
	Declaration Declaration

	roles map[*query.Predicate]Role
	// fixed has the poll's predicates that are the same in every call, and states those that exclude the finished rows.
	fixed, states []*query.Predicate
	// waitingHints has the known waiting condition and the partial indexes' predicates, but no constant of the poll's.
	waitingHints, checks query.Condition
	libraryColumns       map[string]string
}

// Fit says how much evidence an interpretation has.
type Fit int

// The fits, the weakest first.
const (
	NoState    Fit = iota // no condition could exclude a finished row
	VeryWeak              // IS NOT NULL
	Weak                  // a parameter, a counter or an expression
	Fair                  // a constant, or IS NULL
	Strong                // one sign of a state
	VeryStrong            // two signs, or the poll sets the column
	Certain               // declared, a library's, or VeryStrong and borne out by the statistics
)

// Role is what one of a poll's predicates does.
type Role int

// The roles.
const (
	Other    Role = iota
	State         // tells the waiting rows from the others
	Flag          // is the same in every call, on a column of few values, but is not the state
	Due           // comes true as time passes
	Lease         // takes back a row that a worker has held too long
	Cursor        // asks for what came after a position
	Selector      // picks rows by a value that differs among pollers
)

// Role returns what a predicate of the scan that the queue was read from does.
func (q Queue) Role(p *query.Predicate) Role { return q.roles[p] }

// ExcludesFinished reports whether a predicate is one by which the poll skips finished rows: a state, or a cursor.
func (q Queue) ExcludesFinished(p *query.Predicate) bool { return slices.Contains(q.states, p) }

// Of returns the interpretations of a scan's table that fit the evidence best, the likeliest first. There is at least one.
func Of(scan *query.Scan, catalog *stats.Catalog, declarations []Declaration) ([]Queue, error) {
	all, err := All(scan, catalog, declarations)
	return Best(all), err
}

// All returns every interpretation, the likeliest first, for a caller that can rule some out. The last has no state, unless the state is known.
func All(scan *query.Scan, catalog *stats.Catalog, declarations []Declaration) ([]Queue, error) {
	known, err := Known(scan.Table, catalog, declarations)
	if err != nil {
		return nil, err
	}
	return infer(scan, catalog, known), nil
}

// Best keeps the interpretations that the first does not rule out. One sign is not enough to rule out a Fair one:
// nothing tells status = 'new' AND deleted_at IS NULL from lane = 'mail' AND sent_at IS NULL.
func Best(queues []Queue) []Queue {
	return slices.DeleteFunc(slices.Clone(queues), func(q Queue) bool { return q.Fit < queues[0].Fit && (q.Fit != Fair || queues[0].Fit != Strong) })
}

// IsFixed reports whether a predicate can be that of a partial index: it is a state or a flag in every interpretation, with a known value.
func IsFixed(queues []Queue, p *query.Predicate) bool {
	return p.Immutable && !slices.ContainsFunc(queues, func(q Queue) bool { return !slices.Contains(q.fixed, p) })
}

// Values returns what the queue and the catalogs name for a column. finished are the values that are declared so, or else those that
// a condition leaves out with <>. others are the rest, with those of waiting rows first.
func (q Queue) Values(column *stats.Column) (others, finished []string) {
	if finished = valuesIn(q.waitingHints, column, query.NotEqual); q.KnowsFinished(column) {
		finished = valuesIn(*q.Finished, column, query.Equal)
	}
	for _, value := range slices.Concat(valuesIn(q.waitingHints, column, query.Equal), defaultOf(column), valuesIn(q.checks, column, query.Equal), column.Labels) {
		if !slices.Contains(finished, value) && !slices.Contains(others, value) {
			others = append(others, value)
		}
	}
	return others, finished
}

// KnowsFinished reports whether a declaration or a library says what a column holds in finished rows.
func (q Queue) KnowsFinished(column *stats.Column) bool {
	return q.Finished != nil && slices.Contains(query.Index{Where: *q.Finished}.Columns(), column)
}

func valuesIn(c query.Condition, column *stats.Column, operators ...query.Operator) (values []string) {
	for _, t := range c.Predicates() {
		if t.Column == column && slices.Contains(operators, t.Operator) && (t.Operator != query.Range || len(t.Values) == 1) {
			values = append(values, t.Values...)
		}
	}
	return values
}

// defaultOf has a column's default if that is a constant. A boolean is written as pg_stats does.
func defaultOf(column *stats.Column) []string {
	value, ok := query.DefaultValue(column)
	switch {
	case !ok:
		return nil
	case column.Category == stats.CategoryBoolean && value != "":
		return []string{value[:1]}
	}
	return []string{value}
}
