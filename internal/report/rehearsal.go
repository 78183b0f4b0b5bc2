package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Outcome is that of a poll, or of one of its rehearsals.
type Outcome string

// The outcomes. A poll has one of the first three.
const (
	Passed     Outcome = "passed"
	Failed     Outcome = "failed"
	CannotTell Outcome = "cannot_tell"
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

// Rehearsals is the output of rehearse.
type Rehearsals struct {
	Rows     int     `json:"rows"`
	MaxPages float64 `json:"max_pages"`
	Polls    []*Poll `json:"polls"`
}

// A Poll is one file's statement.
type Poll struct {
	File    string  `json:"file"`
	Outcome Outcome `json:"outcome"`
	// Error says why the rehearsals did not run to their end.
	Error       string       `json:"error,omitempty"`
	Query       string       `json:"query,omitempty"`
	Table       string       `json:"table,omitempty"`
	Seconds     float64      `json:"seconds"`
	Rehearsals  []*Rehearsal `json:"rehearsals"`
	Assumptions []string     `json:"assumptions,omitempty"`
	// Finding has the cause and the fix if the poll failed.
	Finding *Finding `json:"finding,omitempty"`
}

// A Rehearsal is a poll's cost in one situation.
type Rehearsal struct {
	Name string `json:"name"`
	// Column is the one by which another queue's rows differ.
	Column  string  `json:"column,omitempty"`
	Outcome Outcome `json:"outcome"`
	Summary string  `json:"summary"`
	// MaxPages is the limit, with the allowance for the rows that the poll found.
	Pages        *float64 `json:"pages,omitempty"`
	MaxPages     *float64 `json:"max_pages,omitempty"`
	PagesWithFix *float64 `json:"pages_with_fix,omitempty"`
	// OverLimitAtRows is an estimate, given if the cost grows with the rows.
	Sizes           []stats.Size `json:"sizes,omitempty"`
	OverLimitAtRows float64      `json:"over_limit_at_rows,omitempty"`
}

// Title names the rehearsal for a reader.
func (r *Rehearsal) Title() string {
	return map[string]string{
		History: "History", FutureJobs: "Backlog, in the future", OtherQueue: "Backlog, with another " + r.Column, DueJobs: "Backlog, due",
		GenericPlan: "Lasting connection", HeldSnapshot: "Held snapshot",
	}[r.Name]
}

// SetPages decides between passed and failed.
func (r *Rehearsal) SetPages(pages, limit float64) {
	r.Pages, r.MaxPages, r.Outcome = &pages, &limit, Passed
	if pages > limit {
		r.Outcome = Failed
	}
}

// SetGrowth says how the cost follows the history's size.
func (r *Rehearsal) SetGrowth(sizes []stats.Size, limit float64) {
	last := sizes[len(sizes)-1]
	var pages, rows []string
	for _, size := range sizes {
		pages, rows = append(pages, human.Number(size.Pages)), append(rows, human.Number(float64(size.Rows)))
	}
	r.Sizes, r.Summary = sizes, fmt.Sprintf("%s pages at %s finished rows", strings.Join(pages, ", "), strings.Join(rows, ", "))
	switch r.SetPages(last.Pages, limit); {
	case stats.Grows(sizes):
		r.OverLimitAtRows = roughly(stats.RowsAt(sizes, limit))
		r.Summary = fmt.Sprintf("grows with the table: %s; over the limit at about %s", r.Summary, human.Count(r.OverLimitAtRows, "row"))
	case last.Pages <= limit || !stats.Grows([]stats.Size{sizes[0], last}): // else a change of plan hides the growth
		r.Summary = fmt.Sprintf("flat at %s, up to %s", human.Count(last.Pages, "page"), human.Count(float64(last.Rows), "finished row"))
	}
}

// SetDeadRows says what dead rows add to the cost without them.
func (r *Rehearsal) SetDeadRows(without float64, with stats.Size, limit float64) {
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

// Conclude sets the outcome. A poll passes only if some rehearsal did, and none was in doubt.
func (p *Poll) Conclude() {
	has := func(outcome Outcome) bool {
		return slices.ContainsFunc(p.Rehearsals, func(r *Rehearsal) bool { return r.Outcome == outcome })
	}
	switch {
	case has(Failed):
		p.Outcome = Failed
	case p.Error != "" || has(CannotTell):
		p.Outcome = CannotTell
	case has(Passed):
		p.Outcome = Passed
	default:
		p.Outcome, p.Error = CannotTell, "none of the chosen rehearsals can pass or fail this poll"
	}
}

// Count returns how many polls have an outcome.
func (r *Rehearsals) Count(outcome Outcome) (n int) {
	for _, p := range r.Polls {
		if p.Outcome == outcome {
			n++
		}
	}
	return n
}
