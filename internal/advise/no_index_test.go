package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestNoIndex(t *testing.T) {
	given(t, poll+" ORDER BY due LIMIT 10").gives(advise.NoIndex, "by status", "2,000 pages").builds("(due) WHERE status = 'pending'")
	given(t, "WITH j AS (SELECT * FROM jobs) SELECT id FROM j WHERE owner_id = 7").gives(advise.NoIndex).builds("(owner_id)")
	given(t, "SELECT id FROM jobs WHERE (due, id) > (now(), 5)").gives(advise.NoIndex).builds("(due, id)")

	given(t, poll).index("by_status", "(status)").lacks(advise.NoIndex)
	given(t, poll).walking("jobs_pkey").lacks(advise.NoIndex)
}
