package query

import (
	"strings"
	"testing"
)

func TestReadOnly(t *testing.T) {
	const address = "pg_catalog.num_nulls(j.ctid) IS NOT NULL"
	for sql, want := range map[string]string{
		"SELECT id FROM jobs WHERE done":                               "SELECT id FROM app.jobs WHERE done",
		"SELECT FROM jobs j, owners LIMIT 1 FOR UPDATE OF j NOWAIT":    "SELECT FROM app.jobs j, app.owners WHERE @ LIMIT 1",
		"UPDATE jobs j SET a = 1 WHERE done OR a = 2 RETURNING id":     "SELECT id FROM app.jobs j WHERE (done OR a = 2) AND @",
		"DELETE FROM ONLY jobs j USING owners o WHERE j.a = o.a":       "SELECT FROM ONLY app.jobs j, app.owners o WHERE j.a = o.a AND @",
		"INSERT INTO owners SELECT a FROM jobs ON CONFLICT DO NOTHING": "SELECT FROM (SELECT a FROM app.jobs) inserted",
		"INSERT INTO owners VALUES (DEFAULT) RETURNING a":              "SELECT a FROM (SELECT FROM (SELECT) inserted) inserted LEFT JOIN app.owners ON 0 IS NULL",

		"MERGE INTO jobs j USING owners o ON j.a = o.a WHEN NOT MATCHED BY SOURCE THEN DELETE": "SELECT FROM app.jobs j LEFT JOIN app.owners o ON j.a = o.a WHERE @",
		"WITH n AS (SELECT id FROM jobs j FOR SHARE) SELECT * FROM n":                          "WITH n AS MATERIALIZED (SELECT id FROM app.jobs j WHERE @) SELECT * FROM n",
		"WITH d AS (DELETE FROM jobs j) SELECT 1":                                              "WITH d AS MATERIALIZED (SELECT FROM app.jobs j WHERE @) SELECT 1 WHERE (SELECT pg_catalog.count(*) FROM d) IS NOT NULL",
	} {
		catalog := testCatalog()
		q := mustRead(t, Source{SQL: sql}, catalog).Queries[0]
		before, _ := q.SQL(StandIns{})
		got, err := q.ReadOnly(catalog).SQL(StandIns{})
		if got = strings.ReplaceAll(got, address, "@"); err != nil || got != want {
			t.Errorf("%s: %v\n got %s\nwant %s", sql, err, got, want)
		}
		if after, _ := q.SQL(StandIns{}); after != before {
			t.Errorf("%s: the query itself became %s", sql, after)
		}
	}
}
