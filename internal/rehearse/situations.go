package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A situation is the tables with their history, and with one backlog or none.
type situation struct {
	sandbox.Situation
	// batch is nil for the history alone.
	batch *rowgen.Batch
	// result is for the plan that suits the values. It is reported only if its rehearsal was chosen.
	result *Rehearsal
	chosen bool
}

// A preparedCall is one under the plan of a lasting connection, with its situation's title.
type preparedCall struct {
	sandbox.Call
	title string
}

func (s *situation) due() bool { return s.batch != nil && s.batch.Kind == rowgen.Due }

func (r *rehearsal) add(name string, outcome Outcome, summary string) *Rehearsal {
	result := &Rehearsal{Name: name, Outcome: outcome, Summary: summary}
	r.poll.Rehearsals = append(r.poll.Rehearsals, result)
	return result
}

// prepares reports whether a lasting connection is rehearsed: without parameters it has the same plan.
func (r *rehearsal) prepares() bool {
	return r.GenericPlan && slices.ContainsFunc(r.generated.Calls, func(call rowgen.Call) bool { return len(call.Params) > 0 })
}

func (r *rehearsal) newSituation(batch *rowgen.Batch, chosen bool) *situation {
	s := &situation{batch: batch, result: &Rehearsal{Name: History}, chosen: chosen}
	if batch != nil {
		s.result.Column = batch.Column
		s.result.Name = map[rowgen.Kind]string{rowgen.Due: DueJobs, rowgen.Future: FutureJobs, rowgen.OtherLane: OtherQueue}[batch.Kind]
		s.Enter = func(ctx context.Context, use func() error) error { return r.generated.WithBacklog(ctx, batch, use) }
	}
	s.Name = s.result.Title()
	return s
}

// measure makes a call under each plan that counts. Writing the rows that it finds is the poll's work, not its waste.
func (r *rehearsal) measure(ctx context.Context, s *situation) error {
	s.Calls, s.Rows = nil, r.generated.Rows
	for _, prepared := range []bool{false, true} {
		if (prepared && !r.prepares()) || (!prepared && !s.chosen) {
			continue
		}
		call, err := r.generated.Measure(ctx, prepared, s.due())
		if err != nil {
			return fmt.Errorf("running the statement: %w", err)
		}
		if s.due() || r.generated.Plan.LooksUp {
			call.RowPages = sandbox.PagesPerRow * call.Found * float64(call.Scans)
		}
		call.Limit = r.MaxPages + call.RowPages
		s.Calls = append(s.Calls, call)
	}
	return nil
}

// keep lists a situation, and takes the evidence from it if it is the first to fail.
// A call that rests on a doubt is only reported, so no fix has to pass it.
func (r *rehearsal) keep(ctx context.Context, s *situation) error {
	if s.chosen {
		r.poll.Rehearsals = append(r.poll.Rehearsals, s.result)
	}
	if last := len(s.Calls) - 1; s.Calls[last].Prepared && r.subject.Statement.Source.Normalized {
		if s.Calls, r.guessedPlans = s.Calls[:last], append(r.guessedPlans, preparedCall{s.Calls[last], s.result.Title()}); last == 0 {
			return nil
		}
	}
	if at := s.Failing(); at >= 0 && s.batch != nil && s.batch.Doubt != "" && !r.Strict {
		if call := s.Calls[at]; call.Prepared {
			s.result.setPages(call.Pages, call.Limit)
			s.result.Summary += fmt.Sprintf(", and %s once the statement is prepared", human.Number(call.Pages))
		}
		s.result.Outcome, s.result.Summary = Sensitivity, s.result.Summary+". "+s.batch.Doubt
		return nil
	}
	if r.situations = append(r.situations, s); s.Failing() < 0 {
		return nil
	}
	if r.evidence == nil {
		e, err := r.generated.Evidence(ctx, r.subject.Evidence, &s.Situation)
		if err != nil {
			return err
		}
		r.evidence = &e
	}
	if r.trials != nil {
		r.measureOthers(ctx, s)
	}
	return nil
}

func (r *rehearsal) rehearse(ctx context.Context, waiting int) error {
	if err := r.rehearseHistory(ctx); err != nil {
		return err
	}
	backlogs := r.generated.Plan.Backlogs
	if r.Backlog && len(backlogs) == 0 {
		r.add(DueJobs, Skipped, "the statement looks a row up by its key")
	}
	for _, batch := range backlogs {
		if !r.Backlog || (batch.Kind == rowgen.Future && !r.FutureRows) {
			continue
		}
		if err := r.rehearseBacklog(ctx, batch, waiting); err != nil {
			return err
		}
	}
	if r.GenericPlan {
		r.reportGenericPlan()
	}
	if r.HeldSnapshot {
		return r.rehearseHeldSnapshot(ctx, waiting)
	}
	return nil
}

// rehearseHistory leaves the tables at their full size.
func (r *rehearsal) rehearseHistory(ctx context.Context) error {
	history := r.generated.Plan.History
	switch {
	case history == nil && r.History:
		r.add(History, Skipped, "finished rows are taken to be deleted"+map[bool]string{true: ", since the poll has no condition on a state"}[len(r.generated.Plan.Readings) == 0])
		fallthrough
	case history == nil || (!r.History && (r.Backlog || !r.prepares())):
		return r.generated.Fill(ctx, 0)
	case history.Impossible != "":
		return errors.New("finished rows cannot be generated: " + history.Impossible)
	}
	s, sizes := r.newSituation(nil, r.History), []stats.Size{}
	for _, share := range []int{100, 10, 1} {
		rows := r.Limits.MaxRows / share
		if share > 1 && (rows == 0 || !r.History) {
			continue
		}
		if err := r.generated.Fill(ctx, rows); err != nil {
			return err
		}
		if err := r.measure(ctx, s); err != nil {
			return err
		}
		if history.Unchecked && s.Calls[0].Found > 0 {
			r.add(History, CannotTell, "the poll returns the generated rows, and no condition on its own table says which are finished. "+
				"Say what finished rows hold with --column 'TABLE.COLUMN=VALUE', or give --no-history if they are deleted")
			return r.generated.Fill(ctx, 0)
		}
		sizes = append(sizes, stats.Size{Rows: rows, Pages: s.Calls[0].Pages})
	}
	s.result.setGrowth(sizes, s.Calls[0].Limit)
	return r.keep(ctx, s)
}

func (r *rehearsal) rehearseBacklog(ctx context.Context, batch *rowgen.Batch, waiting int) error {
	s := r.newSituation(batch, true)
	if batch.Impossible != "" {
		if s.result.Outcome, s.result.Summary = Skipped, "no such rows were found that the table takes and the poll leaves out"; s.due() && batch.Doubt == "" {
			s.result.Outcome, s.result.Summary = CannotTell, batch.Impossible
		}
		r.poll.Rehearsals = append(r.poll.Rehearsals, s.result)
		return nil
	}
	return s.Enter(ctx, func() error {
		if err := r.measure(ctx, s); err != nil {
			return err
		}
		call := s.Calls[0]
		s.result.setPages(call.Pages, call.Limit)
		s.result.Summary = fmt.Sprintf("%s with %s waiting", human.Count(call.Pages, "page"), human.Count(float64(waiting), "row"))
		switch {
		case s.due() && call.Found > 0:
			s.result.Summary += fmt.Sprintf(", to find %s, for which the limit is %s", human.Number(call.Found), human.Number(call.Limit))
		case s.due() && s.result.Outcome == Passed && batch.Doubt == "":
			s.result.Outcome = CannotTell
			s.result.Summary = "the poll returns none of the rows that were made to be due. Give its values with --param, or theirs with --column"
		}
		return r.keep(ctx, s)
	})
}

// reportGenericPlan gives the situation that is the furthest over its limit, or the nearest to it.
func (r *rehearsal) reportGenericPlan() {
	calls := r.guessedPlans
	for _, s := range r.situations {
		if call := s.Calls[len(s.Calls)-1]; call.Prepared {
			calls = append(calls, preparedCall{call, s.result.Title()})
		}
	}
	if len(calls) == 0 {
		r.add(GenericPlan, Skipped, map[bool]string{false: "the statement has no parameters, so it has only one plan", true: "there are no rows to run it on"}[r.prepares()])
		return
	}
	worst := slices.MaxFunc(calls, func(a, b preparedCall) int { return cmp.Compare(a.Pages/max(a.Limit, 1), b.Pages/max(b.Limit, 1)) })
	result := r.add(GenericPlan, Passed, fmt.Sprintf("%s once the statement is prepared, at its worst (%s)", human.Count(worst.Pages, "page"), worst.title))
	if result.setPages(worst.Pages, worst.Limit); result.Outcome == Failed && len(r.guessedPlans) > 0 {
		result.Outcome, result.Summary = Sensitivity, result.Summary+". "+lostConstants
	}
}

func (r *rehearsal) rehearseHeldSnapshot(ctx context.Context, waiting int) error {
	backlogs := r.generated.Plan.Backlogs
	if len(backlogs) == 0 || backlogs[len(backlogs)-1].Impossible != "" {
		r.add(HeldSnapshot, Skipped, "there are no due rows to churn")
		return nil
	}
	without, err := r.generated.Measure(ctx, false, true)
	if err != nil {
		return err
	}
	return r.generated.WithDeadRows(ctx, backlogs[len(backlogs)-1], func() error {
		with, err := r.generated.Measure(ctx, false, true)
		if err == nil {
			r.add(HeldSnapshot, Sensitivity, "").setDeadRows(without.Pages, stats.Size{Rows: waiting, Pages: with.Pages}, r.MaxPages)
		}
		return err
	})
}
