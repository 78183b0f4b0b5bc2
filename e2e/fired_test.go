package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

const (
	// The ledger and the finished parcels each take several hundred pages.
	parcelsSchema = `CREATE TABLE parcels (id bigserial PRIMARY KEY, stage text NOT NULL DEFAULT 'ready' CHECK (stage IN ('ready', 'failed', 'done')), note text, body text NOT NULL);
		CREATE INDEX ON parcels (id) WHERE stage = 'ready';
		CREATE TABLE ledger (id bigserial PRIMARY KEY, parcel bigint NOT NULL, body text NOT NULL);
		CREATE TABLE audit (parcel bigint, what text);
		CREATE TABLE totals (id int PRIMARY KEY, n bigint);`
	parcelsRows = `INSERT INTO parcels (stage, body) SELECT CASE WHEN n > 19997 THEN 'ready' ELSE 'done' END, repeat('x', 100) FROM generate_series(1, 20000) n;
		INSERT INTO ledger (parcel, body) SELECT n, repeat('x', 100) FROM generate_series(1, 19990) n; INSERT INTO totals VALUES (7, 0); ANALYZE`
	readyParcels  = " WHERE id IN (SELECT id FROM parcels WHERE stage = 'ready' ORDER BY id LIMIT 3 FOR UPDATE SKIP LOCKED)"
	claimParcels  = "UPDATE parcels SET stage = 'done'" + readyParcels
	deleteParcels = "DELETE FROM parcels" + readyParcels
	findFailures  = "PERFORM 1 FROM parcels WHERE stage = 'failed';"
	indexFailures = "CREATE INDEX ON parcels (id) WHERE stage = 'failed'"
	indexLedger   = "CREATE INDEX ON ledger (parcel)"
)

// triggerSQL makes a trigger, such as "AFTER UPDATE ON parcels", and its function.
func triggerSQL(name, when, body string) string {
	return fmt.Sprintf("CREATE FUNCTION %[1]s() RETURNS trigger LANGUAGE plpgsql AS $f$ BEGIN %[3]s RETURN NEW; END $f$; CREATE TRIGGER %[1]s %[2]s EXECUTE FUNCTION %[1]s();", name, when, body)
}

// realPages runs a statement, with all that it sets off, and rolls it back.
func realPages(t *testing.T, pg *testenv.Postgres, database, sql string) (pages int) {
	t.Helper()
	const fetched = "SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::text FROM pg_class WHERE relnamespace = 'public'::regnamespace"
	conn := pg.Connect(t, database)
	mustExec(t, conn, "BEGIN", sql, "SET CONSTRAINTS ALL IMMEDIATE")
	if err := json.Unmarshal([]byte(text(t, conn, fetched)), &pages); err != nil {
		t.Fatal(err)
	}
	mustExec(t, conn, "ROLLBACK")
	return pages
}

func expectExit(t *testing.T, want int, says string, args ...string) {
	t.Helper()
	if output, code := run(t, nil, args...); code != want || !strings.Contains(output, says) {
		t.Errorf("%s: exit %d, want %d and %q:\n%s", args[0], code, want, says, output)
	}
}

func parcelsDatabase(t *testing.T, pg *testenv.Postgres, name, setup string) string {
	t.Helper()
	pg.Exec(t, "postgres", "CREATE DATABASE "+name)
	pg.Exec(t, name, parcelsSchema, parcelsRows, setup)
	return "--dsn=" + pg.DSN(name)
}

func TestWhatAWriteSetsOffIsMeasured(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "autovacuum=off")
	const lookUp, eachRow = "PERFORM 1 FROM ledger WHERE parcel = OLD.id;", "AFTER UPDATE ON parcels FOR EACH ROW"
	const refers = "ALTER TABLE ledger ADD CONSTRAINT owner FOREIGN KEY (parcel) REFERENCES parcels "
	for _, c := range []struct{ name, setup, poll, firedBy, cure string }{
		{"statement_trigger", triggerSQL("t", "AFTER UPDATE ON parcels", findFailures), claimParcels, "trigger t on parcels", indexFailures},
		{"row_trigger", triggerSQL("t", "AFTER UPDATE OF stage ON parcels FOR EACH ROW", lookUp), claimParcels, "trigger t on parcels", indexLedger},
		{"constraint_trigger", strings.Replace(triggerSQL("t", "AFTER UPDATE ON parcels INITIALLY DEFERRED FOR EACH ROW", findFailures), "CREATE TRIGGER", "CREATE CONSTRAINT TRIGGER", 1),
			claimParcels, "trigger t on parcels", indexFailures},
		{"transition_table", triggerSQL("t", "AFTER UPDATE ON parcels REFERENCING NEW TABLE AS changed", "UPDATE ledger SET body = '' FROM changed WHERE parcel = changed.id;"),
			claimParcels, "trigger t on parcels", indexLedger},
		{"subquery_in_set", triggerSQL("t", eachRow, "UPDATE totals SET n = (SELECT count(*) FROM parcels WHERE stage = 'failed') WHERE id = 7;"), claimParcels, "trigger t on parcels", indexFailures},
		{"chain", triggerSQL("t", eachRow, "INSERT INTO audit VALUES (NEW.id, TG_OP);") + triggerSQL("u", "BEFORE INSERT ON audit FOR EACH ROW", findFailures),
			claimParcels, "trigger u on audit", indexFailures},
		{"dynamic_trigger", triggerSQL("t", eachRow, "EXECUTE format('SELECT FROM %I WHERE stage = %L', TG_TABLE_NAME, 'failed');"), claimParcels, "trigger t on parcels", indexFailures},
		{"instead_of", "CREATE VIEW inbox AS SELECT id, stage FROM parcels;" + triggerSQL("t", "INSTEAD OF UPDATE ON inbox FOR EACH ROW", findFailures),
			"UPDATE inbox SET stage = 'done'" + readyParcels, "trigger t on inbox", indexFailures},
		{"through_a_view", "CREATE VIEW inbox AS SELECT id, stage AS step FROM parcels;" + triggerSQL("t", "AFTER UPDATE OF stage ON parcels", findFailures),
			"UPDATE inbox SET step = 'done'" + readyParcels, "trigger t on parcels", indexFailures},
		{"partition", "CREATE TABLE log (id bigint) PARTITION BY RANGE (id); CREATE TABLE log_rest PARTITION OF log DEFAULT;" +
			triggerSQL("t", eachRow, "INSERT INTO log VALUES (NEW.id);") + triggerSQL("u", "AFTER INSERT ON log_rest FOR EACH ROW", findFailures), claimParcels, "trigger u on log_rest", indexFailures},
		{"rule_also", "CREATE RULE r AS ON UPDATE TO parcels DO ALSO INSERT INTO audit SELECT count(*) FROM parcels p WHERE p.stage = 'failed'", claimParcels, "rule r on parcels", indexFailures},
		{"rule_instead", "CREATE RULE r AS ON DELETE TO parcels DO INSTEAD DELETE FROM ledger WHERE parcel = OLD.id", deleteParcels, "rule r on parcels", indexLedger},
		{"foreign_key", refers, deleteParcels, "foreign key owner on ledger", indexLedger},
		{"updated_key", refers + "ON UPDATE CASCADE", "UPDATE parcels SET id = -id" + readyParcels, "foreign key owner on ledger", indexLedger},
		{"cascade", "CREATE TABLE labels (parcel bigint PRIMARY KEY REFERENCES parcels ON DELETE CASCADE); INSERT INTO labels SELECT id FROM parcels; ANALYZE labels;" +
			strings.Replace(refers, "parcels", "labels", 1) + "ON DELETE CASCADE", deleteParcels, "foreign key owner on ledger", indexLedger},
		{"dynamic_sql", `CREATE FUNCTION name_of(box text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN IF box = '' THEN RAISE 'empty'; END IF; RETURN lower(box || 's'); END $$;
			CREATE FUNCTION take(box text, n int) RETURNS SETOF bigint LANGUAGE plpgsql AS $$ DECLARE sql text; tab text := name_of(box); BEGIN
			sql := format('SELECT id FROM %I WHERE stage = %L ORDER BY id LIMIT $1', tab, 'failed'); RETURN QUERY EXECUTE sql USING n; END $$`, "SELECT take('Parcel', 3)", "", indexFailures},
	} {
		t.Run(c.name, func(t *testing.T) {
			dsn, file := parcelsDatabase(t, pg, c.name, c.setup), writeFile(t, "poll.sql", c.poll)
			for _, want := range []int{1, 0} {
				expectExit(t, want, c.firedBy, "explain", dsn, file)
				expectExit(t, want, "", "rehearse", "--rows=10000", "--no-held-snapshot", dsn, file)
				if pages := realPages(t, pg, c.name, c.poll); (pages > 100) != (want == 1) {
					t.Errorf("the real statement touches %d pages, for exit %d", pages, want)
				}
				pg.Exec(t, c.name, c.cure)
			}
		})
	}
}

func TestATriggerThatReadsNothingChangesNothing(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "autovacuum=off")
	const eachRow = "AFTER UPDATE ON parcels FOR EACH ROW"
	dsn, file := parcelsDatabase(t, pg, "quiet", "SELECT"), writeFile(t, "poll.sql", claimParcels)
	pg.Exec(t, "quiet",
		triggerSQL("stamps", "BEFORE UPDATE ON parcels FOR EACH ROW", "NEW.note := now();"),
		triggerSQL("notifies", eachRow, "PERFORM pg_notify('c', row_to_json(NEW)::text); RAISE DEBUG 'x';"),
		triggerSQL("audits", eachRow, "INSERT INTO audit VALUES (NEW.id, DEFAULT);"),
		triggerSQL("copies", "AFTER UPDATE ON parcels REFERENCING OLD TABLE AS gone", "INSERT INTO audit SELECT id FROM gone;"),
		triggerSQL("other_event", "AFTER INSERT OR DELETE ON parcels", findFailures),
		triggerSQL("other_column", "AFTER UPDATE OF body ON parcels", findFailures),
		triggerSQL("other_branch", "AFTER INSERT OR UPDATE ON parcels", "IF TG_OP = 'INSERT' THEN "+findFailures+" END IF; CASE TG_OP WHEN 'UPDATE' THEN NULL; ELSE "+findFailures+" END CASE;"),
		triggerSQL("other_value", eachRow+" WHEN (NEW.stage = 'failed' OR NEW.body IS DISTINCT FROM OLD.body)", findFailures),
		triggerSQL("disabled", eachRow, findFailures), "ALTER TABLE parcels DISABLE TRIGGER disabled",
		"CREATE TRIGGER same BEFORE UPDATE ON parcels FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
		"ALTER TABLE ledger ADD FOREIGN KEY (parcel) REFERENCES parcels", "ALTER TABLE parcels ADD total int REFERENCES totals")
	for _, args := range [][]string{{"explain"}, {"rehearse", "--rows=10000"}} {
		if output, code := run(t, nil, append(args, dsn, file)...); code != 0 || strings.Contains(output, "trigger") || strings.Contains(output, "foreign") || strings.Contains(output, "audit") {
			t.Errorf("%s: exit %d:\n%s", args[0], code, output)
		}
	}
	if pages := realPages(t, pg, "quiet", claimParcels); pages > 100 {
		t.Errorf("the real statement touches %d pages", pages)
	}
}

func TestARowTriggerCountsForEachRowWritten(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "autovacuum=off")
	dsn := parcelsDatabase(t, pg, "rows", "CREATE TABLE rates AS SELECT * FROM ledger LIMIT 2500;"+
		triggerSQL("t", "AFTER UPDATE ON parcels FOR EACH ROW", "PERFORM FROM rates WHERE parcel = NEW.id;"))
	for poll, want := range map[string]int{claimParcels: 1, strings.Replace(claimParcels, "LIMIT 3", "LIMIT 1", 1): 0, claimParcels + " AND false": 0} {
		expectExit(t, want, "trigger t on parcels", "explain", dsn, writeFile(t, "poll.sql", poll))
		if pages := realPages(t, pg, "rows", poll); (pages > 100) != (want == 1) {
			t.Errorf("%s touches %d pages", poll, pages)
		}
	}
}

func TestWhatAWriteSetsOffUnseenIsNotPassed(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "autovacuum=off")
	file := writeFile(t, "poll.sql", claimParcels)
	for n, c := range [][2]string{
		{triggerSQL("t", "AFTER UPDATE ON parcels FOR EACH ROW", "EXECUTE 'SELECT FROM ' || NEW.note;"), "trigger t on parcels runs dynamic SQL"},
		{triggerSQL("t", "AFTER UPDATE ON parcels", "REFRESH MATERIALIZED VIEW m;"), "not a query"},
		{"CREATE FUNCTION c() RETURNS trigger LANGUAGE internal AS 'suppress_redundant_updates_trigger'; CREATE TRIGGER t BEFORE UPDATE ON parcels FOR EACH ROW EXECUTE FUNCTION c()", "not written in PL/pgSQL"},
		{"CREATE ROLE weak; ALTER TABLE parcels OWNER TO weak; CREATE RULE r AS ON UPDATE TO parcels DO ALSO SELECT FROM ledger", "its owner may not read"},
		{triggerSQL("t", "AFTER UPDATE ON parcels", "EXECUTE 'SELECT FROM ledger';") + "ALTER FUNCTION t OWNER TO weak", "its owner may not read"},
	} {
		dsn := parcelsDatabase(t, pg, fmt.Sprint("unseen", n), c[0])
		expectExit(t, 2, c[1], "explain", dsn, file)
		expectExit(t, 2, c[1], "rehearse", "--rows=10000", dsn, file)
	}
}

func TestRowSecurityIsMeasuredOrNotPassed(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "autovacuum=off")
	const poll = "SELECT id FROM parcels WHERE stage = 'ready' ORDER BY id LIMIT 3"
	admin := parcelsDatabase(t, pg, "secured", `CREATE ROLE poller LOGIN PASSWORD 'poller'; GRANT ALL ON parcels, ledger TO poller;
		ALTER TABLE parcels ENABLE ROW LEVEL SECURITY; CREATE POLICY every ON parcels USING (true)`)
	poller, reads, locks := admin+"&user=poller&password=poller", writeFile(t, "reads.sql", poll), writeFile(t, "locks.sql", poll+" FOR UPDATE")
	expectExit(t, 0, "", "explain", admin, locks)
	expectExit(t, 0, "", "rehearse", "--rows=10000", admin, locks)

	const unbilled = "USING ((SELECT count(*) FROM ledger WHERE parcel = parcels.id) = 0)"
	pg.Exec(t, "secured", "CREATE POLICY unbilled ON parcels AS RESTRICTIVE FOR UPDATE "+unbilled)
	expectExit(t, 2, "applies to writes and row locks", "explain", poller, locks)
	expectExit(t, 2, "", "explain", poller, writeFile(t, "writes.sql", claimParcels))

	pg.Exec(t, "secured", "DROP POLICY unbilled ON parcels", "ALTER POLICY every ON parcels "+unbilled)
	expectExit(t, 1, "", "explain", poller, reads)
	expectExit(t, 2, "row security", "rehearse", poller, reads)
	for _, args := range [][]string{{"explain", reads}, {"rehearse", "--rows=10000", reads}} {
		expectExit(t, 2, "row_security=off", append(args, admin)...)
		expectExit(t, 0, "row_security is off", append(args, admin+"&row_security=off")...)
	}
	pg.Exec(t, "secured", indexLedger)
	expectExit(t, 0, "", "explain", poller, reads)
}
