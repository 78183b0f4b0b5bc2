package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestRowsFiltered(t *testing.T) {
	const sql = poll + " AND due <= now() ORDER BY due LIMIT 10"
	given(t, sql).index("by_due", "(due)").walking("by_due").gives(advise.RowsFiltered, "by_due").builds("(due) WHERE status = 'pending'")

	given(t, sql).walking("jobs_pkey").lacks(advise.RowsFiltered)
	given(t, sql).index("by_due", "(due)").searching("by_due", 1).lacks(advise.RowsFiltered)
}
