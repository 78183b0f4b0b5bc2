package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestMiddleColumnSkipped(t *testing.T) {
	reading := func(sql string) *fixture {
		return given(t, sql).index("wide", "(queue, priority, due)").searching("wide", 1)
	}
	const sql = "SELECT id FROM jobs WHERE due <= now()"
	reading(sql+" AND queue = 'mail'").gives(advise.MiddleColumnSkipped, "value for priority").builds("(queue, due)")

	reading(sql + " AND queue = 'mail' AND priority IN (1, 2)").lacks(advise.MiddleColumnSkipped)
	reading(sql).lacks(advise.MiddleColumnSkipped)
}
