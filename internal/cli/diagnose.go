package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/explain"
	"github.com/pgflatline/pgflatline/internal/input"
	"github.com/pgflatline/pgflatline/internal/live"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

func diagnoseCommand(app *kingpin.Application) command {
	cmd := app.Command("diagnose", "Watch a live server, then give each finding's cost, cause and fix. Exits 0 if clean, 1 on findings or a stalled queue, 2 on an error or if it cannot see.")
	flags := newServerFlags(cmd).withTarget(cmd).withAcceptFile(cmd).withQueuesFile(cmd)
	options := live.Options{Window: time.Minute}
	goDurationFlag(cmd, "window", "How long to watch. Reads that no statement explains are watched for as long again.", &options.Window)
	queryID := cmd.Flag("queryid", "Only the statement that an alert named. Write a negative one as --queryid=-42.").PlaceHolder("ID").String()
	fingerprint := cmd.Flag("fingerprint", "Only the query with this fingerprint, in all of its entries.").PlaceHolder("HEX").String()
	exporter := cmd.Flag("exporter", "An exporter that receives spans, for each finding's span rank and services.").PlaceHolder("URL").String()
	params := cmd.Flag("param", "With --queryid or --fingerprint, the value of $1; repeat it for $2 and on. Without it, values are found by trial.").PlaceHolder("VALUE").Strings()
	fitStallAfter := flags.oneOffStallAfter(cmd)
	checkLimits := proofFlags(cmd, &options.ProofOptions)
	show := formatFlag(cmd)
	migrations := migrationFlags(cmd)
	flags.withFilters(cmd)
	thresholdFlags(cmd, &flags.options.Thresholds)

	return command{cmd, func(ctx context.Context, out streams) (err error) {
		if *queryID != "" {
			if options.QueryID, err = strconv.ParseInt(*queryID, 10, 64); err != nil || options.QueryID == 0 {
				return fmt.Errorf("--queryid: %q is not a query ID", *queryID)
			}
		}
		var isFingerprint bool
		var askExporter func(context.Context) ([]report.Query, error)
		options.Fingerprint, isFingerprint = sqltext.ParseFingerprint(*fingerprint)
		if options.Params, err = input.ValuesOf(*params); err != nil {
			return err
		}
		switch {
		case *fingerprint != "" && !isFingerprint:
			return fmt.Errorf("--fingerprint: %q is not 16 hexadecimal digits", *fingerprint)
		case *fingerprint != "" && *queryID != "":
			return errors.New("give --queryid or --fingerprint, not both")
		case options.Window < time.Second:
			return fmt.Errorf("--window is %s: it must be 1s or more", options.Window)
		case len(options.Params) > 0 && !options.Narrowed():
			return errors.New("--param needs --queryid or --fingerprint, to say whose values they are")
		case *exporter != "":
			if askExporter, err = exporterQueries(*exporter, flags.only); err != nil {
				return fmt.Errorf("--exporter: %w", err)
			}
		}
		fitStallAfter(options.Window)
		accepted, acceptErr := flags.accepted()
		options.Server, err = flags.single()
		if err = errors.Join(err, acceptErr, checkLimits(), migrations.check()); err != nil {
			return err
		}
		flags.options.Accepted.Store(&accepted)
		options.Progress, options.Limits.Announce = out.progress, out.progress
		ctx, stop := untilInterrupted(ctx)
		defer stop()
		result, err := live.Watch(ctx, options)
		if err = unlessInterrupted(ctx, err); err != nil {
			return err
		}
		var queries []report.Query
		if askExporter != nil && len(result.Findings) > 0 {
			if queries, err = askExporter(ctx); err != nil {
				result.Warnings = append(result.Warnings, "No span ranks or services: "+err.Error())
			}
		}
		diagnosis := report.Watched(options.Server.Target, result, queries)
		if options.Narrowed() {
			diagnosis.Queues = nil
		}
		err = show(out.stdout, diagnosis)
		return outcome(errors.Join(err, migrations.write(out, watchedFixes(result))), diagnosis.NeedsAttention(), len(diagnosis.Blind) > 0)
	}}
}

func explainCommand(app *kingpin.Application) command {
	cmd := app.Command("explain", "Run one statement, read-only, and give its cause and fix. Exits 0 within --max-pages, 1 above it, 2 on an error.")
	file := cmd.Arg("file", "A file with the statement, or - for standard input.").Required().String()
	flags := newServerFlags(cmd).withTarget(cmd).withQueuesFile(cmd)
	options := explain.Options{}
	maxPages := diagnose.DefaultMaxPages
	intFlag(cmd, "max-pages", "The most pages that the statement may touch.", &maxPages)
	params := cmd.Flag("param", "The value of $1; repeat it for $2 and on. NAME=VALUE is for a named placeholder. NULL is null.").PlaceHolder("VALUE").Strings()
	cmd.Flag("fail-if-small", "Exit 2 if the tables are too small to tell.").BoolVar(&options.FailIfSmall)
	checkLimits := proofFlags(cmd, &options.ProofOptions)
	show := formatFlag(cmd)
	migrations := migrationFlags(cmd)

	return command{cmd, func(ctx context.Context, out streams) error {
		if options.MaxPages = float64(maxPages); maxPages < 0 {
			return fmt.Errorf("--max-pages is %d: it must be 0 or more", maxPages)
		}
		server, err := flags.single()
		if err = errors.Join(err, checkLimits(), migrations.check()); err != nil {
			return err
		}
		if options.SQLFile, err = readSQLFile(*file, out.stdin); err != nil {
			return err
		}
		options.Server, options.Params, options.Limits.Announce = server, *params, out.progress
		ctx, stop := untilInterrupted(ctx)
		defer stop()
		result, err := explain.Run(ctx, options)
		if err = unlessInterrupted(ctx, err); err != nil {
			return err
		}
		diagnosis := report.Explanation(result, options.MaxPages)
		err = show(out.stdout, diagnosis)
		return outcome(errors.Join(err, migrations.write(out, explainedFix(result))), diagnosis.NeedsAttention(), len(diagnosis.Blind) > 0)
	}}
}

// proofFlags returns a function that checks the flags once they are parsed.
func proofFlags(cmd *kingpin.CmdClause, options *diagnose.ProofOptions) func() error {
	options.Limits = sandbox.DefaultLimits()
	cmd.Flag("prove", "Search for a fix on a temporary copy, and measure it. It needs SELECT and TEMP, and runs the statement there.").BoolVar(&options.Prove)
	dsn := cmd.Flag("prove.dsn", "Measure on this server instead, which has the same tables: a restored backup, a branch or staging. It implies --prove. With --prove, the default is $PGFLATLINE_PROVE_DSN.").
		PlaceHolder("DSN").String()
	passwordCommand := cmd.Flag("prove.password-command", "As --password-command, for the server of --prove.dsn.").PlaceHolder("COMMAND").String()
	intFlag(cmd, "prove.max-rows", "The most rows to copy; a larger table is sampled.", &options.Limits.MaxRows)
	sizeFlag(cmd, "prove.max-size", "The most of the server's disk to take at once, with every trial index; a larger table is sampled.", "500MB", &options.Limits.MaxBytes)
	goDurationFlag(cmd, "timeout", "The most time for running a statement, with its copy and its trials.", &options.Limits.Timeout)
	return func() error {
		if options.Limits.MaxRows < 1 || options.Limits.MaxBytes < 1 || options.Limits.Timeout <= 0 {
			return errors.New("--prove.max-rows, --prove.max-size and --timeout must be more than 0")
		}
		if *dsn == "" && options.Prove {
			*dsn = os.Getenv("PGFLATLINE_PROVE_DSN")
		}
		switch {
		case *dsn == "" && *passwordCommand != "":
			return errors.New("--prove.password-command goes with --prove.dsn")
		case *dsn == "":
			return nil
		}
		options.Prove, options.OtherServer = true, &postgres.Credentials{DSN: *dsn, PasswordCommand: *passwordCommand}
		if err := options.OtherServer.Validate(); err != nil {
			return fmt.Errorf("--prove.dsn: %w", err)
		}
		return nil
	}
}

func (s streams) progress(step string) { fmt.Fprintln(s.stderr, step) }

// isStdin allows for kingpin, which hands a lone dash over as an empty argument.
func isStdin(path string) bool { return path == "-" || path == "" }

func readSQLFile(path string, stdin io.Reader) (input.SQLFile, error) {
	name := "standard input"
	if !isStdin(path) {
		file, err := os.Open(path)
		if err != nil {
			return input.SQLFile{}, err
		}
		defer file.Close()
		name, stdin = path, file
	}
	file, err := input.ReadSQLFile(stdin)
	if err != nil {
		return file, fmt.Errorf("%s: %w", name, err)
	}
	return file, nil
}

// untilInterrupted also ends on a closed terminal, and on Ctrl-Z: a suspended command could not give way to a waiting session.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGTSTP)
}

func unlessInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errors.New("interrupted; nothing was changed")
	}
	return err
}
