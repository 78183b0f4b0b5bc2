package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A rehearsal is the work on one poll.
type rehearsal struct {
	Options
	subject    *diagnose.Subject
	poll       *Poll
	generated  *sandbox.Generated
	situations []*situation
	// guessedPlans are a stored text's prepared calls, which never fail it.
	guessedPlans []preparedCall
	// evidence is from the first situation that failed, or nil.
	evidence *advise.Evidence
	// trials is nil while a reading is rehearsed only for its verdict.
	trials *diagnose.Trials
}

func (r *rehearsal) run(ctx context.Context, columns []rowgen.Given) error {
	const backlogShare = 10
	s, others := r.subject, r.readOthers(ctx)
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
	rows := rowgen.Options{Declarations: s.Declarations, Others: others, Given: slices.Concat(columns, r.Columns), Finished: r.Limits.MaxRows, Waiting: max(r.Limits.MaxRows/backlogShare, 1)}
	err := s.Sandbox(ctx, r.Limits, func(ctx context.Context, box *sandbox.Sandbox) (err error) {
		generate := func(reading int) (err error) {
			rows.Reading, r.situations, r.guessedPlans, r.evidence, r.poll.Rehearsals = reading, nil, nil, nil, nil
			r.generated, err = box.Generate(ctx, s.Statement, queries, rows)
			return err
		}
		if err := generate(0); err != nil {
			return err
		}
		r.poll.Table = r.generated.Plan.Table.SQLName()
		readings, err := r.compareReadings(ctx, generate)
		if err != nil {
			return err
		}
		return r.judge(ctx, readings, generate, rows.Waiting, unmeasured)
	})
	return cmp.Or(err, unmeasured)
}

// judge rehearses the costliest reading. If that fails, but the cheapest passes, the verdict is a question.
func (r *rehearsal) judge(ctx context.Context, readings []reading, generate generator, waiting int, doubt error) error {
	cheapestPasses := false
	// The rows behind a cursor are there whatever else is true.
	if len(readings) > 1 && !readings[len(readings)-1].Cursor {
		if err := generate(readings[0].number); err != nil {
			return err
		}
		if err := r.rehearse(ctx, waiting); err != nil {
			return err
		}
		cheapestPasses = r.poll.Outcome() == Passed
	}
	if len(r.generated.Plan.Readings) > 1 {
		if err := generate(readings[len(readings)-1].number); err != nil {
			return err
		}
	}
	defer r.noteAssumptions()
	guess := r.guessedIndex()
	if !cheapestPasses && guess == nil {
		r.trials = &diagnose.Trials{Statement: r.subject.Statement, Doubt: doubt, Generated: true}
	}
	err := r.rehearse(ctx, waiting)
	switch {
	case r.evidence == nil:
		return err
	case guess != nil:
		for _, result := range r.poll.Rehearsals {
			if result.Outcome == Failed {
				result.Outcome = CannotTell
			}
		}
		return cmp.Or(err, guess)
	case cheapestPasses:
		r.poll.Question = r.question(readings)
		return err
	}
	return cmp.Or(err, r.advise(ctx, err == nil))
}

// advise gives the causes, and if the rehearsals ran to their end, searches for a fix that passes them all.
func (r *rehearsal) advise(ctx context.Context, search bool) error {
	var trials *diagnose.Trials
	if search {
		// Each filling of the tables makes a new copy. The history comes last, since a backlog's fix most often cures it too.
		trials, r.trials.Copy = r.trials, r.generated.Copy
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
		used := b == plan.History || (r.Backlog && (b.Kind != rowgen.Future || r.FutureRows))
		if b != nil && used && b.Assumed != "" && b.Impossible == "" {
			kind := map[rowgen.Kind]string{rowgen.Finished: "Finished rows", rowgen.Due: "Due rows", rowgen.Future: "Future rows", rowgen.OtherLane: "Another queue's rows"}[b.Kind]
			r.assume("%s: %s.", kind, b.Assumed)
		}
	}
	if len(plan.Readings) > 1 && r.poll.Question == nil && r.History {
		r.assume("The schema allows %d answers to what finished rows are, and the verdict holds for the costliest.", len(plan.Readings))
	}
	for _, line := range slices.Concat(plan.Assumed, r.generated.Notes, r.subject.FiredNotes(), r.subject.RowSecurityWarnings()) {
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
		if inner = inner || (call.Inner && call.FiredBy == ""); len(inferred) > 0 {
			r.assume("These values were inferred: %s. --param gives others.", strings.Join(inferred, ", "))
		}
	}
	if inner {
		r.assume("%s", diagnose.MeasuredInside+" Its variables were given likely values.")
	}
}
