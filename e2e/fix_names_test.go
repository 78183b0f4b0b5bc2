package e2e

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestTwoPollsOfOneTableGetFixesThatCanBothBeRun(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE TABLE parcels (id int PRIMARY KEY, sender_id int NOT NULL, receiver_id int NOT NULL, label text)",
		"INSERT INTO parcels SELECT n, n, n, repeat('x', 500) FROM generate_series(1, 4000) n", "VACUUM ANALYZE parcels")
	files := []string{"--dsn", pg.DSN("postgres"), someRows}
	for _, column := range []string{"sender_id", "receiver_id"} {
		poll := "SELECT id FROM parcels WHERE " + column + " = -1"
		pollAs(t, pg, "postgres", "", poll)
		files = append(files, writeFile(t, "poll.sql", poll))
	}

	sql := map[string][]string{}
	exporter := testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t))
	for _, f := range awaitFindings(t, exporter, "/metrics", "advice", allHaveAFix(2)).Findings {
		sql["the exporter"] = append(sql["the exporter"], f.Fix.SQL...)
	}
	diagnosis, _ := diagnoseJSON(t, pg.DSN("postgres"), "--window=3s", "--prove")
	for _, f := range diagnosis.Findings {
		sql["diagnose"] = append(sql["diagnose"], f.Fix.SQL...)
	}
	for _, poll := range rehearse(t, files...).Polls {
		sql["rehearse"] = append(sql["rehearse"], poll.Finding.Fix.SQL...)
	}
	for _, source := range []string{"the exporter", "diagnose", "rehearse"} {
		t.Log(source, sql[source])
		pg.Exec(t, "postgres", append(sql[source], "DROP INDEX parcels_poll, parcels_poll2")...)
	}
}
