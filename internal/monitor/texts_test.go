package monitor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

const textFetches = `SELECT coalesce(sum(calls), 0)::int8 FROM pg_stat_statements WHERE query LIKE '%left(query, %' AND query NOT LIKE '%sum(calls)%'`

func TestTextsAreFetchedRarelyButAtOnceForASuspect(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createQueue...)
	app := pg.Connect(t, "postgres")
	w := watch(t, pg.MonitorDSN(t), limits(0, 0, 0))
	for _, novelty := range distinct(60, "2") {
		repeat(t, app, 1, novelty)
		w.healthy()
	}
	if fetches := number(t, app, textFetches); fetches < 1 || fetches > 8 {
		t.Errorf("%d fetches in 60 collections that each had a new statement", fetches)
	}
	expectFinding(t, w, app)
}

func TestLostTextsCostNoCounterAndNoFinding(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createQueue...)
	w := watch(t, pg.MonitorDSN(t))
	w.healthy()
	app := pg.Connect(t, "postgres")
	repeat(t, app, 100, poll)
	repeat(t, app, 1, "SELECT 1") // so that pg_stat_activity does not have it either
	if err := os.Truncate(filepath.Join(pg.DataDir, "pg_stat_tmp", "pgss_query_texts.stat"), 0); err != nil {
		t.Fatal(err)
	}
	findings := w.snapshot().Findings()
	if len(findings) != 1 || findings[0].Counters.Calls != 100 || findings[0].Text != (monitor.Text{Kind: sqltext.Unknown}) {
		t.Errorf("findings: %+v", findings)
	}
}

func TestNoSecretIsKept(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres",
		"CREATE ROLE app PASSWORD 'canary-1'", "DO $$ BEGIN PERFORM 'canary-2'; END $$",
		"SELECT /* canary-3 */ 'canary-4' AS marked -- canary-5", "SET application_name = 'canary-6'")
	snapshot := watch(t, pg.MonitorDSN(t)).healthy()
	for _, fragment := range []string{"CREATE ROLE app", "DO ", "AS marked", "SET application_name"} {
		if statementWith(snapshot, fragment) == nil {
			t.Errorf("%q is not exported", fragment)
		}
	}
	if all := fmt.Sprintf("%+v", snapshot.Statements); strings.Contains(all, "canary") {
		t.Errorf("a secret survived: %s", all)
	}
}

func TestWithoutQueryTextTheKindRemains(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createQueue...)
	snapshot := watch(t, pg.MonitorDSN(t), func(o *monitor.Options) { o.QueryText = false }).healthy()
	if text := byFingerprint(t, snapshot, createQueue[1]).Text; text.Kind != sqltext.Insert || text.Redacted != "" {
		t.Errorf("text = %+v", text)
	}
}

func TestABusyNewStatementHasItsTextAtOnce(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	app := pg.Connect(t, "postgres")
	w := watch(t, pg.MonitorDSN(t))
	for _, novelty := range distinct(10, "2") { // they use up the fetches
		repeat(t, app, 1, novelty)
		w.healthy()
	}
	const busy = "SELECT now() AS busy"
	repeat(t, app, 200, busy)
	repeat(t, app, 1, "SELECT 1") // so that pg_stat_activity does not have it
	if !slices.ContainsFunc(w.healthy().Statements.Busy, func(load monitor.QueryLoad) bool { return load.Text.Redacted == busy }) {
		t.Error("the busy statement is not listed")
	}
	for _, novelty := range distinct(30, "'a'::text") {
		repeat(t, app, 20, novelty)
		w.healthy()
	}
	if fetches := number(t, app, textFetches); fetches > 9 {
		t.Errorf("%d fetches in 41 collections, of which 31 had a busy new statement", fetches)
	}
}
