package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestNeedsItsRows(t *testing.T) {
	const counting = "SELECT count(*) FROM jobs"
	mostlySent := shares("status", 2, map[string]float64{"sent": 0.99, "pending": 0.01})
	given(t, poll).returning(5000).gives(advise.NeedsItsRows, "5,000 rows").runs().triesNothing()
	given(t, counting).returning(1).gives(advise.NeedsItsRows, "no condition").runs().triesNothing()
	given(t, counting+" WHERE status = 'sent'").with(mostlySent).returning(1).gives(advise.NeedsItsRows, "99%").runs().triesNothing()

	given(t, poll).returning(5).lacks(advise.NeedsItsRows)
	given(t, counting+" WHERE status = 'pending'").with(mostlySent).returning(1).lacks(advise.NeedsItsRows)
	given(t, "SELECT id FROM (SELECT * FROM jobs) j WHERE status = 'pending'").lacks(advise.NeedsItsRows)
}
