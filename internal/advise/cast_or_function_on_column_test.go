package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestWrappedColumn(t *testing.T) {
	const sql = "SELECT id FROM jobs WHERE "
	o := given(t, sql+"phase::text IN ('new', 'retry')").index("by_phase", "(phase)").gives(advise.WrappedColumn, "by_phase cannot").runs()
	if o.Fix == nil || len(o.Fix.Rewrites) != 1 || o.Fix.Rewrites[0].To != "phase IN ('new', 'retry')" {
		t.Errorf("the fix is %+v", o.Fix)
	}
	given(t, sql+"due::date = current_date").index("by_due", "(due)").gives(advise.WrappedColumn).runs().advises("Only a change to the query")
	given(t, sql+"lower(queue) = 'mail'").index("by_queue", "(queue)").gives(advise.WrappedColumn).
		runs("CREATE INDEX CONCURRENTLY jobs_poll ON app.jobs ((lower(queue)));", "ANALYZE app.jobs;")

	given(t, sql+"lower(queue) = 'mail'").index("by_queue", "(queue)").index("lowered", "(lower(queue))").lacks(advise.WrappedColumn)
	given(t, poll+" AND due::date = current_date").lacks(advise.WrappedColumn)
	given(t, sql+"phase::text = ALL (ARRAY['new', 'retry'])").index("by_phase", "(phase)").lacks(advise.WrappedColumn)
}
