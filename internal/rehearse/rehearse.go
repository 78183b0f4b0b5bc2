// Package rehearse is the rehearse command: it measures polls on generated rows, in the situations that a queue gets into.
package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/diagnose"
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
	Columns  []rowgen.Given
	Progress func(file string)
}

// Run measures each poll on generated rows. What goes wrong with one file is in its result, and the others go on.
func Run(ctx context.Context, files []input.PollFile, options Options) (polls []*Poll, err error) {
	server, err := postgres.NewServer(options.Server.Credentials)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	if err := diagnose.WithDatabase(ctx, server, "", func(context.Context, *postgres.Session) error { return nil }); err != nil {
		return nil, err
	}
	var rehearsals []*rehearsal
	for _, file := range files {
		r := &rehearsal{Options: options, poll: &Poll{File: file.Name, Err: file.Err}}
		if file.Err == nil {
			r.poll.SQL = file.SQL
			r.subject, r.poll.Err = diagnose.FromFile(ctx, server, options.Server, file.SQLFile, file.Params, rowgen.Operators)
			r.poll.Err = cmp.Or(r.poll.Err, unknownColumn(file.Columns, r))
		}
		rehearsals, polls = append(rehearsals, r), append(polls, r.poll)
	}
	if err := unknownColumn(options.Columns, rehearsals...); err != nil {
		return nil, fmt.Errorf("--column: %w", err)
	}
	for n, r := range rehearsals {
		if started := time.Now(); r.poll.Err == nil && ctx.Err() == nil {
			options.Progress(sqltext.Printable(r.poll.File))
			r.noteOthers(rehearsals)
			r.poll.Err = r.run(ctx, files[n].Columns)
			r.poll.Seconds = time.Since(started).Seconds()
		}
		if r.poll.Err == nil && r.poll.Question == nil && !slices.ContainsFunc(r.poll.Rehearsals, func(own *Rehearsal) bool { return own.Outcome != Skipped && own.Outcome != Sensitivity }) {
			r.poll.Err = errors.New("none of the chosen rehearsals can pass or fail this poll")
		}
	}
	return polls, nil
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

// noteOthers adds the other polls of the same tables, and the fixes so far, to the evidence.
func (r *rehearsal) noteOthers(all []*rehearsal) {
	for _, other := range all {
		if advice := other.poll.Advice; advice != nil && advice.Fix != nil {
			r.subject.OtherSteps = append(r.subject.OtherSteps, advice.Fix.Steps...)
		}
		if other != r && other.poll.Err == nil && slices.ContainsFunc(other.subject.Catalog().Roots(), func(t *stats.Relation) bool { return r.subject.Catalog().Relation(t.Name) != nil }) {
			r.subject.OtherStatements = append(r.subject.OtherStatements, advise.OtherStatement{Name: other.poll.File, Text: sqltext.Redact(other.poll.SQL, advise.MaxQueryBytes)})
		}
	}
}
