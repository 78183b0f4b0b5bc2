package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestPartialNotImplied(t *testing.T) {
	partial := func(sql string) *fixture { return given(t, sql).index("waiting", "(id) WHERE status = 'pending'") }
	partial(poll+" OR status = 'failed'").gives(advise.PartialNotImplied, "waiting", "status = ?")

	partial(poll + " AND due <= now()").lacks(advise.PartialNotImplied)
	partial("SELECT id FROM jobs WHERE NOT done").lacks(advise.PartialNotImplied)
}
