package web

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/report"
)

// A changeRow is one line of the list of index changes, which opens to its statements.
type changeRow struct {
	report.IndexChange
	ID string
	// Tone is the verdict whose colour the row has.
	Tone detect.ServerVerdict
}

// HurtingChanges lists the changes that still hurt.
func (s serverSection) HurtingChanges() []report.IndexChange {
	return slices.DeleteFunc(slices.Clone(s.Changes), func(c report.IndexChange) bool { return !c.Hurting })
}

// ChangeRows lists the changes that still hurt, and then the others, the newest first.
func (s serverSection) ChangeRows() []changeRow {
	var hurting, others []changeRow
	for _, c := range s.Changes {
		row := changeRow{c, "change-" + rowKey(c.Database, c.Table, c.Index, string(c.Change), c.At.String()), detect.Measuring}
		if c.Outcome == detect.Helped {
			row.Tone = detect.AllClear
		}
		if c.Hurting {
			row.Tone = detect.HasFindings
			hurting = append(hurting, row)
		} else {
			others = append(others, row)
		}
	}
	return append(hurting, others...)
}
