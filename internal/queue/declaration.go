package queue

import (
	"time"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A Declaration is an entry of the queues file. What it leaves out is a library's, or inferred.
type Declaration struct {
	// Table without a schema stands for that table in every schema, and an empty Database for every database.
	Table    sqltext.Name
	Database string
	// NotQueue is "queue: false".
	NotQueue bool
	// Waiting may be the word EveryRow, and Finished the word Deleted.
	Waiting, Finished, Due Expression
	Lanes                  []Expression
	MaxAge                 time.Duration
	// Backlogs is nil if it was left out, and empty if none occurs.
	Backlogs []Backlog
}

// An Expression is SQL on a table's columns. At is its file and line.
type Expression struct{ SQL, At string }

// Words that stand for a condition.
const (
	EveryRow = "true"    // all rows wait
	Deleted  = "deleted" // finished rows do not stay
)

// A Backlog is a way in which many rows come to wait.
type Backlog string

// The backlogs.
const (
	FutureBacklog    Backlog = "future"
	OtherLaneBacklog Backlog = "other_lane"
	DueBacklog       Backlog = "due"
)

// Backlogs are all that there are.
var Backlogs = []Backlog{FutureBacklog, OtherLaneBacklog, DueBacklog}
