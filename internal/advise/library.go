package advise

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
)

// library returns the queue of the costly scan if a known library owns its table, or nil.
func (p poll) library() *queue.Queue {
	queues := p.queues[p.Scan]
	if at := slices.IndexFunc(queues, func(q queue.Queue) bool { return q.Library != nil }); at >= 0 {
		return &queues[at]
	}
	return nil
}

func (p poll) describeLibrary(q *queue.Queue) string {
	return fmt.Sprintf("%s is a table of the library %s. Its migrations do not know of an index that you add, and a newer version may have the cure.",
		quote(p.Table.Name.Name), q.Library.Name)
}

// libraryRemedy returns the library's own cure for the rows that are read, or "". Neither cure deletes a row that is not finished.
func (p poll) libraryRemedy(q *queue.Queue, causes []Cause) string {
	aboutOtherRows := []Code{OldSnapshot, VacuumLag, IndexBloat, InvalidIndex, BacklogSorted}
	if slices.Contains(aboutOtherRows, causes[0].Code) || (p.Index == nil && !p.SeqScan) {
		return ""
	}
	if p.readsFinishedRows(q) {
		if q.Library.Retention == "" {
			return ""
		}
		return fmt.Sprintf("First see how long %s keeps finished rows, since each call reads through all that are kept. Its own setting is %s.",
			q.Library.Name, q.Library.Retention)
	}
	for _, lane := range q.Lanes {
		if !p.maySortBacklog() && p.Scan.Where.HasEqualityOn(lane) && (p.Index == nil || !slices.ContainsFunc(p.Index.SearchKeys(p.Scan), func(key query.Key) bool { return key.SQL == lane.SQL })) {
			return fmt.Sprintf("First count the waiting rows by %[1]s, since each call reads those of every %[1]s. "+
				"If one has many, no %[2]s worker may be taking it: start one for it. Those rows are jobs that have not run, so keep them.", redact(lane.SQL), q.Library.Name)
		}
	}
	return ""
}

// readsFinishedRows reports whether finished rows stay in the table, and the access path does nothing to skip them.
func (p poll) readsFinishedRows(q *queue.Queue) bool {
	if q.Finished == nil || q.Deleted {
		return false
	}
	return p.Index == nil || !q.Finished.Has(func(t *query.Predicate) bool {
		return p.Index.Where.SharesColumn(t) || slices.ContainsFunc(p.Index.SearchKeys(p.Scan), func(key query.Key) bool { return key.SQL == t.Key })
	})
}
