package e2e

import (
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestTheCommandsTakeAPasswordFromAProgram(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", append(createOutbox, "CREATE ROLE rotating LOGIN PASSWORD 'canary' IN ROLE pg_monitor", "GRANT SELECT ON outbox TO rotating")...)
	dsn, token := pg.DSNAs("rotating", "", "postgres"), writeFile(t, "token", "canary\n")
	explain := []string{"explain", writeFile(t, "query.sql", outboxPoll), "--dsn", pg.MonitorDSN(t)}
	for _, c := range []struct {
		args []string
		want string
		code int
	}{
		// This program is slower than a collection may be.
		{[]string{"check", "--dsn", dsn, "--password-command", "sh -c 'sleep 12; cat $0' " + token}, "Ready", 0},
		{append(explain, "--prove.dsn", dsn, "--prove.password-command", "cat "+token), "Proved", 1},
		{append(explain, "--prove.dsn", dsn, "--prove.password-command", "echo canary2"), "password authentication failed", 2},
		{append(explain, "--prove.password-command", "cat "+token), "goes with --prove.dsn", 2},
	} {
		if output, code := run(t, nil, c.args...); code != c.code || !strings.Contains(output, c.want) || strings.Contains(output, "canary") {
			t.Errorf("%q: exit %d, want %d and %q:\n%s", c.args, code, c.code, c.want, output)
		}
	}
}
