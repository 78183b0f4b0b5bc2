package rehearse

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Outcome is that of a poll, or of one of its rehearsals.
type Outcome string

// The outcomes. A poll has one of the first four.
const (
	Passed     Outcome = "passed"
	Failed     Outcome = "failed"
	CannotTell Outcome = "cannot_tell"
	// Accepted is a failure within its ceiling in the accept file.
	Accepted Outcome = "accepted"
	// Skipped does not apply to the poll.
	Skipped Outcome = "skipped"
	// Sensitivity is measured, and never fails.
	Sensitivity Outcome = "sensitivity"
)

// The names of the rehearsals.
const (
	History      = "history"
	FutureJobs   = "backlog_future"
	OtherQueue   = "backlog_other_queue"
	DueJobs      = "backlog_due"
	GenericPlan  = "generic_plan"
	HeldSnapshot = "held_snapshot"
)

// A Result is what became of every statement.
type Result struct {
	Polls      []*Poll
	PassedOver []PassedOver
	// NoPoll says why there are no Polls.
	NoPoll string
	// Unseen says what pg_stat_statements may lack, and how to mend that.
	Unseen []string
	// Unused are the accept file's entries for rehearsals that name no failure.
	Unused []detect.Acceptance
}

// A Poll is one statement, rehearsed.
type Poll struct {
	File, SQL, Table, Database, Role string
	// TableName is Table without its quotes. QueryID is 0 for a file's statement.
	TableName sqltext.Name
	QueryID   int64
	// Accepted is the entry that accepts its failure. Without one, Lapsed names the poll and does not hold.
	Accepted, Lapsed *detect.Acceptance
	// Err says why the rehearsals did not run to their end.
	Err         error
	Seconds     float64
	Rehearsals  []*Rehearsal
	Assumptions []string
	// Question is nil unless the verdict depends on how the schema is read.
	Question *Question
	// Advice is nil unless the poll failed.
	Advice *advise.Advice
}

// A Question asks which reading of a table is right.
type Question struct {
	Text    string
	Answers []Answer
}

// An Answer is one reading, with the poll's outcome under it, and the lines of the queues file that declare it.
type Answer struct {
	Reading     string
	Outcome     Outcome
	Declaration string
}

// A Rehearsal is a poll's cost in one situation.
type Rehearsal struct {
	// Column is the one by which another queue's rows differ.
	Name, Column string
	Outcome      Outcome
	Summary      string
	// MaxPages is the limit, with the allowance for the rows that the poll found.
	Pages, MaxPages, PagesWithFix *float64
	// OverLimitAtRows is an estimate, given if the cost grows with the rows.
	Sizes           []stats.Size
	OverLimitAtRows float64
}

// Title names the rehearsal for a reader.
func (r Rehearsal) Title() string {
	return map[string]string{
		History: "History", FutureJobs: rowgen.Future.BacklogTitle(), OtherQueue: "Backlog, with another " + r.Column, DueJobs: rowgen.Due.BacklogTitle(),
		GenericPlan: "Lasting connection", HeldSnapshot: "Held snapshot",
	}[r.Name]
}

// Outcome passes a poll only if some rehearsal passed, and none was in doubt. An open question leaves it undecided.
func (p *Poll) Outcome() Outcome {
	has := func(outcome Outcome) bool {
		return slices.ContainsFunc(p.Rehearsals, func(r *Rehearsal) bool { return r.Outcome == outcome })
	}
	switch complete := p.Err == nil && !has(CannotTell); {
	case p.Question != nil:
	case has(Failed) && p.Accepted == nil:
		return Failed
	case complete && has(Failed):
		return Accepted
	case complete && has(Passed):
		return Passed
	}
	return CannotTell
}

func (r *Rehearsal) setPages(pages, limit float64) {
	r.Pages, r.MaxPages, r.Outcome = &pages, &limit, Passed
	if pages > limit {
		r.Outcome = Failed
	}
}

// setGrowth says how the cost follows the history's size.
func (r *Rehearsal) setGrowth(sizes []stats.Size, limit float64) {
	last := sizes[len(sizes)-1]
	var pages, rows []string
	for _, size := range sizes {
		pages, rows = append(pages, human.Number(size.Pages)), append(rows, human.Number(float64(size.Rows)))
	}
	r.Sizes, r.Summary = sizes, fmt.Sprintf("%s pages at %s finished rows", strings.Join(pages, ", "), strings.Join(rows, ", "))
	switch r.setPages(last.Pages, limit); {
	case stats.Grows(sizes):
		r.OverLimitAtRows = roughly(stats.RowsAt(sizes, limit))
		r.Summary = fmt.Sprintf("grows with the table: %s; over the limit at about %s", r.Summary, human.Count(r.OverLimitAtRows, "row"))
	case last.Pages <= limit || !stats.Grows([]stats.Size{sizes[0], last}): // else a change of plan hides the growth
		r.Summary = fmt.Sprintf("flat at %s, up to %s", human.Count(last.Pages, "page"), human.Count(float64(last.Rows), "finished row"))
	}
}

// setDeadRows says what dead rows add to the cost without them.
func (r *Rehearsal) setDeadRows(without float64, with stats.Size, limit float64) {
	r.Outcome, r.Pages = Sensitivity, &with.Pages
	r.Summary = fmt.Sprintf("%s after %s came and went", human.Count(with.Pages, "page"), human.Count(float64(with.Rows), "row"))
	if sizes := []stats.Size{{Pages: without}, with}; without <= limit && stats.Grows(sizes) {
		r.OverLimitAtRows = roughly(stats.RowsAt(sizes, limit))
		r.Summary += "; over the limit after about " + human.Count(r.OverLimitAtRows, "row")
	}
	r.Summary += ". No index cures that: keep transactions short"
}

// roughly keeps two digits.
func roughly(n float64) float64 {
	unit := math.Pow(10, max(math.Floor(math.Log10(n))-1, 0))
	return math.Round(n/unit) * unit
}
