package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/fix"
)

func TestACountIsOfferedCappedAndEstimated(t *testing.T) {
	const gauge = "SELECT count(*) FROM jobs WHERE worker = 's3cr3t'"
	o := given(t, gauge).returning(1).diagnose().advises("FROM app.jobs WHERE <the same conditions> LIMIT 10001").advises("Plan Rows")
	omits(t, o.script.Advice, "s3cr3t")
	given(t, "SELECT count(1) FROM jobs").returning(1).diagnose().advises("(SELECT FROM app.jobs LIMIT 10001)")

	// Beside a proved fix it is only upkeep.
	omits(t, o.write(o.Candidates[0], fix.Proved).Advice, "LIMIT 10001")
	mentions(t, fix.Write(o.Candidates[0], o.Target, &fix.Proof{Status: fix.Proved}).Upkeep, "LIMIT 10001")

	for _, other := range []*fixture{
		given(t, poll), given(t, "SELECT count(*) FROM jobs GROUP BY worker"), given(t, "SELECT count(*) OVER () FROM jobs"), given(t, gauge).with(deadRows),
	} {
		omits(t, other.diagnose().script.Advice, "LIMIT 10001")
	}
}

func TestAnAntiJoinOverAllHistoryIsOfferedAWatermark(t *testing.T) {
	const unmatched = "SELECT id FROM jobs j WHERE NOT EXISTS (SELECT FROM owners o WHERE o.id = j.owner_id)"
	given(t, unmatched).diagnose().advises("watermark on id,")
	given(t, "SELECT j.id FROM jobs j LEFT JOIN owners o ON o.id = j.owner_id WHERE o.id IS NULL AND j.queue = $1").
		index("by_due", "(due)").diagnose().advises("watermark on due,")
	for _, sql := range []string{
		unmatched + " AND j.id > $1", unmatched + " AND status = 'pending'", "SELECT id FROM jobs j WHERE EXISTS (SELECT FROM owners o WHERE o.id = j.owner_id)",
	} {
		omits(t, given(t, sql).diagnose().script.Advice, "watermark")
	}
}
