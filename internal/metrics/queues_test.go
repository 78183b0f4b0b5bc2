package metrics

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// queueSeries names each of a queue's series without its prefix, and with the labels that are not the queue's own.
func queueSeries(q monitor.Queue) map[string]float64 {
	q.QueueModel = &monitor.QueueModel{TableName: monitor.TableName{DatabaseName: "app", Schema: "public", Table: "outbox"}}
	snapshot := &monitor.Snapshot{Instance: &stats.Instance{Roles: map[stats.OID]string{10: "etl"}}, Verdicts: monitor.Verdicts{Queues: []monitor.Queue{q}}}
	series := map[string]float64{}
	for family := range Render(snapshot) {
		name, found := strings.CutPrefix(family.GetName(), prefix+"queue_")
		if !found {
			continue
		}
		for _, pair := range family.Metric[0].Label {
			if UseOf(pair.GetName()) != KeyLabel {
				name += " " + pair.GetName() + "=" + pair.GetValue()
			}
		}
		series[name] = family.Metric[0].Gauge.GetValue()
	}
	return series
}

func TestWhatIsUnknownOfAQueueHasNoSeries(t *testing.T) {
	onStandby := monitor.Queue{Basis: queue.Declared, State: detect.Idle, MaxAge: time.Minute}
	want := map[string]float64{"info basis=declared": 1, "state": 0, "accepted": 0, "max_age_seconds": 60}
	if diff := cmp.Diff(want, queueSeries(onStandby)); diff != "" {
		t.Error(diff)
	}
	onStandby.Depth, want["depth"], want["depth_capped"] = &monitor.Depth{Rows: 7}, 7, 0
	if diff := cmp.Diff(want, queueSeries(onStandby)); diff != "" {
		t.Errorf("with a depth and no age: %s", diff)
	}
}

func TestEverySeriesOfAQueue(t *testing.T) {
	got := queueSeries(monitor.Queue{
		Basis: queue.FromLibrary, Library: &queue.Library{Name: "river"}, State: detect.Stalled, Clients: monitor.Clients{"old", "relay"},
		Work:             stats.Usage{Seconds: 10, Calls: 8000, BlocksHit: 90, BlocksRead: 10, ExecSeconds: 5},
		InsertsPerSecond: 4, TakenPerSecond: 2, GrowthPerSecond: -3, CountsRows: true, DeadRows: 70,
		Stall:       &monitor.Stall{Reason: detect.ReaderGetsNothing, Holder: &stats.XminHolder{Kind: stats.HolderBackend, Name: "7", Role: 10, Seconds: 400}},
		IdlePolling: &detect.IdlePolling{CallsPerSecond: 799, ShareOfCalls: 0.9, ShareOfTime: 0.2, SavedCallsPerSecond: 760, SavedCores: 0.4},
		MaxAge:      time.Minute, Depth: &monitor.Depth{Rows: 1000, Capped: true, HasAge: true, OldestAge: 2 * time.Minute, OldestLane: "mail"},
	})
	want := map[string]float64{
		"info basis=library library=river": 1, "state": 3, "stalled": 1, "late": 1, "accepted": 0, "late_info lane=mail": 1,
		"stall_info holder=process 7 (role etl) last_client=relay reason=reader_gets_nothing": 1,
		"polls_per_second": 800, "pages_per_second": 10, "busy_cores": 0.5, "inserts_per_second": 4, "taken_per_second": 2, "growth_rows_per_second": -3,
		"dead_rows": 70, "depth": 1000, "depth_capped": 1, "oldest_age_seconds": 120, "max_age_seconds": 60,
		"idle_polls_per_second": 799, "idle_calls_ratio": 0.9, "idle_time_ratio": 0.2, "idle_avoidable_polls_per_second": 760, "idle_avoidable_cores": 0.4,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
