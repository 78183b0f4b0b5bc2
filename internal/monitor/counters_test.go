package monitor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/check"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestIndexesAreReadByTheirOwnFunctions(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.SplitCounters(t, "idx_")
	pg.Exec(t, "postgres", "CREATE TABLE keyed (id int PRIMARY KEY, pad text)", "INSERT INTO keyed SELECT generate_series(1, 1000)")
	w := watch(t, pg.MonitorDSN(t))
	// The first scan may be found by a full reading, and the second only by a changed counter.
	for scans := int64(1); scans <= 2; scans++ {
		pg.Exec(t, "postgres", "SET enable_seqscan = off", "SET enable_bitmapscan = off", "SELECT pad FROM keyed WHERE id = 500")
		snapshot := w.until("the scan", func(snapshot *monitor.Snapshot) error {
			if i := indexNamed(snapshot, "keyed_pkey"); i == nil || i.Scans != scans || i.TuplesRead != scans || i.TuplesFetched != scans || i.Blocks.Pages() == 0 {
				return fmt.Errorf("%+v", i)
			}
			return nil
		})
		if s := check.Assess("", snapshot); !s.Ready {
			t.Errorf("%+v", s)
		}
	}
}

func TestCountersThatCannotBeRightMakeUsBlind(t *testing.T) {
	t.Parallel()
	zeroed := func(name string) func(*testing.T, *testenv.Postgres) {
		return func(t *testing.T, pg *testenv.Postgres) {
			pg.Exec(t, "postgres", "ALTER FUNCTION "+name+" RENAME TO unused", "CREATE FUNCTION pg_catalog."+name+"(oid) RETURNS int8 LANGUAGE sql AS 'SELECT 0::int8'")
		}
	}
	for name, c := range map[string]struct {
		change func(*testing.T, *testenv.Postgres)
		want   string
	}{
		"unknown functions for indexes": {func(t *testing.T, pg *testenv.Postgres) { pg.SplitCounters(t, "other_") }, "Index counters"},
		"only a total":                  {zeroed("pg_stat_get_numscans"), "Index counters"},
		"a transaction's pages":         {zeroed("pg_stat_get_xact_blocks_fetched"), "Table and index counters"},
	} {
		t.Run(name, func(t *testing.T) {
			pg := testenv.StartPostgres(t)
			c.change(t, pg)
			snapshot := watch(t, pg.MonitorDSN(t)).until("blindness", func(snapshot *monitor.Snapshot) error {
				if !slices.Equal(reasons(snapshot), []detect.BlindReason{detect.CountersWrong}) {
					return fmt.Errorf("%+v", snapshot.Blind)
				}
				return nil
			})
			if s := check.Assess("", snapshot); s.Ready || snapshot.Verdict() != detect.CannotSee || !strings.HasPrefix(s.Problems[0].Problem, c.want) {
				t.Errorf("%s: %+v", snapshot.Verdict(), s)
			}
		})
	}
}

func TestCountersThatWereResetAreNotWrong(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	dsn, admin := pg.MonitorDSN(t), pg.Connect(t, "postgres")
	for _, reset := range []string{"pg_stat_reset()", "pg_stat_reset_single_table_counters('pg_operator_oid_index'::regclass)"} {
		if _, err := admin.Exec(t.Context(), "SELECT "+reset); err != nil {
			t.Fatal(err)
		}
		if blind := watch(t, dsn).snapshot().Blind; len(blind) > 0 {
			t.Errorf("after %s: %+v", reset, blind)
		}
	}
}
