package explain

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sandbox"
)

// countFirings gives each query that runs for a written row its pages for all of them. measured is from the real tables.
func (e *explanation) countFirings(queries []*query.Query, measured []sandbox.Measurement) {
	for i, q := range queries {
		at := slices.Index(queries, q.Cause)
		if !q.PerRow || at < 0 {
			continue
		}
		rows := max(measured[at].Rows, measured[at].Limited, measured[at].Aggregated)
		if rows > 0 || !q.Cause.WritesWhatItFinds() {
			measured[i].Pages = q.PagesFor(rows, measured[i].Pages, sandbox.PagesPerRow)
			continue
		}
		if measured[i].Pages > e.MaxPages {
			e.warn("The statement writes no row now. For each that it writes, %s touches %s.", q.FiredBy, human.Count(measured[i].Pages, "page"))
		}
		measured[i] = sandbox.Measurement{}
	}
}
