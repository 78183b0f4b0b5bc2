package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestVacuumLag(t *testing.T) {
	o := given(t, poll).with(deadRows).
		with(func(f *fixture) { f.jobs.AutovacuumOff, f.jobs.Options = true, []string{"autovacuum_enabled=false"} }).
		gives(advise.VacuumLag, "100,000 dead rows", "autovacuum is off").
		runs("VACUUM (ANALYZE) app.jobs;", "ALTER TABLE app.jobs SET (autovacuum_enabled = on, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);")
	mentions(t, o.script.Undo, "SET (autovacuum_enabled = 'false')", "RESET (autovacuum_vacuum_scale_factor)", "RESET (autovacuum_vacuum_threshold)")
	o.triesNothing()

	given(t, poll).with(func(f *fixture) { f.jobs.DeadRows = liveRows / 10 }).lacks(advise.VacuumLag)
	given(t, poll).with(deadRows).with(holder(stats.HolderBackend, 1)).lacks(advise.VacuumLag)
}
