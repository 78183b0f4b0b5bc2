package advise

import (
	"cmp"
	"slices"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
)

// These causes are in the way that the query is written.

const changeTheQuery = "Only a change to the query helps. "

func needsItsRows(p poll) *checkResult {
	s, cache := p.Scan, "No index cures this. Run it less often, cache its result, "
	if s != nil && s.Aggregated {
		cache = "An index helps only through an index-only scan, which needs every column that is read, and a vacuumed table. " +
			"Otherwise run it less often, cache its result, "
	}
	history, done := p.needsWholeHistory()
	switch {
	case p.Rows >= 2 && p.Pages <= pagesPerUsefulRow*p.Rows && (s == nil || !s.Limited):
		return because("The statement touches %s for %s, so its pages go on the result itself.", count(p.Pages, "page"), count(p.Rows, "row")).
			advising("No index cures this. Ask for fewer rows at a time, or less often.").withoutTrials()
	case s == nil || s.Incomplete || s.Fenced:
	case history != nil:
		return because("Only the lack of a match in %s says which rows of %s are wanted, so each of them must be read and looked up there, "+
			"although the join key has an index. %s", quote(done.Table.Name.Name), quote(history.Table.Name.Name), p.describe()).
			advising("Run it less often, or mark finished rows in " + quote(history.Table.Name.Name) + " itself.")
	case s.Aggregated && !s.Where.IsTrue() && leastMatching(s.Where) >= 0.2 && !p.countLacksIndex():
		return because("The statement adds up at least %s of the table's rows. %s", human.Percent(leastMatching(s.Where)), p.describe()).
			advising(cache + "or keep a running total.")
	case s.Where.IsTrue() && !p.Sort:
		f := because("The statement has no condition of its own on %s. %s", quote(p.Table.Name.Name), p.describe()).
			advising(cache + "keep a running total, or mark finished rows in this table itself.")
		if f.noIndexHelps = len(p.OtherScans) == 0; s.Joined {
			f.Evidence += " Only a join or a subquery says which rows are wanted, so each of them must be read and looked up there."
		}
		return f
	}
	return nil
}

// countLacksIndex reports whether a new index could give a count from its entries alone, however many rows match.
func (p poll) countLacksIndex() bool {
	s := p.Scan
	return s.CountsRows && !s.Joined && p.betterIndex() == nil && !p.indexLeavesNoFilter() &&
		slices.ContainsFunc(searchingIndex(p.constantNeeds(s)), func(i query.Index) bool { return i.NeedsNoFilter(s) })
}

// needsWholeHistory returns the sides of an anti-join over all history if no better plan or index could spare it a row, or else nil.
func (p poll) needsWholeHistory() (history, done *query.Scan) {
	history, done = p.antiJoinOverHistory()
	if history == nil || (p.Scan != history && p.Scan != done) || history.Incomplete || history.Fenced || p.planForced() || p.maySortBacklog() {
		return nil, nil
	}
	joinKeys := done.Where.KeepOnly(func(t *query.Predicate) bool { return t.Partner == history })
	keyIndexed := slices.ContainsFunc(p.indexesFor(done), func(i query.TableIndex) bool {
		return i.Valid && done.Where.Implies(i.Where) && joinKeys.HasEqualityOn(i.Keys[0])
	})
	// Another condition may be what rejects the rows, unless an index in use applies it already.
	unapplied := history.Where.Has(func(t *query.Predicate) bool {
		return t.Partner != done && !slices.ContainsFunc(p.indexesFor(history), func(i query.TableIndex) bool {
			return t.Operator == query.Equal && p.Accesses[i.OID].Scans >= leastScans && query.Condition{Predicate: t}.Bounds(i.SearchKeys(history)...)
		})
	})
	if !keyIndexed || unapplied {
		return nil, nil
	}
	return history, done
}

// leastMatching is the least share of the rows that pass a condition by the columns' statistics, however they are correlated.
func leastMatching(c query.Condition) (share float64) {
	switch t := c.Predicate; {
	case len(c.Any) > 0:
		for _, branch := range c.Any {
			share = max(share, leastMatching(branch))
		}
	case t == nil:
		share = 1
		for _, part := range c.All {
			share -= 1 - leastMatching(part)
		}
	case t.Column == nil || t.Column.Stats == nil:
	case t.Operator == query.IsNull:
		share = t.Column.Stats.NullShare
	case t.Operator == query.NotNull:
		share = 1 - t.Column.Stats.NullShare
	case t.Operand <= query.Bound:
		for value, frequency := range t.Column.Stats.Common {
			if t.Accepts(value) {
				share += frequency
			}
		}
	}
	return max(share, 0)
}

func isWrapped(t *query.Predicate) bool {
	return t.Key != "" && t.Column == nil && t.Operator != query.Other && len(t.Columns) == 1
}

func wrappedColumn(p poll) (found *checkResult) {
	hasState := !p.Scan.Where.KeepOnly(func(t *query.Predicate) bool { return !isWrapped(t) && p.isConstantState(p.Scan, t) }).IsTrue()
	var remedy fix.Candidate
	indexed := false
	for _, t := range p.Scan.Where.Predicates() {
		if !isWrapped(t) || p.findIndex(func(i query.TableIndex) bool { return i.Valid && i.Keys[0].SQL == t.Key }) != nil {
			continue
		}
		hidden := p.findIndex(func(i query.TableIndex) bool {
			next := len(i.SearchKeys(p.Scan))
			return i.Valid && ((next < len(i.Keys) && i.Keys[next].Column == t.Columns[0]) || (p.passesOver(i) && i.Where.SharesColumn(t)))
		})
		// Beside a condition that needs an index of its own, a wrapped column is only a filter.
		filter := t.Rewrite == nil && hasState && (hidden == nil || len(hidden.FilterQuals(p.Scan)) > 1 || (len(t.Keys) == 0 && !hidden.NeedsNoFilter(p.Scan)))
		if filter || (hidden == nil && len(t.Keys) > 0) {
			continue
		}
		unusable := "no index on it can"
		if hidden != nil {
			unusable = quote(hidden.Name) + " cannot"
		}
		found = cmp.Or(found, because("The statement compares %s, not the column %s itself, so %s be used. %s", redact(t.Key), quote(t.Columns[0].Name), unusable, p.describe()))
		switch {
		case t.Rewrite != nil && !p.Scan.Query.Inner:
			remedy.Rewrites, indexed = append(remedy.Rewrites, t.Rewrite), indexed || hidden != nil
		case len(t.Keys) == 0:
			remedy.Advice = []string{changeTheQuery + "Compare the column itself, and move the cast or function to the other side: " +
				"a day becomes a range of times, and a JSON field is compared as text. An index on the expression is impossible, or could make an INSERT fail."}
		}
	}
	if len(remedy.Rewrites)+len(remedy.Advice) == 0 {
		return found
	}
	if !indexed && len(remedy.Rewrites) > 0 {
		remedy = remedy.With(p.indexAfter(remedy.Rewrites))
	}
	return found.curedBy(remedy)
}

// indexAfter returns the index that the statement needs once it is rewritten.
func (p poll) indexAfter(rewrites []*query.Rewrite) (index fix.Candidate) {
	e, err := p.Evidence, error(nil)
	if e.Statement, err = p.Statement.Rewritten(rewrites); err != nil {
		return index
	}
	e.Copy = nil
	after := poll{Reading: Read(e), values: p.values}
	if after.queues, err = queue.OfEach(e.Statement, e.Declarations); err != nil {
		return index
	}
	canonical, _ := after.canonicalIndex()
	return *cmp.Or(canonical, &index)
}

func volatileValue(p poll) *checkResult {
	for _, part := range p.Scan.Where.Conjuncts() {
		t := part.Predicate
		if t == nil || t.Operand != query.Volatile || t.Key == "" || t.Operator == query.Other {
			continue
		}
		// The comparison is to blame if nothing else could narrow the search, or if an index is waiting for it.
		waiting := p.findIndex(func(i query.TableIndex) bool {
			n := len(i.SearchKeys(p.Scan))
			return i.Valid && p.Scan.Where.Implies(i.Where) && n < len(i.Keys) && i.Keys[n].SQL == t.Key && len(i.FilterQuals(p.Scan)) == 0
		})
		if waiting != nil || len(searchingIndex(p.constantNeeds(p.Scan))) == 0 {
			return because("%s is compared with a volatile function, which is called again for every row, so no index can be searched by it. %s", redact(t.Key), p.describe()).
				advising(changeTheQuery + "Use now() or statement_timestamp() for clock_timestamp(), or put the call in a subquery of its own: (SELECT f()).")
		}
	}
	return nil
}

func fencedCondition(p poll) *checkResult {
	if s := p.Scan; !s.Fenced || !s.Where.IsTrue() || (len(s.Order) > 0 && s.Limited) {
		return nil
	}
	return because("The conditions on the rows of %s stand outside a materialized CTE, a grouping or a LIMIT, or in a WHEN of MERGE, "+
		"so the server applies them only after reading the table. %s", quote(p.Table.Name.Name), p.describe()).
		advising(changeTheQuery + "Move the conditions into the query that reads the table.").withoutTrials()
}

func limitWithoutOrder(p poll) *checkResult {
	i := p.betterIndex()
	if !p.SeqScan || !p.Scan.Limited || len(p.Scan.Order) > 0 || i == nil || i.Method != "btree" || p.staleStatistics() {
		return nil
	}
	// The index gives its rows in the order of the first key that has more than one value.
	at := slices.IndexFunc(i.Keys, func(key query.Key) bool { return !p.Scan.Where.HasEqualityOn(key) })
	if at < 0 {
		return nil
	}
	f := because("%s serves the statement, but the planner expects to meet enough rows early in the table, and meets none.%s %s", quote(i.Name), p.describeEstimate(), p.describe()).
		advising("Only a change to the query helps for certain. With ORDER BY " + redact(i.Keys[at].SQL) + " and a LIMIT, or min() in place of EXISTS, the planner reads the index. It needs no new one.")
	if rewrite := p.Scan.OrderBy(i.Keys[at]); rewrite != nil && !p.Scan.Query.Inner {
		f.remedy.Rewrites = []*query.Rewrite{rewrite}
	}
	return f
}

func joinRejectsBacklog(p poll) *checkResult {
	s, kept := p.Scan, p.Kept
	if !s.Joined || s.Correlated || s.Aggregated || !p.discardsRows() || !p.Index.Narrows(s) {
		return nil
	}
	if kept < 0 && len(p.Filter) == 0 {
		kept = p.Fetched
	}
	if kept < max(manyRows, pagesPerUsefulRow*p.Rows) || (len(s.Order) > 0 && !p.Index.NeedsNoSort(s) && p.returnsRows()) {
		return nil
	}
	return because("%s of %s meet the statement's own conditions, and its join or subquery then rejects them. %s", count(kept, "row"), quote(p.Table.Name.Name), p.describe()).
		advising(changeTheQuery + "First find the keys that the other side accepts, and then look for rows with each of those keys in a LATERAL subquery with its own LIMIT.")
}
