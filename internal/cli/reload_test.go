package cli

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/pgflatline/pgflatline/internal/fleet"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestAReloadChangesTheQueuesAndKeepsTheMonitors(t *testing.T) {
	dir, dsn := t.TempDir(), testenv.StartPostgres(t).MonitorDSN(t)
	flags := &serverFlags{options: monitor.DefaultOptions(), configFile: filepath.Join(dir, "targets.yaml"), queuesFile: filepath.Join(dir, "queues.yaml")}
	flags.options.Accepted, flags.options.Credentials.DSN = new(monitor.AcceptList), dsn
	var servers fleet.Fleet
	defer servers.Close()
	reloader := newReloader(flags, &servers, slog.New(slog.DiscardHandler))

	var first []fleet.Member
	for _, step := range []struct {
		file, own string
		fails     bool
		want      string
	}{
		{file: "- table: a", want: "aaa"},
		{file: "- table: b", own: ", queues: [{table: c}]", want: "bcb"},
		{file: "- {table: d, due: now()}", fails: true, want: "bcb"},
		{file: "- table: d", own: ", queues: missing.yaml", fails: true, want: "bcb"},
		{file: "", want: ""},
	} {
		targets := "targets: [{name: x, dsn: '" + dsn + "'" + step.own + "}, {name: y, dsn: '" + dsn + "'}]"
		for path, content := range map[string]string{flags.configFile: targets, flags.queuesFile: step.file} {
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		err := reloader.load()
		if first == nil {
			first = servers.Members()
		}
		got := ""
		// These options are the ones that the monitors were made with.
		for _, member := range first {
			for _, d := range member.Options.QueuesIn("postgres") {
				got += d.Table.Name
			}
			if servers.Get(member.Name) != member.Monitor {
				t.Errorf("%+v: target %q has a new monitor", step, member.Name)
			}
		}
		if (err != nil) != step.fails || got != step.want {
			t.Errorf("%+v: the tables are %q, and the error is %v", step, got, err)
		}
	}
}
