package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// MaxQueryBytes is how much of a statement's redacted text a diagnosis shows.
const MaxQueryBytes = 2000

// A Cause is a reason, with the figures that show it.
type Cause struct {
	Code     advise.Code `json:"code"`
	Evidence string      `json:"evidence"`
	Title    string      `json:"title"`
}

// A Reader is another statement on the same table.
type Reader struct {
	QueryID        string  `json:"queryid"`
	Query          string  `json:"query,omitempty"`
	PagesPerSecond float64 `json:"pages_per_second"`
}

// FixStatus says how far a fix was checked.
type FixStatus string

// The statuses.
const (
	// Unproved was not measured, or only on a copy that does not show the real cost.
	Unproved FixStatus = "unproved"
	// Proved cuts the pages to a tenth, on a copy that costs what the real tables do.
	Proved FixStatus = "proved"
	// ProvedInPart cures some of a poll's rehearsals, and not the others.
	ProvedInPart FixStatus = "proved_in_part"
	// Helps halves them there, but no more.
	Helps FixStatus = "helps"
	// NothingHelped means that every trial failed, so the fix has no SQL.
	NothingHelped FixStatus = "nothing_helped"
)

// A Fix has the fields from Proved on only if it was tried on a copy.
type Fix struct {
	Status FixStatus `json:"status"`
	// SQL is all that must be run, in order. Ending a session is left to Advice.
	SQL      []string `json:"sql,omitempty"`
	Changes  []Change `json:"query_changes,omitempty"`
	Advice   []string `json:"advice,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Undo     []string `json:"undo,omitempty"`

	Proved      *bool    `json:"proved,omitempty"`
	PagesBefore *float64 `json:"pages_before,omitempty"`
	PagesAfter  *float64 `json:"pages_after,omitempty"`
	SameResults *bool    `json:"same_results,omitempty"`
	IndexBytes  int64    `json:"index_bytes,omitempty"`
	CopiedRows  *int64   `json:"copied_rows,omitempty"`
	Sampled     bool     `json:"sampled,omitempty"`
	// Generated is set if the copy's rows were generated.
	Generated bool `json:"generated_rows,omitempty"`
	// StillFails names the rehearsals that the fix does not cure.
	StillFails []string `json:"still_fails,omitempty"`
	// GuessedValues is set if the parameters' values were found by trial.
	GuessedValues bool `json:"guessed_values,omitempty"`
	// Tried is given when nothing was proved.
	Tried []Trial `json:"tried,omitempty"`
}

// A Change replaces a part of the statement.
type Change struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// A Trial is one candidate's outcome on the copy.
type Trial struct {
	Change string   `json:"change"`
	Pages  *float64 `json:"pages,omitempty"`
	Error  string   `json:"error,omitempty"`
}

// SetAdvice replaces the finding's causes and fix, and its table if the advice has one.
func (f *Finding) SetAdvice(a advise.Advice) {
	f.SetCauses(a.Causes...)
	f.Table, f.InnerQuery = cmp.Or(a.Table, f.Table), cmp.Or(a.InnerQuery, f.InnerQuery)
	if f.Fix, f.Upkeep = nil, nil; a.Fix != nil {
		f.SetFix(*a.Fix)
	}
	for _, note := range a.Notes {
		f.Note("%s", note)
	}
}

// SetCauses replaces the finding's causes.
func (f *Finding) SetCauses(causes ...advise.Cause) {
	f.Causes = nil
	for _, c := range causes {
		f.Causes = append(f.Causes, Cause{c.Code, sqltext.Printable(c.Evidence), c.Title})
	}
}

// SetFix replaces the finding's fix with an unproved one.
func (f *Finding) SetFix(script advise.Script) {
	f.Fix = &Fix{Status: Unproved, SQL: script.SQL, Advice: script.Advice, Warnings: script.Warnings, Undo: script.Undo}
	for _, change := range script.Changes {
		f.Fix.Changes = append(f.Fix.Changes, Change(change))
	}
	f.Upkeep = script.Upkeep
}

// Note adds a note, unless the finding has it already.
func (f *Finding) Note(format string, args ...any) {
	if note := sqltext.Printable(fmt.Sprintf(format, args...)); !slices.Contains(f.Notes, note) {
		f.Notes = append(f.Notes, note)
	}
}
