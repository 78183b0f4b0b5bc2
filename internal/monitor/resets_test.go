package monitor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// After each event the poll runs a known number of times, and no more than that may be measured.
func TestNoFalseDownOrSpikeAfter(t *testing.T) {
	t.Parallel()
	const history, after = 200, 4
	sql := func(statements ...string) func(*testing.T, *testenv.Postgres) {
		return func(t *testing.T, pg *testenv.Postgres) { pg.Exec(t, "postgres", statements...) }
	}
	for name, c := range map[string]struct {
		event     func(*testing.T, *testenv.Postgres)
		wantCalls float64
	}{
		"a restart":          {func(t *testing.T, pg *testenv.Postgres) { pg.Restart(t) }, 0},
		"a crash":            {func(t *testing.T, pg *testenv.Postgres) { pg.Crash(t) }, after},
		"a killed backend":   {sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'monitor'"), after},
		"a full reset":       {sql("SELECT pg_stat_statements_reset()"), after},
		"one entry's reset":  {sql("SELECT pg_stat_statements_reset(0, 0, queryid) FROM pg_stat_statements WHERE query LIKE 'SELECT id FROM queue%'"), after},
		"a reset of tables":  {sql("SELECT pg_stat_reset()"), after},
		"a rewritten table":  {sql("VACUUM FULL queue"), after},
		"an eviction of all": {sql(slices.Concat([]string{"SELECT pg_stat_statements_reset()"}, distinct(300, "3"))...), after},
	} {
		t.Run(name, func(t *testing.T) {
			pg := testenv.StartPostgres(t, "pg_stat_statements.max=100")
			pg.Exec(t, "postgres", slices.Concat(createQueue, slices.Repeat([]string{poll}, history))...)
			w := watch(t, pg.MonitorDSN(t))
			w.until("the table's counters to arrive", func(snapshot *monitor.Snapshot) error {
				if table := tableNamed(snapshot, "queue"); table.SeqScans < history {
					return fmt.Errorf("%+v", table)
				}
				return nil
			})
			w = watch(t, pg.MonitorDSN(t))
			w.healthy()

			c.event(t, pg)
			pg.Exec(t, "postgres", slices.Repeat([]string{poll}, after)...)
			snapshot := w.healthy()
			if s := statementWith(snapshot, "SELECT id FROM queue"); s == nil || s.Window.Calls != c.wantCalls {
				t.Errorf("measured %+v, want %v calls", s, c.wantCalls)
			}
			if table := tableNamed(snapshot, "queue"); table.Window.Pages() > 20*400 {
				t.Errorf("a spike on the table: %+v", table)
			}
			expectFinding(t, w, pg.Connect(t, "postgres"))
		})
	}
}

func TestAnEntryThatCameBackLargerIsCountedWhole(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	if pg.Major < 17 {
		t.Skip("only stats_since, new in PostgreSQL 17, shows a single entry's reset")
	}
	pg.Exec(t, "postgres", append(createQueue, poll)...)
	w := watch(t, pg.MonitorDSN(t))
	w.healthy()
	pg.Exec(t, "postgres", "SELECT pg_stat_statements_reset(0, 0, queryid) FROM pg_stat_statements WHERE query LIKE 'SELECT id FROM queue%'", poll, poll, poll)
	if s := statementWith(w.healthy(), "SELECT id FROM queue"); s.Window.Calls != 3 {
		t.Errorf("measured %+v", s.Window)
	}
}

func TestEvictionChurnIsCountedAndHidesNoPoll(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "pg_stat_statements.max=100")
	pg.Exec(t, "postgres", createQueue...)
	app := pg.Connect(t, "postgres")
	w := watch(t, pg.MonitorDSN(t), limits(10, 0, 0))
	expectFinding(t, w, app)
	for batch := range slices.Chunk(distinct(600, "4"), 60) {
		repeat(t, app, 1, batch...)
		expectFinding(t, w, app)
	}
	if s := w.healthy().Statements; s.Entries > 100 || s.Omitted.Count > 90 || (pg.Major >= 14 && s.Evictions == 0) {
		t.Errorf("%d entries, %d omitted, %d evictions", s.Entries, s.Omitted.Count, s.Evictions)
	}
}

func TestDroppedAndRecreatedDatabasesAndRoles(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	w := watch(t, pg.MonitorDSN(t))
	for life := range 2 {
		pg.Exec(t, "postgres", "CREATE DATABASE shop", "CREATE ROLE app", "SET ROLE app", "SELECT 1 AS by_app")
		pg.Exec(t, "shop", append(createQueue, poll)...)
		snapshot := w.healthy()
		if s := statementWith(snapshot, "SELECT id FROM queue"); s == nil || s.DatabaseName != "shop" || s.Counters.Calls != 1 || len(snapshot.Tables) != 1 {
			t.Fatalf("life %d: %+v, %+v", life, s, snapshot.Tables)
		}
		pg.Exec(t, "postgres", "DROP DATABASE shop", "DROP ROLE app")
		snapshot = w.healthy()
		if statementWith(snapshot, "FROM queue") != nil || len(snapshot.Tables) > 0 || !strings.HasPrefix(statementWith(snapshot, "by_app").RoleName, "unknown (OID=") {
			t.Fatalf("life %d left %+v, %+v", life, snapshot.Statements, snapshot.Tables)
		}
	}
}

func TestInvalidBytesInTextsAndNames(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", append(createQueue,
		"CREATE DATABASE legacy ENCODING 'SQL_ASCII' TEMPLATE template0", "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")...)
	pg.Exec(t, "latin", "CREATE TABLE \"gr\xf6\xdfe\" ()")
	pg.Exec(t, "legacy", "CREATE TABLE \"bad\xff\" (id int PRIMARY KEY)", `CREATE TABLE "bad\xff" ()`, "CREATE DATABASE \"db\xfe\"",
		"CREATE ROLE \"role\xfd\"", "SET ROLE \"role\xfd\"", "SELECT 1 AS \"\xff\"")
	w := watch(t, pg.MonitorDSN(t))
	snapshot := w.snapshot()
	if !slices.Equal(failedSources(snapshot), []string{monitor.SourceTexts}) || len(snapshot.Blind) > 0 || tableNamed(snapshot, "größe") == nil || len(snapshot.Databases) != 4 {
		t.Fatalf("sources %+v, databases %+v, tables %+v", snapshot.Sources, snapshot.Databases, snapshot.Tables)
	}
	values := map[string]bool{}
	for family := range metrics.Render(snapshot) {
		seen := map[string]bool{}
		for _, series := range family.Metric {
			key := ""
			for _, label := range series.Label {
				key, values[label.GetValue()] = key+label.GetValue()+"\n", true
			}
			if seen[key] || !utf8.ValidString(key) {
				t.Errorf("%s has a repeated or invalid series: %q", family.GetName(), key)
			}
			seen[key] = true
		}
	}
	if !values[`bad\xff_pkey`] || !values[`role\xfd`] {
		t.Errorf("labels: %v", values)
	}

	repeat(t, pg.Connect(t, "postgres"), 100, poll)
	want := "SELECT id FROM queue WHERE status = ?" // from pg_stat_activity
	if pg.Major < 14 {
		want = ""
	}
	if findings := w.snapshot().Findings(); len(findings) != 1 || findings[0].Text.Redacted != want {
		t.Errorf("findings: %+v", findings)
	}
}

func TestHalfAMegabyteOfStatement(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	huge := "/* " + strings.Repeat("canary ", 36_000) + "*/ SELECT " + strings.Repeat(`1 AS "größe`+strings.Repeat("é", 20)+`", `+strings.Repeat(" ", 200), 1000) + "2"
	pg.Exec(t, "postgres", huge)
	s := statementWith(watch(t, pg.MonitorDSN(t)).healthy(), "größe")
	if s == nil || len(huge) < 500_000 || s.Text.Kind != sqltext.Select || s.Text.Fingerprint != sqltext.FingerprintOf(huge) ||
		len(s.Text.Redacted) > monitor.MaxTextBytes || !utf8.ValidString(s.Text.Redacted) || strings.Contains(s.Text.Redacted, "canary") {
		t.Errorf("%+v", s)
	}
}

// PostgreSQL 18 gives all lengths of an IN list one entry, and earlier versions an entry each.
func TestInListsOfAnyLengthShareAFingerprint(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	const short, long = "SELECT id FROM queue WHERE id IN (1, 2)", "SELECT id FROM queue WHERE id IN (1, 2, 3, 4)"
	pg.Exec(t, "postgres", append(createQueue, short, long)...)
	var calls int64
	for _, s := range watch(t, pg.MonitorDSN(t)).healthy().Statements.Exported {
		if s.Text.Fingerprint == sqltext.FingerprintOf(short) {
			calls += s.Counters.Calls
		}
	}
	if calls != 2 {
		t.Errorf("%d calls under the fingerprint", calls)
	}
}
