package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/input"
	"github.com/pgflatline/pgflatline/internal/rehearse"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sandbox"
)

// A history of fewer rows than minRows fits in so few pages that any poll passes. Row numbers must fit an integer column.
const minRows, maxRows = 10_000, 1_000_000_000

func rehearseCommand(app *kingpin.Application) command {
	cmd := app.Command("rehearse", "Measure polls on generated rows, in temporary copies of tables that may be empty. "+
		"Exits 0 within --max-pages, 1 above it, 2 if it cannot tell.")
	paths := cmd.Arg("file", "SQL files, directories of *.sql files, or - for standard input. Of a file with many statements, the polls are picked.").Strings()
	flags := newServerFlags(cmd).withTarget(cmd).withQueuesFile(cmd).withAcceptFile(cmd)
	options := rehearse.Options{Limits: sandbox.DefaultLimits()}
	options.Limits.Timeout, options.Limits.RowsFlag, options.Limits.SizeFlag = 5*time.Minute, "--rows", "--max-size"
	cmd.Flag("observed", "Take the polls from the database's pg_stat_statements, after a test suite has run.").BoolVar(&options.Observed)
	maxPages := diagnose.DefaultMaxPages
	intFlag(cmd, "rows", "How many finished rows to generate. A backlog has a tenth as many.", &options.Limits.MaxRows)
	intFlag(cmd, "max-pages", "The most pages that a poll may touch, besides those for the rows that it finds.", &maxPages)
	params := cmd.Flag("param", "The value of $1; repeat it for $2 and on. NAME=VALUE is for a named placeholder. NULL is null. Else a comment in the file gives it, or it is inferred.").PlaceHolder("VALUE").Strings()
	cmd.Flag("column", "What a column holds in finished rows; repeat it for several values. In a value, {n} is the row's number.").PlaceHolder("TABLE.COLUMN=VALUE").
		SetValue(repeatable{named("column", func(text string) (err error) {
			options.Columns, err = input.AddColumn(options.Columns, text)
			return err
		})})
	cmd.Flag("history", "Rehearse a table full of finished rows.").Default("true").BoolVar(&options.History)
	cmd.Flag("backlog", "Rehearse many waiting rows: in the future, for another queue, and due.").Default("true").BoolVar(&options.Backlog)
	cmd.Flag("future-rows", "Include the backlog in the future. Turn it off if such rows have a state that the poll does not ask for.").Default("true").BoolVar(&options.FutureRows)
	cmd.Flag("strict", "Also fail a poll on a backlog that is not known to occur: one in the future, or another queue's.").BoolVar(&options.Strict)
	cmd.Flag("generic-plan", "Rehearse a connection that has prepared the statement.").Default("true").BoolVar(&options.GenericPlan)
	cmd.Flag("held-snapshot", "Rehearse dead rows that vacuum cannot remove. That never fails a poll.").Default("true").BoolVar(&options.HeldSnapshot)
	sizeFlag(cmd, "max-size", "The most of the server's disk that one poll's rehearsal may take at once, with every index.", "1GB", &options.Limits.MaxBytes)
	goDurationFlag(cmd, "timeout", "The most time for one poll.", &options.Limits.Timeout)
	show := formatFlag(cmd, "junit")
	migrations := migrationFlags(cmd)

	return command{cmd, func(ctx context.Context, out streams) (err error) {
		options.MaxPages, options.Params, options.Limits.Announce = float64(maxPages), *params, out.progress
		switch rows := options.Limits.MaxRows; {
		case len(*paths) == 0 && !options.Observed:
			return errors.New("there is nothing to rehearse: give SQL files, or --observed to take the polls from pg_stat_statements")
		case rows < minRows || rows > maxRows:
			return fmt.Errorf("--rows is %d: it must be from %d to %d", rows, minRows, maxRows)
		case maxPages < 0:
			return fmt.Errorf("--max-pages is %d: it must be 0 or more", maxPages)
		case options.Limits.Timeout <= 0 || options.Limits.MaxBytes <= 0:
			return errors.New("--timeout and --max-size must be more than 0")
		case !options.History && !options.Backlog && !options.GenericPlan:
			return errors.New("every rehearsal that can fail a poll is turned off")
		}
		options.Server, err = flags.single()
		if err = errors.Join(err, migrations.check()); err != nil {
			return err
		}
		files, err := readPollFiles(*paths, out.stdin)
		if err != nil {
			return err
		}
		if options.Accepted, err = flags.accepted(); err != nil {
			return err
		}
		options.Progress = func(file string) { fmt.Fprintln(out.stderr, "Rehearsing", file) }
		ctx, stop := untilInterrupted(ctx)
		defer stop()
		rehearsed, err := rehearse.Run(ctx, files, options)
		if err = unlessInterrupted(ctx, err); err != nil {
			return err
		}
		result := report.Rehearsed(rehearsed, options)
		err = show(out.stdout, result)
		err = errors.Join(err, migrations.write(out, rehearsedFixes(rehearsed.Polls)))
		return outcome(err, result.Count(rehearse.Failed) > 0, result.Count(rehearse.CannotTell) > 0 || len(result.Polls) == 0)
	}}
}

func readPollFiles(paths []string, stdin io.Reader) (files []input.PollFile, err error) {
	for _, path := range paths {
		if isStdin(path) {
			files = append(files, input.ReadQueryFile("standard input", stdin)...)
			continue
		}
		names, err := sqlFiles(path)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			file, err := os.Open(name)
			if err != nil {
				return nil, err
			}
			files = append(files, input.ReadQueryFile(name, file)...)
			file.Close()
		}
	}
	return files, nil
}

// sqlFiles returns a file's own path, or the *.sql files in and below a directory.
func sqlFiles(path string) (names []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.EqualFold(filepath.Ext(name), ".sql") {
			names = append(names, filepath.Join(path, name))
		}
		return err
	})
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("the directory %s has no *.sql file", path)
	}
	return names, err
}
