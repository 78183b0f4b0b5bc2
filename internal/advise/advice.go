package advise

import (
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// maxQueryBytes is how much of a query's redacted text advice shows.
const maxQueryBytes = 2000

// Advice is a diagnosis as text. It refers to no statement or catalog, so it is small enough to keep.
type Advice struct {
	// Table is the one that the causes are about. InnerQuery reads it from inside a function or a view.
	Table, InnerQuery string
	Causes            []Cause
	// Fix is unproved, and may be nil.
	Fix   *Script
	Notes []string
}

// NoAdvice says why no cause is given.
func NoAdvice(why string) Advice { return Advice{Causes: []Cause{UnknownCause(why)}} }

// Advice writes the diagnosis out.
func (d Diagnosis) Advice() Advice {
	advice := Advice{Causes: d.Causes, Notes: d.Notes}
	if d.Table != nil {
		advice.Table = d.Table.SQLName()
	}
	if d.Scan != nil && !d.analysis.HideText {
		advice.InnerQuery = sqltext.Redact(d.Scan.InnerText(), maxQueryBytes)
	}
	if d.Fix != nil {
		advice.Fix = new(d.Script(*d.Fix, Unmeasured))
	}
	return advice
}
