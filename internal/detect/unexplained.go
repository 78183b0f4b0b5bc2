package detect

import "github.com/pgflatline/pgflatline/internal/stats"

// An UnexplainedReason is the likely reason why no statement accounts for a table's reads.
type UnexplainedReason string

// The reasons.
const (
	ReadByCursor      UnexplainedReason = "cursor"
	ReadUntracked     UnexplainedReason = "untracked"
	ReadAndFailed     UnexplainedReason = "failed"
	ReadAndEvicted    UnexplainedReason = "evicted"
	ReadInProcedure   UnexplainedReason = "utility_untracked"
	ReadByReplication UnexplainedReason = "logical_replication"
	ReadUnknown       UnexplainedReason = "unknown"
)

// Describe gives the reason and what to do next.
func (r UnexplainedReason) Describe() string {
	return map[UnexplainedReason]string{
		ReadByCursor: "The likely reason is a poll through a cursor: FETCH touches these pages and returns little. " +
			"Find the DECLARE in pg_stat_statements or pg_stat_activity, and give its query to pgflatline explain.",
		ReadUntracked: "The likely reason is that the statements are not counted, or are hidden from this role: pgflatline check says which.",
		ReadAndFailed: "The likely reason is a statement that fails or times out, which PostgreSQL does not record. " +
			"Find it in the server's log, and give it to pgflatline explain.",
		ReadAndEvicted: "The likely reason is that the statement is evicted from pg_stat_statements before it is read. Raise pg_stat_statements.max.",
		ReadInProcedure: "The likely reason is a CALL, a DO or a cursor, which are not recorded while pg_stat_statements.track_utility is off. " +
			"Turn that on to see the statement.",
		ReadByReplication: "The likely reason is a logical replication worker that has no index to use, and so scans the table for each row that it updates or deletes. " +
			"Give the table the primary key that it has on the publisher, or a unique index that is its REPLICA IDENTITY.",
		ReadUnknown: "The reason is not known. A cursor WITH HOLD is one, since it runs at the commit; an error that a function catches is another. " +
			"Look for the table's name in pg_stat_activity.",
	}[r]
}

// DatabaseEvents are what else happened in a table's database.
type DatabaseEvents struct {
	// CursorPages were touched by fetches that returned little. They explain nothing, since no query is known.
	CursorPages, Rollbacks        float64
	Evicted, Untracked, NoUtility bool
}

func (e DatabaseEvents) add(other DatabaseEvents) DatabaseEvents {
	return DatabaseEvents{
		e.CursorPages + other.CursorPages, e.Rollbacks + other.Rollbacks, e.Evicted || other.Evicted, e.Untracked || other.Untracked, e.NoUtility || other.NoUtility,
	}
}

func (r TableReads) reason(remainder stats.Usage, subscribed bool) UnexplainedReason {
	switch {
	case r.CursorPages >= remainder.Pages()/2:
		return ReadByCursor
	case subscribed && r.Written >= remainder.Calls/4:
		return ReadByReplication
	case r.Untracked:
		return ReadUntracked
	case r.Rollbacks >= remainder.Calls/4:
		return ReadAndFailed
	case r.Evicted:
		return ReadAndEvicted
	case r.NoUtility:
		return ReadInProcedure
	}
	return ReadUnknown
}
