package e2e

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/tidwall/gjson"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestARelayThatDiesIsShownEverywhere(t *testing.T) {
	t.Parallel()
	const (
		table = `"<b>events"`
		claim = "DELETE FROM " + table + " WHERE id IN (SELECT id FROM " + table + " WHERE due <= now() ORDER BY due LIMIT 100 FOR UPDATE SKIP LOCKED) RETURNING id"
	)
	b, pg := openBrowser(t), testenv.StartPostgres(t)
	dsn, accepted := pg.MonitorDSN(t), writeFile(t, "accept.yaml", "")
	pg.Exec(t, "postgres", "CREATE TABLE "+table+" (id bigserial PRIMARY KEY, due timestamptz NOT NULL DEFAULT now())",
		"CREATE INDEX ON "+table+" (due)", "GRANT SELECT ON "+table+" TO monitor")
	keepRunning(t, pg.Connect(t, "postgres"), "INSERT INTO "+table+" DEFAULT VALUES", 50*time.Millisecond)
	exporter := testenv.StartExporter(t, "--dsn", dsn, "--queues.measure", "--queues.stall-after=5s", "--accept.file", accepted)
	b.do(chromedp.Navigate(exporter.URL))
	command := func(t *testing.T, wantCode int, args ...string) string {
		t.Helper()
		process := testenv.StartProcess(t, nil, testenv.Binary(t), append(args, "--dsn", dsn, "--window=5s")...)
		if code := process.Wait(); code != wantCode {
			t.Fatalf("%s: exit %d, want %d:\n%s", args, code, wantCode, process.Output())
		}
		return process.Stdout()
	}

	// The relay lives as long as this step.
	b.step("while the relay runs, the queue drains", func(t *testing.T, b browser) {
		relay := pg.Connect(t, "postgres")
		_, err := relay.Exec(t.Context(), "SET application_name = 'event-relay'")
		b.must(nil, err)
		keepRunning(t, relay, claim, 100*time.Millisecond)
		if listed := command(t, 0, "queues", "--format=json"); gjson.Get(listed, "queues.#.state").Raw != `["draining"]` || gjson.Get(listed, "queues.0.taken_per_second").Float() <= 0 {
			t.Errorf("queues: %s", listed)
		}
		b.refreshUntil(withText("h1", "All clear") + " && " + withText(".queue", "draining") + " && " + withText(".queue", "event-relay"))
	})
	b.step("once it has died, the page names the queue and the relay", func(t *testing.T, b browser) {
		b.refreshUntil(withText("h1", "1 queue stalled") + " && " + withText(".queue figcaption", "Rows due"))
		b.sees("Queue public."+table+" is stalled", "the polls have stopped", "The last client to poll was event-relay")
		b.inspect("stalled")
		for _, route := range []string{"/api/v1/queues", "/api/v1/findings"} {
			_, body := fetch(t.Context(), http.DefaultClient, exporter.URL+route)
			if gjson.Get(body, "queues.0.stall.last_client").Str != "event-relay" || gjson.Get(body, "servers.0.verdict").Str != "findings" {
				t.Errorf("%s: %s", route, body)
			}
		}
	})
	b.step("commands that start after its death exit 1", func(t *testing.T, _ browser) {
		if listed := command(t, 1, "queues", "--queues.measure", "--format=json"); gjson.Get(listed, "queues.0.state").Str != "stalled" || gjson.Get(listed, "queues.0.depth").Int() == 0 {
			t.Errorf("queues: %s", listed)
		}
		if diagnosis := command(t, 1, "diagnose"); !strings.HasPrefix(diagnosis, "1 queue stalled") {
			t.Errorf("diagnose: %s", diagnosis)
		}
	})
	b.step("the page's entry accepts it", func(t *testing.T, b browser) {
		b.must(nil, os.WriteFile(accepted, []byte(b.eval(`document.querySelector(".behind pre").textContent`)), 0o600))
		exporter.Signal(syscall.SIGHUP)
		command(t, 0, "queues", "--accept.file", accepted)
		b.refreshUntil(withText("h1", "All clear") + " && " + withText(".behind", "Accepted"))
	})
}

func TestQueuesExitsWithAnErrorWhenItCannotSee(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "shared_preload_libraries=")
	if output, code := run(t, nil, "queues", "--dsn", pg.MonitorDSN(t), "--window=1s"); code != 2 || !strings.Contains(output, "Cannot tell") {
		t.Errorf("exit %d:\n%s", code, output)
	}
}
