package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestIndexBloat(t *testing.T) {
	holding := func(rows int64) *fixture {
		return given(t, "SELECT id FROM jobs WHERE due <= now()").index("by_due", "(due)", func(i *stats.IndexDefinition) { i.Rows = rows }).searching("by_due", 1)
	}
	holding(100).gives(advise.IndexBloat, "by_due has 500 pages").runs("REINDEX INDEX CONCURRENTLY app.by_due;")

	holding(liveRows).lacks(advise.IndexBloat)
	// A measurement overrules the estimate.
	holding(100).with(func(f *fixture) {
		f.Copy = &advise.CopyEvidence{FreshPages: map[stats.OID]float64{f.jobs.Indexes[1].OID: 400}}
	}).lacks(advise.IndexBloat)
}
