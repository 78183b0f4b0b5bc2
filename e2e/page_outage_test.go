package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestThePageSaysWhatItCannotKnow(t *testing.T) {
	t.Parallel()
	b, pg := openBrowser(t), testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createQueue("jobs")...)
	config := writeFile(t, "targets.yaml", targetsFile("main", pg.MonitorDSN(t)))
	exporter := testenv.StartExporter(t, "--config.file", config, "--no-advice", "--pages-per-second=100")
	poll := func() { pg.Exec(t, "postgres", strings.Repeat("SELECT id FROM jobs WHERE status = 'pending';", 5)) }
	const runs = `document.querySelectorAll(".finding figure polyline")`
	b.do(chromedp.Navigate(exporter.URL + "/?target=main"))
	b.refreshUntil(runs+".length === 1", poll)

	b.step("a dead server has a plain heading, over the driver's error", func(_ *testing.T, b browser) {
		b.do(chromedp.EmulateViewport(375, 300))
		b.eval("scrollTo(0, 1e6)")
		b.must(nil, pg.Stop())
		b.refreshUntil(withText("h1", "Cannot see") + " && " + withText(".problem pre", "connection refused"))
		b.expectOnScreen(withText("#freshness", "Cannot see"))
		b.expect(`document.querySelector(".problem h2").textContent`, "The server cannot be reached.")
		b.inspect("dead")
	})
	b.must(nil, pg.Resume(t.Context()))
	b.step("the chart has a gap for the outage", func(_ *testing.T, b browser) {
		b.refreshUntil(runs+".length === 2", poll)
		b.expect(`(([before, after]) => after.points[0].x - [...before.points].at(-1).x > 1)(`+runs+")", "true")
		b.sees("a gap was not measured")
		b.inspect("gap")
	})
	b.step("old data is marked, as after a laptop's sleep", func(_ *testing.T, b browser) {
		b.expect(`(() => {
			const now = Date.now;
			Date.now = () => now() + 600_000;
			showAge();
			Date.now = now;
			return [document.querySelector("#freshness").innerText, getComputedStyle(document.querySelector("main")).filter];
		})()`, "Out of date checked 10 min ago,grayscale(1)")
		b.refreshUntil(withText("#page:not(.stale) #state", "1 flat line found"), poll)
	})
	b.step("a renamed target is not a dead exporter", func(_ *testing.T, b browser) {
		b.must(nil, os.WriteFile(config, []byte(targetsFile("renamed", pg.MonitorDSN(t))), 0o600))
		exporter.Signal(syscall.SIGHUP)
		b.refreshUntil(withText("#state", "Unknown target"))
		b.eval(withText("a", "See what the exporter watches now") + ".click()")
		b.sees("on renamed")
	})
	b.step("a dead exporter shows wherever the reader has scrolled", func(t *testing.T, b browser) {
		exporter.Signal(syscall.SIGTERM)
		b.sees("The exporter does not answer")
		for _, width := range []int64{375, 1100} {
			b.do(chromedp.EmulateViewport(width, 200))
			if b.number("(scrollTo(0, 1e6), scrollY)") < 100 {
				t.Error("the page is too short to scroll")
			}
			b.expectOnScreen(withText("#freshness", "The exporter does not answer"))
		}
	})
}
