package monitor_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/report"
)

// advisedSite has a poll that is a finding, with advice for the indexes that its table has now.
func advisedSite(t *testing.T, settings ...string) (s *site, stop func()) {
	s = newSite(t, createQueue, settings...)
	s.Monitor.Close()
	s.watch(func(o *monitor.Options) { o.Advice = true })
	stop = s.send(s.connect(), 10, always(pollWithPause(0)))
	s.settles(oneFinding(inQueue))
	f := s.Latest().Found[0]
	s.SetAdvice(map[monitor.FindingKey]*monitor.Advice{f.Key: {
		Advice:  advise.Advice{Causes: []advise.Cause{{Code: advise.Unknown}}, Fix: &fix.Fix{Steps: []fix.Step{{Kind: fix.Analyze}}}},
		Indexes: monitor.IndexSets{f.Tables[0]: f.Indexes[f.Tables[0]]},
	}})
	return s, stop
}

// endsBy collects until the finding has cleared as wanted. A poll that is not fixed must never show a saving, and keeps its advice.
func (s *site) endsBy(want detect.Ending) (f report.Finding) {
	s.t.Helper()
	s.until("a finding that ended by "+string(want), func(snapshot *monitor.Snapshot) error {
		s.passSecond()
		_, _, cleared := report.Findings("", snapshot, nil)
		if len(cleared) != 1 {
			return fmt.Errorf("not cleared: %s", describe(snapshot))
		}
		f = cleared[0]
		if fixed := want == detect.Fixed; fixed != (f.BusyCoresSaved != nil) || fixed != (f.Fix == nil) || fixed != (len(f.Causes) == 0) {
			s.t.Fatalf("%s: %s\n%+v", f.EndedBy, f.Outcome(), f)
		}
		if f.EndedBy != want {
			return fmt.Errorf("it ended by %s", f.EndedBy)
		}
		return nil
	})
	return f
}

// pollWithPause scans the table and then sleeps for so many seconds. With a negative pause it reads nothing.
func pollWithPause(seconds int) string {
	return fmt.Sprintf("SELECT 1 FROM (%s AND %d >= 0 UNION ALL SELECT 1 FROM pg_sleep(%[2]d)) calls", poll, seconds)
}

// timeOut sends calls that are cancelled after their scan, which pg_stat_statements does not count.
func (s *site) timeOut() {
	conn := s.connect()
	s.every(conn, 10, func(int) error {
		_, err := conn.PgConn().Exec(context.Background(), "SET statement_timeout = 50; "+pollWithPause(1)).ReadAll()
		if postgres.SQLState(err) == "57014" {
			return nil
		}
		return fmt.Errorf("no time-out: %w", err)
	})
}

func TestOnlyAPollThatStillRunsAndIsCheaperIsFixed(t *testing.T) {
	t.Parallel()
	after := func(want detect.Ending, statements ...string) func(*testing.T) {
		return func(t *testing.T) {
			s, _ := advisedSite(t)
			s.Exec(t, "postgres", statements...)
			if f := s.endsBy(want); (f.CallsPerSecond == nil) != (want == detect.NotVisible) || f.History[len(f.History)-1].PagesPerSecond == 0 {
				t.Errorf("%+v", f)
			}
		}
	}
	sideBySide(t, map[string]func(*testing.T){
		"an index":           after(detect.Fixed, "CREATE INDEX ON queue (status)"),
		"pg_monitor revoked": after(detect.NotVisible, "REVOKE pg_monitor FROM monitor"),
		"tracking off":       after(detect.NotVisible, "ALTER SYSTEM SET pg_stat_statements.track = none", "SELECT pg_reload_conf()"),
		"no extension":       after(detect.NotVisible, "DROP EXTENSION pg_stat_statements"),
		"a poller that stops, and then an index": func(t *testing.T) {
			s, stop := advisedSite(t)
			stop()
			s.endsBy(detect.Stopped)
			s.Exec(t, "postgres", "CREATE INDEX ON queue (status)")
			if f := s.healthy().Cleared[0]; f.Ending != detect.Stopped || f.Advice != nil {
				t.Errorf("%s, with %+v", f.Ending, f.Advice)
			}
		},
		"an index, with one entry not called again": func(t *testing.T) {
			s := newSite(t, createQueue)
			s.healthy()
			repeat(t, s.connect(), 1, poll+" AND id NOT IN (0, 0, 0)")
			s.send(s.connect(), 10, always(poll+" AND id NOT IN (0, 0)"))
			s.settles(oneFinding(func(f monitor.Finding) bool { return f.Entries == 2 || s.Major >= 18 }))
			s.Exec(t, "postgres", "CREATE INDEX ON queue (status)")
			s.endsBy(detect.Fixed)
		},
		"the costly caller stops, and a cheap one goes on": func(t *testing.T) {
			s, stop := advisedSite(t)
			s.send(s.connect(), 10, always(pollWithPause(-1)))
			s.settles(oneFinding(func(f monitor.Finding) bool { return f.Before.PerSecond(f.Before.Calls) > 17 }))
			stop()
			s.endsBy(detect.Stopped)
		},
		"calls that time out": func(t *testing.T) {
			s, stop := advisedSite(t)
			stop()
			s.timeOut()
			s.endsBy(detect.Stopped)
		},
		"calls that time out, but for a few cheap ones": func(t *testing.T) {
			s, stop := advisedSite(t)
			stop()
			s.timeOut()
			s.send(s.connect(), 2, always(pollWithPause(-1)))
			s.endsBy(detect.NotVisible)
		},
		"an entry that is reset": func(t *testing.T) {
			s, stop := advisedSite(t)
			stop()
			s.Exec(t, "postgres", "SELECT pg_stat_statements_reset()")
			s.endsBy(detect.NotVisible)
		},
		"an entry that is evicted": func(t *testing.T) {
			s, stop := advisedSite(t, "pg_stat_statements.max=100")
			stop()
			for conn, others := s.connect(), distinct(200, "1"); number(t, conn, "SELECT count(*) FROM pg_stat_statements WHERE query LIKE '%FROM queue%'") > 0; {
				repeat(t, conn, 1, others...)
			}
			s.endsBy(detect.NotVisible)
		},
		"a server that cannot be reached": func(t *testing.T) {
			s, stop := advisedSite(t)
			stop()
			if err := s.Stop(); err != nil {
				t.Fatal(err)
			}
			s.endsBy(detect.NotVisible)
		},
	})
}

func TestAdviceEndsWithTheFirstCollectionAfterAnIndexChange(t *testing.T) {
	t.Parallel()
	s, _ := advisedSite(t)
	s.Exec(t, "postgres", "CREATE TABLE other (id int PRIMARY KEY)")
	if f := s.healthy().Found[0]; f.Advice == nil {
		t.Error("another table's index took the advice away")
	}
	s.Exec(t, "postgres", "CREATE INDEX ON queue (body)")
	if f := s.healthy().Found[0]; f.Advice != nil || !f.AdvicePending {
		t.Errorf("the advice is still %+v", f.Advice)
	}
}

// Each interval is longer than the window, as with a scrape every 30 or 60 seconds.
func TestACureInsideAnIntervalDoesNotLowerBefore(t *testing.T) {
	t.Parallel()
	s := newSite(t, createQueue)
	app := s.connect()
	scrape := func() *monitor.Snapshot {
		if s.ticks != nil {
			s.ticks = time.Tick(time.Second) // a tick that is already due would shorten the interval
		}
		for range 3 { // a history merges intervals of under four seconds
			s.passSecond()
		}
		return s.scrape()
	}
	s.healthy()
	repeat(t, app, 100, poll)
	full := scrape().Found[0].Window
	repeat(t, app, 50, poll)
	s.Exec(t, "postgres", "CREATE INDEX ON queue (status)")
	repeat(t, app, 50, poll)
	scrape()
	repeat(t, app, 100, poll)
	last := scrape()
	_, _, cleared := report.Findings("", last, nil)
	if !slices.ContainsFunc(cleared, func(f report.Finding) bool {
		return f.EndedBy == detect.Fixed && math.Abs(f.Before.PagesPerCall-full.Pages()/100) < 1 && *f.PagesPerCall < 3
	}) {
		t.Errorf("after %+v: %+v\n%s", full, cleared, describe(last))
	}
}
