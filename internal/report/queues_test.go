package report_test

import (
	"errors"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func queueIn(state detect.QueueState) monitor.Queue {
	q := monitor.Queue{
		QueueModel: &monitor.QueueModel{TableName: monitor.TableName{DatabaseName: "shop", Schema: "app", Table: "Jobs"}},
		Basis:      queue.FromPoll, State: state, Work: stats.Usage{Seconds: 10, Calls: 40, BlocksHit: 80, ExecSeconds: 1},
		CountsRows: true, InsertsPerSecond: 3, Clients: monitor.Clients{"old", "relay\x1b"},
	}
	switch state {
	case detect.Stalled:
		q.Stall = &monitor.Stall{Reason: detect.ReaderGetsNothing, Since: time.Unix(60, 0), Arrived: 1200, Holder: &stats.XminHolder{Kind: stats.HolderBackend, Name: "77"}}
	case detect.Late:
		q.MaxAge, q.Depth = time.Minute, &monitor.Depth{Rows: 10000, Capped: true, HasAge: true, OldestAge: 10 * time.Minute, OldestLane: "mail"}
	default:
	}
	return q
}

func listOf(queues ...monitor.Queue) *report.QueueList {
	list := &report.QueueList{WindowSeconds: 10}
	list.Add("", &monitor.Snapshot{Statements: &monitor.Statements{}, Verdicts: monitor.Verdicts{Queues: queues}})
	return list
}

func TestWhatIsUnknownOfAQueueIsLeftOut(t *testing.T) {
	standby, empty := queueIn(detect.Idle), queueIn(detect.Idle)
	standby.CountsRows, standby.NotMeasured = false, "No index."
	empty.Depth = &monitor.Depth{HasAge: true}
	wantJSON(t, listOf(standby, empty), fields{
		"queues.0.table": `"app.\"Jobs\""`, "queues.0.polls_per_second": "4", "queues.0.pages_per_second": "8", "queues.0.busy_cores": "0.1", "queues.0.not_measured": `"No index."`,
		"queues.0.inserts_per_second": "", "queues.0.dead_rows": "", "queues.0.depth": "", "queues.0.depth_capped": "", "queues.0.oldest_age_seconds": "", "queues.0.accept_entry": "",
		"queues.1.taken_per_second": "0", "queues.1.depth": "0", "queues.1.depth_capped": "false", "queues.1.oldest_age_seconds": "0", "queues.1.not_measured": "",
	})
	wantJSON(t, listOf(), fields{"queues": "[]"})
}

func TestAQueueThatIsBehindSaysWhy(t *testing.T) {
	list := listOf(queueIn(detect.Draining), queueIn(detect.Late), queueIn(detect.Stalled))
	wantJSON(t, list, fields{"queues.#.state": `["stalled","late","draining"]`, "queues.0.stall.snapshot_holder.pid": "77", "queues.1.oldest_lane": `"mail"`})
	wantShown(t, list.Document(), "1 queue stalled and 1 queue late", "00:01:00 UTC", "1,200 rows", "last client to poll was relay", "!\x1b", "process 77",
		"10,000 or more", "in lane mail, has waited 10 min", `table: "app.Jobs"`, "!max_pages_per_second")
}

func TestAListDoesNotSayThatAllDrainsWhenItCannotSee(t *testing.T) {
	for name, snapshot := range map[string]*monitor.Snapshot{
		"no statements":      {},
		"a failed search":    {Statements: &monitor.Statements{}, Blind: []detect.BlindCondition{{Reason: detect.QueuesUnreadable}}},
		"an unread database": {Statements: &monitor.Statements{}, Databases: []monitor.DatabaseResult{{Name: "shop", Err: errors.New("refused")}}},
	} {
		var list report.QueueList
		if list.Add("", snapshot); !list.MayMiss() {
			t.Errorf("%s: nothing may be missed", name)
		}
		wantShown(t, list.Document(), "Cannot tell", "!No queue")
	}
}

func TestADiagnosisHasTheQueuesThatAreBehind(t *testing.T) {
	r := watched()
	r.Last.Queues = []monitor.Queue{queueIn(detect.Stalled), queueIn(detect.Draining)}
	d := report.Watched("", r, nil)
	wantJSON(t, d, fields{"queues.#.state": `["stalled"]`, "findings": "[]"})
	wantShown(t, d.Document(), "1 queue stalled in 10 s", "!0 findings", "!No findings")

	r.Last.Queues[0].Accepted = &detect.Acceptance{Reason: "drained nightly"}
	accepted := report.Watched("", r, nil)
	wantShown(t, accepted.Document(), "but 1 accepted", "drained nightly")
	if !d.NeedsAttention() || accepted.NeedsAttention() {
		t.Errorf("needs attention: %v, and once accepted: %v", d.NeedsAttention(), accepted.NeedsAttention())
	}
}
