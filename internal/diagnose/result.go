// Package diagnose goes from a finding to a fix: what a statement costs, where
// its pages go, why, what cures it, and, on a temporary copy, the proof.
package diagnose

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/diagnose/cause"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A Report is the outcome of Watch or Explain.
type Report struct {
	Findings []Finding `json:"findings"`
	// Unexplained is heavy reading that no statement accounts for.
	Unexplained []Unexplained           `json:"unexplained_reads,omitempty"`
	Blind       []detect.BlindCondition `json:"blind,omitempty"`
	Warnings    []string                `json:"warnings,omitempty"`
	// WindowSeconds is set by Watch, and Explained by Explain.
	WindowSeconds float64    `json:"window_seconds,omitempty"`
	Explained     *Explained `json:"explained,omitempty"`
}

// Explained is the one run of a statement from a file.
type Explained struct {
	Pages    float64 `json:"pages"`
	MaxPages float64 `json:"max_pages"`
	Rows     float64 `json:"rows"`
	Seconds  float64 `json:"seconds"`
	OnCopy   bool    `json:"on_copy"`
}

// A Finding adds the cause and the fix to a statement's figures.
type Finding struct {
	report.Finding
	// Table is the one that the causes are about, with its schema.
	Table string `json:"table,omitempty"`
	// InnerQuery reads Table from inside a function or view.
	InnerQuery string `json:"inner_query,omitempty"`
	// OtherReaders are listed when the numbers do not agree.
	OtherReaders []Reader      `json:"other_readers,omitempty"`
	Causes       []cause.Cause `json:"causes,omitempty"`
	Fix          *Fix          `json:"fix,omitempty"`
	Upkeep       []string      `json:"upkeep,omitempty"`
	// Notes say what could not be done, and what would allow it.
	Notes []string `json:"notes,omitempty"`
}

// A Reader is another statement on the same table.
type Reader struct {
	QueryID        string  `json:"queryid"`
	Query          string  `json:"query,omitempty"`
	PagesPerSecond float64 `json:"pages_per_second"`
}

// A Fix has the fields from Proved on only if it was tried on a copy.
type Fix struct {
	SQL     []string       `json:"sql,omitempty"`
	Changes []cause.Change `json:"query_changes,omitempty"`
	Advice  []string       `json:"advice,omitempty"`

	Proved      *bool    `json:"proved,omitempty"`
	PagesBefore *float64 `json:"pages_before,omitempty"`
	PagesAfter  *float64 `json:"pages_after,omitempty"`
	SameResults *bool    `json:"same_results,omitempty"`
	IndexBytes  int64    `json:"index_bytes,omitempty"`
	CopiedRows  *int64   `json:"copied_rows,omitempty"`
	Sampled     bool     `json:"sampled,omitempty"`
	noRows      bool
}

// Unexplained is the reading of one table.
type Unexplained struct {
	Database  string            `json:"datname"`
	Relations []report.Relation `json:"relations"`
	// PagesPerSecond is what is left once the statements that name the table are taken away.
	PagesPerSecond float64 `json:"pages_per_second"`
	PagesPerScan   float64 `json:"pages_per_scan"`
}

// NeedsAttention reports whether anything was found.
func (r *Report) NeedsAttention() bool { return len(r.Findings)+len(r.Unexplained) > 0 }

// maxQueryBytes is how much of a statement's redacted text is shown.
const maxQueryBytes = 2000

const onlyATrial = "An index may help, but only a trial can tell, so none is advised unproved."

func (f *Finding) take(d cause.Diagnosis) {
	f.Causes, f.Upkeep = d.Causes, d.Upkeep
	if d.Table != nil {
		f.Table = d.Table.SQLName()
	}
	if d.Inner != "" {
		f.InnerQuery = sqltext.Redact(d.Inner, maxQueryBytes)
	}
	if at := slices.IndexFunc(d.Fixes, func(fix cause.Fix) bool { return !fix.Tentative }); at >= 0 {
		f.Fix = fixOf(d.Fixes[at])
	} else if len(d.Fixes) > 0 {
		f.note(onlyATrial)
	}
}

func (f *Finding) note(text string) { f.Notes = append(f.Notes, sqltext.Printable(text)) }

func fixOf(fix cause.Fix) *Fix { return &Fix{SQL: fix.SQL, Changes: fix.Changes, Advice: fix.Advice} }
