package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestBacklogOfOtherRows(t *testing.T) {
	const sql = poll + " AND due <= now()"
	waiting := func(share float64) func(*fixture) {
		return shares("status", 2, map[string]float64{"pending": share, "sent": 1 - share})
	}
	given(t, sql).with(waiting(0.4)).gives(advise.BacklogNotWanted, "40,000 rows", "on due").builds("(due) WHERE status = 'pending'")
	given(t, poll+" AND queue = 'mail' ORDER BY id LIMIT 1").index("waiting", "(id) WHERE status = 'pending'").walking("waiting").
		gives(advise.BacklogNotWanted, "on queue").builds("(queue, id) WHERE status = 'pending'")

	given(t, sql).with(waiting(0.001)).lacks(advise.BacklogNotWanted)
	given(t, sql).with(waiting(0.4)).returning(1).lacks(advise.BacklogNotWanted)
}
