package e2e

import (
	"slices"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestAFindingThatReturnsHasNewAdviceAndKeepsItWhenThePollIsHidden(t *testing.T) {
	t.Parallel()
	b, pg := openBrowser(t), testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createQueue("jobs")...)
	pollAs(t, pg, "postgres", "", "SELECT id FROM jobs WHERE status = 'pending'")
	exporter := testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t))
	endedBy := func(want string) apiFinding {
		return awaitFindings(t, exporter, "/metrics", want, func(l apiFindings) bool { return len(l.Cleared) == 1 && l.Cleared[0].EndedBy == want }).Cleared[0]
	}
	first := awaitFindings(t, exporter, "/metrics", "advice", allHaveAFix(1)).Findings[0]
	pg.Exec(t, "postgres", first.Fix.SQL...)
	endedBy("fixed")

	pg.Exec(t, "postgres", "UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'jobs_pending'::regclass", "ANALYZE jobs")
	second := awaitFindings(t, exporter, "/metrics", "new advice", func(l apiFindings) bool {
		if len(l.Findings) == 1 && l.Findings[0].AdvisedAt.Equal(first.AdvisedAt) {
			t.Fatalf("the old advice is back: %+v", l.Findings[0].Fix)
		}
		return allHaveAFix(1)(l)
	}).Findings[0]

	pg.Exec(t, "postgres", "REVOKE pg_monitor FROM monitor")
	if f := endedBy("not_visible"); f.BusyCoresSaved != 0 || len(f.Causes) == 0 || !slices.Equal(f.Fix.SQL, second.Fix.SQL) {
		t.Errorf("%+v", f)
	}
	b.do(chromedp.Navigate(exporter.URL))
	b.eval(`document.querySelectorAll(".finding").forEach(details => details.open = true)`)
	b.sees("No longer visible, last found", "1 finding below ended without a fix", second.Fix.SQL[0])
	b.expect(`document.querySelectorAll(".finding.clear").length + " " + document.body.textContent.includes("saved")`, "0 false")
	b.inspect("not-visible")
}
