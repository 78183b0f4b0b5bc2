package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestStaleStatistics(t *testing.T) {
	given(t, poll).index("by_status", "(status)").with(oldStatistics).gives(advise.StaleStatistics, "50,000 rows").runs("ANALYZE app.jobs;")

	given(t, poll).index("by_status", "(status)").lacks(advise.StaleStatistics)
	// The planner has no index to choose.
	given(t, poll).with(oldStatistics).lacks(advise.StaleStatistics)
}
