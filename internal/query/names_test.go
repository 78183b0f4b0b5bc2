package query

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

func TestStandIns(t *testing.T) {
	standIns := StandIns{Relations: map[sqltext.Name]string{appName("jobs"): "t1", appName("jobs_pkey"): "i1"}, Sequence: "s1"}
	for sql, want := range map[string]string{
		"SELECT app.jobs.id FROM app.jobs, owners FOR UPDATE OF jobs":                         "SELECT jobs.id FROM pg_temp.t1 jobs, app.owners FOR UPDATE OF jobs",
		"WITH jobs AS (SELECT FROM jobs j) SELECT FROM jobs":                                  "WITH jobs AS (SELECT FROM pg_temp.t1 j) SELECT FROM jobs",
		"WITH jobs AS (SELECT 1) DELETE FROM jobs":                                            "WITH jobs AS (SELECT 1) DELETE FROM pg_temp.t1 jobs",
		"INSERT INTO jobs (id) VALUES (nextval('app.ids'))":                                   "INSERT INTO pg_temp.t1 AS jobs (id) VALUES (pg_catalog.nextval('pg_temp.s1'))",
		"MERGE INTO jobs USING jobs s ON true WHEN MATCHED THEN DELETE":                       "MERGE INTO pg_temp.t1 jobs USING pg_temp.t1 s ON true WHEN MATCHED THEN DELETE",
		"SELECT true = pg_try_advisory_lock(nextval('x'))":                                    "SELECT true = (pg_catalog.num_nonnulls(pg_catalog.nextval('pg_temp.s1'), pg_catalog.random()) IS NOT NULL)",
		"SELECT pg_try_advisory_lock(1)::int":                                                 "SELECT (pg_catalog.num_nonnulls(1, pg_catalog.random()) IS NOT NULL)::int",
		"SELECT extract($1 FROM due) FROM jobs j":                                             "SELECT extract ('epoch' FROM due) FROM pg_temp.t1 j",
		"INSERT INTO jobs AS j DEFAULT VALUES ON CONFLICT ON CONSTRAINT jobs_pkey DO NOTHING": "INSERT INTO pg_temp.t1 AS j DEFAULT VALUES ON CONFLICT ON CONSTRAINT i1 DO NOTHING",
		"SELECT app.nextval(1)":                                                               "SELECT app.nextval(1)",
	} {
		if got, err := mustRead(t, Source{SQL: sql}, testCatalog()).Queries[0].SQL(standIns); err != nil || got != want {
			t.Errorf("%s: %v\n got %s\nwant %s", sql, err, got, want)
		}
	}
	if got, _ := (StandIns{}).ExpressionSQL("nextval('app.ids'::regclass)"); got != "pg_catalog.int8(pg_catalog.num_nonnulls(pg_catalog.random()))" {
		t.Errorf("a default without a sequence: %s", got)
	}
	if got, _ := standIns.ViewSQL(withView(testCatalog(), "v", "SELECT id FROM app.jobs;").Relation(appName("v"))); got != "SELECT id FROM pg_temp.t1 jobs" {
		t.Errorf("a view: %s", got)
	}
}

func TestOnCopy(t *testing.T) {
	for sql, want := range map[string]string{
		"CREATE UNIQUE INDEX CONCURRENTLY i ON ONLY app.jobs (a) TABLESPACE fast WHERE done": "CREATE UNIQUE INDEX x ON pg_temp.t1 USING btree (a) WHERE done",
		"CREATE STATISTICS app.s ON a, b FROM app.jobs":                                      "CREATE STATISTICS pg_temp.x ON a, b FROM pg_temp.t1",
		"DROP TABLE app.jobs": "",
	} {
		if got, err := OnCopy(sql, "x", "t1"); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: %q, %v", sql, got, err)
		}
	}
}
