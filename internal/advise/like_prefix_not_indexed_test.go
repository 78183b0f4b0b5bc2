package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestPrefixLike(t *testing.T) {
	const sql = "SELECT id FROM jobs WHERE queue LIKE 'mail%'"
	given(t, sql).index("by_queue", "(queue)").gives(advise.PrefixLike, "by_queue").builds("(queue text_pattern_ops)")

	given(t, sql).index("by_queue", "(queue text_pattern_ops)").lacks(advise.PrefixLike)
	given(t, sql).index("by_queue", "(queue)").with(func(f *fixture) { f.jobs.Column("queue").Bytewise = true }).lacks(advise.PrefixLike)
	given(t, "SELECT id FROM jobs WHERE queue LIKE '%mail'").index("by_queue", "(queue)").lacks(advise.PrefixLike)
}
