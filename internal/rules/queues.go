package rules

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/metrics"
)

// stallReasons says what each reason means, and what to do about it.
var stallReasons = []struct {
	reason     detect.StallReason
	what, next string
}{
	{detect.PollsStopped, "no poll completes", "see whether the worker is running, and read its log."},
	{detect.PollsFail, "the polls fail", "find the error in the worker's log or the server's."},
	{detect.ReaderGetsNothing, "the reader polls, and gets no row", "end the transaction that holds the snapshot, if one is named. Otherwise check the reader's position."},
}

func (b Builder) queueAlerts() []alert {
	unaccepted := "and " + b.gauge("queue_accepted") + " == 0"
	describe := func(facts ...string) []string {
		return slices.Concat([]string{
			b.bindSelector("queue", metrics.TableLabels...),
			`Database {{ $labels.datname }} on ` + b.server() + `, queue {{ $labels.schemaname }}.{{ $labels.relname }}.`,
		}, facts)
	}
	figure := func(metric, pipeline string) string {
		return `{{ with ` + templateQuery(b.recent(metric), "queue") + ` }}{{ . | first | value | ` + pipeline + ` }}{{ else }}not known{{ end }}`
	}
	const whole = `printf "%.0f"`
	reasons := ""
	for _, r := range stallReasons {
		reasons += fmt.Sprintf("{{ if eq .reason %q }}\nReason: %s\nNext: %s{{ end }}", r.reason, r.what, r.next)
	}
	return []alert{{
		name: "PgflatlineQueueStalled", severity: critical, dashboard: QueuesDashboard, address: metrics.TableLabels, prompt: true,
		comment: "The exporter has seen rows arrive for --queues.stall-after with nothing to take them, and the queue is not accepted.",
		expr:    lines(b.gauge("queue_stalled")+" == 1", unaccepted),
		summary: "Rows keep arriving in a queue, and nothing takes them.",
		description: describe(
			`Rows in per second: `+figure("queue_inserts_per_second", "humanize"),
			`{{- with `+templateQuery(b.newest("queue_stall_info"), "queue")+` }}{{ with (first .).Labels }}`,
			`Last client: {{ or .last_client "not known" }}{{ with .holder }}`,
			`Snapshot held by: {{ . }}{{ end }}`+reasons+`{{ end }}{{ end }}`,
		),
	}, {
		name: "PgflatlineQueueLate", severity: warning, dashboard: QueuesDashboard, address: metrics.TableLabels, prompt: true,
		comment: "The oldest due row is older than the queue's max_age, and the queue is not accepted.",
		expr:    lines(b.gauge("queue_oldest_age_seconds"), "and "+b.gauge("queue_late")+" == 1", unaccepted),
		summary: "A queue's oldest due row has waited longer than its max_age.",
		description: describe(
			`Oldest due row: {{ humanizeDuration $value }}`,
			`max_age: `+figure("queue_max_age_seconds", "humanizeDuration"),
			`{{- with `+templateQuery(b.newest("queue_late_info"), "queue")+` }}{{ with . | first | label "lane" }}`,
			`Lane: {{ . }}{{ end }}{{ end }}`,
			"Next: see whether a worker takes such rows, and whether it keeps up.",
		),
	}, {
		name: "PgflatlineIdlePolling", severity: info, dashboard: QueuesDashboard, address: metrics.TableLabels,
		comment: "The exporter has found very many polls of a queue that return nothing, and the queue is not accepted.",
		expr:    lines(b.gauge("queue_idle_polls_per_second"), unaccepted),
		summary: "A queue is polled very often for nothing.",
		description: describe(
			`Empty polls per second: {{ `+whole+` $value }}`,
			`Share of the server's calls: `+figure("queue_idle_calls_ratio", "humanizePercentage"),
			`Share of its execution time: `+figure("queue_idle_time_ratio", "humanizePercentage"),
			`Next: have each worker wait a second after an empty poll. Calls per second saved: `+figure("queue_idle_avoidable_polls_per_second", whole),
		),
	}}
}
