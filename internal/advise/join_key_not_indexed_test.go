package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestUnindexedJoin(t *testing.T) {
	const sql = "SELECT FROM owners o JOIN jobs j ON j.owner_id = o.id WHERE o.name = 'x'"
	given(t, sql).gives(advise.UnindexedJoin, "by owner_id").builds("(owner_id)")
	given(t, "SELECT FROM owners o WHERE EXISTS (SELECT FROM jobs WHERE owner_id = o.id)").gives(advise.UnindexedJoin).builds("(owner_id)")

	given(t, sql).index("by_owner", "(owner_id)").lacks(advise.UnindexedJoin)
	given(t, sql+" AND j.status = 'pending'").lacks(advise.UnindexedJoin)
}
