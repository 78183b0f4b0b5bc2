// Package rehearse is the rehearse command: it measures polls on generated rows, in the situations that a queue gets into.
package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/input"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Options say which rehearsals to run, and what is too much. Limits.MaxRows is the history's size.
type Options struct {
	Server                                                  monitor.Options
	History, Backlog, FutureRows, GenericPlan, HeldSnapshot bool
	// Strict fails a poll on a backlog that is not known to occur.
	Strict   bool
	MaxPages float64
	Limits   sandbox.Limits
	// Columns take the place of those in the files' comments.
	Columns []rowgen.Given
	// Params are the values of --param.
	Params []string
	// Observed adds the statements that pg_stat_statements has of the database.
	Observed bool
	Accepted []detect.Acceptance
	Progress func(file string)
}

// Run picks the polls, and measures each on generated rows. What goes wrong with one is in its result, and the others go on.
func Run(ctx context.Context, files []input.PollFile, options Options) (*Result, error) {
	server, err := postgres.NewServer(options.Server.Credentials)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	result := &Result{}
	statements, err := result.gather(ctx, server, files, options)
	if err != nil {
		return nil, err
	}
	polls := slices.DeleteFunc(slices.Clone(statements), func(s *statement) bool { return s.passedOver != "" })
	if len(polls) == 0 {
		result.NoPoll = noPoll(len(statements), options.Observed)
		return result, nil
	}
	if err := setParams(polls, options.Params); err != nil {
		return nil, err
	}
	var rehearsals []*rehearsal
	for _, s := range polls {
		r := newRehearsal(ctx, server, s, options)
		rehearsals, result.Polls = append(rehearsals, r), append(result.Polls, r.poll)
	}
	if err := unknownColumn(options.Columns, rehearsals...); err != nil {
		return nil, fmt.Errorf("--column: %w", err)
	}
	for n, r := range rehearsals {
		if r.poll.Err == nil && ctx.Err() == nil {
			r.subject.OtherStatements, r.subject.OtherSteps = polls[n].othersOn(r.subject, statements), stepsOf(result.Polls)
			r.runTimed(ctx, polls[n].Columns)
		}
	}
	result.Unused = accept(result.Polls, options.Accepted, options.Server.Target, time.Now())
	return result, nil
}

// gather returns every statement, and lists those that are passed over.
func (result *Result) gather(ctx context.Context, server *postgres.Server, files []input.PollFile, options Options) (statements []*statement, err error) {
	var in *stats.Instance
	if err := diagnose.WithDatabase(ctx, server, "", func(ctx context.Context, session *postgres.Session) (err error) {
		in, err = session.Instance(ctx)
		return err
	}); err != nil {
		return nil, err
	}
	for _, file := range files {
		statements = append(statements, &statement{PollFile: file})
	}
	if options.Observed {
		var observed []*statement
		if observed, result.Unseen, err = observe(ctx, server, in); err != nil {
			return nil, err
		}
		statements = append(statements, observed...)
	}
	if err := diagnose.WithDatabase(ctx, server, "", func(ctx context.Context, session *postgres.Session) error {
		return survey(ctx, session, in, statements, options.Server.QueuesIn(in.Databases[in.Database].Name))
	}); err != nil {
		return nil, fmt.Errorf("reading the definitions of the statements' tables: %w", err)
	}
	choose(statements)
	statements = distinct(statements)
	for _, s := range statements {
		if s.passedOver != "" {
			result.PassedOver = append(result.PassedOver, s.asPassedOver())
		}
	}
	return statements, nil
}

func noPoll(statements int, observed bool) string {
	if statements == 0 && observed {
		return "No poll was found: pg_stat_statements shows no statement on this database's tables. Run the tests against this database first, with a worker running."
	}
	reason := "No poll was found among " + human.Count(float64(statements), "statement") + ". "
	if observed {
		reason += "The tests must run a worker, and leave its tables in place. "
	}
	return reason + "To rehearse a statement that was passed over, give it a file of its own, or declare its table with --queues.file."
}

// setParams gives --param to the polls alone, since $1 is something else in the other statements.
func setParams(polls []*statement, params []string) error {
	files := make([]input.PollFile, len(polls))
	for n, s := range polls {
		files[n] = s.PollFile
	}
	err := input.SetParams(files, params)
	for n, s := range polls {
		s.PollFile = files[n]
	}
	return err
}

func newRehearsal(ctx context.Context, server *postgres.Server, s *statement, options Options) *rehearsal {
	r := &rehearsal{Options: options, poll: &Poll{File: s.Name, Err: s.Err}}
	read := diagnose.FromFile
	if s.entry != nil {
		read, r.poll.QueryID = diagnose.FromStored, s.entry.QueryID
	}
	if s.Err == nil {
		r.poll.SQL = s.SQL
		r.subject, r.poll.Err = read(ctx, server, options.Server, s.SQLFile, s.Params, rowgen.Operators)
		r.poll.Err = cmp.Or(r.poll.Err, unknownColumn(s.Columns, r))
	}
	return r
}

func (r *rehearsal) runTimed(ctx context.Context, columns []rowgen.Given) {
	started := time.Now()
	r.Progress(sqltext.Printable(r.poll.File))
	r.poll.Err = r.run(ctx, columns)
	r.poll.Seconds = time.Since(started).Seconds()
	if r.generated != nil {
		r.poll.TableName = r.generated.Plan.Table.Name
	}
	decides := func(own *Rehearsal) bool { return own.Outcome != Skipped && own.Outcome != Sensitivity }
	if r.poll.Err == nil && r.poll.Question == nil && !slices.ContainsFunc(r.poll.Rehearsals, decides) {
		r.poll.Err = errors.New("none of the chosen rehearsals can pass or fail this poll")
	}
}

// unknownColumn is not sure, and so silent, if a poll's tables could not be read.
func unknownColumn(columns []rowgen.Given, rehearsals ...*rehearsal) error {
	for _, given := range columns {
		if !slices.ContainsFunc(rehearsals, func(r *rehearsal) bool { return r.poll.Err != nil || given.In(r.subject.Catalog()) }) {
			return fmt.Errorf("no table that is polled has a column %s", given.Name)
		}
	}
	return nil
}

// stepsOf returns those of the fixes so far.
func stepsOf(polls []*Poll) (steps []fix.Step) {
	for _, p := range polls {
		if p.Advice != nil && p.Advice.Fix != nil {
			steps = append(steps, p.Advice.Fix.Steps...)
		}
	}
	return steps
}
