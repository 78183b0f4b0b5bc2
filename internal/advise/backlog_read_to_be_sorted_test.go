package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestBacklogSorted(t *testing.T) {
	const sql = poll + " ORDER BY priority DESC, id LIMIT 10"
	given(t, sql).returning(10).gives(advise.BacklogSorted, "priority DESC, id").builds("(priority DESC, id) WHERE status = 'pending'")
	given(t, sql).returning(10).index("mixed", "(priority, id)").gives(advise.BacklogSorted)

	given(t, sql).returning(3).lacks(advise.BacklogSorted)
	given(t, sql).returning(10).index("backwards", "(priority, id DESC)").lacks(advise.BacklogSorted)
}

func TestASortedBacklogIsNotBlamedOnAGenericPlan(t *testing.T) {
	given(t, "SELECT id FROM jobs WHERE owner_id = $1 ORDER BY due LIMIT 1").index("by_owner", "(owner_id)").returning(1).diagnose().builds("(owner_id, due)")
}
