package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestLeadingColumnSkipped(t *testing.T) {
	reading := func(sql string) *fixture {
		return given(t, sql).index("by_queue", "(queue, status)").searching("by_queue", 1)
	}
	reading(poll+" ORDER BY id LIMIT 10").gives(advise.LeadingColumnSkipped, "by_queue", "value for queue").builds("(id) WHERE status = 'pending'")

	reading(poll + " AND queue = 'mail'").lacks(advise.LeadingColumnSkipped)
	reading("SELECT id FROM jobs WHERE NOT done").lacks(advise.LeadingColumnSkipped)
}
