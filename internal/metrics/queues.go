package metrics

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
)

type watchedQueue = monitor.Queue

func exportedQueues(v *monitor.Snapshot) []watchedQueue { return v.Queues }

func queueLabelValues(q *watchedQueue) []string { return []string{q.DatabaseName, q.Schema, q.Table} }

// QueueStateValue is a state as pgflatline_queue_state has it. Worse is higher.
func QueueStateValue(s detect.QueueState) int {
	return len(detect.QueueStates) - 1 - slices.Index(detect.QueueStates, s)
}

func hasPollRates(q *watchedQueue) bool { return q.Work.Seconds > 0 }
func hasRowCounts(q *watchedQueue) bool { return q.CountsRows }
func hasRowRates(q *watchedQueue) bool  { return q.CountsRows && hasPollRates(q) }
func hasDepth(q *watchedQueue) bool     { return q.Depth != nil }
func hasAge(q *watchedQueue) bool       { return q.Depth != nil && q.Depth.HasAge }
func pollsIdly(q *watchedQueue) bool    { return q.IdlePolling != nil }
func isStalled(q *watchedQueue) bool    { return q.State == detect.Stalled }
func canBeLate(q *watchedQueue) bool    { return q.MaxAge > 0 && hasAge(q) }

// isLate holds for a stalled queue too, so that the alert of a late queue does not resolve when it gets worse.
func isLate(q *watchedQueue) bool {
	return canBeLate(q) && (q.State == detect.Late || isStalled(q) && q.Depth.OldestAge > q.MaxAge)
}

var queueCountMetrics = metricGroup[monitor.Snapshot]{
	items: where(wholeSnapshot, func(v *monitor.Snapshot) bool { return v.Statements != nil || len(v.Queues) > 0 }),
	metrics: []metric[monitor.Snapshot]{
		gauge("omitted_queues", "Queues that are watched but not exported. The worst are exported first.", func(v *monitor.Snapshot) float64 { return float64(v.OmittedQueues) }),
	},
}

var queueMetrics = metricGroup[watchedQueue]{
	items: exportedQueues, labels: TableLabels, labelValues: queueLabelValues,
	metrics: []metric[watchedQueue]{
		gauge("queue_state", "A queue's state: 0 is idle, 1 draining, 2 late, and 3 stalled.", func(q *watchedQueue) float64 { return float64(QueueStateValue(q.State)) }),
		gauge("queue_stalled", "Whether rows have arrived for --queues.stall-after with nothing to take them. A standby cannot tell.",
			func(q *watchedQueue) float64 { return oneIf(isStalled(q)) }).when(hasRowCounts),
		gauge("queue_late", "Whether the oldest due row is older than the queue's max_age, stalled or not.", func(q *watchedQueue) float64 { return oneIf(isLate(q)) }).when(canBeLate),
		gauge("queue_accepted", "Whether the accept file accepts the queue.", func(q *watchedQueue) float64 { return oneIf(q.Accepted != nil) }),
		gauge("queue_polls_per_second", "Calls per second of a queue's polls, over the exporter's window.",
			func(q *watchedQueue) float64 { return q.Work.PerSecond(q.Work.Calls) }).when(hasPollRates),
		gauge("queue_pages_per_second", "Pages per second of a queue's polls.", func(q *watchedQueue) float64 { return q.Work.PagesPerSecond() }).when(hasPollRates),
		gauge("queue_busy_cores", "Execution seconds per second of a queue's polls.", func(q *watchedQueue) float64 { return q.Work.PerSecond(q.Work.ExecSeconds) }).when(hasPollRates),
		gauge("queue_inserts_per_second", "Rows inserted into a queue per second.", func(q *watchedQueue) float64 { return q.InsertsPerSecond }).when(hasRowRates),
		gauge("queue_taken_per_second", "Rows taken from a queue per second.", func(q *watchedQueue) float64 { return q.TakenPerSecond }).when(hasRowRates),
		gauge("queue_growth_rows_per_second", "Rows inserted into a queue less rows deleted, per second.", func(q *watchedQueue) float64 { return q.GrowthPerSecond }).when(hasRowRates),
		gauge("queue_dead_rows", "Estimated dead rows of a queue, in all its partitions.", func(q *watchedQueue) float64 { return float64(q.DeadRows) }).when(hasRowCounts),
		gauge("queue_depth", "Waiting rows that are due. With --queues.measure, where an index makes counting them cheap.",
			func(q *watchedQueue) float64 { return float64(q.Depth.Rows) }).when(hasDepth),
		gauge("queue_depth_capped", "Whether the count was cut short, so that the queue is at least that deep.", func(q *watchedQueue) float64 { return oneIf(q.Depth.Capped) }).when(hasDepth),
		gauge("queue_oldest_age_seconds", "Age of the oldest row that is due, or 0 if none is. With --queues.measure.",
			func(q *watchedQueue) float64 { return q.Depth.OldestAge.Seconds() }).when(hasAge),
		gauge("queue_max_age_seconds", "The max_age that the queues file gives a queue.",
			func(q *watchedQueue) float64 { return q.MaxAge.Seconds() }).when(func(q *watchedQueue) bool { return q.MaxAge > 0 }),
	},
}

var idlePollingMetrics = metricGroup[watchedQueue]{
	items: where(exportedQueues, pollsIdly), labels: TableLabels, labelValues: queueLabelValues,
	metrics: []metric[watchedQueue]{
		gauge("queue_idle_polls_per_second", "Polls per second that find nothing. Only a queue with very many has this series and the next four.",
			func(q *watchedQueue) float64 { return q.IdlePolling.CallsPerSecond }),
		gauge("queue_idle_calls_ratio", "The idle polls' share of the server's top-level calls.", func(q *watchedQueue) float64 { return q.IdlePolling.ShareOfCalls }),
		gauge("queue_idle_time_ratio", "The idle polls' share of the server's execution time.", func(q *watchedQueue) float64 { return q.IdlePolling.ShareOfTime }),
		gauge("queue_idle_avoidable_polls_per_second", "Polls per second that are saved if each poller backs off to one a second.",
			func(q *watchedQueue) float64 { return q.IdlePolling.SavedCallsPerSecond }),
		gauge("queue_idle_avoidable_cores", "Execution seconds per second that are saved if each poller backs off to one poll a second.",
			func(q *watchedQueue) float64 { return q.IdlePolling.SavedCores }),
	},
}

var queueInfoMetrics = infoGroup("queue_info", "How a table is known to be a queue (declared, library, catalog or poll), and its library.",
	exportedQueues, slices.Concat(TableLabels, []string{"basis", "library"}),
	func(q *watchedQueue) []string {
		library := ""
		if q.Library != nil {
			library = q.Library.Name
		}
		return append(queueLabelValues(q), string(q.Basis), library)
	})

var lateInfoMetrics = infoGroup("queue_late_info", "For a late queue, the declared or library lane of its oldest due row.",
	where(exportedQueues, isLate), slices.Concat(TableLabels, []string{"lane"}),
	func(q *watchedQueue) []string { return append(queueLabelValues(q), q.Depth.OldestLane) })

type stalledQueue struct {
	watchedQueue
	holder string
}

func stalledQueues(v *monitor.Snapshot) (items []stalledQueue) {
	for _, q := range v.Queues {
		if q.Stall == nil {
			continue
		}
		item := stalledQueue{watchedQueue: q}
		if q.Stall.Holder != nil && v.Up() {
			holder := *q.Stall.Holder
			holder.Seconds = 0 // an age would make a new series at every scrape
			item.holder, _ = advise.DescribeHolder(holder, v.Instance.Roles)
		}
		items = append(items, item)
	}
	return items
}

var stallInfoMetrics = infoGroup("queue_stall_info", "For a stalled queue, the reason (polls_stopped, polls_fail or reader_gets_nothing), the client that polled it last, and the snapshot's holder if its reader waits for one.",
	stalledQueues, slices.Concat(TableLabels, []string{"reason", "last_client", "holder"}),
	func(q *stalledQueue) []string {
		client := ""
		if len(q.Clients) > 0 {
			client = q.Clients[len(q.Clients)-1]
		}
		return append(queueLabelValues(&q.watchedQueue), string(q.Stall.Reason), client, q.holder)
	})
