package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"

	"al.essio.dev/pkg/shellescape"
	"github.com/alecthomas/kingpin/v2"

	"github.com/pgflatline/pgflatline/internal/config"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/queue"
)

// serverFlags are the flags that say which servers to look at, and at what in them.
type serverFlags struct {
	// options are the --dsn server's, and the defaults of the config file's targets.
	options                            monitor.Options
	configFile, acceptFile, queuesFile string
	// only is the value of --target, for the commands that have it.
	only string
}

func newServerFlags(cmd *kingpin.CmdClause) *serverFlags {
	f := &serverFlags{options: monitor.DefaultOptions()}
	cmd.Flag("dsn", "The server, as a URL or keyword/value string. Else $PGFLATLINE_DSN, $DATA_SOURCE_NAME, then libpq's PG* variables.").
		StringVar(&f.options.Credentials.DSN)
	cmd.Flag("password-file", "A file with the password, read again for every connection.").PlaceHolder("FILE").
		StringVar(&f.options.Credentials.PasswordFile)
	cmd.Flag("password-command", "A program, with its arguments, that prints the password or token. It runs without a shell. Else $PGFLATLINE_PASSWORD_COMMAND.").
		PlaceHolder("COMMAND").StringVar(&f.options.Credentials.PasswordCommand)
	cmd.Flag("config.file", "A YAML file of named servers.").PlaceHolder("FILE").StringVar(&f.configFile)
	return f
}

func (f *serverFlags) withTarget(cmd *kingpin.CmdClause) *serverFlags {
	cmd.Flag("target", "Which server of the config file.").PlaceHolder("NAME").StringVar(&f.only)
	return f
}

func (f *serverFlags) withFilters(cmd *kingpin.CmdClause) *serverFlags {
	filterFlags(cmd, "databases", &f.options.Filters.Databases)
	filterFlags(cmd, "schemas", &f.options.Filters.Schemas)
	filterFlags(cmd, "roles", &f.options.Filters.Roles)
	return f
}

func (f *serverFlags) withAcceptFile(cmd *kingpin.CmdClause) *serverFlags {
	cmd.Flag("accept.file", "A YAML list of findings that are known and accepted.").PlaceHolder("FILE").StringVar(&f.acceptFile)
	f.options.Accepted = new(monitor.AcceptList)
	return f
}

func (f *serverFlags) withQueuesFile(cmd *kingpin.CmdClause) *serverFlags {
	cmd.Flag("queues.file", "A YAML list of queue tables, which says what rows wait and when they are due.").PlaceHolder("FILE").StringVar(&f.queuesFile)
	return f
}

// diagnoseFlag passes the queues file on to the commands that the exporter shows.
func (f *serverFlags) diagnoseFlag() string {
	if path, err := filepath.Abs(f.queuesFile); f.queuesFile != "" && err == nil {
		return " --queues.file=" + shellescape.Quote(path)
	}
	return ""
}

// accepted reads the accept file afresh.
func (f *serverFlags) accepted() ([]detect.Acceptance, error) {
	if f.acceptFile == "" {
		return nil, nil
	}
	return config.LoadAccepted(f.acceptFile)
}

func filterFlags(cmd *kingpin.CmdClause, what string, filter *monitor.Filter) {
	add := func(name, help string, patterns *[]*regexp.Regexp) {
		cmd.Flag(name, help+" "+what+" whose whole name matches. Repeatable.").PlaceHolder("REGEXP").
			SetValue(repeatable{named(name, func(expression string) error {
				pattern, err := monitor.Pattern(expression)
				if err == nil {
					*patterns = append(*patterns, pattern)
				}
				return err
			})})
	}
	add(what+".include", "Watch only the", &filter.Include)
	add(what+".exclude", "Leave out the", &filter.Exclude)
}

// targets reads the config file and the queues files afresh. Beside a config file, there is an unnamed target only if a DSN is given.
func (f *serverFlags) targets() ([]config.Target, error) {
	defaults := f.options
	if defaults.Queues = new(atomic.Pointer[[]queue.Declaration]); f.queuesFile != "" {
		declarations, err := config.LoadQueues(f.queuesFile)
		if err != nil {
			return nil, err
		}
		defaults.Queues.Store(&declarations)
	}
	unnamed := config.Target{Options: defaults}
	credentials := &unnamed.Options.Credentials
	credentials.DSN = withEnvironment(credentials.DSN)
	if credentials.PasswordFile == "" && credentials.PasswordCommand == "" && !credentials.DSNHasPassword() {
		credentials.PasswordCommand = os.Getenv("PGFLATLINE_PASSWORD_COMMAND")
	}
	if f.configFile == "" {
		if f.only != "" {
			return nil, errors.New("--target needs --config.file")
		}
		return []config.Target{unnamed}, nil
	}
	if credentials.DSN == "" && credentials.PasswordFile != "" {
		return nil, errors.New("--password-file goes with --dsn; a target in the config file takes password_file")
	}
	if credentials.DSN == "" && f.options.Credentials.PasswordCommand != "" {
		return nil, errors.New("--password-command goes with --dsn; a target in the config file takes password_command")
	}
	targets, err := config.Load(f.configFile, defaults)
	for i := range targets {
		targets[i].Options.Target = targets[i].Name
	}
	switch {
	case err != nil:
		return nil, err
	case f.only != "":
		return pick(targets, f.only)
	case credentials.DSN != "":
		return append([]config.Target{unnamed}, targets...), nil
	}
	return targets, nil
}

// withEnvironment also takes the environment's DSN for one that is the same but for the password,
// so that the commands which the exporter shows work where it runs.
func withEnvironment(dsn string) string {
	inherited := cmp.Or(os.Getenv("PGFLATLINE_DSN"), os.Getenv("DATA_SOURCE_NAME"))
	if public, _, _ := (postgres.Credentials{DSN: inherited}).PublicDSN(); dsn == "" || (inherited != "" && dsn == public) {
		return inherited
	}
	return dsn
}

func pick(targets []config.Target, name string) ([]config.Target, error) {
	names := make([]string, len(targets))
	for i, target := range targets {
		if names[i] = target.Name; target.Name == name {
			return targets[i : i+1], nil
		}
	}
	return nil, fmt.Errorf("--target: the config file has no such target; it has %s", strings.Join(names, ", "))
}

// single returns the one server that a command is to work on.
func (f *serverFlags) single() (monitor.Options, error) {
	targets, err := f.targets()
	if err == nil && len(targets) != 1 {
		err = fmt.Errorf("there are %d servers to choose from: name one with --target", len(targets))
	}
	if err != nil {
		return monitor.Options{}, err
	}
	return targets[0].Options, nil
}
