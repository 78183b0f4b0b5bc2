package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/creack/pty"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

const markup = `<img src=x onerror=alert(1)>`

func TestThePageSeesAFindingAppearAndClearWithNoPrometheus(t *testing.T) {
	t.Parallel()
	b, pg, otlpAddress := openBrowser(t), testenv.StartPostgres(t), testenv.FreeAddress(t)
	const table = `"` + markup + `"`
	const poll = "SELECT id FROM " + table + " WHERE status = 'canary' ORDER BY id + 0"
	pg.Exec(t, "postgres", append(createOutbox, "ALTER TABLE outbox RENAME TO "+table)...)
	exporter := testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t), "--otlp.http-address", otlpAddress)
	target, _ := url.Parse(exporter.URL)
	proxy := httptest.NewServer(http.StripPrefix("/behind/a/proxy", httputil.NewSingleHostReverseProxy(target)))
	t.Cleanup(proxy.Close)

	b.do(chromedp.Navigate(proxy.URL + "/behind/a/proxy/"))
	b.sees("Still measuring")
	b.inspect("measuring")
	b.sees("All clear")
	b.inspect("clear")

	keepRunning(t, pg.Connect(t, "postgres"), poll, 200*time.Millisecond)
	span := fmt.Sprintf(`{"resourceSpans": [{"resource": {"attributes": [{"key": "service.name", "value": {"stringValue": %q}}]},
		"scopeSpans": [{"spans": [{"attributes": [{"key": "db.statement", "value": {"stringValue": %q}}]}]}]}]}`, "<script>x()</script>", poll)
	response, err := http.Post("http://"+otlpAddress+"/v1/traces", "application/json", strings.NewReader(span))
	if b.must(nil, err); response.Body.Close() != nil || response.StatusCode != http.StatusOK {
		t.Fatal(response.Status)
	}
	b.sees("1 flat line found", "FROM "+table, "sent by <script>x()</script>", "The cause")
	b.eval(`document.querySelectorAll(".finding details").forEach(details => details.open = true)`)
	b.sees("Table public."+markup, "a ratio of", " diagnose --")
	b.expect(`document.querySelectorAll("img, main script").length + " " + document.body.textContent.includes("canary")`, "0 false")
	b.expect(`document.querySelector("nav a").pathname`, "/behind/a/proxy/metrics")
	b.inspect("finding")

	// By keyboard: filter, then sort by the first column; and all of that must outlast the refreshes to come.
	b.do(chromedp.Focus(`[data-filters=queries]`), chromedp.KeyEvent("order by\t\r"))
	const settings = `[document.activeElement.id, document.querySelector("[aria-sort]").textContent, document.querySelectorAll("#queries tbody tr:not([hidden])").length]`
	b.expect(settings, "queries-sort-0,Query,1")
	pg.Exec(t, "postgres", "CREATE INDEX ON "+table+" (id) WHERE status <> 'published'")
	b.sees("All clear", "Cleared, last found")
	b.expect(settings, "queries-sort-0,Query,1")
	b.inspect("cleared")
}

func TestTheOverviewPutsTheWorstFirstAndReadsWithoutJavaScript(t *testing.T) {
	t.Parallel()
	b, well, blind := openBrowser(t), testenv.StartPostgres(t), testenv.StartPostgres(t)
	blind.Exec(t, "postgres", "DROP EXTENSION pg_stat_statements")
	exporter := testenv.StartExporter(t, "--config.file", writeFile(t, "targets.yaml",
		targetsFile("well", well.MonitorDSN(t), "bare", blind.MonitorDSN(t), "gone", "postgres://nobody@"+testenv.FreeAddress(t))))
	b.do(chromedp.Navigate(exporter.URL))
	b.sees("Cannot see on 2 of 3 servers", "The server cannot be reached.")
	b.expect(`[...document.querySelectorAll(".servers a")].map(a => a.textContent)`, "bare,gone,well")
	b.inspect("overview")

	b.do(chromedp.Click("#server-bare"))
	b.sees("Cannot see on bare", "CREATE EXTENSION pg_stat_statements;", "Copy")
	b.inspect("blind")
	b.must(chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}))
	b.do(chromedp.Reload())
	b.sees("Cannot see on bare", "CREATE EXTENSION pg_stat_statements;")
	b.expect(`document.body.innerText.includes("Copy")`, "false")
}

func TestLookingAtThePageAddsNoCollectionAfterAScrapeYetSeesTheServerStop(t *testing.T) {
	t.Parallel()
	b, pg := openBrowser(t), testenv.StartPostgres(t)
	exporter := testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t), "--collect.min-interval=0s")
	var answer struct {
		Verdict string
		Servers []struct {
			CollectedAt time.Time `json:"collected_at"`
		}
	}
	look := func() time.Time {
		getJSON(t, exporter.URL+"/api/v1/findings", &answer)
		return answer.Servers[0].CollectedAt
	}
	started := time.Now()
	b.do(chromedp.Navigate(exporter.URL))
	testenv.Eventually(t, "start-up to end", func() error {
		if look(); answer.Verdict != "clear" || time.Since(started) < 17*time.Second {
			return errors.New(answer.Verdict)
		}
		return nil
	})
	fetch(t.Context(), http.DefaultClient, exporter.URL+"/metrics", "X-Prometheus-Scrape-Timeout-Seconds", "10")
	scraped := look()
	testenv.Eventually(t, "the snapshot to be old enough for the page to refresh it", func() error {
		if now := look(); !now.Equal(scraped) && now.Sub(scraped) < 15*time.Second {
			t.Fatalf("collected at %v, after the scrape at %v", now, scraped)
		}
		if time.Since(scraped) < 7*time.Second {
			return errors.New("not yet")
		}
		return nil
	})

	// After one scrape, the next is awaited for 90 seconds.
	b.sees("All clear")
	b.must(nil, pg.Stop())
	b.sees("Cannot see")
	if green := time.Since(scraped); green > time.Minute {
		t.Errorf("the page was green until %s after the scrape", green)
	}
}

func TestTheDemoOnATerminal(t *testing.T) {
	t.Parallel()
	b, dir, address := openBrowser(t), scratchDir(t), testenv.FreeAddress(t)
	demo := exec.Command(testenv.Binary(t), "demo", "--web.listen-address", address)
	demo.Env = append(os.Environ(), "TMPDIR="+dir)
	terminal, err := pty.Start(demo)
	b.must(nil, err)
	t.Cleanup(func() { terminal.Close(); _ = demo.Wait() })
	screen, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	b.must(nil, err)
	go func() { _, _ = io.Copy(screen, terminal) }()
	shows := func(text string) {
		testenv.Eventually(t, text, func() error {
			if shown, _ := os.ReadFile(screen.Name()); !strings.Contains(string(shown), text) {
				return errors.New(string(shown))
			}
			return nil
		})
	}

	shows("Press Enter")
	b.do(chromedp.Navigate("http://" + address))
	b.sees("1 flat line found", "outbox_topic_status", "sent by outbox-relay", "The cause", "Unproved", "CREATE INDEX CONCURRENTLY")
	b.inspect("demo-finding")
	b.eval(`document.querySelector("[data-key=accept]").open = true`)
	b.sees("This exporter has no accept file.")
	b.eval(withText("nav a", "Manual") + ".click()")
	b.sees("Status page", "Runbooks")
	var list apiFindings
	getJSON(t, "http://"+address+"/api/v1/findings", &list)
	if pasted := testenv.StartProcess(t, nil, "/bin/sh", "-c", "cd / && "+list.Findings[0].Command); pasted.Wait() != 1 || !strings.Contains(pasted.Output(), "CREATE INDEX CONCURRENTLY") {
		t.Errorf("the page's command, %s, gives:\n%s", list.Findings[0].Command, pasted.Output())
	}
	b.must(terminal.WriteString("\n"))
	shows("Ctrl-C")
	b.must(terminal.WriteString("\x03"))
	if err := demo.Wait(); err != nil {
		t.Error(err)
	}
	expectEmpty(t, dir)
}
