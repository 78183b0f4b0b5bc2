package monitor_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// usedIndexes is a server on which queue_pkey and spare have each had 10,000 scans, and a monitor that started afterwards.
type usedIndexes struct {
	*testenv.Postgres
	watcher
	hits int64
}

func newUsedIndexes(t *testing.T) usedIndexes {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", slices.Concat(createQueue, []string{"CREATE INDEX spare ON queue (status, id)", "SET enable_seqscan = off",
		"SELECT (SELECT body FROM queue WHERE id = n), (SELECT id FROM queue WHERE status = 'done' || n) FROM generate_series(1, 10000) n"})...)
	// Before PostgreSQL 15, one backend's counters can arrive in several messages.
	arrived := watch(t, pg.MonitorDSN(t)).until("the indexes' counters to arrive", scanned("spare", "queue_pkey"))
	u := usedIndexes{pg, watch(t, pg.MonitorDSN(t)), tableNamed(arrived, "queue").IndexBlocks.Hit}
	u.healthy()
	return u
}

func scanned(indexes ...string) func(*monitor.Snapshot) error {
	return func(snapshot *monitor.Snapshot) error {
		for _, name := range indexes {
			if i := indexNamed(snapshot, name); i == nil || i.Scans < 10_000 || i.Blocks.Hit < 10_000 {
				return fmt.Errorf("%s: %+v", name, i)
			}
		}
		return nil
	}
}

func (u usedIndexes) expectNoSpike(after string) *monitor.Snapshot {
	u.t.Helper()
	snapshot := u.healthy()
	spiked := slices.ContainsFunc(snapshot.Indexes, func(i monitor.Index) bool { return i.Window.Pages() > 1000 })
	if now := tableNamed(snapshot, "queue").IndexBlocks.Hit; now < u.hits || now > u.hits+1000 || spiked {
		u.t.Errorf("after %s the table's index hits went from %d to %d; %+v", after, u.hits, now, snapshot.Indexes)
	}
	return snapshot
}

func TestRebuiltAndDroppedIndexesMakeNoSpike(t *testing.T) {
	t.Parallel()
	u := newUsedIndexes(t)
	for _, event := range []string{"REINDEX INDEX CONCURRENTLY queue_pkey", "DROP INDEX spare", "CREATE INDEX spare ON queue (status)"} {
		u.Exec(t, "postgres", event)
		u.expectNoSpike(event)
	}
}

func TestARebuildThatSpansCollectionsMakesNoSpike(t *testing.T) {
	t.Parallel()
	for _, rebuild := range []string{"REINDEX INDEX CONCURRENTLY queue_pkey", "REINDEX TABLE CONCURRENTLY queue"} {
		t.Run(rebuild, func(t *testing.T) {
			u := newUsedIndexes(t)
			admin, rebuilder, old, reader := u.Connect(t, "postgres"), u.Connect(t, "postgres"), u.Connect(t, "postgres"), u.Connect(t, "postgres")
			repeat(t, old, 1, "BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
			repeat(t, reader, 1, "BEGIN", "LOCK queue IN ACCESS SHARE MODE")
			done := inBackground(t, rebuilder, rebuild)
			reaches := func(phase string) {
				expectNumber(t, admin, "SELECT count(*) FROM pg_stat_progress_create_index WHERE phase = '"+phase+"'", 1)
				indexes := u.expectNoSpike(phase).Indexes
				if !slices.ContainsFunc(indexes, func(i monitor.Index) bool { return i.Building }) ||
					slices.ContainsFunc(indexes, func(i monitor.Index) bool { return !i.Valid && !i.Building }) {
					t.Errorf("while %s, each invalid index is being built: %+v", phase, indexes)
				}
			}
			reaches("waiting for old snapshots")
			repeat(t, old, 1, "COMMIT")
			reaches("waiting for readers before marking dead")
			repeat(t, reader, 1, "COMMIT")
			<-done
			u.expectNoSpike("the rebuild")
			u.Disconnect(t, rebuilder)
			u.until("the copied counters to arrive", scanned("spare", "queue_pkey"))
			u.expectNoSpike("the copy")

			u.Exec(t, "postgres", "SELECT (SELECT body FROM queue WHERE id = n) FROM generate_series(1, 2000) n")
			u.until("later scans to count", func(snapshot *monitor.Snapshot) error {
				if i := indexNamed(snapshot, "queue_pkey"); i.Window.Calls != 2000 {
					return fmt.Errorf("%+v", i)
				}
				return nil
			})
		})
	}
}

func TestAnIndexThatReplacesAnotherKeepsItsWork(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	scan := func(times int) {
		pg.Exec(t, "postgres", "SET enable_seqscan = off",
			fmt.Sprintf("SELECT (SELECT id FROM queue WHERE status = 'done' || n) FROM generate_series(1, %d) n", times))
	}
	pg.Exec(t, "postgres", append(createQueue, "CREATE INDEX spare ON queue (status, id)")...)
	scan(10_000)
	w := watch(t, pg.MonitorDSN(t))
	w.until("the old index's counters to arrive", scanned("spare"))
	pg.Exec(t, "postgres", "CREATE INDEX wider ON queue (status, id, body)", "DROP INDEX spare")
	w.healthy()

	// Its total passes the old one's in steps that are too small to be a copy.
	for _, calls := range []float64{6000, 12_000} {
		scan(6000)
		w.until("its scans to count", func(snapshot *monitor.Snapshot) error {
			if i := indexNamed(snapshot, "wider"); i == nil || i.Window.Calls != calls {
				return fmt.Errorf("%+v", i)
			}
			return nil
		})
	}
}
