//go:build libraries

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// A libraryWatch is the exporter, Prometheus and Alertmanager beside the libraries' queues.
type libraryWatch struct {
	queues   []*libraryQueue
	pg       *testenv.Postgres
	conn     *pgx.Conn
	exporter *testenv.Exporter
	webhook  *testenv.Webhook
}

func TestLiveLibraries(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	w := libraryWatch{pg: pg, queues: startLibraries(t, pg), conn: pg.Connect(t, libraryDatabase), webhook: testenv.StartWebhook(t)}
	t.Run("check prints grants on columns", w.grant)
	w.exporter = testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t), "--collect.min-interval=0s", "--queues.measure", "--queues.stall-after=12s")
	rules := printed(t, "generate", "rules", "--window=16s", "--for=2s", "--interval=1s")
	alertmanager := testenv.StartAlertmanager(t, fmt.Sprintf(`
route: {receiver: hook, group_by: ['...'], group_wait: 0s, group_interval: 1s, repeat_interval: 2s}
receivers: [{name: hook, webhook_configs: [{url: %q, send_resolved: true}]}]`, w.webhook.URL))
	testenv.StartRuler(t, scrapeEvery("2s", w.exporter), writeFile(t, "rules.yaml", rules), alertmanager.Address)

	t.Run("each is named", w.expectDraining)
	t.Run("a long transaction stalls the log's reader alone", w.holdSnapshot)
	for i, q := range w.queues {
		t.Run("killing the worker of "+q.name+" raises the alert", func(t *testing.T) {
			q.kill(t, w.conn, "worker")
			w.expectStalled(t, q, "Last client: "+q.client("worker")+"\n")
			w.expectNoAlert(t, w.queues[i+1:]...)
		})
	}
	// The workers have to outlive a subtest.
	for _, q := range w.queues {
		q.start(t, "worker")
	}
	t.Run("starting the workers resolves the alerts", func(t *testing.T) {
		w.expectResolved(t, w.queues...)
		w.expectDraining(t)
	})
	t.Run("depth and age", w.compareBacklogs)
	t.Run("no other table is listed", func(t *testing.T) {
		if listed := listQueues(t, w.exporter); len(listed) != len(w.queues) {
			t.Errorf("got %+v", listed)
		}
	})
}

func (w *libraryWatch) grant(t *testing.T) {
	output, _ := run(t, nil, "check", "--dsn", w.pg.MonitorDSN(t), "--queues.measure")
	grants, narrow := regexp.MustCompile(`(GRANT|ALTER ROLE) [^;]+;`).FindAllString(output, -1), regexp.MustCompile(`^GRANT (SELECT \(|USAGE ON SCHEMA )|^ALTER ROLE monitor BYPASSRLS;$`)
	if len(grants) == 0 || slices.ContainsFunc(grants, func(grant string) bool { return !narrow.MatchString(grant) }) {
		t.Fatal(output)
	}
	w.pg.Exec(t, libraryDatabase, grants...)
	if output, code := run(t, nil, "check", "--dsn", w.pg.MonitorDSN(t), "--queues.measure"); code != 0 || strings.Contains(output, "GRANT") {
		t.Errorf("exit code %d after the grants:\n%s", code, output)
	}
}

func (w *libraryWatch) expectDraining(t *testing.T) {
	var want []string
	for _, q := range w.queues {
		want = append(want, fmt.Sprintf("%s %s.%s %s draining, polled: true", libraryDatabase, q.schema, q.table, q.library))
	}
	slices.Sort(want)
	testenv.Eventually(t, "these queues, and no other", func() error {
		var got []string
		for _, q := range listQueues(t, w.exporter) {
			got = append(got, fmt.Sprintf("%s %s %s %s, polled: %t", q.Datname, q.Table, q.Library, q.State, q.PollsPerSecond > 0))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		return nil
	})
}

// The log's reader takes only the rows of transactions older than every open one.
func (w *libraryWatch) holdSnapshot(t *testing.T) {
	others, log := w.queues[:len(w.queues)-1], w.queues[len(w.queues)-1]
	w.expectNoAlert(t, w.queues...)
	holder := w.pg.Connect(t, libraryDatabase)
	if _, err := holder.Exec(t.Context(), "SET application_name = 'nightly-report'; BEGIN; SELECT pg_current_xact_id()"); err != nil {
		t.Fatal(err)
	}
	// It polls inside a transaction, shares its role, and has not left, so it is named only if it was caught polling.
	w.expectStalled(t, log, "Last client: ("+log.client("worker")+"|not known)\nSnapshot held by: .*nightly-report")
	if _, err := holder.Exec(t.Context(), "COMMIT"); err != nil {
		t.Fatal(err)
	}
	w.expectResolved(t, log)
	w.expectNoAlert(t, others...)
}

// lastAlert is the latest PgflatlineQueueStalled that was delivered for a queue, or has no Status.
func (w *libraryWatch) lastAlert(q *libraryQueue) (last testenv.Alert) {
	for _, alert := range w.webhook.Alerts() {
		if l := alert.Labels; l["alertname"] == "PgflatlineQueueStalled" && l["datname"] == libraryDatabase && l["schemaname"] == q.schema && l["relname"] == q.table {
			last = alert
		}
	}
	return last
}

func (w *libraryWatch) expectStalled(t *testing.T, q *libraryQueue, description string) {
	t.Helper()
	pattern := regexp.MustCompile(description)
	testenv.Eventually(t, fmt.Sprintf("an alert with %q", description), func() error {
		if alert := w.lastAlert(q); alert.Status != "firing" || !pattern.MatchString(alert.Annotations["description"]) {
			return fmt.Errorf("got %+v, of %+v", alert, listQueues(t, w.exporter))
		}
		return nil
	})
}

func (w *libraryWatch) expectResolved(t *testing.T, queues ...*libraryQueue) {
	t.Helper()
	for _, q := range queues {
		testenv.Eventually(t, "the alert of "+q.name+" to resolve", func() error {
			if alert := w.lastAlert(q); alert.Status != "resolved" {
				return fmt.Errorf("got %+v", alert)
			}
			return nil
		})
	}
}

func (w *libraryWatch) expectNoAlert(t *testing.T, queues ...*libraryQueue) {
	t.Helper()
	for _, q := range queues {
		if alert := w.lastAlert(q); alert.Status == "firing" {
			t.Errorf("the worker of %s runs, and yet: %+v", q.name, alert)
		}
	}
}

// compareBacklogs lets rows pile up, and then stops the producers, so that the depth stands still.
func (w *libraryWatch) compareBacklogs(t *testing.T) {
	// An age is as old as its measurement. The backlog spans several times that, so that no later row passes for the oldest.
	const lag, span = 3.0, 10.0
	backlog := func(t *testing.T, q *libraryQueue) (depth int64, age float64) {
		const sql = "SELECT count(*), coalesce(extract(epoch FROM now() - min(at)), 0)::float8 FROM (%s) due (at)"
		if err := w.conn.QueryRow(t.Context(), fmt.Sprintf(sql, q.due)).Scan(&depth, &age); err != nil {
			t.Fatal(err)
		}
		return depth, age
	}
	for _, q := range w.queues {
		q.kill(t, w.conn, "worker")
	}
	for _, q := range w.queues {
		testenv.Eventually(t, "a backlog", func() error {
			if _, age := backlog(t, q); age < span {
				return fmt.Errorf("that of %s is %.1f s old", q.name, age)
			}
			return nil
		})
		q.kill(t, w.conn, "producer")
	}
	tables, log := w.queues[:len(w.queues)-1], w.queues[len(w.queues)-1]
	// Another table has the readers' positions, so no condition on the log tells which rows wait.
	if _, exported := testenv.Scrape(t, w.exporter.URL+"/metrics").Value("pgflatline_queue_depth", "relname", log.table); exported {
		t.Error("the log has a depth")
	}
	for _, q := range tables {
		t.Run(q.name, func(t *testing.T) {
			testenv.Eventually(t, "the figures of plain SQL", func() error {
				scraped, labels := testenv.Scrape(t, w.exporter.URL+"/metrics"), []string{"datname", libraryDatabase, "schemaname", q.schema, "relname", q.table}
				gotDepth, _ := scraped.Value("pgflatline_queue_depth", labels...)
				gotAge, _ := scraped.Value("pgflatline_queue_oldest_age_seconds", labels...)
				depth, age := backlog(t, q)
				figures := fmt.Errorf("depth %v and age %.2f s; plain SQL has %d and %.2f s", gotDepth, gotAge, depth, age)
				if gotDepth != float64(depth) || gotAge < age-lag {
					return fmt.Errorf("%w: %+v", figures, listQueues(t, w.exporter))
				} else if gotAge > age {
					t.Error("older than the oldest row:")
				}
				t.Log(figures)
				return nil
			})
		})
	}
}
