package advise

import (
	"cmp"
	"math"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// These causes are in what the table's indexes lack.

func prefixLike(p poll) *checkResult {
	for _, part := range p.Scan.Where.Conjuncts() {
		t := part.Predicate
		if t == nil || t.Operator != query.Prefix || t.Column == nil || t.Column.Bytewise {
			continue
		}
		onColumn := func(key query.Key) bool { return key.SQL == t.Key }
		searchable := p.findIndex(func(i query.TableIndex) bool { return i.Valid && slices.ContainsFunc(i.SearchKeys(p.Scan), onColumn) })
		if i := p.findIndex(func(i query.TableIndex) bool { return i.Valid && onColumn(i.Keys[0]) }); i != nil && searchable == nil {
			var otherPatterns string
			if isUnknownPattern(t) {
				otherPatterns = " The pattern was not seen: if it starts with a wildcard, no B-tree can be searched for it in any collation."
			}
			return because("%s sorts %s by a collation other than C, so LIKE cannot search it for a prefix.%s %s", quote(i.Name), redact(t.Key), otherPatterns, p.describe())
		}
	}
	return nil
}

func unindexedJoin(p poll) *checkResult {
	// With conditions of its own, the table may be the side that should drive the join.
	if !p.SeqScan || (!p.Scan.Correlated && len(searchingIndex(p.constantNeeds(p.Scan))) > 0) {
		return nil
	}
	for _, t := range p.Scan.Where.Predicates() {
		if t.Operand == query.Joined && t.Operator == query.Equal && len(t.Keys) > 0 &&
			p.findIndex(func(i query.TableIndex) bool {
				return i.Valid && p.Scan.Where.Implies(i.Where) && i.Keys[0].SQL == t.Key
			}) == nil {
			return because("%s is joined by %s, which no index leads with. %s", quote(p.Table.Name.Name), redact(t.Key), p.describe())
		}
	}
	return nil
}

// maySortBacklog reports whether rows are sorted for a LIMIT that seems to be filled in every call. That does not say how many rows match.
func (r *Reading) maySortBacklog() bool {
	s := r.Scan
	return r.Sort && !s.Query.Inner && (s.Limited || s.Fenced) && !s.OneRow && r.Rows >= 1 && math.Abs(r.Rows-cmp.Or(s.Limit, math.Round(r.Rows))) < 0.02
}

// matchingRows is how many rows are known to meet the scan's own conditions.
func (r *Reading) matchingRows() float64 {
	switch {
	case r.Kept >= 0:
		return r.Kept
	case len(r.rowFilter()) == 0:
		return r.Entries
	}
	return r.leastRows(r.Scan.Where)
}

// leastRows is how many rows meet a condition by the statistics, even if each change since took one away.
func (r *Reading) leastRows(c query.Condition) float64 {
	return leastMatching(c)*float64(r.Partition.LiveRows) - float64(r.Partition.ChangedSinceAnalyze)
}

func (r *Reading) sortsBacklog() bool {
	return r.maySortBacklog() && r.matchingRows() >= max(manyRows, pagesPerUsefulRow*r.Rows)
}

func (r *Reading) orderSQL() string {
	return redact(query.Index{Method: "btree", Keys: r.Scan.Order}.KeysSQL())
}

// describeSort is for a sort whose input is of unknown size.
func (r *Reading) describeSort() string {
	if !r.maySortBacklog() {
		return ""
	}
	return " No index has the order " + r.orderSQL() + ", so the rows that match are all read and sorted, whether they are few or many."
}

func backlogSorted(p poll) *checkResult {
	if !p.sortsBacklog() {
		return waitingRowsSorted(p)
	}
	return because("No index has the order %s, so at least %s that match are read and sorted to return %s. %s",
		p.orderSQL(), count(p.matchingRows(), "row"), number(p.Rows), p.describe())
}

// waitingRowsSorted is for an index that finds a backlog, of which an unknown part is due.
func waitingRowsSorted(p poll) *checkResult {
	if !p.maySortBacklog() || p.Kept >= 0 || p.Index == nil || !p.Index.Narrows(p.Scan) || p.Entries-float64(p.Partition.DeadRows) < max(manyRows, pagesPerUsefulRow*p.Rows) ||
		query.And(p.rowFilter()...).Has(func(t *query.Predicate) bool {
			return t.Operator != query.Range || t.Column == nil || t.Column.Category != stats.CategoryTime
		}) {
		return nil
	}
	return because("No index has the order %s, so every waiting row is read, and those that are due are sorted, to return %s. %s", p.orderSQL(), number(p.Rows), p.describe())
}

func partitionsUnindexed(p poll) *checkResult {
	if p.Partition == p.Table || !p.SeqScan || p.betterIndex() != nil {
		return nil
	}
	var scanned, indexed float64
	for _, table := range p.catalog.Family(p.Table) {
		if access := p.Accesses[table.OID]; access.Scans >= leastScans && access.Pages > 0 {
			scanned++
		}
		if table.HasStorage() && slices.ContainsFunc(p.indexes.Of(table), func(i query.TableIndex) bool { return i.Valid && i.NeedsNoFilter(p.Scan) }) {
			indexed++
		}
	}
	return because("Each call reads %s of %s sequentially, %s in all. An index that serves the statement is on %s of them.",
		count(scanned, "partition"), quote(p.Table.Name.Name), count(p.familyPages(p.Table), "page"), number(indexed))
}

func noIndex(p poll) *checkResult {
	if p.Partition != p.Table || !p.SeqScan || (p.betterIndex() != nil && !p.maySortBacklog()) {
		return nil
	}
	if i := p.betterIndex(); i != nil {
		return because("The planner passes over %s, which serves the conditions alone.%s %s", quote(i.Name), p.describeSort(), p.describe())
	}
	by := cmp.Or(p.name(p.rowFilter()...), columnsOf(p.Filter...))
	if by == "" && len(p.Scan.Order) > 0 {
		by = redact(p.Scan.Order[0].SQL)
	}
	return because("No index leads to the rows that the statement asks for (by %s).%s %s", by, p.describeSort(), p.describe())
}

func primaryKeyWalk(p poll) *checkResult {
	if !p.discardsRows() || !p.Index.Primary {
		return nil
	}
	return because("The planner walks the primary key, hoping to meet matching rows early. %s what it meets.%s %s", p.describeRejection(), p.describeEstimate(), p.describe())
}

func (r *Reading) describeRejection() string {
	filter := r.name(r.rowFilter()...)
	switch {
	case filter == "" && r.Scan.Joined:
		return "A join or a subquery rejects"
	case filter == "":
		return "The rest of the statement discards"
	case r.Scan.Joined && !r.Scan.Correlated:
		return "The filter on " + filter + ", or else a join or a subquery, rejects"
	}
	return "The filter on " + filter + " rejects"
}

func rowsFiltered(p poll) *checkResult {
	if !p.discardsRows() || p.Index.Primary {
		return nil
	}
	return because("%s the rows that %s finds, once each is fetched.%s%s %s",
		p.describeRejection(), quote(p.Index.Name), p.describeSort(), p.describeEstimate(), p.describe())
}

// skippedKey returns the position of the index's first key that keeps a later one from narrowing the search, or -1.
func (r *Reading) skippedKey() int {
	if r.Index == nil || r.Index.Method != "btree" || r.discardsRows() {
		return -1
	}
	gap := slices.IndexFunc(r.Index.Keys, func(key query.Key) bool { return !r.Scan.Where.HasEqualityOn(key) })
	if gap < 0 || !r.Scan.Where.Bounds(r.Index.Keys[gap+1:]...) {
		return -1
	}
	return gap
}

func (r *Reading) describeSkippedKey(effect string) *checkResult {
	return because("%s is on %s, and the query gives no single value for %s, so %s. The index has %s, and each call reads %s.", quote(r.Index.Name),
		redact(r.Index.KeysSQL()), redact(r.Index.Keys[r.skippedKey()].SQL), effect, count(float64(r.Index.Pages), "page"), number(min(r.IndexPages, r.Pages)))
}

func leadingColumnSkipped(p poll) *checkResult {
	if p.skippedKey() != 0 {
		return nil
	}
	return p.describeSkippedKey("the index is read end to end")
}

func middleColumnSkipped(p poll) *checkResult {
	if p.skippedKey() < 1 {
		return nil
	}
	return p.describeSkippedKey("the keys after it narrow nothing")
}

func scanPerOrBranch(p poll) *checkResult {
	for _, part := range p.Scan.Where.Conjuncts() {
		if len(part.Any) > 1 && p.Scans >= 1.5 && p.skippedKey() >= 0 && part.Bounds(p.Index.Keys...) {
			return because("Each of the %d branches of the OR reads the index again: %s per call.", len(part.Any), count(math.Round(p.Scans), "scan"))
		}
	}
	return nil
}

func backlogNotWanted(p poll) *checkResult {
	state, live := p.constantNeeds(p.Scan).predicate, float64(p.Partition.LiveRows)
	var waiting float64
	if p.Index != nil && !p.Index.Where.IsTrue() && p.Index.Where.Implies(state) {
		// The catalog's count is as old as the last vacuum or analyze.
		waiting = max(float64(p.Index.Rows-p.Partition.ChangedSinceAnalyze), p.Fetched/max(p.Scans, 1))
	} else if p.SeqScan {
		waiting = p.leastRows(state)
	}
	rejecting := slices.DeleteFunc(slices.Clone(p.Filter), state.Implies)
	if state.IsTrue() || p.returnsRows() || waiting < max(10*manyRows, 0.1*live) || len(rejecting) == 0 || !p.isWholeState(state) {
		return nil
	}
	return because("About %s have %s, and the filter on %s rejects them only after they are read.", count(waiting, "row"), p.name(state), p.name(rejecting...))
}

// isWholeState reports whether the rows that meet a condition are known to be waiting. A flag such as deleted_at IS NULL
// is true of finished rows too, if another of the poll's conditions excludes those.
func (p poll) isWholeState(state query.Condition) bool {
	return !slices.ContainsFunc(p.queues[p.Scan], func(q queue.Queue) bool {
		return q.Fit < queue.Strong || p.Scan.Where.Has(func(t *query.Predicate) bool { return q.ExcludesFinished(t) && !state.SharesColumn(t) })
	})
}
