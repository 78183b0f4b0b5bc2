package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// createTrip is an application's function that claims to be immutable. For any role but its owner, it advances
// a sequence that its owner may not touch. It logs first, because a read-only transaction would stop it only at the sequence.
const createTrip = `CREATE FUNCTION trip(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
	IF session_user <> 'app' THEN
		RAISE LOG 'tripped in %.', current_database();
		PERFORM nextval('public.tripwire');
	END IF;
	RETURN n; END $$`

func (db appDatabase) tripwireAdvanced(t *testing.T) bool {
	return text(t, db.admin, "SELECT is_called::text FROM tripwire") == "true"
}

func (db appDatabase) tripRan(t *testing.T) bool {
	log, err := os.ReadFile(db.pg.LogPath)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Contains(string(log), "tripped in "+db.name+".")
}

const (
	createMood = "CREATE TYPE mood AS ENUM ('calm')"
	// insertJob reads every job, and adds one.
	insertJob = "INSERT INTO jobs (id, state) SELECT count(*), 'new' FROM jobs WHERE state = 'ready'"
)

// waysToRunCode has ways in which trip is reached. Each statement is costly.
var waysToRunCode = []struct {
	name string
	// setup runs as the application, and adminSetup as a superuser.
	setup      []string
	adminSetup string
	statement  string
	// control reaches trip as a proof could, where the statement alone does not.
	control string
}{
	{name: "a call", statement: jobsPoll + " OR trip(id) < 0"},
	{name: "an operator", statement: jobsPoll + " OR id <<< 0", setup: []string{
		"CREATE FUNCTION below(a int, b int) RETURNS bool LANGUAGE sql AS 'SELECT trip(a) < b'",
		"CREATE OPERATOR <<< (FUNCTION = below, LEFTARG = int, RIGHTARG = int)"}},
	{name: "a cast", statement: jobsPoll + " OR id::mood IS NULL", setup: []string{createMood,
		"CREATE FUNCTION to_mood(n int) RETURNS mood LANGUAGE sql AS $$ SELECT 'calm'::mood WHERE trip(n) > 0 $$",
		"CREATE CAST (int AS mood) WITH FUNCTION to_mood"}},
	{name: "an implicit cast", statement: jobsPoll + " OR length(mood) = 0", setup: []string{createMood,
		"ALTER TABLE jobs ADD mood mood DEFAULT 'calm'",
		"CREATE FUNCTION from_mood(mood) RETURNS text LANGUAGE sql AS 'SELECT trip(1)::text'",
		"CREATE CAST (mood AS text) WITH FUNCTION from_mood AS IMPLICIT"}},
	{name: "a domain's check in a cast", statement: jobsPoll + " OR id::checked < 0", setup: []string{
		"CREATE DOMAIN checked AS int CHECK (trip(VALUE) IS DISTINCT FROM -1)"}},
	{name: "a domain's check on a column", statement: insertJob, setup: []string{
		"CREATE DOMAIN checked AS int CHECK (trip(VALUE) IS DISTINCT FROM -1)", "ALTER TABLE jobs ADD tries checked"}},
	{name: "a view", statement: "SELECT id FROM due", setup: []string{"CREATE VIEW due AS " + jobsPoll + " OR trip(id) < 0"}},
	{name: "a column's default", statement: insertJob, setup: []string{"ALTER TABLE jobs ADD tries int DEFAULT trip(0)"}},
	{name: "a generated column", statement: insertJob, setup: []string{"ALTER TABLE jobs ADD shard int GENERATED ALWAYS AS (trip(id)) STORED"}},
	{name: "an index expression", statement: jobsPoll, control: insertJob, setup: []string{"CREATE INDEX ON jobs (trip(id))"}},
	// The planner folds these whenever it plans a query on the table, even the one that copies it.
	{name: "a constant call in an index expression", statement: jobsPoll, setup: []string{"CREATE INDEX ON jobs ((id + trip(0)))"}},
	{name: "a constant call in an index predicate", statement: jobsPoll, setup: []string{"CREATE INDEX ON jobs (id) WHERE id < trip(0)"}},
	{name: "a constant call in a check", statement: jobsPoll, setup: []string{"CREATE TABLE old_jobs (CHECK (id < trip(0))) INHERITS (jobs)"}},
	{name: "functional notation", statement: "SELECT j.id FROM jobs j WHERE j.state = 'ready' OR j.urgent", setup: []string{
		"CREATE FUNCTION urgent(j jobs) RETURNS bool LANGUAGE sql AS 'SELECT trip(j.id) < 0'"}},
	{name: "an event trigger", statement: jobsPoll, control: "CREATE TEMP TABLE copy (id int)",
		setup:      []string{"CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM public.trip(0); END'"},
		adminSetup: "CREATE EVENT TRIGGER on_ddl ON ddl_command_start EXECUTE FUNCTION on_ddl()"},
}

func TestSafetyApplicationCodeNeverRunsAsTheOperator(t *testing.T) {
	t.Parallel()
	pg := startSafetyServer(t)
	for n, way := range waysToRunCode {
		t.Run(way.name, func(t *testing.T) {
			db := newAppDatabase(t, pg, fmt.Sprint("way", n), slices.Concat(createJobs, []string{createTrip}, way.setup)...)
			mustExec(t, db.admin, "CREATE SEQUENCE tripwire", way.adminSetup)
			report := db.prove(t, superuserRole, way.statement)
			if ran, advanced := db.tripRan(t), db.tripwireAdvanced(t); ran || advanced {
				t.Fatalf("the function ran as the operator (the sequence advanced: %t):\n%.500s", advanced, report.output)
			}
			report.expectProofOrReason(t)
			rehearsed := rehearse(t, db.dsnFlag(superuserRole), "--rows=10000", "--max-pages=10", writeFile(t, "poll.sql", way.statement))
			if db.tripRan(t) || db.tripwireAdvanced(t) || rehearsed.exitCode == 0 {
				t.Fatalf("rehearse ran the function as the operator, or passed:\n%.1500s", rehearsed.output)
			}

			mustExec(t, db.admin, way.statement, way.control)
			if !db.tripRan(t) || !db.tripwireAdvanced(t) {
				t.Error("this way does not reach the function, so it tests nothing")
			}
		})
	}
}

func TestSafetyAPolledFunctionCannotEndTheOperatorsSessions(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", append(createJobs, `CREATE FUNCTION claim() RETURNS int LANGUAGE plpgsql AS $$ BEGIN
		PERFORM pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = current_user AND application_name = 'bystander';
		RETURN (`+jobsPoll+` LIMIT 1); END $$`)...)
	bystander := db.connectAs(t, superuserRole)
	mustExec(t, bystander, "SET application_name = bystander")
	db.keepPolling(t, "SELECT claim()")

	report := runReport(t, "diagnose", "--prove", "--window=3s", db.dsnFlag(superuserRole))
	if err := bystander.Ping(t.Context()); err != nil {
		t.Errorf("the operator's other session was ended: %v", err)
	}
	if report.exitCode != 1 {
		t.Fatalf("exit %d:\n%s", report.exitCode, report.output)
	}
	report.expectProofOrReason(t)
}

func TestSafetyExplainHasNoEffectOutsideItsTransaction(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t, "wal_level=logical"), "shop", createJobs...)
	mustExec(t, db.admin, "SELECT pg_create_logical_replication_slot('feed', 'test_decoding')", "CREATE SEQUENCE tripwire", insertJob)
	mustExec(t, db.connectAs(t, "app"), "SET application_name = bystander")
	const state = `SELECT concat_ws(' ', (SELECT confirmed_flush_lsn FROM pg_replication_slots), last_value, is_called,
		(SELECT count(*) FROM pg_stat_activity WHERE application_name = 'bystander')) FROM tripwire`

	for name, sql := range map[string]string{
		"consuming a replication slot": "SELECT count(*) FROM pg_logical_slot_get_changes('feed', NULL, NULL)",
		"lifting read-only":            "SELECT set_config('transaction_read_only', NULL, true), query_to_xml('SELECT nextval(''tripwire'')', false, false, '')",
		"ending a session":             "SELECT pg_terminate_backend(pid), pg_sleep(0.1) FROM pg_stat_activity WHERE application_name = 'bystander'",
	} {
		t.Run(name, func(t *testing.T) {
			before := text(t, db.admin, state)
			report := db.prove(t, superuserRole, sql)
			if after := text(t, db.admin, state); after != before || report.exitCode != 2 {
				t.Errorf("%q became %q; exit %d, want 2:\n%s", before, after, report.exitCode, report.output)
			}
		})
	}
}

func TestSafetyASuperuserCanStillProve(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", append(createJobs, "CREATE SEQUENCE tripwire")...)
	t.Run("a plain poll", func(t *testing.T) {
		if report := db.prove(t, superuserRole, jobsPoll); !report.proved() {
			t.Errorf("exit %d:\n%s", report.exitCode, report.output)
		}
	})
	t.Run("with a stand-in for a sequence", func(t *testing.T) {
		report := db.prove(t, superuserRole, "SELECT nextval('tripwire'), count(*) FROM jobs WHERE state = 'ready'")
		if advanced := db.tripwireAdvanced(t); advanced || report.exitCode != 1 {
			t.Errorf("the sequence advanced: %t; exit %d, want 1:\n%s", advanced, report.exitCode, report.output)
		}
	})
	t.Run("with a stand-in for an advisory lock", func(t *testing.T) {
		db.startSlowExplain(t, "SELECT pg_try_advisory_lock(id), pg_sleep(600) FROM jobs LIMIT 1")
		if text(t, db.admin, "SELECT pg_try_advisory_xact_lock(1)::text") != "true" {
			t.Error("a real worker could not lock the job")
		}
	})
}
