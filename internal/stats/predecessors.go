package stats

import "slices"

// Predecessors are the last counters of the indexes that left a table as another became valid.
// If that was REINDEX CONCURRENTLY, the new index is given those of one of them: at once from PostgreSQL 15, and before that when the command ends.
type Predecessors []IndexBlocks

// TakeCopy returns before with a predecessor's counters added, if the step from before to now has them all. Of several, it takes the largest.
// The rest of the step stays the index's own work, since it may have replaced another without a copy.
func (p *Predecessors) TakeCopy(before, now IndexBlocks) (withCopy IndexBlocks, copied bool) {
	taken := -1
	for n, old := range *p {
		sum := before
		sum.Blocks, sum.Scans = before.Add(old.Blocks), before.Scans+old.Scans
		sum.TuplesRead, sum.TuplesFetched = before.TuplesRead+old.TuplesRead, before.TuplesFetched+old.TuplesFetched
		if now.hasReached(sum) && sum.Pages() > max(before.Pages(), withCopy.Pages()) {
			withCopy, taken = sum, n
		}
	}
	if taken < 0 {
		return before, false
	}
	*p = slices.Delete(slices.Clone(*p), taken, taken+1) // siblings share the list
	return withCopy, true
}

func (i IndexBlocks) hasReached(other IndexBlocks) bool {
	return i.Hit >= other.Hit && i.Pages() >= other.Pages() && i.Scans >= other.Scans && i.TuplesRead >= other.TuplesRead && i.TuplesFetched >= other.TuplesFetched
}
