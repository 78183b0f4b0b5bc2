package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// RehearseOptions say which rehearsals to run, and what is too much. Limits.MaxRows is the history's size.
type RehearseOptions struct {
	Credentials                                             postgres.Credentials
	History, Backlog, FutureRows, GenericPlan, HeldSnapshot bool
	MaxPages                                                float64
	Limits                                                  sandbox.Limits
	// Params and Columns take the place of those in the files' comments.
	Params   []string
	Columns  []rowgen.Given
	Progress func(file string)
}

type rehearsal struct {
	RehearseOptions
	subject
	poll       *report.Poll
	generated  *sandbox.Generated
	situations []*situation
	cures      []*cure
	// diagnosed is the first failure, with its causes, whether or not a fix was found.
	diagnosed *cure
	// dropAdvice is from the first situation in which only dropping an index helped.
	dropAdvice []string
}

// Rehearse measures each poll on generated rows. What goes wrong with one file is in its report, and the others go on.
func Rehearse(ctx context.Context, files []PollFile, options RehearseOptions) (*report.Rehearsals, error) {
	params, err := paramsFor(files, options.Params)
	if err != nil {
		return nil, err
	}
	server, err := postgres.NewServer(options.Credentials)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	if err := withDatabase(ctx, server, "", func(context.Context, *postgres.Session) error { return nil }); err != nil {
		return nil, err
	}
	result := &report.Rehearsals{Rows: options.Limits.MaxRows, MaxPages: options.MaxPages}
	var rehearsals []*rehearsal
	for _, file := range files {
		r := &rehearsal{RehearseOptions: options, subject: subject{server: server}, poll: &report.Poll{File: sqltext.Printable(file.Name), Rehearsals: []*report.Rehearsal{}}}
		r.read(ctx, file, params)
		rehearsals, result.Polls = append(rehearsals, r), append(result.Polls, r.poll)
	}
	if err := unknownColumn(options.Columns, rehearsals...); err != nil {
		return nil, fmt.Errorf("--column: %w", err)
	}
	var fixes []string
	for n, r := range rehearsals {
		r.OtherFixes = fixes
		for _, other := range rehearsals {
			if other != r && other.poll.Error == "" && r.poll.Error == "" && slices.ContainsFunc(other.Catalog.Roots(), func(t *stats.Relation) bool { return r.Catalog.Relation(t.Name) != nil }) {
				r.OtherStatements = append(r.OtherStatements, advise.OtherStatement{Name: other.poll.File, Text: other.poll.Query})
			}
		}
		if started := time.Now(); r.poll.Error == "" && ctx.Err() == nil {
			options.Progress(r.poll.File)
			r.fail(r.run(ctx, files[n]))
			r.poll.Seconds = time.Since(started).Seconds()
		}
		r.poll.Conclude()
		if f := r.poll.Finding; f != nil && f.Fix != nil {
			fixes = append(fixes, f.Fix.SQL...)
		}
	}
	return result, nil
}

// paramsFor requires each --param to fit at least one of the files.
func paramsFor(files []PollFile, texts []string) ([]param, error) {
	most := 0
	var names []string
	for _, file := range files {
		names, most = append(names, file.ParamNames...), max(most, len(file.Params))
	}
	params, err := readParams(texts, names)
	// The param may be for a file that could not be read.
	if unread := slices.IndexFunc(files, func(f PollFile) bool { return f.Err != nil }); unread >= 0 {
		if err != nil {
			err = fmt.Errorf("%s: %w", sqltext.Printable(files[unread].Name), files[unread].Err)
		}
	} else if err == nil && placesNeeded(params) > most {
		err = fmt.Errorf("--param was given for %s, but no statement has more than %d", human.Count(float64(placesNeeded(params)), "parameter"), most)
	}
	return params, err
}

func (r *rehearsal) fail(err error) {
	if err != nil && r.poll.Error == "" {
		r.poll.Error = sqltext.Printable(strings.Join(strings.Fields(err.Error()), " "))
	}
}

func (r *rehearsal) assume(format string, args ...any) {
	r.poll.Assumptions = append(r.poll.Assumptions, sqltext.Printable(fmt.Sprintf(format, args...)))
}

func (r *rehearsal) read(ctx context.Context, file PollFile, params []param) {
	if r.fail(file.Err); file.Err != nil {
		return
	}
	values := slices.Clone(file.Params)
	place(values, params, file.ParamNames)
	r.poll.Query = sqltext.Redact(file.SQL, report.MaxQueryBytes)
	if r.fail(r.readCatalogs(ctx, file.SQLFile, values, rowgen.Operators)); r.poll.Error == "" {
		r.fail(unknownColumn(file.Columns, r))
	}
}

// unknownColumn is not sure, and so silent, if a poll's tables could not be read.
func unknownColumn(columns []rowgen.Given, rehearsals ...*rehearsal) error {
	for _, given := range columns {
		if !slices.ContainsFunc(rehearsals, func(r *rehearsal) bool { return r.poll.Error != "" || given.In(r.Catalog) }) {
			return fmt.Errorf("no table that is polled has a column %s", given.Name)
		}
	}
	return nil
}

func (r *rehearsal) run(ctx context.Context, file PollFile) error {
	queries, unmeasured := r.runnable()
	if len(queries) == 0 {
		return cmp.Or(unmeasured, errors.New("the statement reads no table"))
	}
	if at := slices.IndexFunc(r.Catalog.Relations, func(table *stats.Relation) bool { return table.Restricted }); at >= 0 {
		return fmt.Errorf("row security on %s applies to role %s, which changes its plans in ways that a copy cannot show", r.Catalog.Relations[at].Name, sqltext.QuoteName(r.Role))
	}
	if slices.ContainsFunc(queries, func(q *query.Query) bool { return q.Loop == query.Unbound }) {
		unmeasured = cmp.Or(unmeasured, errors.New("a function runs a query in a loop, and that query was measured only once"))
	}
	const backlogShare = 10
	rows := rowgen.Options{Given: slices.Concat(file.Columns, r.Columns), Finished: r.Limits.MaxRows, Waiting: max(r.Limits.MaxRows/backlogShare, 1)}
	err := sandbox.Open(ctx, r.sandbox(r.Limits), func(ctx context.Context, box *sandbox.Sandbox) (err error) {
		if r.generated, err = box.GenerateCostliest(ctx, r.Statement, queries, rows); err != nil {
			return err
		}
		r.poll.Table = sqltext.Printable(r.generated.Plan.Table.SQLName())
		defer r.noteAssumptions()
		if err := r.rehearse(ctx, rows.Waiting); err != nil {
			return err
		}
		return r.completeCures(ctx)
	})
	r.reportFix()
	return cmp.Or(err, unmeasured)
}

func (r *rehearsal) noteAssumptions() {
	plan := r.generated.Plan
	for _, b := range slices.Concat([]*rowgen.Batch{plan.History}, plan.Backlogs) {
		used := b == plan.History || slices.ContainsFunc(r.situations, func(s *situation) bool { return s.batch == b })
		if b != nil && used && b.Assumed != "" && b.Impossible == "" {
			kind := map[rowgen.Kind]string{rowgen.Finished: "Finished rows", rowgen.Due: "Due rows", rowgen.Future: "Future rows", rowgen.OtherQueue: "Another queue's rows"}[b.Kind]
			r.assume("%s: %s.", kind, b.Assumed)
		}
	}
	if plan.PossibleStates > 1 {
		r.assume("Any of %d conditions may be the one that excludes finished rows, and the costliest was taken. To say which, give its column's finished value with --column.", plan.PossibleStates)
	}
	for _, line := range slices.Concat(plan.Assumed, r.generated.Notes, r.rowSecurityWarnings()) {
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
		r.assume("%s", measuredInside+" Its variables were given likely values.")
	}
}
