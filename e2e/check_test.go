package e2e

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/check"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestCheckPrintsWhatFixesTheSetUp(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "pg_stat_statements.track=none")
	dsn := pg.MonitorDSN(t)
	pg.Exec(t, "postgres", "DROP EXTENSION pg_stat_statements", "REVOKE pg_monitor FROM monitor", `CREATE DATABASE "Shop"`, `REVOKE CONNECT ON DATABASE "Shop" FROM PUBLIC`)

	text, code := run(t, nil, "check", "--dsn", dsn)
	for _, want := range []string{"Not ready", "CREATE EXTENSION pg_stat_statements;", "GRANT pg_monitor TO monitor", `GRANT CONNECT ON DATABASE "Shop" TO monitor;`, "azure.extensions"} {
		if code != 1 || !strings.Contains(text, want) {
			t.Errorf("exit %d, no %q in:\n%s", code, want, text)
		}
	}

	testenv.Eventually(t, "the printed statements to make it ready", func() error {
		output, code := run(t, []string{"DATA_SOURCE_NAME=" + dsn}, "check", "--format=json")
		var report check.Report
		if err := json.Unmarshal([]byte(output), &report); err != nil || report.Servers[0].Ready != (code == 0) {
			t.Fatalf("exit %d, %v: %s", code, err, output)
		}
		for _, problem := range report.Servers[0].Problems {
			pg.Exec(t, "postgres", problem.SQL...)
		}
		if code != 0 {
			return errors.New(output)
		}
		return nil
	})

	if err := pg.Stop(); err != nil {
		t.Fatal(err)
	}
	if text, code := run(t, nil, "check", "--dsn", dsn); code != 2 || !strings.Contains(text, "cannot be reached") {
		t.Errorf("without a server, exit %d:\n%s", code, text)
	}
}
