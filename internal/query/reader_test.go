package query

import "testing"

func TestOrderLimitAndLocks(t *testing.T) {
	checkScans(t, testCatalog(), [][2]string{
		{"SELECT * FROM jobs WHERE status = 'a' OR (status = 'b' AND due <= now()) ORDER BY id DESC", "jobs: status = 'a' OR (status = 'b' AND due <= now()) by id DESC"},
		{"SELECT j.id FROM app.jobs AS j WHERE j.a BETWEEN 1 AND 2 AND NOT j.done ORDER BY 1, random(), a", "jobs: a BETWEEN 1 AND 2 AND NOT done by id"},
		{"SELECT a AS id FROM jobs ORDER BY id NULLS FIRST, jobs.id DESC NULLS LAST", "jobs: by a NULLS FIRST, id DESC NULLS LAST"},
		{"SELECT FROM jobs ORDER BY lower(status), a USING >", "jobs: by (lower(status))"},
		{"SELECT FROM jobs LIMIT 1 FOR UPDATE SKIP LOCKED", "jobs: [limited locks skips]"},
		{"SELECT FROM jobs j, owners FOR UPDATE OF j", "jobs: [joined locks]; owners: [joined]"},
		{"SELECT FROM jobs LIMIT ALL", "jobs:"},
		{"SELECT max(due) FROM jobs WHERE 'x' = status", "jobs: 'x' = status by due [limited one]"},
		{"SELECT min(due), max(due) FROM jobs", "jobs: [aggregated]"},
		{"SELECT min(due) FROM jobs GROUP BY a", "jobs: [aggregated]"},
		{"SELECT count(*) FROM jobs ORDER BY 1 LIMIT 1", "jobs: [aggregated]"},
		{"PREPARE p AS SELECT FROM jobs WHERE a = $1", "jobs: a = $1"},
	})
}

func TestOnlyATableIsScanned(t *testing.T) {
	checkScans(t, testCatalog(), [][2]string{
		{"SELECT a, jobs FROM o ORDER BY a, jobs", ""},
		{"SELECT FROM other.jobs", ""},
		{"SELECT FROM jobs(1)", ""},
		{"WITH jobs AS (SELECT 1) SELECT FROM jobs", ""},
		{"WITH unused AS (SELECT FROM jobs) SELECT 1", ""},
		{"INSERT INTO jobs (a) VALUES (1)", ""},
	})
}

func TestConditionsThroughCTEs(t *testing.T) {
	checkScans(t, testCatalog(), [][2]string{
		{"WITH j AS (SELECT * FROM jobs) SELECT FROM j WHERE status = 'a' ORDER BY due LIMIT 5", "jobs: status = 'a' by due [limited]"},
		{"WITH j (x) AS (SELECT a FROM jobs WHERE done), k AS (SELECT x AS y FROM j) SELECT FROM k WHERE y = 1", "jobs: done AND a = 1"},
		{"WITH jobs AS (SELECT * FROM jobs WHERE done) SELECT FROM jobs WHERE a = 1", "jobs: done AND a = 1"},
		{"WITH j AS MATERIALIZED (SELECT * FROM jobs WHERE done) SELECT FROM j WHERE a = 1 ORDER BY id", "jobs: done [fenced]"},
		{"WITH j AS MATERIALIZED (SELECT * FROM jobs WHERE done) SELECT FROM j", "jobs: done"},
		{"WITH j AS (SELECT * FROM jobs) SELECT FROM j x, j y WHERE x.a = 1", "jobs: [fenced]"},
		{"WITH j AS NOT MATERIALIZED (SELECT * FROM jobs) SELECT FROM j x, j y WHERE x.a = 1", "jobs: [fenced incomplete]"},
		{"WITH j AS (SELECT * FROM jobs FOR UPDATE) SELECT FROM j WHERE a = 1", "jobs: [locks fenced]"},
		{"WITH j AS (SELECT a, random() FROM jobs) SELECT FROM j WHERE a = 1", "jobs: [fenced]"},
		{"WITH RECURSIVE r AS (SELECT id FROM jobs WHERE done UNION SELECT j.id FROM jobs j JOIN r ON j.a = r.id) SELECT FROM r WHERE id = 1", "jobs: done [fenced]; jobs: a = ? [joined fenced]"},
		{"WITH d AS (DELETE FROM jobs WHERE done) SELECT 1", "jobs: done"},
		{"WITH n AS (SELECT id FROM jobs WHERE NOT done ORDER BY due LIMIT 1 FOR UPDATE) UPDATE jobs SET a = 1 FROM n WHERE jobs.id = n.id",
			"jobs: NOT done by due [limited locks fenced]; jobs: id = ? [joined]"},
	})
}

func TestConditionsThroughSubqueries(t *testing.T) {
	checkScans(t, testCatalog(), [][2]string{
		{"SELECT FROM (SELECT lower(status) AS s, due FROM jobs) x WHERE s = 'a' ORDER BY due", "jobs: lower(status) = 'a' by due"},
		{"SELECT FROM (SELECT a = 1 OR b = 2 AS ready, done FROM jobs) x WHERE ready AND done", "jobs: (a = 1 OR b = 2) AND done"},
		{"SELECT FROM (SELECT * FROM jobs LIMIT 9) x WHERE a = 1", "jobs: [limited fenced]"},
		{"SELECT FROM (SELECT * FROM jobs OFFSET 0) x WHERE a = 1", "jobs: [fenced]"},
		{"SELECT FROM (SELECT a, sum(b) n FROM jobs GROUP BY a) x WHERE n > 1", "jobs: [aggregated fenced]"},
		{"SELECT FROM (SELECT a, sum(b) n FROM jobs GROUP BY 1) x WHERE a = 1 ORDER BY a LIMIT 1", "jobs: a = 1 [aggregated]"},
		{"SELECT FROM (SELECT a FROM jobs GROUP BY ROLLUP (a)) x WHERE a IS NULL", "jobs: [aggregated fenced]"},
		{"SELECT FROM (SELECT DISTINCT ON (a) a, b FROM jobs) x WHERE a = 1 AND b = 2", "jobs: a = 1 [aggregated fenced]"},
		{"SELECT FROM (SELECT a, rank() OVER (ORDER BY id) FROM jobs) x WHERE a = 1", "jobs: [aggregated fenced]"},
		{"SELECT FROM (SELECT j FROM jobs j) x WHERE (x.j).a = 1", "jobs: [incomplete]"},
		{"SELECT EXISTS (SELECT FROM jobs WHERE done)", "jobs: done [limited one]"},
		{"SELECT FROM owners o WHERE NOT EXISTS (SELECT FROM jobs WHERE a = o.a AND name = 'x')", "owners: [joined]; jobs: a = ? [limited one correlated]"},
		{"SELECT FROM owners o, LATERAL (SELECT FROM jobs WHERE a = o.a ORDER BY due LIMIT 1) x", "owners: [joined]; jobs: a = ? by due [limited correlated]"},
		{"SELECT WHERE 1 IN (SELECT a FROM jobs)", "jobs: a = ?"},
		{"SELECT WHERE 1 NOT IN (SELECT a FROM jobs)", "jobs:"},
		{"SELECT WHERE 1 > ANY (SELECT a FROM jobs)", "jobs:"},
		{"SELECT LIMIT (SELECT a FROM jobs WHERE done)", "jobs: done"},
	})
}

func TestConditionsThroughViews(t *testing.T) {
	catalog := withView(testCatalog(), "waiting", " SELECT id, due AS at, phase FROM app.jobs WHERE (NOT done);")
	withView(catalog, "soon", "SELECT waiting.id, waiting.at FROM app.waiting")
	withView(catalog, "circle", "SELECT * FROM app.circle")
	checkScans(t, catalog, [][2]string{
		{"SELECT FROM soon WHERE id > 5 ORDER BY at LIMIT 1", "jobs: NOT done AND id > 5 by due [limited]"},
		{"SELECT FROM waiting x, waiting y WHERE x.id = 1 AND y.id = 2", "jobs: NOT done AND id = 1 [joined]; jobs: NOT done AND id = 2 [joined]"},
		{"DELETE FROM waiting WHERE id = 1", "jobs: NOT done AND id = 1"},
		{"WITH jobs AS (SELECT 1) SELECT FROM waiting, jobs", "jobs: NOT done [joined]"},
		{"SELECT FROM circle", ""},
	})
	if got := mustRead(t, Source{SQL: "SELECT FROM soon"}, catalog).Scans()[0].InnerText(); got != "SELECT id, due AS at, phase FROM app.jobs WHERE (NOT done)" {
		t.Errorf("the innermost view's text is %q", got)
	}
}

func TestConditionsThroughJoins(t *testing.T) {
	const on = " JOIN owners o ON j.done AND o.name = 'x'"
	checkScans(t, testCatalog(), [][2]string{
		{"SELECT FROM jobs j" + on, "jobs: done [joined]; owners: name = 'x' [joined]"},
		{"SELECT FROM jobs j LEFT" + on, "jobs: [joined]; owners: name = 'x' [joined]"},
		{"SELECT FROM jobs j RIGHT" + on, "jobs: done [joined]; owners: [joined]"},
		{"SELECT FROM jobs j FULL" + on, "jobs: [joined]; owners: [joined]"},
		{"SELECT FROM o LEFT JOIN jobs j ON j.a = o.a AND j.done WHERE j.id IS NULL", "jobs: a = ? AND done [joined]"},
		{"SELECT FROM o LEFT JOIN jobs j ON true WHERE j.a = 1 AND coalesce(j.b, 0) = 0 AND (j.done OR o.x) AND j.id <> ALL ($1)", "jobs: a = 1 [joined]"},
		{"SELECT FROM (SELECT j.* FROM o LEFT JOIN jobs j ON j.done) x WHERE id IS NULL", "jobs: done [joined]"},
		{"SELECT FROM o LEFT JOIN (SELECT FROM jobs WHERE due IS NULL) x ON true", "jobs: due IS NULL [joined]"},
		{"SELECT FROM jobs j LEFT JOIN o ON j.done JOIN p ON j.a = 1 WHERE o.id IS NULL AND j.b = o.b", "jobs: a = 1 AND b = ? [joined]"},
		{"SELECT FROM owners JOIN jobs USING (a) WHERE a = 1", "owners: a = ? AND a = 1 [joined]; jobs: a = ? AND a = 1 [joined]"},
		{"SELECT FROM owners RIGHT JOIN jobs USING (a) WHERE a IS NULL", "owners: a = ? [joined]; jobs: a IS NULL [joined]"},
		{"SELECT FROM owners FULL JOIN jobs USING (a) WHERE a = 1", "owners: [joined fenced]; jobs: [joined fenced]"},
		{"SELECT * FROM owners LEFT JOIN jobs USING (a) ORDER BY 4", "owners: [joined]; jobs: a = ? by b [joined]"},
		{"SELECT FROM owners NATURAL JOIN jobs", "owners: [joined incomplete]; jobs: [joined incomplete]"},
	})
}

func TestConditionsThroughSetOperations(t *testing.T) {
	checkScans(t, testCatalog(), [][2]string{
		{"SELECT FROM (SELECT b AS x FROM jobs WHERE done UNION ALL SELECT a FROM owners) u WHERE x = 1", "jobs: done AND b = 1; owners: a = 1"},
		{"SELECT b FROM jobs UNION ALL SELECT a FROM owners ORDER BY b LIMIT 1", "jobs: by b [limited]; owners: by a [limited]"},
		{"SELECT FROM (SELECT b FROM jobs EXCEPT SELECT a FROM owners) u WHERE b = 1", "jobs: [fenced]; owners: [fenced]"},
		{"SELECT FROM (SELECT * FROM unknown UNION SELECT a FROM jobs) u WHERE x = 1", "jobs: [incomplete]"},
		{"SELECT a FROM jobs WHERE b = 1 UNION SELECT 1 WHERE done", "jobs: b = 1"},
	})
}

func TestConditionsOfWrites(t *testing.T) {
	const merge = "MERGE INTO jobs j USING owners o ON j.done AND o.name = 'x' WHEN "
	checkScans(t, testCatalog(), [][2]string{
		{"UPDATE jobs SET done = true WHERE CASE WHEN a = 1 AND b = 2 THEN done END RETURNING id", "jobs: CASE WHEN a = 1 AND b = 2 THEN done END"},
		{"UPDATE jobs SET (a, b) = (SELECT a, a FROM owners WHERE name = 'x') WHERE done", "jobs: done; owners: name = 'x'"},
		{"DELETE FROM jobs j USING owners o WHERE j.a = o.a", "jobs: a = ? [joined]; owners: ? = a [joined]"},
		{"INSERT INTO owners SELECT a, status FROM jobs WHERE done", "jobs: done"},
		{merge + "MATCHED THEN DELETE", "jobs: done [joined]; owners: name = 'x' [joined]"},
		{merge + "NOT MATCHED THEN INSERT DEFAULT VALUES", "jobs: done [joined]; owners: [joined]"},
		{merge + "NOT MATCHED BY SOURCE THEN DELETE", "jobs: [joined]; owners: name = 'x' [joined]"},
		{merge + "MATCHED AND j.b = 1 THEN DELETE", "jobs: done [joined fenced]; owners: name = 'x' [joined]"},
	})
}
