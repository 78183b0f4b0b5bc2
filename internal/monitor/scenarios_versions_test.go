//go:build soak || versions

package monitor_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/stats"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// The recordings are of one version of PostgreSQL, and this runs on any.
// Each scenario's cost per call is measured. Its rate is the scenario's own, since some poll once in many minutes.
func TestScenariosGetTheRightVerdict(t *testing.T) {
	t.Parallel()
	const warmUp, calls, windowSeconds = 6, 20, 300
	pg := testenv.StartPostgres(t)
	scenarios := testenv.Scenarios(t)
	if len(scenarios) != 27 {
		t.Fatalf("%d scenarios, want 27", len(scenarios))
	}
	for _, scenario := range scenarios {
		t.Run(scenario.Name, func(t *testing.T) {
			scenario.Load(t, pg, "postgres")
			app := pg.Connect(t, "postgres")
			repeat(t, app, 1, "SELECT pg_stat_statements_reset()") // the set-up may have the same statement, spelt otherwise
			repeat(t, app, warmUp, scenario.Poll)
			// A new monitor's first collection fetches every text, however many scenarios went before.
			w := watch(t, pg.MonitorDSN(t), limits(0, 0, 0))
			before := byFingerprint(t, w.healthy(), scenario.Poll)
			repeat(t, app, calls, scenario.Poll)
			after := byFingerprint(t, w.healthy(), scenario.Poll)

			b, a := before.Counters, after.Counters
			measured := stats.Usage{
				Calls: float64(a.Calls - b.Calls), Rows: float64(a.Rows - b.Rows), WALRecords: float64(a.WALRecords - b.WALRecords),
				BlocksHit: float64(a.BlocksHit - b.BlocksHit), BlocksRead: float64(a.BlocksRead - b.BlocksRead),
			}
			if measured.Calls != calls || after.Window.Pages() != measured.Pages() {
				t.Fatalf("counters moved by %+v, the window has %+v", measured, after.Window)
			}
			window := measured.Scaled(scenario.Rate * windowSeconds / calls)
			window.Seconds = windowSeconds
			if class, found := detect.DefaultThresholds().Judge(after.Text.Kind, window); found != scenario.Flagged(pg.Major) {
				t.Errorf("found = %v (%s) for a %s with %+v", found, class, after.Text.Kind, measured)
			}
		})
	}
}
