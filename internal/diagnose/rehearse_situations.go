package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// pagesPerRow is allowed for each due row and each table that it is read from: a B-tree's three levels, and the row's own page.
const pagesPerRow = 4

// A situation is the tables with their history, and with one backlog or none.
type situation struct {
	// batch is nil for the history alone.
	batch *rowgen.Batch
	// result is for the plan that suits the values. It is in the report only if its rehearsal was chosen.
	result *report.Rehearsal
	// ways are the plans that count, and runs has a call under each.
	ways []sandbox.How
	runs []sandbox.Run
}

func (s *situation) due() bool { return s.batch != nil && s.batch.Kind == rowgen.Due }

func (r *rehearsal) limit(s *situation, run sandbox.Run) float64 {
	if !s.due() {
		return r.MaxPages
	}
	return r.MaxPages + pagesPerRow*run.Found*float64(run.Scans)
}

// over returns the position of the first run that is over the limit, or -1.
func (r *rehearsal) over(s *situation, runs []sandbox.Run) int {
	return slices.IndexFunc(runs, func(run sandbox.Run) bool { return run.Pages > r.limit(s, run) })
}

func (r *rehearsal) add(name string, outcome report.Outcome, summary string) *report.Rehearsal {
	result := &report.Rehearsal{Name: name, Outcome: outcome, Summary: sqltext.Printable(summary)}
	r.poll.Rehearsals = append(r.poll.Rehearsals, result)
	return result
}

// prepares reports whether a lasting connection is rehearsed: without parameters it has the same plan.
func (r *rehearsal) prepares() bool {
	return r.GenericPlan && slices.ContainsFunc(r.generated.Calls, func(call rowgen.Call) bool { return len(call.Params) > 0 })
}

func (r *rehearsal) newSituation(batch *rowgen.Batch, chosen bool) *situation {
	s := &situation{batch: batch, result: &report.Rehearsal{Name: report.History}}
	if batch != nil {
		s.result.Column = sqltext.Printable(batch.Column)
		s.result.Name = map[rowgen.Kind]string{rowgen.Due: report.DueJobs, rowgen.Future: report.FutureJobs, rowgen.OtherQueue: report.OtherQueue}[batch.Kind]
	}
	// Writing the rows that it finds is the poll's work, not its waste.
	if chosen {
		s.ways = []sandbox.How{{ReadOnly: s.due()}}
	}
	if r.prepares() {
		s.ways = append(s.ways, sandbox.How{Prepared: true, ReadOnly: s.due()})
	}
	return s
}

func (r *rehearsal) measure(ctx context.Context, s *situation) error {
	for _, how := range s.ways {
		run, err := r.generated.Run(ctx, how)
		if err != nil {
			return fmt.Errorf("running the statement: %w", err)
		}
		s.runs = append(s.runs, run)
	}
	return nil
}

func (r *rehearsal) rehearse(ctx context.Context, waiting int) error {
	if err := r.rehearseHistory(ctx); err != nil {
		return err
	}
	backlogs := r.generated.Plan.Backlogs
	if r.Backlog && len(backlogs) == 0 {
		r.add(report.DueJobs, report.Skipped, "the statement looks a row up by its key")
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
		r.add(report.History, report.Skipped, "the poll has no condition on a state, so finished rows are taken to be deleted")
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
		s.runs = nil
		if err := r.generated.Fill(ctx, rows); err != nil {
			return err
		}
		if err := r.measure(ctx, s); err != nil {
			return err
		}
		if history.Unchecked && s.runs[0].Found > 0 {
			r.add(report.History, report.CannotTell, "the poll returns the generated rows, and no condition on its own table says which are finished. "+
				"Say what finished rows hold with --column 'TABLE.COLUMN=VALUE', or give --no-history if they are deleted")
			return r.generated.Fill(ctx, 0)
		}
		sizes = append(sizes, stats.Size{Rows: rows, Pages: s.runs[0].Pages})
	}
	if r.situations = append(r.situations, s); r.History {
		s.result.SetGrowth(sizes, r.MaxPages)
		r.poll.Rehearsals = append(r.poll.Rehearsals, s.result)
	}
	return nil
}

func (r *rehearsal) rehearseBacklog(ctx context.Context, batch *rowgen.Batch, waiting int) error {
	s := r.newSituation(batch, true)
	if batch.Impossible != "" {
		if s.result.Outcome, s.result.Summary = report.Skipped, "no such rows were found that the table takes and the poll leaves out"; s.due() {
			s.result.Outcome, s.result.Summary = report.CannotTell, sqltext.Printable(batch.Impossible)
		}
		r.poll.Rehearsals = append(r.poll.Rehearsals, s.result)
		return nil
	}
	return r.generated.WithBacklog(ctx, batch, func() error {
		if err := r.measure(ctx, s); err != nil {
			return err
		}
		run := s.runs[0]
		s.result.SetPages(run.Pages, r.limit(s, run))
		s.result.Summary = fmt.Sprintf("%s with %s waiting", human.Count(run.Pages, "page"), human.Count(float64(waiting), "row"))
		switch {
		case s.due() && run.Found > 0:
			s.result.Summary += fmt.Sprintf(", to find %s, for which the limit is %s", human.Number(run.Found), human.Number(r.limit(s, run)))
		case s.due() && s.result.Outcome == report.Passed:
			s.result.Outcome = report.CannotTell
			s.result.Summary = "the poll returns none of the rows that were made to be due. Give its values with --param, or theirs with --column"
		}
		r.situations, r.poll.Rehearsals = append(r.situations, s), append(r.poll.Rehearsals, s.result)
		return r.seekCure(ctx, s)
	})
}

// reportGenericPlan gives the situation that is the furthest over its limit, or the nearest to it.
func (r *rehearsal) reportGenericPlan() {
	if !r.prepares() || len(r.situations) == 0 {
		r.add(report.GenericPlan, report.Skipped, map[bool]string{false: "the statement has no parameters, so it has only one plan", true: "there are no rows to run it on"}[r.prepares()])
		return
	}
	result, worst := r.add(report.GenericPlan, report.Passed, ""), -1.0
	for _, s := range r.situations {
		run := s.runs[len(s.runs)-1]
		if share := run.Pages / max(r.limit(s, run), 1); share > worst {
			worst, result.Summary = share, fmt.Sprintf("%s once the statement is prepared, at its worst (%s)", human.Count(run.Pages, "page"), s.result.Title())
			result.SetPages(run.Pages, r.limit(s, run))
		}
	}
}

func (r *rehearsal) rehearseHeldSnapshot(ctx context.Context, waiting int) error {
	backlogs := r.generated.Plan.Backlogs
	if len(backlogs) == 0 || backlogs[len(backlogs)-1].Impossible != "" {
		r.add(report.HeldSnapshot, report.Skipped, "there are no due rows to churn")
		return nil
	}
	without, err := r.generated.Run(ctx, sandbox.How{ReadOnly: true})
	if err != nil {
		return err
	}
	return r.generated.WithDeadRows(ctx, backlogs[len(backlogs)-1], func() error {
		with, err := r.generated.Run(ctx, sandbox.How{ReadOnly: true})
		if err == nil {
			r.add(report.HeldSnapshot, report.Sensitivity, "").SetDeadRows(without.Pages, stats.Size{Rows: waiting, Pages: with.Pages}, r.MaxPages)
		}
		return err
	})
}
