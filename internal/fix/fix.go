// Package fix turns a candidate into typed steps. A fix's SQL, its undo, its warnings and another tenant's copy of it
// are all rendered from those steps, so nothing searches or rewrites a finished statement. It does no I/O.
//
//	f := fix.Write(candidate, target, nil)
//	fmt.Println(f.SQL(), f.Undo())
package fix

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/human"
)

// A Fix is what a person is told to do.
type Fix struct {
	Steps []Step
	// HasPlaceholder is set if a step has one in the place of a value that may not show. The steps are then advice, not SQL.
	HasPlaceholder bool
	Changes        []Change
	Remarks        []string
	// Without the Conditions, the fix may not work or may block the application. Costs are what it takes once it is applied.
	Conditions, Costs []string
	// Upkeep is what keeps the statement cheap.
	Upkeep []string
	// Proof is nil unless the fix was tried.
	Proof *Proof
	// Assumes says what was guessed.
	Assumes []string
	// Others are the table's other statements, as the fix affects them.
	Others []OtherStatement
	// Lasting, if not nil, also changes the query, and holds with a backlog where this fix does not.
	Lasting *Fix
}

// An OtherStatement reads the same table. It has its pages unless NotMeasured says why not.
type OtherStatement struct {
	// QueryID is 0 for a file's statement. Text is redacted.
	QueryID                 int64
	Text, NotMeasured       string
	PagesBefore, PagesAfter float64
}

// A Change replaces a part of the statement's text.
type Change struct{ From, To string }

// Status says how far a fix was checked.
type Status string

// The statuses.
const (
	// Unproved was not measured, or only on a copy that does not show the real cost.
	Unproved Status = "unproved"
	// Proved cuts the pages to a tenth, on a copy that costs what the real tables do.
	Proved Status = "proved"
	// ProvedInPart cures some of a poll's rehearsals, and not the others.
	ProvedInPart Status = "proved_in_part"
	// Helps halves the pages, but no more.
	Helps Status = "helps"
	// NothingHelped means that every trial failed, so the fix has no steps.
	NothingHelped Status = "nothing_helped"
)

// A Proof is what the trials showed. Under NothingHelped it has no figures for after.
type Proof struct {
	Status                  Status
	PagesBefore, PagesAfter float64
	SameResults             bool
	IndexBytes, Rows        int64
	// Sampled and Generated say where the rows came from, if they are no full copy. Guessed is set if values were found by trial.
	Sampled, Generated, Guessed bool
	// StillFails names the situations that the fix does not cure.
	StillFails []string
	// Tried is given when nothing was proved.
	Tried []Trial
	// Backlogs were made on the copy once the fix was proved. They do not change its Status.
	Backlogs []Backlog
}

// A Backlog is the statement's cost with so many more rows waiting.
type Backlog struct {
	Name                    string
	Rows                    int
	PagesBefore, PagesAfter float64
}

// A Trial is one candidate's outcome: its pages, or why the server refused it.
type Trial struct {
	Change, Error string
	Pages         float64
	// HarmedQuery is the redacted text of the statement that the Error says gets worse.
	HarmedQuery string
}

// SetOthers gives the fix the table's other statements, and warns of those that were not measured.
func (f *Fix) SetOthers(others []OtherStatement) {
	var ids []string
	for _, other := range others {
		if other.NotMeasured != "" && other.QueryID != 0 {
			ids = append(ids, strconv.FormatInt(other.QueryID, 10))
		}
	}
	if f.Others = others; len(ids) > 0 {
		f.Conditions = append(f.Conditions, "The fix was not measured on these statements of the same table, so watch their pages afterwards: queryid "+human.SomeOf(ids)+".")
	}
}

// SQL is all that must be run, in order.
func (f Fix) SQL() []string { return f.unlessPlaceholder(f.Steps) }

// Undo takes the SQL back.
func (f Fix) Undo() []string { return f.unlessPlaceholder(f.UndoSteps()) }

// UndoSteps take the Steps back, in the order to run them.
func (f Fix) UndoSteps() []Step {
	var undo, rebuilds []Step
	for _, s := range slices.Backward(f.Steps) {
		if s.Kind == AttachIndex && s.Undo != nil { // a parent's index takes the attached ones with it
			rebuilds = append(rebuilds, *s.Undo)
		} else if s.Undo != nil {
			undo = append(undo, *s.Undo)
		}
	}
	return append(undo, rebuilds...)
}

func (f Fix) unlessPlaceholder(steps []Step) []string {
	if f.HasPlaceholder {
		return nil
	}
	return sqlOf(steps)
}

func sqlOf(steps []Step) (sql []string) {
	for _, s := range WithLockTimeouts(steps) {
		sql = append(sql, s.SQL())
	}
	return sql
}

// Advice is what must be done besides running the SQL.
func (f Fix) Advice() []string {
	if !f.HasPlaceholder {
		return f.Remarks
	}
	sql, undo := f.WithPlaceholders()
	return append(slices.Clone(f.Remarks), FillIn+" "+strings.Join(sql, " "), "To undo that: "+strings.Join(undo, " "))
}

// FillIn introduces steps that have a placeholder.
const FillIn = "The index needs a value from the query, which could be private. If it is the same in every call, " +
	"put the query's literal in the place of each <value>, and run:"

// WithPlaceholders returns the SQL and its undo, even if they cannot be run as they are.
func (f Fix) WithPlaceholders() (sql, undo []string) { return sqlOf(f.Steps), sqlOf(f.UndoSteps()) }

// WithSchema adds the steps of a fix for one schema, moved to another. A step that is there already, such as a role's setting, is left out.
func (f Fix) WithSchema(other Fix, from, to string) Fix {
	f.Steps, f.HasPlaceholder = slices.Clip(f.Steps), f.HasPlaceholder || other.HasPlaceholder
	if f.Lasting != nil && other.Lasting != nil {
		f.Lasting = new(f.Lasting.WithSchema(*other.Lasting, from, to))
	}
	for _, step := range other.Steps {
		if step = step.InSchema(from, to); !slices.ContainsFunc(f.Steps, step.sameAs) {
			f.Steps = append(f.Steps, step)
		}
	}
	return f
}

func (s Step) sameAs(other Step) bool {
	s.Undo, other.Undo = nil, nil
	return s == other
}
