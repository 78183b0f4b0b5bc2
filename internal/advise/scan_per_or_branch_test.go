package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestScanPerOrBranch(t *testing.T) {
	reading := func(sql string, scans float64) *fixture {
		return given(t, sql).index("by_queue", "(queue, status)").searching("by_queue", scans)
	}
	const sql = poll + " OR (status = 'failed' AND due <= now()) ORDER BY id LIMIT 100"
	reading(sql, 2).gives(advise.ScanPerOrBranch, "2 branches", "2 scans").builds("(id) WHERE status = 'pending' OR status = 'failed'")

	reading(sql, 1).lacks(advise.ScanPerOrBranch)
	reading(poll, 2).lacks(advise.ScanPerOrBranch)
}
