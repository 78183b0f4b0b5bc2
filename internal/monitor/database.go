package monitor

import (
	"context"
	"slices"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// The tiers of tables and indexes, lowest first.
const (
	tierNormal = iota
	tierOfSuspect
	tierInvalid
	tierOfFinding
)

// table is what is kept for every table. Its deltas cover the heap and TOAST.
type table struct {
	stats.TableBlocks
	database            *database
	indexes             []*indexEntry
	indexHit, indexRead stats.MonotonicSum
	tier                int
	toastPages          int64
	latest              tableChanges
	// indexSumMoved is set if an index has gone, or has been given another's counters, since the last reading.
	indexSumMoved bool
	// recentWritten decays as the entry's Recent does.
	recentWritten float64
	// details is set only while the table is a candidate for export.
	details *stats.Table
}

// tableChanges is what happened to a table between the last two readings, besides what its deltas have.
type tableChanges struct {
	toastPages, written float64
	// fetched is the live rows that its indexes led to.
	fetched float64
	// maintained is as in detect.TableReads.
	maintained float64
	// retired has its indexes that have gone or turned invalid.
	retired stats.Predecessors
	// overdue is set if the change also has earlier intervals, in which the table was not read.
	overdue bool
}

// index is what is kept for every index.
type index struct {
	stats.IndexBlocks
	table        *tableEntry
	details      *stats.Index
	predecessors stats.Predecessors
}

func (t table) oid() stats.OID { return t.OID }
func (i index) oid() stats.OID { return i.OID }

type (
	tableEntry = stats.Entry[table]
	indexEntry = stats.Entry[index]
)

// A database keeps one database's tables and indexes. Only one goroutine uses it at a time.
type database struct {
	tracker *relationTracker
	oid     stats.OID
	name    string
	// err is the outcome of the last attempt to read it, and failures counts those that failed in a row.
	err      error
	failures int

	lastRead lastRead
	counts   postgres.BlockReader
	// Only the tracked tables and their indexes have entries.
	tracked trackedTables
	tables  stats.DeltaTracker[stats.OID, table]
	indexes stats.DeltaTracker[stats.OID, index]

	// rollbacks are those between the last two readings.
	rollbacks float64
	logs      map[*tableEntry]*tableLog
	// smallTables is the log of those with long scans, and too few pages for one of their own.
	smallTables *tableLog

	tableCandidates candidateList[table]
	indexCandidates candidateList[index]
	findingTables   []*tableEntry
	indexSets       IndexSets
	tableDetails    map[stats.OID]*stats.Table
	indexDetails    map[stats.OID]*stats.Index

	queues     queueTables
	indexWatch indexWatch
}

// read brings the page counters up to date, and then reads the details of the relations that could be exported.
func (db *database) read(ctx context.Context, session *postgres.Session, in *stats.Instance, activity *statementActivity) error {
	var statements []trackedStatement
	if activity != nil {
		statements = activity.statements
		// If this fails, a finding names no table, but no counter is lost.
		if err := withTimeShare(ctx, 0.5, func(ctx context.Context) error {
			return resolveNames(ctx, session, in, statements, db.tracker.options.Now())
		}); err != nil {
			db.tracker.options.Logger.Debug("Cannot tell which tables a statement reads", "err", err)
		}
	}
	serverBefore, rollbacksBefore := db.counts.ServerStartedAt, db.counts.Rollbacks
	if err := db.counts.Read(ctx, session, db.blockRequest(statements)); err != nil {
		return err
	}
	if !db.counts.ServerStartedAt.Equal(in.StartedAt) {
		return errOtherServer
	}
	// Without pg_stat_statements no statement is tracked, but earlier findings still show their advice.
	wanted := slices.ContainsFunc(statements, func(r trackedStatement) bool { return r.topLevel }) || (activity == nil && db.indexSets != nil)
	if db.indexSets = nil; wanted && db.tracker.options.Advice {
		db.indexSets = newIndexSets(&db.counts.BlockCounts)
	}
	db.chooseTracked(statements, serverBefore.Equal(in.StartedAt))
	db.observe(serverBefore.Equal(in.StartedAt))
	db.tracked.skipped = !db.counts.Complete
	db.rollbacks = float64(max(db.counts.Rollbacks-rollbacksBefore, 0))
	if db.findingTables = nil; activity != nil {
		db.attributeTables(activity.statements, in.Major())
		db.keepFindingTables(activity.statements)
		_ = withTimeShare(ctx, 0.3, func(ctx context.Context) error { db.readLookups(ctx, session, activity); return nil })
		db.recordLookups(activity)
	}
	db.findUnexplainedReads(activity)
	if err := db.readSubscriptions(ctx, session); err != nil {
		return err
	}
	db.selectCandidates()

	scanned, indexOIDs := db.scannedFindingIndexes(), db.indexCandidates.oids(false)
	for _, i := range scanned {
		indexOIDs = append(indexOIDs, i.Value.OID)
	}
	if err := db.readDetails(ctx, session, db.tableCandidates.oids(false), indexOIDs); err != nil {
		return err
	}
	for _, i := range scanned {
		i.Value.details = db.indexDetails[i.Value.OID]
	}
	db.attachDetails()
	if err := db.readQueueRows(ctx, session); err != nil {
		return err
	}
	if err := db.readIndexChanges(ctx, session, serverBefore.Equal(in.StartedAt)); err != nil {
		return err
	}
	row := in.Databases[db.oid]
	db.lastRead = lastRead{at: db.tracker.options.Now(), serverStartedAt: in.StartedAt, transactions: row.Transactions + session.Transactions(), blocks: row.Blocks, reused: session.Reused()}
	return nil
}

// attachDetails drops the candidates that have none, and reports whether all had them.
func (db *database) attachDetails() bool {
	before := len(db.tableCandidates.candidates) + len(db.indexCandidates.candidates)
	db.tableCandidates.attachDetails(func(t *table) bool { t.details = db.tableDetails[t.OID]; return t.details != nil })
	db.indexCandidates.attachDetails(func(i *index) bool { i.details = db.indexDetails[i.OID]; return i.details != nil })
	return len(db.tableCandidates.candidates)+len(db.indexCandidates.candidates) == before
}

func (db *database) exportedOIDs() []stats.OID {
	return append(db.tableCandidates.oids(true), db.indexCandidates.oids(true)...)
}

// withIndexes adds up a table's work and its indexes'.
func withIndexes(t *tableEntry) (latest, recent stats.Usage) {
	latest, recent = t.Latest, t.Recent
	for _, index := range t.Value.indexes {
		latest, recent = latest.Add(index.Latest), recent.Add(index.Recent)
	}
	return latest, recent
}

// selectCandidates keeps the relations that could be within the server-wide limits.
func (db *database) selectCandidates() {
	db.tableCandidates.reset(db.tracked.otherTables)
	db.indexCandidates.reset(db.tracked.otherIndexes)
	for t := range db.tables.All() {
		if !t.Value.Partitioned {
			_, load := withIndexes(t)
			db.tableCandidates.add(detect.ExportCandidate[table]{Entry: t, Tier: t.Value.tier, Load: detect.LoadOf(load), Order: -float64(t.Value.OID)})
		}
		for _, i := range t.Value.indexes {
			tier := t.Value.tier
			switch {
			case !i.Value.Valid:
				tier = max(tier, tierInvalid)
			case t.Value.Partitioned:
				continue
			case i.Recent.Pages() == 0:
				tier = min(tier, tierOfSuspect) // many partitions' idle indexes must not crowd out invalid ones
			}
			db.indexCandidates.add(detect.ExportCandidate[index]{Entry: i, Tier: tier, Load: detect.LoadOf(i.Recent), Order: -float64(i.Value.OID)})
		}
	}
	db.tableCandidates.truncate(db.tracker.options.Limits.Tables, db.tracker.tableSelection.full)
	db.indexCandidates.truncate(db.tracker.options.Limits.Indexes, db.tracker.indexSelection.full)
}
