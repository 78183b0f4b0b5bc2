// Package cli parses the command line and wires the other packages together.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/version"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// The exit codes.
const (
	exitClean     = 0
	exitAttention = 1
	exitError     = 2
)

// These end a command whose report has already said what is wrong.
var (
	errAttention = errors.New("needs attention")
	errReported  = errors.New("failed")
)

// outcome is the error that ends a command, given that of printing its report.
func outcome(printing error, needsAttention, failed bool) error {
	switch {
	case printing != nil:
		return printing
	case needsAttention:
		return errAttention
	case failed:
		return errReported
	}
	return nil
}

type command struct {
	clause *kingpin.CmdClause
	run    func(ctx context.Context, out streams) error
}

type streams struct {
	stdin          io.Reader
	stdout, stderr io.Writer
}

// helpShown unwinds the parser once it has printed help or the version.
type helpShown struct{}

// Run runs the command line and returns its exit code. manual has docs/.
func Run(ctx context.Context, args []string, manual fs.FS, stdin io.Reader, stdout, stderr io.Writer) int {
	app := kingpin.New("pgflatline", "Finds the PostgreSQL query that returns nothing while touching many pages.")
	app.UsageWriter(stdout).ErrorWriter(stderr).Version(versionText())
	app.PreAction(refuseStrayDSN).HelpFlag.Short('h')
	commands := slices.Concat([]command{serveCommand(app, manual), demoCommand(app, manual), checkCommand(app), diagnoseCommand(app), queuesCommand(app), explainCommand(app), rehearseCommand(app), purgeCommand(app)}, generateCommands(app))

	chosen, err := parse(app, args)
	if err != nil {
		if dsnLike.MatchString(err.Error()) { // the parser quotes what it did not expect
			err = strayDSN("an argument")
		}
		fmt.Fprintf(stderr, "pgflatline: %s (see --help)\n", sqltext.Printable(err.Error()))
		return exitError
	}
	for _, c := range commands {
		if c.clause.FullCommand() == chosen {
			err = c.run(ctx, streams{stdin, stdout, stderr})
		}
	}
	switch {
	case err == nil:
		return exitClean
	case errors.Is(err, errAttention):
		return exitAttention
	case errors.Is(err, errReported):
		return exitError
	}
	fmt.Fprintf(stderr, "pgflatline: %s\n", sqltext.Printable(strings.Join(strings.Fields(err.Error()), " ")))
	return exitError
}

// parse returns "" if all that was asked for has been printed.
func parse(app *kingpin.Application, args []string) (chosen string, err error) {
	app.Terminate(func(int) { panic(helpShown{}) })
	defer func() {
		if reason := recover(); reason != nil && reason != (helpShown{}) {
			panic(reason)
		}
	}()
	return app.Parse(args)
}

// versionText falls back on the module's version, which go install records.
func versionText() string {
	if info, ok := debug.ReadBuildInfo(); ok && version.Version == "" {
		version.Version = strings.TrimPrefix(info.Main.Version, "v")
	}
	return version.Print("pgflatline")
}

// programName is how a shell on this machine runs this very program: by its name if that is on the PATH.
func programName() string {
	const name = "pgflatline"
	path, err := os.Executable()
	if err != nil {
		return name
	}
	onPath, _ := exec.LookPath(name)
	found, foundErr := os.Stat(onPath)
	running, runningErr := os.Stat(path)
	if foundErr == nil && runningErr == nil && os.SameFile(found, running) {
		return name
	}
	return path
}
