package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestHiddenPartialIndex(t *testing.T) {
	partial := func(sql string) *fixture { return given(t, sql).index("waiting", "(due) WHERE status = 'pending'") }
	const sql = "SELECT id FROM jobs WHERE status = $1"
	partial(sql).gives(advise.HiddenPartialIndex, "waiting").runs().advises("SET LOCAL plan_cache_mode = force_custom_plan;")
	partial(sql).with(values("pending")).gives(advise.HiddenPartialIndex)

	partial(sql).with(values("failed")).lacks(advise.HiddenPartialIndex)
	partial(sql).with(normalized).lacks(advise.HiddenPartialIndex)
	partial(poll + " AND queue = $1").lacks(advise.HiddenPartialIndex)
}
