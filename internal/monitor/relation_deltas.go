package monitor

import "github.com/pgflatline/pgflatline/internal/stats"

// observe turns the tracked relations' counts into their latest work.
func (db *database) observe(sameServer bool) {
	resumed := db.observeTables(sameServer)
	db.indexes.Begin(db.counts.ReadAt, sameServer)
	for n := range db.counts.Indexes {
		owner := db.tables.Get(db.counts.Indexes[n].Table)
		if owner == nil {
			continue
		}
		row := db.counts.Indexes[n]
		if earlier, existed := db.counts.EarlierIndex(row); resumed[owner] && existed {
			db.indexes.Resume(row.OID, indexUsage(earlier), index{IndexBlocks: earlier, table: owner})
		}
		db.observeIndex(row, owner)
	}
	db.indexes.End(func(gone *indexEntry) { gone.Value.table.Value.indexSumMoved = true })

	for entry := range db.tables.All() {
		t := &entry.Value
		t.latest.overdue = resumed[entry] && db.tracked.skipped
		var sum stats.Blocks
		for _, index := range t.indexes {
			sum = sum.Add(index.Value.Blocks)
		}
		t.indexHit.Next(sum.Hit, t.indexSumMoved)
		t.indexRead.Next(sum.Read, t.indexSumMoved)
	}
	db.counts.EarlierTables, db.counts.EarlierIndexes = nil, nil
}

func (db *database) observeIndex(row stats.IndexBlocks, owner *tableEntry) {
	t := &owner.Value
	var before index
	if known := db.indexes.Get(row.OID); known != nil {
		before = known.Value
	}
	if before.table == nil || before.Valid != row.Valid {
		t.latest.maintained += float64(t.Pages) // it has just been built
	}
	last, predecessors := before.IndexBlocks, before.predecessors
	if row.Valid && !before.Valid && len(t.latest.retired) > 0 {
		// From PostgreSQL 15, a copy replaces what the build had counted.
		last, predecessors = stats.IndexBlocks{}, t.latest.retired
	}
	last, copied := predecessors.TakeCopy(last, row)
	if copied {
		db.indexes.Rebase(row.OID, indexUsage(last))
		t.indexSumMoved = true
	}
	if before.table != nil {
		t.latest.fetched += float64(max(row.TuplesFetched-last.TuplesFetched, 0))
	}
	entry := db.indexes.Observe(row.OID, indexUsage(row), 0)
	entry.Value = index{IndexBlocks: row, table: owner, predecessors: predecessors}
	t.indexes = append(t.indexes, entry)
}

// observeTables returns the tables that were not tracked until now.
func (db *database) observeTables(sameServer bool) (resumed map[*tableEntry]bool) {
	toastIndexes := map[stats.OID]*stats.IndexBlocks{}
	for oid := range db.tracked.tables {
		if t := db.counts.Table(oid); t != nil && t.ToastOID != 0 {
			toastIndexes[t.ToastOID] = &stats.IndexBlocks{}
		}
	}
	for n := 0; len(toastIndexes) > 0 && n < len(db.counts.Indexes); n++ {
		if row := &db.counts.Indexes[n]; toastIndexes[row.Table] != nil && row.Pages() > 0 {
			toastIndexes[row.Table] = row
		}
	}

	resumed = map[*tableEntry]bool{}
	db.tables.Begin(db.counts.ReadAt, sameServer)
	for oid := range db.tracked.tables {
		row := db.counts.Table(oid)
		if row == nil || !db.tracked.allowed[row.Schema] {
			continue
		}
		var toastIndex stats.IndexBlocks
		if row.ToastOID != 0 {
			toastIndex = *toastIndexes[row.ToastOID]
		}
		if earlier, existed := db.counts.EarlierTable(*row); existed && db.tables.Get(oid) == nil {
			earlierIndex, _ := db.counts.EarlierIndex(toastIndex)
			toast := earlier.Toast.Add(earlierIndex.Blocks)
			db.tables.Resume(oid, tableUsage(earlier, toast), table{TableBlocks: earlier, toastPages: toast.Pages()})
			resumed[db.tables.Get(oid)] = true
		}
		db.observeTable(*row, row.Toast.Add(toastIndex.Blocks))
	}
	db.tables.End(nil)
	return resumed
}

func (db *database) observeTable(row stats.TableBlocks, toast stats.Blocks) {
	if known := db.tables.Get(row.OID); known != nil && known.Value.ToastOID != row.ToastOID {
		db.tables.Forget(row.OID) // rewritten: part of its total has started again
	}
	entry := db.tables.Observe(row.OID, tableUsage(row, toast), 0)
	t := &entry.Value
	since := func(now, before int64) float64 { return float64(max(now-before, 0)) }
	t.latest = tableChanges{
		toastPages: since(toast.Pages(), t.toastPages), written: since(row.RowsWritten, t.RowsWritten),
		fetched:    since(row.BitmapFetched, t.BitmapFetched),
		maintained: since(row.Maintenance, t.Maintenance) * float64(max(row.Pages, t.Pages)),
	}
	for _, i := range t.indexes {
		if now := db.counts.Index(i.Value.OID); i.Value.Valid && (now == nil || !now.Valid) {
			t.latest.retired = append(t.latest.retired, i.Value.IndexBlocks)
		}
	}
	if t.toastPages = toast.Pages(); entry.Latest.Seconds > 0 {
		t.recentWritten = t.recentWritten*db.tables.Decay() + t.latest.written
	}
	t.TableBlocks, t.database, t.indexes = row, db, t.indexes[:0]
	t.indexSumMoved, t.tier, t.details = false, tierNormal, nil
}

func tableUsage(t stats.TableBlocks, toast stats.Blocks) stats.Usage {
	return relationUsage(t.Heap.Add(toast), t.SeqScans, t.SeqRowsRead)
}

func indexUsage(i stats.IndexBlocks) stats.Usage {
	return relationUsage(i.Blocks, i.Scans, i.TuplesRead)
}

func relationUsage(b stats.Blocks, scans, tuples int64) stats.Usage {
	return stats.Usage{BlocksHit: float64(b.Hit), BlocksRead: float64(b.Read), Calls: float64(scans), Rows: float64(tuples)}
}
