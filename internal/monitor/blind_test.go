package monitor_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestEachBlindnessIsNamedAndItsSQLFixesIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings, sql []string
		since         int
		want          detect.BlindReason
	}{
		"no extension":   {sql: []string{"DROP EXTENSION pg_stat_statements"}, want: detect.ExtensionMissing},
		"not preloaded":  {settings: []string{"shared_preload_libraries=auto_explain", "pg_stat_statements.max=1000"}, want: detect.NotPreloaded},
		"version 1.7":    {sql: []string{"DROP EXTENSION pg_stat_statements", "CREATE EXTENSION pg_stat_statements VERSION '1.7'"}, want: detect.ExtensionTooOld},
		"tracking off":   {settings: []string{"pg_stat_statements.track=none"}, want: detect.TrackingOff},
		"off for a role": {sql: []string{`CREATE ROLE "App"`, `ALTER ROLE "App" IN DATABASE postgres SET pg_stat_statements.track = 'NONE'`}, want: detect.TrackingOff},
		"off for a db":   {sql: []string{"ALTER DATABASE postgres SET pg_stat_statements.track = none"}, want: detect.TrackingOff},
		"query ids off":  {settings: []string{"compute_query_id=off"}, since: 14, want: detect.QueryIDsOff},
		"counts off":     {settings: []string{"track_counts=off"}, want: detect.TrackCountsOff},
		"no pg_monitor":  {sql: []string{"REVOKE pg_monitor FROM monitor"}, want: detect.MissingPrivilege},
		"NOINHERIT":      {sql: []string{"REVOKE pg_monitor FROM monitor", "ALTER ROLE monitor NOINHERIT", "GRANT pg_monitor TO monitor"}, want: detect.MissingPrivilege},
		"closed schema": {sql: []string{
			`CREATE SCHEMA "order"`, `ALTER EXTENSION pg_stat_statements SET SCHEMA "order"`, `REVOKE ALL ON FUNCTION "order".pg_stat_statements FROM PUBLIC`,
		}, want: detect.MissingPrivilege},
	} {
		t.Run(name, func(t *testing.T) {
			if c.since > 0 && testenv.StartPostgres(t).Major < c.since {
				t.Skipf("the setting is new in PostgreSQL %d", c.since)
			}
			pg := testenv.StartPostgres(t, c.settings...)
			w := watch(t, pg.MonitorDSN(t))
			pg.Exec(t, "postgres", slices.Concat(createQueue, c.sql)...)

			snapshot := w.snapshot()
			if !slices.Equal(reasons(snapshot), []detect.BlindReason{c.want}) {
				t.Fatalf("blind for %+v, want %s", snapshot.Blind, c.want)
			}
			if tableNamed(snapshot, "queue") == nil || indexNamed(snapshot, "queue_pkey") == nil {
				t.Errorf("tables and indexes are lost too: %+v", snapshot.Sources)
			}

			pg.Exec(t, "postgres", snapshot.Blind[0].SQL...)
			if c.want == detect.NotPreloaded {
				pg.Restart(t)
				if kept := number(t, pg.Connect(t, "postgres"), "SELECT count(*) FROM pg_settings WHERE name = 'auto_explain.log_analyze'"); kept != 1 {
					t.Error("the fix dropped another library")
				}
			}
			snapshot = w.until("the fix to take effect", func(snapshot *monitor.Snapshot) error {
				if len(snapshot.Blind) > 0 {
					return fmt.Errorf("%+v", snapshot.Blind)
				}
				return nil
			})
			if findings := snapshot.Findings(); len(findings) > 0 {
				t.Errorf("old work passed for new: %+v", findings)
			}
			expectFinding(t, w, pg.Connect(t, "postgres"))
		})
	}
}

func TestQueryIDsThatStayOffUnderAutoAreNoticed(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	if pg.Major < 14 {
		t.Skip("compute_query_id is new in PostgreSQL 14")
	}
	w := watch(t, pg.MonitorDSN(t))
	pg.Exec(t, "postgres", "ALTER SYSTEM SET compute_query_id = off")
	pg.Restart(t)
	pg.Exec(t, "postgres", "ALTER SYSTEM SET compute_query_id = auto", "SELECT pg_reload_conf()")
	w.until("blindness under auto", func(snapshot *monitor.Snapshot) error {
		if snapshot.Instance.Settings["compute_query_id"].Value != "auto" || !slices.Equal(reasons(snapshot), []detect.BlindReason{detect.QueryIDsOff}) {
			return fmt.Errorf("%+v", snapshot.Blind)
		}
		return nil
	})
}

func TestTrackingOffForOurOwnRoleOrAnExcludedOneIsNotBlind(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	w := watch(t, pg.MonitorDSN(t), func(o *monitor.Options) { o.Filters.Roles.Exclude = patterns(t, "etl") })
	pg.Exec(t, "postgres", "CREATE ROLE etl", "ALTER ROLE etl SET pg_stat_statements.track = none", "ALTER ROLE monitor SET pg_stat_statements.track = none")
	if snapshot := w.healthy(); !slices.Equal(reasons(snapshot), []detect.BlindReason{detect.TrackingUnknown}) {
		t.Errorf("before any statement is seen to be counted: %+v", snapshot.Blind)
	}
	pg.Exec(t, "postgres", "SELECT 1")
	if snapshot := w.healthy(); len(snapshot.Blind) > 0 {
		t.Errorf("%+v", snapshot.Blind)
	}
}

func TestTrackingOnlyInTheDSNsDatabaseIsBlind(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "pg_stat_statements.track=none")
	pg.Exec(t, "postgres", "ALTER DATABASE postgres SET pg_stat_statements.track = 'all'")
	w := watch(t, pg.MonitorDSN(t))
	if snapshot := w.healthy(); len(snapshot.Blind) > 0 {
		t.Errorf("with no other database: %+v", snapshot.Blind)
	}
	pg.Exec(t, "postgres", "CREATE DATABASE shop")
	w.healthy()
	if snapshot := w.healthy(); !slices.Equal(reasons(snapshot), []detect.BlindReason{detect.TrackingUnknown}) {
		t.Errorf("%+v", snapshot.Blind)
	}
}

func TestFiltersThatMatchNothingAreBlind(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	snapshot := watch(t, pg.MonitorDSN(t), func(o *monitor.Options) { o.Filters.Databases.Include = patterns(t, "post") }).snapshot()
	if !slices.Equal(reasons(snapshot), []detect.BlindReason{detect.NothingWatched}) {
		t.Errorf("%+v", snapshot.Blind)
	}
}
