package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestPrimaryKeyWalk(t *testing.T) {
	const sql = poll + " ORDER BY id LIMIT 10"
	given(t, sql).walking("jobs_pkey").gives(advise.PrimaryKeyWalk, "jobs_pkey").builds("(id) WHERE status = 'pending'")

	given(t, sql).index("by_id", "(id)").walking("by_id").lacks(advise.PrimaryKeyWalk)
	given(t, sql).searching("jobs_pkey", 1).lacks(advise.PrimaryKeyWalk)
}
