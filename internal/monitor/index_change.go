package monitor

import (
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// An IndexChange is a change to an index of a queue's or a finding's table, and what it did to the table's statements.
type IndexChange struct {
	// TableName is the topmost parent's. Like changes to its partitions' indexes count as one.
	TableName
	Index string
	Kind  detect.ChangeKind
	// At is the first collection that saw it.
	At time.Time
	// Outcome is empty until some statement has run often enough, and if the change cannot be told from another.
	Outcome detect.Outcome
	// Hurting is set while a statement that it hurt is still that costly.
	Hurting bool
	// Statements are those that it hurt, those that it helped, and then the busiest.
	Statements []ChangedStatement
	// Note says why it has no outcome, or why a new index did not help and what to do next.
	Note string
	// Undo takes the change back. It is empty if nothing can, or if its definition is not known. UndoNote then says what to do.
	Undo     []string
	UndoNote string
	// These are what the statements that it helped now save, at their present rate of calls.
	SavedPagesPerSecond, SavedCores float64
}

// A ChangedStatement is one entry's work before and after an IndexChange.
type ChangedStatement struct {
	stats.StatementKey
	RoleName      string
	Text          Text
	Before, After stats.Usage
	// Outcome is empty if it has not run often enough since, or if its cost has changed for another reason.
	Outcome detect.Outcome
}

// A ChangeBefore is the change with which a finding began, and the finding's statement on both sides of it.
type ChangeBefore struct {
	IndexChange
	Statement ChangedStatement
}
