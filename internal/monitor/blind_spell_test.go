package monitor_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestAPollCountsOnceAfterABlindSpell(t *testing.T) {
	t.Parallel()
	spell := func(begin, end []string) func(*testing.T) {
		return func(t *testing.T) {
			s := newSite(t, createQueue)
			s.send(s.connect(), 10, always(poll))
			s.settles(oneFinding(inQueue))
			s.Exec(t, "postgres", begin...)
			s.until("the monitor to be blind", func(snapshot *monitor.Snapshot) error {
				if s.passSecond(); len(snapshot.Blind) == 0 {
					return errors.New("it still sees")
				}
				return nil
			})
			for range 8 {
				s.passSecond()
				s.snapshot()
			}
			s.Exec(t, "postgres", end...)
			s.until("the poll to be found again", func(snapshot *monitor.Snapshot) error {
				if n := len(snapshot.Found); n > 0 && n+len(snapshot.Unexplained)+len(snapshot.Cleared) > 1 {
					t.Fatalf("one poll is listed twice:\n%s\ncleared: %d", describe(snapshot), len(snapshot.Cleared))
				} else if n == 1 {
					return nil
				}
				s.passSecond()
				return errors.New(describe(snapshot))
			})
			for range 4 {
				if snapshot := s.scrape(); oneFinding(inQueue)(snapshot) != nil {
					t.Fatal(describe(snapshot))
				}
			}
		}
	}
	const reload = "SELECT pg_reload_conf()"
	sideBySide(t, map[string]func(*testing.T){
		"tracking off":  spell([]string{"ALTER SYSTEM SET pg_stat_statements.track = none", reload}, []string{"ALTER SYSTEM RESET pg_stat_statements.track", reload}),
		"no pg_monitor": spell([]string{"REVOKE pg_monitor FROM monitor"}, []string{"GRANT pg_monitor TO monitor"}),
		"no extension":  spell([]string{"DROP EXTENSION pg_stat_statements"}, []string{"CREATE EXTENSION pg_stat_statements"}),
	})
}

func TestWithNoPreloadAndNoPrivilegeTheFirstProblemAlwaysHasSQL(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "shared_preload_libraries=")
	w := watch(t, pg.MonitorDSN(t))
	pg.Exec(t, "postgres", "REVOKE pg_monitor FROM monitor")
	for _, want := range []detect.BlindReason{detect.MissingPrivilege, detect.NotPreloaded} {
		snapshot := w.until(string(want), func(snapshot *monitor.Snapshot) error {
			if slices.Index(reasons(snapshot), want) != 0 || len(snapshot.Blind[0].SQL) == 0 {
				return errors.New("it is not first, with its SQL")
			}
			return nil
		})
		pg.Exec(t, "postgres", snapshot.Blind[0].SQL...)
	}
}
