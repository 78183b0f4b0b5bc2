package alerts_test

import (
	"slices"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/rules"
)

const stalled, late, idlePolling = "PgflatlineQueueStalled", "PgflatlineQueueLate", "PgflatlineIdlePolling"

const onQueue = "Database app on db1:10187, queue public.outbox.\n"

func stalledQueue(why ...string) []series {
	return []series{
		phased("pgflatline_queue_stalled", table, 0, 1), phased("pgflatline_queue_inserts_per_second", table, 2.5, 2.5),
		whileIll("queue_stall_info", table.with(why...), "1"),
	}
}

func lateQueue(lane ...string) []series {
	return []series{
		phased("pgflatline_queue_late", table, 0, 1), phased("pgflatline_queue_oldest_age_seconds", table, 1, 420),
		phased("pgflatline_queue_max_age_seconds", table, 30, 30), whileIll("queue_late_info", table.with(lane...), "1"),
	}
}

var idlyPolledQueue = []series{
	whileIll("queue_idle_polls_per_second", table, "800"), whileIll("queue_idle_calls_ratio", table, "0.9"),
	whileIll("queue_idle_time_ratio", table, "0.125"), whileIll("queue_idle_avoidable_polls_per_second", table, "760"),
}

func queueAccepted(value float64) []series {
	return []series{phased("pgflatline_queue_accepted", table, value, value)}
}

func TestAQueuesAlertIsQuietThenFiresThenClears(t *testing.T) {
	stall := func(text string, why ...string) outcome {
		return outcome{"critical", "queues", "Rows keep arriving in a queue, and nothing takes them.", onQueue + "Rows in per second: 2.5\n" + text, table, stalledQueue(why...)}
	}
	tooOld := func(text string, lane ...string) outcome {
		return outcome{
			"warning", "queues", "A queue's oldest due row has waited longer than its max_age.",
			onQueue + "Oldest due row: 7m 0s\nmax_age: 30s\n" + text + "Next: see whether a worker takes such rows, and whether it keeps up.", table, lateQueue(lane...),
		}
	}
	for name, c := range map[string]struct {
		alert string
		outcome
	}{
		"the relay died": {stalled, stall("Last client: relay\nReason: no poll completes\nNext: see whether the worker is running, and read its log.",
			"reason", "polls_stopped", "last_client", "relay")},
		"the polls fail": {stalled, stall("Last client: not known\nReason: the polls fail\nNext: find the error in the worker's log or the server's.", "reason", "polls_fail")},
		"a snapshot is held": {stalled, stall("Last client: relay\nSnapshot held by: process 7 (role etl)\nReason: the reader polls, and gets no row\n"+
			"Next: end the transaction that holds the snapshot, if one is named. Otherwise check the reader's position.",
			"reason", "reader_gets_nothing", "last_client", "relay", "holder", "process 7 (role etl)")},
		"a lane is late":   {late, tooOld("Lane: mail\n", "lane", "mail")},
		"there is no lane": {late, tooOld("")},
		"idle polling": {idlePolling, outcome{
			"info", "queues", "A queue is polled very often for nothing.",
			onQueue + "Empty polls per second: 800\nShare of the server's calls: 90%\nShare of its execution time: 12.5%\n" +
				"Next: have each worker wait a second after an empty poll. Calls per second saved: 760", table, idlyPolledQueue,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.series = slices.Concat(c.series, queueAccepted(0))
			// The text is checked at the failed scrape.
			evaluate(t, rules.DefaultOptions(), time.Minute, c.test(c.alert, 10*minute, 25*minute, 46*minute))
		})
	}
}

func TestAStallFiresWithinAMinuteWhileItsDetailsChange(t *testing.T) {
	input := slices.Concat(queueAccepted(0), []series{
		phased("pgflatline_queue_stalled", table, 0, 1),
		{"pgflatline_queue_stall_info" + table.with("reason", "polls_fail").String(), "_x10 1 stale"},
		{"pgflatline_queue_stall_info" + table.with("reason", "polls_stopped", "last_client", "relay").String(), "_x11 1x28 stale"},
	})
	test := unitTest{Scrape: minute, Series: input, Exprs: []exprTest{firingAt(43*time.Minute, table)}}
	for at := 11 * time.Minute; at < 40*time.Minute; at += time.Minute {
		test.Exprs = append(test.Exprs, firingAt(at, table, stalled+"/critical"))
	}
	// A selector on a role leaves the queues in, and one on another database takes them out.
	options := rules.DefaultOptions()
	options.Selector = `user="relay",datname="app"`
	evaluate(t, options, time.Minute, test)
	options.Selector, test.Exprs = `datname="other"`, []exprTest{firingAt(30*time.Minute, table)}
	evaluate(t, options, time.Minute, test)
}

func TestAnAcceptedQueueRaisesNoAlert(t *testing.T) {
	evaluate(t, rules.DefaultOptions(), time.Minute, unitTest{
		Scrape: minute, Series: slices.Concat(stalledQueue("reason", "polls_stopped"), lateQueue(), idlyPolledQueue, queueAccepted(1)),
		Exprs: []exprTest{firingAt(34*time.Minute, server)},
	})
}
