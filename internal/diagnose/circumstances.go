package diagnose

import (
	"maps"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// circumstances are what the counters alone show of all that advice rests on. While they last, the catalogs are not read again.
type circumstances struct {
	indexes map[stats.OID]indexState
	// pages has each relation's per call.
	pages         map[stats.OID]float64
	pagesPerCall  float64
	countersAgree bool
	holder        string
	maintainedAt  time.Time
}

type indexState struct{ valid, building bool }

func (w window) circumstances(f monitor.Finding, t detect.Thresholds) circumstances {
	c := circumstances{
		indexes: indexesOf(w.last, f), pages: map[stats.OID]float64{}, pagesPerCall: f.Window.PerCall(f.Window.Pages()), countersAgree: w.countersDescribe(f, t),
	}
	for oid, access := range w.accessesPerCall(f) {
		if _, isIndex := c.indexes[oid]; isIndex || slices.Contains(f.Tables, oid) {
			c.pages[oid] = access.Pages
		}
	}
	if holder := stats.OldestHolder(w.holders(f.Database)); holder != nil {
		c.holder = holder.Name
	}
	for _, table := range w.last.Tables {
		if table.Database == f.Database && slices.Contains(f.Tables, table.OID) {
			c.maintainedAt = slices.MaxFunc([]time.Time{c.maintainedAt, table.LastVacuum, table.LastAnalyze}, time.Time.Compare)
		}
	}
	return c
}

// outdates reports whether advice with these causes, given in earlier circumstances, may now be wrong.
func (c circumstances) outdates(earlier circumstances, causes []advise.Cause) bool {
	switch {
	case !maps.Equal(c.indexes, earlier.indexes) || c.pagesPerCall > 2*earlier.pagesPerCall || c.pagesPerCall < earlier.pagesPerCall/2:
		return true
	case !c.countersAgree || !earlier.countersAgree:
		return c.countersAgree // a backup or a vacuum that blurs the counters is no reason to take advice back
	}
	// Another plan moves the pages from one relation to another.
	for oid, pages := range c.pages {
		if most, least := max(pages, earlier.pages[oid]), min(pages, earlier.pages[oid]); most > c.pagesPerCall/2 && least < most/10 {
			return true
		}
	}
	return (c.holder != earlier.holder || !c.maintainedAt.Equal(earlier.maintainedAt)) && slices.ContainsFunc(causes, func(cause advise.Cause) bool {
		return cause.Code == advise.OldSnapshot || cause.Code == advise.VacuumLag || cause.Code == advise.StaleStatistics
	})
}

func indexesOf(snapshot *monitor.Snapshot, f monitor.Finding) map[stats.OID]indexState {
	tables, indexes := map[stats.OID]bool{}, map[stats.OID]indexState{}
	for _, oid := range f.Tables {
		tables[oid] = true
	}
	for _, i := range snapshot.Indexes {
		if i.Database == f.Database && tables[i.TableOID] {
			indexes[i.OID] = indexState{i.Valid, i.Building}
		}
	}
	return indexes
}

// indexSets picks the tables that a finding's advice rests on: its own, their namesakes among tenants, or all if none is known.
func (w window) indexSets(f monitor.Finding) monitor.IndexSets {
	if len(f.Tables) == 0 {
		return f.Indexes
	}
	sets := monitor.IndexSets{}
	for _, oid := range f.Tables {
		sets[oid] = f.Indexes[oid]
	}
	for _, t := range w.last.Tables {
		if len(f.Source.Schemas) > 1 && t.Database == f.Database && t.Name == f.Source.Table {
			sets[t.OID] = f.Indexes[t.OID]
		}
	}
	return sets
}

// readDatabase reports whether the last snapshot has a database's counters.
func (w window) readDatabase(name string) bool {
	return slices.Contains(w.last.Databases, monitor.DatabaseResult{Name: name})
}

// undisturbed reports whether both snapshots are of the same server, tables and indexes, and are not too far apart.
func (w window) undisturbed(f monitor.Finding) bool {
	earlier := findingIn(w.first.Found, f.Key)
	if earlier == nil || !w.first.Instance.StartedAt.Equal(w.last.Instance.StartedAt) || w.seconds() > 2*detect.LongestWindow.Seconds() {
		return false
	}
	// Among tenants, tables join a finding all the time, so only the busiest must have been there.
	known := len(f.Source.OIDs) == 0 || slices.Contains(earlier.Tables, f.Source.OIDs[0])
	return known && maps.Equal(indexesOf(w.first, *earlier), indexesOf(w.last, *earlier))
}
