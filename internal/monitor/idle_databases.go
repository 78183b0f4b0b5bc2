package monitor

import (
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// noiseShare of the rule's pages per second is what autovacuum's visits and our own may take without a database counting as active.
const noiseShare = 0.02

// lastRead is the last connection to a database. Connecting costs the server far more than pg_stat_database does, so an idle one is left alone.
type lastRead struct {
	at, serverStartedAt time.Time
	// transactions is what the database's count comes to with ours and no others.
	transactions int64
	// blocks is its count at the last collection, and unread those since that connection that are more than noise.
	blocks int64
	unread float64
	// due is set when the next collection must connect.
	due bool
	// reused is set if the connection was not a new one.
	reused bool
}

// isIdle reports whether a database need not be read in this collection.
func (db *database) isIdle(in *stats.Instance, activity *statementActivity, now time.Time) bool {
	v, row := &db.lastRead, in.Databases[db.oid]
	pagesPerSecond, seconds := db.tracker.options.Thresholds.PagesPerSecond, now.Sub(db.counts.ReadAt).Seconds()
	blocks, untouched := row.Blocks-v.blocks, row.Transactions <= v.transactions
	if v.blocks = row.Blocks; !untouched {
		v.unread = max(v.unread+float64(blocks)-noiseShare*pagesPerSecond*seconds, 0)
	}
	switch {
	case v.due || db.queues.changed || db.err != nil || blocks < 0 || db.oid == in.Database || !v.serverStartedAt.Equal(in.StartedAt):
		return false
	case activity == nil || activity.active || len(activity.statements)+len(db.namedLogs()) > 0 || row.BuildingIndex:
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

// skipRead records an interval in which the database did nothing.
func (db *database) skipRead(activity *statementActivity, now time.Time) {
	db.counts.ReadAt, db.rollbacks, db.findingTables = now, 0, nil
	db.counts.Complete = false
	db.chooseTracked(nil, true)
	db.observe(true)
	db.findUnexplainedReads(activity)
	db.selectCandidates()
	db.lastRead.due = !db.attachDetails()
}

// skipIdle returns the databases to read, and skips the others. The one longest unread is read anyway, once a window has passed.
func (c *collection) skipIdle(databases []*database, activities map[stats.OID]*statementActivity) (active []*database) {
	now, spare := c.options.Now(), true
	for _, db := range slices.SortedStableFunc(slices.Values(databases), readingOrder) {
		idle := db.isIdle(c.snapshot.Instance, activities[db.oid], now)
		if idle && spare && now.Sub(db.lastRead.at) > max(c.options.Window, time.Minute) {
			idle, spare = false, false
		}
		if idle {
			db.skipRead(activities[db.oid], now)
		} else {
			active = append(active, db)
		}
	}
	return active
}
