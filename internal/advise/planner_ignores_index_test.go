package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestIndexIgnored(t *testing.T) {
	served := func() *fixture { return given(t, poll+" AND queue = 'mail'").index("serving", "(status, queue)") }
	served().with(func(f *fixture) {
		f.Plan = &stats.Plan{Scans: []stats.PlanScan{{Table: f.jobs.Name, Alias: "jobs", ExpectedRows: 25_000}}}
	}).
		gives(advise.IndexIgnored, "expects 25,000 rows", "status, queue as independent").runs()

	served().with(oldStatistics).lacks(advise.IndexIgnored)
	served().searching("serving", 1).lacks(advise.IndexIgnored)
	given(t, poll+" AND queue = 'mail'").index("half", "(queue)").lacks(advise.IndexIgnored)
}
