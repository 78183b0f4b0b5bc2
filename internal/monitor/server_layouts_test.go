package monitor_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestExtensionInAnotherDatabaseAndSchemaIsReadOnce(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", slices.Concat(createQueue, []string{"DROP EXTENSION pg_stat_statements", "CREATE DATABASE one", "CREATE DATABASE two"})...)
	for _, database := range []string{"one", "two"} {
		pg.Exec(t, database, `CREATE SCHEMA "odd ""schema"`, `GRANT USAGE ON SCHEMA "odd ""schema" TO PUBLIC`, `CREATE EXTENSION pg_stat_statements SCHEMA "odd ""schema"`)
	}
	w := watch(t, pg.MonitorDSN(t))
	first := w.healthy()
	if finding := expectFinding(t, w, pg.Connect(t, "postgres")); finding.Counters.Calls != 100 {
		t.Errorf("calls = %d, want 100", finding.Counters.Calls)
	}
	pg.Exec(t, "postgres", "DROP DATABASE "+first.ExtensionDatabase)
	if snapshot := w.healthy(); snapshot.ExtensionDatabase == first.ExtensionDatabase {
		t.Errorf("still reading in %s", snapshot.ExtensionDatabase)
	}
}

func TestEveryExtensionVersionAndUpgradesWhileRunning(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "pg_stat_statements.track=all")
	pg.Exec(t, "postgres", slices.Concat(createQueue, []string{"DROP EXTENSION pg_stat_statements", "CREATE EXTENSION pg_stat_statements VERSION '1.8'"})...)
	app := pg.Connect(t, "postgres")
	const shared = "SELECT count(*) FROM queue WHERE id = 1"
	repeat(t, app, 2, shared, "DO $$ BEGIN EXECUTE '"+shared+"'; END $$")

	w := watch(t, pg.MonitorDSN(t))
	if s := statementWith(w.healthy(), "SELECT count(*) FROM queue"); s == nil || s.Counters.Calls != 4 {
		t.Errorf("on 1.8 the two levels are not one entry of 4 calls: %+v", s)
	}
	newest := map[int]int{13: 8, 14: 9, 15: 10, 16: 10, 17: 11, 18: 12}[pg.Major]
	for minor := 8; minor <= newest; minor++ {
		version := fmt.Sprintf("1.%d", minor)
		repeat(t, app, 1, "ALTER EXTENSION pg_stat_statements UPDATE TO '"+version+"'")
		snapshot := w.healthy()
		if snapshot.Extension.Version != version || (snapshot.Statements.Evictions >= 0) != (minor >= 9) {
			t.Errorf("%s: read as %s, evictions %d", version, snapshot.Extension.Version, snapshot.Statements.Evictions)
		}
		if s := statementWith(snapshot, "SELECT count(*) FROM queue"); s.Window.Calls != 0 || (minor > 8 && s.Counters.Calls != 2) {
			t.Errorf("%s: %+v", version, s)
		}
		expectFinding(t, w, app)
	}
}

func TestNestedStatementsAreNeitherFindingsNorAddedUp(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "pg_stat_statements.track=all")
	if pg.Major < 14 {
		t.Skip("PostgreSQL 13 cannot tell nested statements from top-level ones")
	}
	pg.Exec(t, "postgres", append(createQueue, "CREATE FUNCTION take() RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN ("+poll+"); END $$")...)
	w := watch(t, pg.MonitorDSN(t))
	w.healthy()
	repeat(t, pg.Connect(t, "postgres"), 100, "SELECT take()")
	snapshot := w.healthy()
	findings := snapshot.Findings()
	if len(findings) != 1 || findings[0].Text.Redacted != "SELECT take()" {
		t.Fatalf("findings: %+v", findings)
	}
	if omitted := snapshot.Statements.Omitted.Work.Pages(); omitted > 1.2*findings[0].Window.Pages() {
		t.Errorf("%v pages omitted, for %v done", omitted, findings[0].Window.Pages())
	}
}

func TestStandbyAcrossPromotion(t *testing.T) {
	t.Parallel()
	primary := testenv.StartPostgres(t)
	primary.Exec(t, "postgres", createQueue...)
	standby := primary.StartStandby(t)
	w := watch(t, standby.MonitorDSN(t))
	app := standby.Connect(t, "postgres")
	for _, role := range []string{"standby", "primary"} {
		snapshot := w.healthy()
		if snapshot.Instance.RoleInReplication() != role || len(snapshot.Blind) > 0 || tableNamed(snapshot, "queue").CountsRows != (role == "primary") {
			t.Errorf("as %s: role %s, blind %v, %+v", role, snapshot.Instance.RoleInReplication(), snapshot.Blind, snapshot.Tables)
		}
		expectFinding(t, w, app)
		if role == "standby" {
			standby.Promote(t)
		}
	}
}

func TestEachKindOfSnapshotHolder(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "max_prepared_transactions=1", "hot_standby_feedback=on", "wal_receiver_status_interval=1")
	pg.Exec(t, "postgres", "CREATE TABLE t (n int)")
	standby := pg.StartStandby(t)
	w := watch(t, pg.MonitorDSN(t))
	expect := func(kinds ...stats.XminHolderKind) {
		t.Helper()
		w.until(fmt.Sprint("old holders: ", kinds), func(snapshot *monitor.Snapshot) error {
			pg.Exec(t, "postgres", "INSERT INTO t VALUES (1)")
			for _, kind := range kinds {
				if !slices.ContainsFunc(snapshot.XminHolders, func(h stats.XminHolder) bool { return h.Kind == kind && h.Transactions >= 5 }) {
					return fmt.Errorf("no %s in %+v", kind, snapshot.XminHolders)
				}
			}
			return nil
		})
	}
	hold := []string{"BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT count(*) FROM t"}
	repeat(t, pg.Connect(t, "postgres"), 1, hold...)
	repeat(t, standby.Connect(t, "postgres"), 1, hold...)
	pg.Exec(t, "postgres", "BEGIN", "INSERT INTO t VALUES (0)", "PREPARE TRANSACTION 'stuck'")
	expect(stats.HolderBackend, stats.HolderStandby, stats.HolderPrepared)

	pg.Exec(t, "postgres", "SELECT pg_create_physical_replication_slot('kept')")
	standby.Exec(t, "postgres", "ALTER SYSTEM SET primary_slot_name = 'kept'", "SELECT pg_reload_conf()")
	expect(stats.HolderSlot)
}

func patterns(t *testing.T, expressions ...string) (compiled []*regexp.Regexp) {
	for _, expression := range expressions {
		pattern, err := monitor.Pattern(expression)
		if err != nil {
			t.Fatal(err)
		}
		compiled = append(compiled, pattern)
	}
	return compiled
}

func TestEverySourceHonoursTheFilters(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "log_connections=on")
	pg.Exec(t, "postgres", "CREATE DATABASE shop", "CREATE DATABASE shop_test", "CREATE DATABASE rdsadmin", "CREATE ROLE batch")
	for _, database := range []string{"postgres", "shop", "shop_test"} {
		pg.Exec(t, database, "CREATE TABLE kept (id int PRIMARY KEY)", "CREATE SCHEMA archive", "CREATE TABLE archive.old (id int PRIMARY KEY)",
			"SELECT FROM kept", "SET ROLE batch", "SELECT 1 AS by_batch")
	}
	repeat(t, pg.Connect(t, "shop_test"), 1, "BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
	snapshot := watch(t, pg.MonitorDSN(t), func(o *monitor.Options) {
		o.Filters.Databases = monitor.Filter{Include: patterns(t, "shop.*", "rds.*", "template1"), Exclude: patterns(t, ".*_test")}
		o.Filters.Schemas.Exclude, o.Filters.Roles.Exclude = patterns(t, "archive"), patterns(t, "batch")
	}).healthy()

	if len(snapshot.Databases) != 1 || len(snapshot.Tables) != 1 || len(snapshot.Indexes) != 1 || snapshot.Tables[0].Name != "kept" || snapshot.Indexes[0].DatabaseName != "shop" {
		t.Errorf("read %+v: %+v, %+v", snapshot.Databases, snapshot.Tables, snapshot.Indexes)
	}
	if statementWith(snapshot, "SELECT FROM kept") == nil || len(snapshot.XminHolders) > 0 {
		t.Errorf("statements %+v, holders %+v", snapshot.Statements, snapshot.XminHolders)
	}
	for _, s := range snapshot.Statements.Exported {
		if s.DatabaseName != "shop" || s.RoleName == "batch" {
			t.Errorf("exported %+v", s)
		}
	}
	if visits := regexp.MustCompile(`user=monitor database=(\w+)`).FindAllString(serverLog(t, pg), -1); strings.Join(visits, " ") !=
		"user=monitor database=postgres user=monitor database=shop" {
		t.Errorf("connections: %v", visits)
	}
}

// The server itself enforces the limit, so no moment goes unobserved.
func TestManyDatabasesOnThreeConnections(t *testing.T) { expectThreeConnectionsFor(t, 20) }

func expectThreeConnectionsFor(t *testing.T, databases int) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	dsn := pg.MonitorDSN(t)
	pg.Exec(t, "template1", "CREATE TABLE t (id int PRIMARY KEY)")
	admin := pg.Connect(t, "postgres")
	strategy := ""
	if pg.Major >= 15 {
		strategy = " STRATEGY file_copy"
	}
	for n := range databases {
		repeat(t, admin, 1, fmt.Sprintf("CREATE DATABASE db%d%s", n, strategy))
	}
	repeat(t, admin, 1, fmt.Sprint("ALTER ROLE monitor CONNECTION LIMIT ", postgres.MaxConnections))
	w := watch(t, dsn)
	for range 2 {
		if snapshot := w.healthy(); len(snapshot.Databases) != databases+1 || len(snapshot.Indexes)+snapshot.OmittedIndexes.Count != databases {
			t.Fatalf("%d databases, %d + %d indexes", len(snapshot.Databases), len(snapshot.Indexes), snapshot.OmittedIndexes.Count)
		}
	}
	expectBackends(t, admin, 1)
	repeat(t, admin, 1, "DROP DATABASE db0", "CREATE DATABASE another")
}

func TestPartitionedParentsAndTablesWithoutIndexesShowNoFalseFigures(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE TABLE parent (n int) PARTITION BY LIST (n)", "CREATE TABLE child PARTITION OF parent DEFAULT",
		"CREATE INDEX complete ON parent (n)", "CREATE INDEX unfinished ON ONLY parent (n, n)", "CREATE TABLE bare (n int)")
	repeat(t, pg.Connect(t, "postgres"), 1, "CREATE TEMP TABLE scratch (n int PRIMARY KEY)")
	snapshot := watch(t, pg.MonitorDSN(t)).healthy()
	unfinished := indexNamed(snapshot, "unfinished")
	if len(snapshot.Tables) != 2 || tableNamed(snapshot, "bare") == nil || len(snapshot.Indexes) != 2 || unfinished == nil || unfinished.Valid || !unfinished.Partitioned {
		t.Errorf("%+v\n%+v", snapshot.Tables, snapshot.Indexes)
	}
}

func TestAnIndexBeingBuiltIsToldFromOneThatFailed(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createQueue...)
	writer, builder := pg.Connect(t, "postgres"), pg.Connect(t, "postgres")
	repeat(t, writer, 1, "BEGIN", "UPDATE queue SET status = status WHERE id = 1")
	built := inBackground(t, builder, "CREATE INDEX CONCURRENTLY pending ON queue (id) WHERE status = 'pending'")
	w := watch(t, pg.MonitorDSN(t))
	expect := func(building bool) {
		w.until(fmt.Sprint("building to be ", building), func(snapshot *monitor.Snapshot) error {
			if i := indexNamed(snapshot, "pending"); i == nil || i.Valid || !i.Partial || i.Building != building {
				return fmt.Errorf("%+v", i)
			}
			return nil
		})
	}
	expect(true)
	repeat(t, writer, 1, fmt.Sprintf("SELECT pg_cancel_backend(%d)", builder.PgConn().PID()))
	<-built
	expect(false)
}
