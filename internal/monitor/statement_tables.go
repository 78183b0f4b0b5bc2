package monitor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// resolveInterval picks up new partitions and changed views and functions.
	resolveInterval = 2 * time.Minute
	// maxResolvesPerDatabase bounds the catalog look-ups in one database in one collection.
	maxResolvesPerDatabase = 25
)

// statementTables are the tables that a statement's text names.
type statementTables struct {
	resolvedAt time.Time
	names      [][]stats.RelationCandidate
	// tables is the result of detect.ChooseRelations. It is replaced, never changed, so snapshots can share it.
	tables []stats.OID
	// history is the work on tables and their indexes.
	history *stats.History
}

func resolveNames(ctx context.Context, session *postgres.Session, suspects []*statementEntry) error {
	budget := maxResolvesPerDatabase
	for _, entry := range suspects {
		text, reads := entry.Value.text, &entry.Value.suspect.reads
		if text == nil || len(text.relations)+len(text.functions) == 0 || time.Since(reads.resolvedAt) < resolveInterval {
			continue
		}
		if budget--; budget < 0 {
			break
		}
		behind, err := session.RelationsBehind(ctx, text.functions)
		if err != nil {
			return err
		}
		names, err := session.Resolve(ctx, slices.Concat(text.relations, behind))
		if err != nil {
			return err
		}
		reads.resolvedAt, reads.names = time.Now(), names
	}
	return nil
}

// trackTables chooses which tables a suspect reads, raises their tier and records the work on them.
func (db *database) trackTables(entry *statementEntry) {
	reads := &entry.Value.suspect.reads
	reads.tables = detect.ChooseRelations(reads.names, entry.Recent.Pages(), func(tables []stats.OID) float64 {
		_, recent := db.workOn(tables)
		return recent.Pages()
	})

	tier := tierOfSuspect
	if db.tracker.options.Thresholds.ExportPriority(entry.Value.kind(), entry.Latest, entry.Recent, entry.Total().Calls) >= detect.PriorityRecent {
		tier = tierOfFinding
	}
	for _, oid := range reads.tables {
		if t := db.tables.Get(oid); t != nil {
			t.Value.tier = max(t.Value.tier, tier)
		}
	}
	if reads.history == nil {
		reads.history = stats.NewHistory(db.tracker.historySpan())
	}
	latest, _ := db.workOn(reads.tables)
	reads.history.Add(db.counts.ReadAt, latest)
}

func (db *database) workOn(tables []stats.OID) (latest, recent stats.Usage) {
	for _, oid := range tables {
		if t := db.tables.Get(oid); t != nil {
			tableLatest, tableRecent := withIndexes(t)
			latest, recent = latest.Add(tableLatest), recent.Add(tableRecent)
		}
	}
	return latest, recent
}

// loads returns the last seconds' work on each exported relation of a statement, busiest first, and on all of them.
func (w *relationTracker) loads(databaseOID stats.OID, reads *statementTables, seconds float64) ([]RelationLoad, stats.Usage) {
	db := w.databases[databaseOID]
	if db == nil || db.err != nil {
		return nil, stats.Usage{}
	}
	var loads []RelationLoad
	for _, oid := range reads.tables {
		t := db.tables.Get(oid)
		if t == nil {
			continue
		}
		if work, d := t.History.Last(seconds), t.Value.details; work.Pages() > 0 && d != nil {
			loads = append(loads, RelationLoad{TableOID: oid, Schema: d.Schema, Table: d.Name, Work: work})
		}
		for _, i := range t.Value.indexes {
			if work, d := i.History.Last(seconds), i.Value.details; work.Pages() > 0 && d != nil {
				loads = append(loads, RelationLoad{TableOID: oid, Schema: d.Schema, Table: d.Table, Index: d.Name, Work: work})
			}
		}
	}
	slices.SortStableFunc(loads, func(a, b RelationLoad) int { return cmp.Compare(b.Work.PagesPerSecond(), a.Work.PagesPerSecond()) })
	return loads, reads.history.Last(seconds)
}
