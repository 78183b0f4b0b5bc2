package monitor

import (
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// noiseShare of the rule's pages per second is what autovacuum's visits and our own may take without a database counting as active.
const noiseShare = 0.02

// A visit is the last connection to a database. Connecting costs the server far more than pg_stat_database does, so an idle one is left alone.
type visit struct {
	at, serverStartedAt time.Time
	// transactions is what the database's count comes to with ours and no others.
	transactions int64
	// blocks is its count at the last collection, and unread those since the visit that are more than noise.
	blocks int64
	unread float64
	// due is set when the next collection must connect.
	due bool
}

// staysIdle reports whether a database need not be read in this collection.
func (db *database) staysIdle(in *stats.Instance, load *workload, now time.Time) bool {
	v, row := &db.visit, in.Databases[db.oid]
	pagesPerSecond, seconds := db.tracker.options.Thresholds.PagesPerSecond, now.Sub(db.counts.ReadAt).Seconds()
	blocks, untouched := row.Blocks-v.blocks, row.Transactions <= v.transactions
	if v.blocks = row.Blocks; !untouched {
		v.unread = max(v.unread+float64(blocks)-noiseShare*pagesPerSecond*seconds, 0)
	}
	switch {
	case v.due || db.err != nil || blocks < 0 || db.oid == in.Database || !v.serverStartedAt.Equal(in.StartedAt):
		return false
	case load == nil || load.active || len(load.readers)+len(db.logs) > 0 || row.BuildingIndex:
		return false
	case in.Standby && len(db.exportedOIDs()) > 0: // replay changes the catalogs, and moves no counter
		return false
	case untouched: // though a build that has just ended may not be counted yet
		return !slices.ContainsFunc(db.counts.Indexes, func(i stats.IndexBlocks) bool { return !i.Valid })
	}
	// Too few pages for a finding may go unread, but no series may be out of date.
	db.tableDetails, db.indexDetails = nil, nil
	return len(db.exportedOIDs()) == 0 && v.unread < pagesPerSecond*seconds/2
}

// rest records an interval in which the database did nothing.
func (db *database) rest(load *workload, now time.Time) {
	db.counts.ReadAt, db.rollbacks, db.findingTables = now, 0, nil
	db.counts.Complete = false
	db.follow(nil, true)
	db.observe(true)
	db.accountForReads(load)
	db.selectCandidates()
	db.visit.due = !db.attachDetails()
}

// sortOutIdle returns the databases to read, and rests the others. The one longest unread is read anyway, once a window has passed.
func (c *collection) sortOutIdle(databases []*database, workloads map[stats.OID]*workload) (active []*database) {
	now, spare := c.options.Now(), true
	for _, db := range slices.SortedStableFunc(slices.Values(databases), readingOrder) {
		idle := db.staysIdle(c.snapshot.Instance, workloads[db.oid], now)
		if idle && spare && now.Sub(db.visit.at) > max(c.options.Window, time.Minute) {
			idle, spare = false, false
		}
		if idle {
			db.rest(workloads[db.oid], now)
		} else {
			active = append(active, db)
		}
	}
	return active
}
