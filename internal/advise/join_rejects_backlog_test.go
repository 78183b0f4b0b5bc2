package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestJoinRejectsBacklog(t *testing.T) {
	walking := func(sql string) *fixture {
		return given(t, sql).index("waiting", "(id) WHERE status = 'pending'").walking("waiting")
	}
	const sql = "SELECT FROM jobs j JOIN owners o ON j.owner_id = o.id WHERE o.name = 'x' AND status = 'pending'"
	walking(sql).gives(advise.JoinRejectsBacklog, "100,000 rows").runs().advises("LATERAL")

	walking(sql + " AND due <= now()").lacks(advise.JoinRejectsBacklog)
	walking(poll).lacks(advise.JoinRejectsBacklog)
}
