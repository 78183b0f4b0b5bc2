package monitor

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// CommandOptions are what the commands that a monitor suggests must repeat of how it was started.
type CommandOptions struct {
	// Program is "pgflatline" if it is empty.
	Program string
	// ConfigFile is the one that has Options.Target.
	ConfigFile string
	// DiagnoseFlags are written for a shell, each after a space. --queues.file is the last, and purge takes it too.
	DiagnoseFlags string
}

// Commands can be pasted into a shell on the exporter's machine. They hold no password.
type Commands struct {
	Check, Diagnose string
	// Purge lacks its database and its table.
	Purge string
	// NeedPassword is set if the exporter's password is in no file that they name. A password command is not repeated: its arguments may be secret.
	NeedPassword bool
}

func commandsFor(o Options) (c Commands, err error) {
	if o.OneOff {
		return c, nil
	}
	var flags string
	add := func(name, value string) { flags += " --" + name + "=" + shellescape.Quote(value) }
	addFile := func(name, path string) {
		if path != "" && err == nil {
			path, err = filepath.Abs(path)
			add(name, path)
		}
	}
	if o.Target != "" {
		addFile("config.file", o.Command.ConfigFile)
		add("target", o.Target)
	} else {
		var dsn string
		dsn, c.NeedPassword, err = o.Credentials.PublicDSN()
		add("dsn", dsn)
		addFile("password-file", o.Credentials.PasswordFile)
	}
	program := shellescape.Quote(cmp.Or(o.Command.Program, "pgflatline"))
	c.Check, c.Diagnose = program+" check"+flags, program+" diagnose"+flags+o.Command.DiagnoseFlags
	if at := strings.Index(o.Command.DiagnoseFlags, " --queues.file="); at >= 0 {
		flags += o.Command.DiagnoseFlags[at:]
	}
	c.Purge = program + " purge" + flags + " --older-than=30d"
	return c, err
}

// PurgeOf returns the command that prints a table's purge script. It is empty if a name cannot be shown as it is.
func (c Commands) PurgeOf(t TableName) string {
	command := c.Purge + " --database=" + shellescape.Quote(t.DatabaseName) + " " + shellescape.Quote(sqltext.QuoteName(t.Schema)+"."+sqltext.QuoteName(t.Table))
	if c.Purge == "" || sqltext.Printable(command) != command {
		return ""
	}
	return command
}

// of returns the command that diagnoses one finding.
func (c Commands) of(f Finding, t detect.Thresholds) string {
	command := c.Diagnose + " --queryid=" + strconv.FormatInt(f.QueryID, 10)
	// One of many entries may be gone by the time the command is run.
	if f.Spread && f.Fingerprint != 0 {
		command = c.Diagnose + " --fingerprint=" + f.Fingerprint.Label()
	}
	// The default window of a minute would see too few calls.
	if 60*f.Window.PerSecond(f.Window.Calls) < 2*t.MinCalls {
		command += " --window=" + detect.LongestWindow.String()
	}
	return command
}
