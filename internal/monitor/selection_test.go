package monitor_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func createTables(count, indexesEach int) []string {
	var statements []string
	for n := range count {
		statements = append(statements, fmt.Sprintf("CREATE TABLE t%d AS SELECT n FROM generate_series(1, 10) n", n))
		for range indexesEach {
			statements = append(statements, fmt.Sprintf("CREATE INDEX ON t%d (n)", n))
		}
	}
	return statements
}

func TestANewOffenderAppearsAtOnceBehindHeavierWork(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createQueue...)
	app := pg.Connect(t, "postgres")
	exports := distinct(12, "id FROM queue") // more pages and time than the poll, but rows to show for them
	repeat(t, app, 10, exports...)
	w := watch(t, pg.MonitorDSN(t), limits(3, 3, 3))
	for range 3 {
		w.healthy()
		repeat(t, app, 10, exports...)
	}
	w.healthy()
	repeat(t, app, 3, poll)
	snapshot := w.healthy()

	if s := statementWith(snapshot, "FROM queue WHERE status = $1"); s == nil || s.Class != detect.Empty || s.Text.Kind != sqltext.Select {
		t.Errorf("the poll is %+v", s)
	}
	if got := snapshot.Statements; len(got.Exported) != 3 || got.Omitted.Count != got.Entries-3 || got.Omitted.Work.Calls < 9*30 {
		t.Errorf("%d exported of %d, omitted %+v", len(got.Exported), got.Entries, got.Omitted)
	}
}

func TestMembershipIsSticky(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createQueue...)
	app := pg.Connect(t, "postgres")
	equals := distinct(30, "id FROM queue")
	w := watch(t, pg.MonitorDSN(t), limits(10, 0, 0))
	members := func() (ids []int64) {
		repeat(t, app, 1, equals...)
		for _, s := range w.healthy().Statements.Exported {
			if strings.Contains(s.Text.Redacted, "FROM queue") {
				ids = append(ids, s.QueryID)
			}
		}
		slices.Sort(ids)
		return ids
	}
	for range 3 {
		members()
	}
	first := members()
	for range 8 {
		// A statement that the scheduler happened to stall may rightly take one place.
		if now := members(); len(slices.DeleteFunc(slices.Clone(first), func(id int64) bool { return slices.Contains(now, id) })) > 2 || len(first) < 5 {
			t.Fatalf("members went from %v to %v", first, now)
		}
	}
}

func TestOurOwnQueriesComeLast(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	app := pg.Connect(t, "postgres")
	w := watch(t, pg.MonitorDSN(t), limits(2, 0, 0))
	for range 3 {
		repeat(t, app, 1, "SELECT 1 AS light", "SELECT 1, 2 AS slight")
		w.healthy()
	}
	if snapshot := w.healthy(); statementWith(snapshot, "AS light") == nil || statementWith(snapshot, "AS slight") == nil {
		t.Errorf("exported %+v", snapshot.Statements.Exported)
	}
}

func TestOurOwnStatementsAreNeverFindings(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createQueue...)
	const block = "DO $$ BEGIN PERFORM id FROM queue WHERE status = '%s'; END $$"
	theirs, ours := fmt.Sprintf(block, "theirs"), fmt.Sprintf(block, "ours")+postgres.OwnMark
	app := pg.Connect(t, "postgres")
	w := watch(t, pg.MonitorDSN(t))
	w.healthy()
	repeat(t, app, 50, theirs)
	repeat(t, app, 100, ours, poll+postgres.OwnMark)
	snapshot := w.healthy()

	queries := report.Queries("", snapshot, nil)
	findings, _, cleared := report.Findings("", snapshot, queries)
	if len(findings) != 1 || len(cleared) != 0 || snapshot.Findings()[0].Counters.Calls != 50 {
		t.Errorf("want only the block without the mark; findings %+v, cleared %+v", snapshot.Findings(), cleared)
	}
	if len(queries) != 1 || queries[0].Server.CallsTotal != 50 {
		t.Errorf("want only the block without the mark; queries %+v", queries)
	}
	heavy := 0
	for _, s := range snapshot.Statements.Exported {
		if s.Counters.Calls == 100 {
			heavy++
			if !s.Own || detect.Judged(s.Text.Kind) {
				t.Errorf("the alerts would judge %+v", s)
			}
		}
	}
	if heavy != 2 {
		t.Errorf("%d of our 2 statements are exported, although slots are free", heavy)
	}
}

func TestMoreFindingsThanFitIsBlind(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createQueue...)
	w := watch(t, pg.MonitorDSN(t), limits(2, 0, 0))
	w.healthy()
	repeat(t, pg.Connect(t, "postgres"), 50, poll, poll+" AND id > 0", poll+" AND body > ''")
	if snapshot := w.healthy(); len(snapshot.Findings()) != 2 || !slices.Equal(reasons(snapshot), []detect.BlindReason{detect.StatementLimit}) {
		t.Errorf("%d findings, blind for %v", len(snapshot.Findings()), reasons(snapshot))
	}
}

func TestAFindingsRelationsAndInvalidIndexesComeFirst(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", slices.Concat(createTables(10, 1), createQueue, []string{
		"CREATE TABLE busy AS SELECT n FROM generate_series(1, 1000) n", "CREATE INDEX ON busy (n)",
		"CREATE INDEX broken ON t9 (n)", "UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'broken'::regclass",
	})...)
	app := pg.Connect(t, "postgres")
	repeat(t, app, 1, "SET enable_seqscan = off", "SET jit = off")
	w := watch(t, pg.MonitorDSN(t), limits(10, 2, 1))
	w.until("the queue to be chosen over a busier table", func(snapshot *monitor.Snapshot) error {
		repeat(t, app, 5, poll, "SELECT (SELECT n FROM busy WHERE n = g) FROM generate_series(1, 1000) g")
		if len(snapshot.Findings()) == 0 || snapshot.OmittedIndexes.Work.Pages() < 10_000 {
			return errors.New("nothing measured yet")
		}
		if tableNamed(snapshot, "queue") == nil || indexNamed(snapshot, "queue_pkey") == nil || indexNamed(snapshot, "broken") == nil {
			return fmt.Errorf("exported %+v and %+v", snapshot.Tables, snapshot.Indexes)
		}
		return nil
	})
}

func TestAFindingIsLinkedToItsTablesThroughViewsFunctionsAndPartitions(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres",
		`CREATE SCHEMA idle`, `CREATE TABLE idle."Jobs" (id int)`,
		`CREATE TABLE "Jobs" (id int, status text, body text) PARTITION BY HASH (id)`,
		`CREATE TABLE jobs0 PARTITION OF "Jobs" FOR VALUES WITH (MODULUS 2, REMAINDER 0) WITH (autovacuum_enabled = off)`,
		`CREATE TABLE jobs1 PARTITION OF "Jobs" FOR VALUES WITH (MODULUS 2, REMAINDER 1) WITH (autovacuum_enabled = off)`,
		`INSERT INTO "Jobs" SELECT n, 'done', repeat('x', 280) FROM generate_series(1, 10000) n`,
		`CREATE VIEW due AS SELECT id FROM "Jobs" WHERE status = 'pending'`,
		`CREATE FUNCTION take() RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT id FROM due LIMIT 1); END $$`)
	app := pg.Connect(t, "postgres")
	w := watch(t, pg.MonitorDSN(t))
	w.until("the numbers to agree", func(snapshot *monitor.Snapshot) error {
		repeat(t, app, 5, "SELECT take()")
		s := statementWith(snapshot, "SELECT take()")
		if s == nil || s.Class != detect.OneRow || len(s.Relations) != 2 {
			return fmt.Errorf("the statement is %+v", s)
		}
		if ratio, _ := detect.ExplainedRatio(s.Window, s.RelationsWork); math.Abs(ratio-1) > 0.1 || !strings.HasPrefix(s.Relations[0].Table, "jobs") {
			return fmt.Errorf("ratio %v over %+v", ratio, s.Relations)
		}
		if view := stats.OID(number(t, app, "SELECT 'due'::regclass::int8")); slices.Index(s.Tables, view) != 0 {
			return fmt.Errorf("chose %v, want the view %d", s.Tables, view)
		}
		return nil
	})
}

func TestDefaultsStayUnderFiveThousandSeries(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", slices.Concat(createTables(100, 3), distinct(500, "1"), []string{"VACUUM ANALYZE"})...)
	w := watch(t, pg.MonitorDSN(t))
	w.healthy()
	snapshot, series := w.healthy(), 0
	for family := range metrics.Render(snapshot) {
		series += len(family.Metric)
	}
	defaults := monitor.DefaultOptions().Limits
	if got := (monitor.Limits{Statements: len(snapshot.Statements.Exported), Indexes: len(snapshot.Indexes), Tables: len(snapshot.Tables), Queues: defaults.Queues}); got != defaults {
		t.Fatalf("exported %+v, want the limits %+v", got, defaults)
	}
	if series >= 5000 || snapshot.OmittedIndexes.Count != 300-defaults.Indexes || snapshot.OmittedTables.Count != 100-defaults.Tables {
		t.Errorf("%d series, %d indexes and %d tables omitted", series, snapshot.OmittedIndexes.Count, snapshot.OmittedTables.Count)
	}
	t.Logf("%d series", series)
}
