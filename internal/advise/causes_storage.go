package advise

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// These causes are in the state of the table and its indexes: dead rows, bloat and failed builds.

// ManyDeadRows is the least that could explain a hundred pages.
const ManyDeadRows = 1000

// liveRows is at least what one scan fetches, because n_live_tup can be far too low behind an old snapshot.
func (r *Reading) liveRows() float64 {
	return max(float64(r.Partition.LiveRows), r.Fetched/max(r.Scans, 1))
}

// scansForWantOfIndex reports whether a sequential scan has conditions or an order that no index serves.
func (r *Reading) scansForWantOfIndex() bool {
	return r.SeqScan && r.Scan != nil && r.betterIndex() == nil && (len(r.rowFilter()) > 0 || (r.Sort && r.Scan.Limited))
}

// readsDeadRows reports whether dead rows add to the pages, and whether the statement would be cheap without them.
func (r *Reading) readsDeadRows() (reads, only bool) {
	const manyPages = 100
	dead, live := float64(r.Partition.DeadRows), r.liveRows()
	switch {
	case dead < ManyDeadRows:
		return false, false
	case dead > live && r.Pages*live/(live+dead) < manyPages:
		return true, !r.scansForWantOfIndex() // VACUUM rarely shortens a table that is being written
	case r.Scan == nil || r.Index == nil:
		return dead > live, false
	}
	switch {
	case r.passesDeadEntries():
		return true, r.Pages*r.Fetched/r.Entries < manyPages && r.IndexPages <= lookUpPages+r.Entries/leastEntriesPerPage
	case r.Fetched >= max(manyRows, 0.9*r.Entries) && r.TablePages >= r.IndexPages:
		return false, false // the entries lead to live rows
	}
	fewLive := r.Fetched < dead
	// A partial index holds few live rows, so that fewer dead ones fill it.
	rightIndex := r.Index.Narrows(r.Scan) && dead > float64(r.Index.Rows)/4 && (len(r.Filter) == 0 || r.Fetched < manyRows)
	return fewLive && (rightIndex || dead > live), fewLive && rightIndex && !r.reproduced()
}

// leastEntriesPerPage is what an index's pages hold if the scan returns their entries, rather than skipping them.
const leastEntriesPerPage = 10

// passesDeadEntries reports whether most of the entries that are read lead to no live row, however few those are beside the table's history.
func (r *Reading) passesDeadEntries() bool {
	unfetched := r.Entries - r.Fetched
	if unfetched < max(ManyDeadRows/2, r.Entries/2) || float64(r.Partition.DeadRows) < unfetched/max(r.Scans, 1)/2 {
		return false
	}
	// A bitmap scan and an index-only scan count no fetches either, so something else must show that the rows are not live.
	s := r.Scan
	inOrder := s.Limited && r.Index.NeedsNoSort(s)
	wouldBeReturned := len(r.rowFilter()) == 0 && !s.Joined && !s.Aggregated && !s.Fenced && (inOrder || !r.returnsRows())
	return wouldBeReturned || (inOrder && r.Index.Narrows(s) && r.TablePages > r.IndexPages && float64(r.Partition.DeadRows) >= 0.9*unfetched)
}

// deadRowsHolder returns the holder that keeps the dead rows, if one does.
func (r *Reading) deadRowsHolder() *stats.XminHolder {
	holder := stats.OldestHolder(r.Holders)
	if holder == nil || r.Index == nil {
		return holder
	}
	// A scan marks the index entries of rows that nobody can see, and then skips them. If it still passes them all, somebody can.
	began := r.Now.Add(-time.Duration(holder.Seconds * float64(time.Second)))
	if r.Entries-r.Fetched < ManyDeadRows/10 && (holder.Seconds == 0 || r.Partition.LastVacuum.Before(began)) {
		return nil
	}
	return holder
}

func (r *Reading) deadRows(only bool, why string, remedy fix.Candidate) *checkResult {
	table := r.Partition
	f := because("%s has %s and %s. %s. %s", quote(table.Name.Name), count(float64(table.DeadRows), "dead row"), count(r.liveRows(), "live one"), why, r.describe())
	if r.Scan != nil && r.Index != nil && r.passesDeadEntries() {
		f.Evidence += fmt.Sprintf(" Of those entries, %s lead to a live row.", number(r.Fetched))
	}
	if remedy.Vacuum = table; only {
		remedy.Advice[0] = "No index cures this. " + remedy.Advice[0]
	}
	f.remedy, f.sufficient, f.noIndexHelps = &remedy, only, only
	return f
}

func oldSnapshot(p poll) *checkResult {
	reads, only := p.readsDeadRows()
	holder := p.deadRowsHolder()
	if !reads || holder == nil {
		return nil
	}
	who, release := DescribeHolder(*holder, p.Roles)
	what := "the snapshot of " + who
	if holder.Kind == stats.HolderBackend {
		what = who
	}
	return p.deadRows(only, fmt.Sprintf("Vacuum cannot remove them while %s holds a snapshot that is %s old", who, count(float64(holder.Transactions), "transaction")), fix.Candidate{
		Advice: []string{"First end " + what + ", once you know what it is doing: " + release},
		Upkeep: []string{"Set idle_in_transaction_session_timeout, and keep long reports off this server."},
	})
}

func vacuumLag(p poll) *checkResult {
	reads, only := p.readsDeadRows()
	if !reads || p.deadRowsHolder() != nil {
		return nil
	}
	last := "The table has not been vacuumed since its counters began"
	if at := p.Partition.LastVacuum; !at.IsZero() {
		last = "The table was last vacuumed " + human.Seconds(max(p.Now.Sub(at).Seconds(), 0)) + " ago"
	}
	settings := []fix.Setting{{Name: "autovacuum_vacuum_scale_factor", Value: "0"}, {Name: "autovacuum_vacuum_threshold", Value: "1000"}}
	if p.Partition.AutovacuumOff {
		last, settings = last+", and autovacuum is off for it", append(settings, fix.Setting{Name: "autovacuum_enabled", Value: "on"})
	}
	return p.deadRows(only, last, fix.Candidate{StorageParameters: settings, Advice: []string{"Vacuum the table, and have autovacuum come sooner."}})
}

// conflictSlot is the server's own from PostgreSQL 19, and cannot be dropped.
const conflictSlot = "pg_conflict_detection"

// DescribeHolder says who holds a snapshot, and how to make it let go.
func DescribeHolder(h stats.XminHolder, roles map[stats.OID]string) (who, release string) {
	details := "role " + quote(roles[h.Role])
	if h.Application != "" {
		details += ", application " + sqltext.QuoteLiteral(h.Application)
	}
	if h.Seconds > 0 {
		details += ", open for " + human.Seconds(h.Seconds)
	}
	switch h.Kind {
	case stats.HolderSlot:
		if h.Name == conflictSlot {
			return "replication slot " + quote(h.Name), "let the subscriptions that have retain_dead_tuples catch up, or turn that option off: the server keeps this slot for them."
		}
		return "replication slot " + quote(h.Name),
			"end the long query on its standby or, if the slot is abandoned, SELECT pg_drop_replication_slot(" + sqltext.QuoteLiteral(h.Name) + ");"
	case stats.HolderStandby:
		return "the standby behind process " + h.Name, "end the long query there, or turn its hot_standby_feedback off."
	case stats.HolderPrepared:
		return "a prepared transaction (" + details + ")", "COMMIT PREPARED or ROLLBACK PREPARED " + sqltext.QuoteLiteral(h.Name) + ";"
	}
	return "process " + h.Name + " (" + details + ")", "have it commit or, as a last resort, SELECT pg_terminate_backend(" + h.Name + ");"
}

func indexBloat(p poll) *checkResult {
	const leastBloat, pageBytes = 5, 8192
	i := p.Index
	if i == nil || i.Method != "btree" || p.IndexPages < p.Pages/2 || i.Rows < 0 {
		return nil
	}
	how, fresh := "By estimate, its rows need", math.Ceil(i.Bytes(float64(i.Rows))/pageBytes)+1
	if p.Copy != nil && p.Copy.FreshPages[i.OID] > 0 {
		how, fresh = "Built afresh on a copy, it takes", p.Copy.FreshPages[i.OID]
	} else if p.staleStatistics() || slices.ContainsFunc(i.Columns(), func(c *stats.Column) bool { return c.MaxBytes == 0 && c.Stats == nil }) {
		how, fresh = "By estimate, its rows need at most", 4*fresh // the row count or the keys' width is in doubt
	}
	if float64(i.Pages) < leastBloat*fresh {
		return nil
	}
	f := because("%s has %s. %s %s. %s", quote(i.Name), count(float64(i.Pages), "page"), how, number(fresh), p.describe()).curedBy(p.reindex(*i))
	// With the same plan, a rebuilt index costs that much less.
	after := p.Pages - p.IndexPages*(1-fresh/float64(i.Pages))
	f.sufficient = p.Scan == nil || p.indexLeavesNoFilter() || (after < manyRows && i.Narrows(p.Scan))
	return f
}

func (r *Reading) reindex(i query.TableIndex) fix.Candidate {
	return fix.Candidate{Reindex: &fix.ExistingIndex{Table: r.Partition, IndexDefinition: i.IndexDefinition}}
}

func invalidIndex(p poll) *checkResult {
	i := p.findIndex(func(i query.TableIndex) bool {
		return !i.Valid && (i.NeedsNoFilter(p.Scan) || (i.Narrows(p.Scan) && !i.Where.IsTrue()) || p.mayImply(i))
	})
	switch {
	case i == nil || p.indexLeavesNoFilter():
		return nil
	case i.Building:
		return because("%s would serve the statement, but is still being built. %s", quote(i.Name), p.describe()).
			advising("Wait for the build. pg_stat_progress_create_index shows how far it is, and what it waits for.").withoutTrials()
	}
	return because("%s would serve the statement, but is invalid, as a failed concurrent build leaves it. %s", quote(i.Name), p.describe()).curedBy(p.reindex(*i))
}
