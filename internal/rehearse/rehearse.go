// Package rehearse is the rehearse command: it measures polls on generated rows, in the situations that a queue gets into.
package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/input"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Options say which rehearsals to run, and what is too much. Limits.MaxRows is the history's size.
type Options struct {
	Server                                                  monitor.Options
	History, Backlog, FutureRows, GenericPlan, HeldSnapshot bool
	MaxPages                                                float64
	Limits                                                  sandbox.Limits
	// Columns take the place of those in the files' comments.
	Columns  []rowgen.Given
	Progress func(file string)
}

type rehearsal struct {
	Options
	subject    *diagnose.Subject
	poll       *Poll
	generated  *sandbox.Generated
	situations []*situation
	// evidence is from the first situation that failed, or nil.
	evidence *advise.Evidence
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
		if r.poll.Err == nil && !slices.ContainsFunc(r.poll.Rehearsals, func(own *Rehearsal) bool { return own.Outcome != Skipped && own.Outcome != Sensitivity }) {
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

func (r *rehearsal) run(ctx context.Context, columns []rowgen.Given) error {
	const backlogShare = 10
	s := r.subject
	r.poll.Database, r.poll.Role = s.Database, s.Role
	queries, unmeasured := s.Runnable()
	if len(queries) == 0 {
		return cmp.Or(unmeasured, errors.New("the statement reads no table"))
	}
	if table := s.RowSecurity(); table != nil {
		return fmt.Errorf("row security on %s applies to role %s, which changes its plans in ways that a copy cannot show", table.Name, sqltext.QuoteName(s.Role))
	}
	if slices.ContainsFunc(queries, func(q *query.Query) bool { return q.Loop == query.Unbound }) {
		unmeasured = cmp.Or(unmeasured, errors.New("a function runs a query in a loop, and that query was measured only once"))
	}
	rows := rowgen.Options{Declarations: s.Declarations, Given: slices.Concat(columns, r.Columns), Finished: r.Limits.MaxRows, Waiting: max(r.Limits.MaxRows/backlogShare, 1)}
	err := s.Sandbox(ctx, r.Limits, func(ctx context.Context, box *sandbox.Sandbox) (err error) {
		if r.generated, err = box.GenerateCostliest(ctx, s.Statement, queries, rows); err != nil {
			return err
		}
		r.poll.Table = r.generated.Plan.Table.SQLName()
		defer r.noteAssumptions()
		if err = r.rehearse(ctx, rows.Waiting); r.evidence != nil {
			err = cmp.Or(err, r.advise(ctx, err == nil, unmeasured))
		}
		return err
	})
	return cmp.Or(err, unmeasured)
}

// advise gives the causes, and if the rehearsals ran to their end, searches for a fix that passes them all.
func (r *rehearsal) advise(ctx context.Context, search bool, doubt error) error {
	var trials *diagnose.Trials
	if search {
		trials = &diagnose.Trials{Copy: r.generated.Copy, Statement: r.subject.Statement, Doubt: doubt, Generated: true}
		// The history comes last, since a backlog's fix most often cures it too.
		for _, s := range slices.Concat(r.situations[1:], r.situations[:1]) {
			trials.Situations = append(trials.Situations, &s.Situation)
		}
	}
	result, err := diagnose.Advise(ctx, *r.evidence, trials)
	r.poll.Advice = &result.Advice
	unordered := false
	for _, s := range r.situations {
		fails := s.Failing() >= 0
		if best := result.Best; best != nil && len(best.Pages[&s.Situation]) == len(s.Calls) {
			r.noteFixed(s, best.Pages[&s.Situation])
			fails = !best.Passes(&s.Situation)
		}
		unordered = unordered || (fails && search && s.batch != nil && s.batch.Kind != rowgen.OtherLane)
	}
	if column := r.generated.Plan.UnorderedDue; column != "" && unordered {
		r.poll.Advice.Note("One index cannot both skip the rows that are not due and return the others in this ORDER BY. "+
			"Sort by %s first, or keep rows in a state that the poll does not ask for until they are due.", sqltext.QuoteName(column))
	}
	return err
}

// noteFixed gives a situation's rehearsal, and that of a lasting connection, their pages with the fix.
func (r *rehearsal) noteFixed(s *situation, pages []float64) {
	s.result.PagesWithFix = &pages[0]
	for _, result := range r.poll.Rehearsals {
		if last := len(pages) - 1; result.Name == GenericPlan && s.Calls[last].Prepared && (result.PagesWithFix == nil || pages[last] > *result.PagesWithFix) {
			result.PagesWithFix = &pages[last]
		}
	}
}

func (r *rehearsal) assume(format string, args ...any) {
	r.poll.Assumptions = append(r.poll.Assumptions, fmt.Sprintf(format, args...))
}

func (r *rehearsal) noteAssumptions() {
	plan := r.generated.Plan
	for _, b := range slices.Concat([]*rowgen.Batch{plan.History}, plan.Backlogs) {
		used := b == plan.History || slices.ContainsFunc(r.situations, func(s *situation) bool { return s.batch == b })
		if b != nil && used && b.Assumed != "" && b.Impossible == "" {
			kind := map[rowgen.Kind]string{rowgen.Finished: "Finished rows", rowgen.Due: "Due rows", rowgen.Future: "Future rows", rowgen.OtherLane: "Another queue's rows"}[b.Kind]
			r.assume("%s: %s.", kind, b.Assumed)
		}
	}
	if plan.PossibleStates > 1 {
		r.assume("Any of %d conditions may be the one that excludes finished rows, and the costliest was taken. To say which, give its column's finished value with --column.", plan.PossibleStates)
	}
	for _, line := range slices.Concat(plan.Assumed, r.generated.Notes, r.subject.RowSecurityWarnings()) {
		r.assume("%s", line)
	}
	inner := false
	for _, call := range r.generated.Calls {
		var inferred []string
		for n, p := range call.Params {
			if value := sqltext.QuoteLiteral(call.Values[n].Text); p.Value == nil && !call.Inner {
				inferred = append(inferred, fmt.Sprintf("$%d = %s", n+1, map[bool]string{false: value, true: "NULL"}[call.Values[n].Null]))
			}
		}
		if inner = inner || call.Inner; len(inferred) > 0 {
			r.assume("These values were inferred: %s. --param gives others.", strings.Join(inferred, ", "))
		}
	}
	if inner {
		r.assume("%s", diagnose.MeasuredInside+" Its variables were given likely values.")
	}
}
