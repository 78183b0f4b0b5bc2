package adviser

import (
	"maps"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/live"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// inputs are what the counters alone show of all that advice rests on. While they stay the same, the catalogs are not read again.
type inputs struct {
	indexes map[stats.OID]live.IndexState
	// pages has each relation's per call.
	pages         map[stats.OID]float64
	pagesPerCall  float64
	countersAgree bool
	holder        string
	maintainedAt  time.Time
	// manyDead is set if dead rows could be the cause.
	manyDead bool
	// queues is replaced by each reload.
	queues *[]queue.Declaration
}

type window struct{ live.Window }

func (w window) inputs(f monitor.Finding, options monitor.Options) inputs {
	c := inputs{
		indexes: live.IndexesOf(w.Last, f), pages: map[stats.OID]float64{}, pagesPerCall: f.Window.PerCall(f.Window.Pages()), countersAgree: w.CountersDescribe(f, options.Thresholds),
	}
	if options.Queues != nil {
		c.queues = options.Queues.Load()
	}
	for oid, access := range w.AccessesPerCall(f) {
		if _, isIndex := c.indexes[oid]; isIndex || slices.Contains(f.Tables, oid) {
			c.pages[oid] = access.Pages
		}
	}
	if holder := stats.OldestHolder(w.Holders(f.Database)); holder != nil {
		c.holder = holder.Name
	}
	for _, table := range w.Last.Tables {
		if table.Database == f.Database && slices.Contains(f.Tables, table.OID) {
			c.maintainedAt = slices.MaxFunc([]time.Time{c.maintainedAt, table.LastVacuum, table.LastAnalyze}, time.Time.Compare)
			c.manyDead = c.manyDead || table.DeadRows >= advise.ManyDeadRows
		}
	}
	return c
}

// changedFrom reports whether advice with these causes, worked out from earlier inputs, may now be wrong.
func (c inputs) changedFrom(earlier inputs, causes []advise.Cause) bool {
	switch {
	case c.queues != earlier.queues || !maps.Equal(c.indexes, earlier.indexes) || c.pagesPerCall > 2*earlier.pagesPerCall || c.pagesPerCall < earlier.pagesPerCall/2:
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
	// A snapshot that is newly held can turn any cause into dead rows, which diagnose would then give.
	if c.manyDead && c.holder != "" && (c.holder != earlier.holder || !earlier.manyDead) {
		return true
	}
	return (c.holder != earlier.holder || !c.maintainedAt.Equal(earlier.maintainedAt)) && slices.ContainsFunc(causes, func(cause advise.Cause) bool {
		return cause.Code == advise.OldSnapshot || cause.Code == advise.VacuumLag || cause.Code == advise.StaleStatistics
	})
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
	for _, t := range w.Last.Tables {
		if len(f.Source.Schemas) > 1 && t.Database == f.Database && t.Name == f.Source.Table {
			sets[t.OID] = f.Indexes[t.OID]
		}
	}
	return sets
}

// readDatabase reports whether the last snapshot has a database's counters.
func (w window) readDatabase(name string) bool {
	return slices.Contains(w.Last.Databases, monitor.DatabaseResult{Name: name})
}

// undisturbed reports whether both snapshots are of the same server, tables and indexes, and are not too far apart.
func (w window) undisturbed(f monitor.Finding) bool {
	earlier := findingIn(w.First.Found, f.Key)
	if earlier == nil || !w.First.Instance.StartedAt.Equal(w.Last.Instance.StartedAt) || w.Seconds() > 2*detect.LongestWindow.Seconds() {
		return false
	}
	// Among tenants, tables join a finding all the time, so only the busiest must have been there.
	known := len(f.Source.OIDs) == 0 || slices.Contains(earlier.Tables, f.Source.OIDs[0])
	return known && maps.Equal(live.IndexesOf(w.First, *earlier), live.IndexesOf(w.Last, *earlier))
}
