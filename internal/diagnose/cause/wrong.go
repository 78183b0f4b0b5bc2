package cause

import (
	"math"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/diagnose/shape"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const maxShownBytes = 200

func redact(sql string) string { return sqltext.Redact(sql, maxShownBytes) }

// wrongIndex covers a statement that has no index fit for it, or does not use the one that it has.
func (c *casework) wrongIndex() {
	fitting := c.firstIndex(func(i *index) bool { return i.Valid && c.wants.covers(i) })
	inUse := c.driver != nil && c.wants.covers(c.driver)
	if c.hasDeadRows() && (inUse || c.hot.DeadRows > c.hot.LiveRows) && (c.driver == nil || c.Accesses[c.driver.OID].Fetched < float64(c.hot.DeadRows)) {
		if c.blameDeadRows(); inUse {
			return
		}
	}
	ordered := len(c.scan.Order) == 0 || c.firstIndex(func(i *index) bool { return i.Valid && c.amountsTo(i, c.scan.Order[:1]) }) != nil
	if ordered && !slices.ContainsFunc(c.scan.Where.Tests(), func(t *shape.Test) bool { return len(t.Columns) > 0 }) {
		c.blame(NeedsItsRows, "It has no condition on this table. %s", c.describeAccess())
		c.Fixes = append(c.Fixes, Fix{Advice: []string{"No index cures this. Run it less often, cache its result, keep a running total, or mark finished rows in this table itself."}})
		return
	}

	before := len(c.Causes)
	c.blameAccess(fitting)
	explained := len(c.Causes) > before || slices.ContainsFunc(c.Causes, func(cause Cause) bool { return cause.Code == WrappedColumn })
	var analyze []string
	// Fresh statistics would not help a plan that is made without knowing the state.
	if walks := explained && c.driver != nil && c.driver.Primary; (walks || (fitting != nil && !inUse)) && !c.stateIsParameter() {
		analyze = c.staleStatistics()
	}
	fixes := c.indexFixes(analyze)
	for i := range fixes {
		fixes[i].Tentative = fixes[i].Tentative || !explained
	}
	if analyze != nil && (len(fixes) == 0 || fixes[0].Tentative) {
		fixes = slices.Insert(fixes, 0, Fix{SQL: analyze})
	}
	c.Fixes = append(fixes, c.Fixes...)
	c.NeedsValues = c.NeedsValues || c.valuesUnknown()
	if len(c.Causes) == 0 {
		c.blame(Unknown, "%s Nothing in the catalogs says why.", c.describeAccess())
	}
}

func (c *casework) blameAccess(fitting *index) {
	switch {
	case c.sequential() && fitting == nil:
		c.blameMissingIndex()
	case c.driver == nil || !c.driver.BTree:
	case c.Accesses[c.driver.OID].Tuples >= max(manyPages, productivePagesPerRow*c.Rows) && c.Accesses[c.hot.OID].Pages > c.Accesses[c.driver.OID].Pages/2:
		c.blameWalk()
	default:
		c.blameSkippedColumn()
	}
	if c.valuesUnknown() || fitting != nil || len(c.Causes) == 0 {
		return
	}
	if i := c.firstIndex(func(i *index) bool { return c.idle(i) && i.Predicate != "" && c.wants.aboutState(i) }); i != nil {
		c.blame(PartialNotImplied, "The partial index %s holds only the rows where %s, and the query's conditions do not imply that.", quote(i.Name), redact(i.Predicate))
	}
}

func (c *casework) blameMissingIndex() {
	var scanned, served float64
	for _, table := range c.family(c.Table) {
		if c.Accesses[table.OID].Scans >= leastScans && c.Accesses[table.OID].Pages > 0 {
			scanned++
		}
		if table.HasStorage() && slices.ContainsFunc(c.indexesOf(table), func(i *index) bool { return i.Valid && c.wants.covers(i) }) {
			served++
		}
	}
	switch {
	case c.hot != c.Table:
		c.blame(PartitionsUnindexed, "A call reads %s of %s sequentially, %s in all. An index that suits it is on %s of them.",
			count(scanned, "partition"), quote(c.Table.Name.Name), count(c.familyPages(c.Table), "page"), number(served))
	case len(c.Causes) == 0 || c.Causes[0].Code != WrappedColumn:
		c.blame(NoIndex, "No index leads to the rows that it asks for (by %s). %s", c.testedColumns(), c.describeAccess())
	}
}

func (c *casework) testedColumns() string {
	var columns []string
	for _, t := range c.scan.Where.Tests() {
		for _, column := range t.Columns {
			if !slices.Contains(columns, quote(column)) {
				columns = append(columns, quote(column))
			}
		}
	}
	for _, key := range c.scan.Order {
		if len(columns) == 0 {
			columns = append(columns, redact(key.Expression))
		}
	}
	return strings.Join(columns, ", ")
}

func (c *casework) blameWalk() {
	if c.driver.Primary {
		c.blame(PrimaryKeyWalk, "It walks the primary key, hoping to meet matching rows early, and throws away what it meets. %s", c.describeAccess())
		return
	}
	c.blame(RowsFiltered, "%s also holds the rows that it does not want, so each is fetched and thrown away. %s", quote(c.driver.Name), c.describeAccess())
}

func (c *casework) blameSkippedColumn() {
	keys, access := c.driver.keys, c.Accesses[c.driver.OID]
	gap := slices.IndexFunc(keys, func(key string) bool { return !narrows(c.scan.Where, key) })
	if gap < 0 || !slices.ContainsFunc(keys[gap:], func(key string) bool { return narrows(c.scan.Where, key) }) {
		return
	}
	name, definition := quote(c.driver.Name), redact(strings.Join(keys, ", "))
	if gap == 0 {
		c.blame(LeadingColumnSkipped, "%s is on (%s), and the query does not name %s, so it is read end to end: %s a call, of an index of %s.",
			name, definition, redact(keys[0]), count(min(access.Pages, c.Pages), "page"), number(float64(c.driver.Pages)))
	} else {
		c.blame(MiddleColumnSkipped, "%s is on (%s), and the query does not name %s, so the keys after it narrow nothing: %s a call, of an index of %s.",
			name, definition, redact(keys[gap]), count(min(access.Pages, c.Pages), "page"), number(float64(c.driver.Pages)))
	}
	for _, part := range c.scan.Where.Conjuncts() {
		if len(part.Any) > 1 && access.Scans >= 1.5 && slices.ContainsFunc(keys, func(key string) bool { return narrows(part, key) }) {
			c.blame(ScanPerOrBranch, "Each of the %d branches of its OR reads the index again: %s a call.", len(part.Any), count(math.Round(access.Scans), "scan"))
			return
		}
	}
}

// indexFixes returns the indexes worth building, leaving out any that the table already has.
func (c *casework) indexFixes(after []string) []Fix {
	sets := c.wants.keySets()
	if len(sets) == 0 && !c.wants.state.IsTrue() {
		sets = append(sets, plain(quote(c.wants.state.Tests()[0].Columns[0])))
	}
	if len(c.scan.Order) > 0 && len(sets) == 0 && len(c.scan.Where.Tests()) == 0 {
		sets = append(sets, c.scan.Order)
	}
	// With a state that cannot go into the predicate, the index would hold the finished rows too.
	if c.wants.state.IsTrue() && len(c.wants.stateTests) > 0 && c.valuesUnknown() {
		return nil
	}
	var fixes []Fix
	for _, keys := range sets {
		if slices.ContainsFunc(c.indexes, func(i *index) bool { return i.Valid && c.amountsTo(i, keys) }) {
			continue
		}
		fix := c.createIndex(keys)
		fix.SQL = append(fix.SQL, after...)
		c.revealState(&fix)
		fix.Tentative = c.scan.Sums || len(fixes) > 0
		fixes = append(fixes, fix)
	}
	if len(fixes) > 0 {
		c.Upkeep = append(c.Upkeep, c.upkeep()...)
	}
	return fixes
}

// amountsTo reports whether an index has the given keys first, and no more rows than the state needs.
func (c *casework) amountsTo(i *index, keys []shape.SortKey) bool {
	return len(i.keys) >= len(keys) && c.wants.where.Implies(i.predicate) && (c.wants.state.IsTrue() || c.wants.aboutState(i)) &&
		slices.EqualFunc(i.keys[:len(keys)], keys, func(have string, want shape.SortKey) bool { return shape.SameKey(have, want.Expression) })
}

func (c *casework) upkeep() []string {
	notes := []string{"If a concurrent build fails it leaves an invalid index, which slows writes and serves no query. Drop it and try again."}
	if c.wants.state.IsTrue() {
		return notes
	}
	notes = append(notes, "Purge finished rows, and have the poller back off when it finds nothing.")
	if c.scan.Locks && !c.scan.SkipLocked {
		notes = append(notes, "With several pollers, add SKIP LOCKED so that they do not queue behind one another.")
	}
	return notes
}

func (c *casework) children(parent *postgres.Relation) []*postgres.Relation {
	return slices.DeleteFunc(slices.Clone(c.Relations), func(r *postgres.Relation) bool { return r.Parent != parent.OID })
}
