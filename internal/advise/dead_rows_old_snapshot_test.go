package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestOldSnapshot(t *testing.T) {
	backend := holder(stats.HolderBackend, 1)
	given(t, poll).with(deadRows).with(backend).gives(advise.OldSnapshot, "process 4242", "role analyst").
		runs("VACUUM (ANALYZE) app.jobs;").advises("pg_terminate_backend(4242)").triesNothing()
	given(t, poll).with(deadRows).with(holder(stats.HolderSlot, 0)).gives(advise.OldSnapshot, "replication slot").advises("pg_drop_replication_slot('4242')")

	given(t, poll).with(deadRows).lacks(advise.OldSnapshot)
	given(t, poll).with(backend).lacks(advise.OldSnapshot)
	// The scan skips the dead entries, so the holder cannot see them.
	given(t, poll).with(deadRows).with(backend).index("by_status", "(status)").searching("by_status", 1).lacks(advise.OldSnapshot)
}
