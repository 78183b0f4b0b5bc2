package queue

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
)

// PollHas reports whether the scan that the queue was read from has a predicate that matches.
func (q Queue) PollHas(matches func(*query.Predicate, Role) bool) bool {
	for p, role := range q.roles {
		if matches(p, role) {
			return true
		}
	}
	return false
}

// Wanted returns what a scan, from which the queue was read, asks of a row in every call. Unlike Waiting
// it has the flags, and so leaves out a row that is never taken, such as one that has used up its attempts.
func (q Queue) Wanted(scan *query.Scan) query.Condition {
	return scan.Where.KeepOnly(func(p *query.Predicate) bool { return q.ExcludesFinished(p) || slices.Contains(q.fixed, p) })
}
