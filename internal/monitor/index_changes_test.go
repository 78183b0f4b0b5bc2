package monitor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
)

const cureIndex = "CREATE INDEX cure ON queue (id) WHERE status = 'pending'"

// newIndexSite has watched its statements for long enough to know what they cost.
func newIndexSite(t *testing.T, setup []string, statements ...string) *site {
	s := newSite(t, setup)
	s.Inventory()
	for _, sql := range statements {
		s.send(s.connect(), 10, always(sql))
	}
	for range 6 {
		s.scrape()
	}
	return s
}

func (s *site) change(statements ...string) { s.Exec(s.t, "postgres", statements...) }

// hasChanges waits for changes, the newest first, each given as its index, its kind and its outcome.
func (s *site) hasChanges(want ...string) (snapshot *monitor.Snapshot) {
	s.t.Helper()
	s.settles(func(latest *monitor.Snapshot) error {
		var got []string
		for _, c := range latest.Changes {
			got = append(got, strings.TrimSpace(fmt.Sprint(c.Index, " ", c.Kind, " ", c.Outcome)))
		}
		if snapshot = latest; !slices.Equal(got, want) {
			return fmt.Errorf("changes %q, want %q: %+v", got, want, latest.Changes)
		}
		return nil
	})
	return snapshot
}

func TestIndexChangesAreJudgedOnTheRealClients(t *testing.T) {
	t.Parallel()
	cured := slices.Concat(createQueue, []string{cureIndex})
	sideBySide(t, map[string]func(*testing.T){
		"a cure helps, and saves pages": func(t *testing.T) {
			s := newIndexSite(t, createQueue, poll)
			s.change(strings.Replace(cureIndex, "INDEX", "INDEX CONCURRENTLY", 1))
			c := s.hasChanges("cure created helped").Changes[0]
			if before := c.Statements[0].Before; before.PerCall(before.Pages()) < 400 || c.SavedPagesPerSecond < 400 || c.Hurting {
				t.Errorf("%+v", c)
			}
		},
		"a drop begins a finding, and its undo ends that": func(t *testing.T) {
			s := newIndexSite(t, cured, poll)
			s.change("DROP INDEX CONCURRENTLY cure")
			snapshot := s.hasChanges("cure dropped hurt")
			if began := snapshot.Found[0].BeganWith; began == nil || began.Index != "cure" || began.Statement.Before.PerCall(began.Statement.Before.Pages()) > 5 {
				t.Fatalf("it began with %+v", began)
			}
			s.change(snapshot.Changes[0].Undo...)
			if c := s.hasChanges("cure created helped", "cure dropped hurt").Changes[1]; c.Hurting {
				t.Errorf("it still hurts: %+v", c)
			}
		},
		"a drop that is seen late still undoes a cure": func(t *testing.T) {
			s := newIndexSite(t, createQueue, poll)
			s.change(cureIndex)
			s.hasChanges("cure created helped")
			// One collection has the statements' new cost, and cannot read the indexes.
			s.change("DROP INDEX cure; REVOKE SELECT ON pg_index FROM PUBLIC")
			s.passSecond()
			if len(failedSources(s.snapshot())) == 0 {
				t.Fatal("the indexes were read")
			}
			s.change("GRANT SELECT ON pg_index TO PUBLIC")
			s.hasChanges("cure dropped hurt", "cure created helped")
		},
		"an index that is replaced under its name can be undone": func(t *testing.T) {
			s := newIndexSite(t, cured, poll)
			s.change("DROP INDEX cure; " + strings.Replace(cureIndex, "pending", "waiting", 1))
			s.change(s.hasChanges("cure created no_effect", "cure dropped hurt").Changes[1].Undo...)
		},
		"an index that cures the poll and draws another statement hurts": func(t *testing.T) {
			s := newIndexSite(t, slices.Concat(createQueue, []string{
				"ALTER TABLE queue ADD at int, ADD owner int", "UPDATE queue SET at = id, owner = CASE WHEN id > 9500 THEN 1 ELSE id % 2 + 2 END",
				"CREATE INDEX ON queue (owner)", "VACUUM FULL ANALYZE queue",
			}), "SELECT id FROM queue WHERE at < 0", "SELECT id FROM queue WHERE owner = 1 ORDER BY at LIMIT 1")
			s.change("CREATE INDEX by_time ON queue (at)")
			c := s.hasChanges("by_time created hurt").Changes[0]
			if !c.Hurting || c.Statements[0].Outcome != detect.Hurt || c.Statements[1].Outcome != detect.Helped || c.Undo[0] != "DROP INDEX CONCURRENTLY public.by_time;" {
				t.Errorf("%+v", c)
			}
		},
		"an index that is not scanned has no effect, and says why": func(t *testing.T) {
			s := newIndexSite(t, createQueue, poll)
			s.change("CREATE INDEX useless ON queue (body)")
			if c := s.hasChanges("useless created no_effect").Changes[0]; !strings.Contains(c.Note, "not been scanned") {
				t.Errorf("%+v", c)
			}
		},
		"a purge at the same time is not credited": func(t *testing.T) {
			s := newIndexSite(t, createQueue, poll)
			s.change("TRUNCATE queue", "CREATE INDEX useless ON queue (body)")
			s.hasChanges("useless created no_effect")
		},
		"growth at the same time is not blamed": func(t *testing.T) {
			s := newIndexSite(t, createQueue, poll)
			s.change("INSERT INTO queue SELECT id + 10000 * n, status, body FROM queue, generate_series(1, 2) n; CREATE INDEX useless ON queue (body)")
			s.hasChanges("useless created no_effect")
		},
		"nor is growth blamed on an index that cures another statement": func(t *testing.T) {
			s := newIndexSite(t, createQueue, poll, "SELECT id FROM queue WHERE body = ''")
			s.change("INSERT INTO queue SELECT id + 10000 * n, status, body FROM queue, generate_series(1, 2) n; " + cureIndex)
			s.hasChanges("cure created helped")
		},
		"an index that is taken up late helps then": func(t *testing.T) {
			s := newIndexSite(t, createQueue)
			conn := s.connect()
			repeat(t, conn, 1, "SET enable_indexscan = off; SET enable_bitmapscan = off; SET enable_indexonlyscan = off")
			stop := s.send(conn, 10, always(poll))
			s.settles(oneFinding(inQueue))
			s.change(cureIndex)
			s.hasChanges("cure created no_effect")
			stop()
			s.send(s.connect(), 10, always(poll))
			s.hasChanges("cure created helped")
		},
		"a client that stops is not credited": func(t *testing.T) {
			s := newIndexSite(t, createQueue)
			stop := s.send(s.connect(), 10, always(poll))
			s.settles(oneFinding(inQueue))
			stop()
			s.change(cureIndex)
			s.hasChanges("cure created")
		},
		"of two at once, only the one that is scanned is credited": func(t *testing.T) {
			s := newIndexSite(t, createQueue, poll)
			s.change("CREATE INDEX useless ON queue (body); " + cureIndex)
			s.hasChanges("cure created helped", "useless created no_effect")
		},
		"a rebuild, and a build that fails": func(t *testing.T) {
			s := newIndexSite(t, createQueue, poll)
			s.change("REINDEX INDEX queue_pkey")
			s.hasChanges("queue_pkey rebuilt no_effect")
			if _, err := s.connect().Exec(t.Context(), "CREATE UNIQUE INDEX CONCURRENTLY broken ON queue (status)"); err == nil {
				t.Fatal("it was built")
			}
			s.change(s.hasChanges("broken invalid no_effect", "queue_pkey rebuilt no_effect").Changes[0].Undo...)
		},
		"the partitions' indexes are one change": func(t *testing.T) {
			setup := []string{"CREATE TABLE queue (id int, status text, body text) PARTITION BY HASH (id)"}
			for n := range 3 {
				setup = append(setup, fmt.Sprintf("CREATE TABLE queue_%d PARTITION OF queue FOR VALUES WITH (MODULUS 3, REMAINDER %[1]d)", n))
			}
			s := newIndexSite(t, append(setup, createQueue[1:]...), poll)
			s.change(cureIndex)
			s.hasChanges("cure created helped")
		},
	})
}
