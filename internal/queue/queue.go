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

// A Queue is one reading of a table as a queue.
type Queue struct {
	Table *stats.Relation
	// Waiting is true of the rows that have yet to be taken, due or not.
	Waiting query.Condition
	// Finished is set only by a declaration or a library, since rows that do not wait include the running ones.
	Finished *query.Condition
	// Deleted is set if finished rows are known not to stay in the table.
	Deleted bool
	// Due is nil if a row is due as soon as it is made.
	Due *query.Key
	// Selectors are the keys by which a poll picks its own rows, such as a queue's name.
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

	roles map[*query.Predicate]Role
}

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

// Of returns the readings of a scan's table that fit the evidence, the likeliest first. There is at least one.
func Of(scan *query.Scan, catalog *stats.Catalog, declarations []Declaration) ([]Queue, error) {
	known, err := Known(scan.Table, catalog, declarations)
	if err != nil {
		return nil, err
	}
	return infer(scan, catalog, known), nil
}

// IsFixed reports whether a predicate can be that of a partial index: it is a state or a flag in every reading, with a known value.
func IsFixed(queues []Queue, p *query.Predicate) bool {
	return p.Immutable && !slices.ContainsFunc(queues, func(q Queue) bool { return q.Role(p) != State && q.Role(p) != Flag })
}
