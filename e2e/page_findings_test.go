package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

const (
	ormTail  = "FROM jobs WHERE jobs.status = $1"
	latePoll = "SELECT id FROM late WHERE status = 'pending'"
)

// startSixPolls has two polls on one table, one by an ORM, and one on 24 partitions. Nothing polls table late yet.
func startSixPolls(t *testing.T) *testenv.Postgres {
	t.Helper()
	pg := testenv.StartPostgres(t)
	setup := []string{"CREATE TABLE events (id int, status text DEFAULT 'pending', payload text) PARTITION BY HASH (id)"}
	for n := range 24 {
		setup = append(setup, fmt.Sprintf("CREATE TABLE events_%d PARTITION OF events FOR VALUES WITH (MODULUS 24, REMAINDER %[1]d)", n))
	}
	setup = append(setup, "INSERT INTO events SELECT n, 'done', repeat('x', 500) FROM generate_series(1, 4000) n", "VACUUM ANALYZE events")
	for _, table := range []string{"emails", "jobs", "invoices", "webhooks", "late"} {
		setup = append(setup, createQueue(table)...)
	}
	pg.Exec(t, "postgres", setup...)
	var columns []string
	for n := range 80 {
		columns = append(columns, fmt.Sprintf("jobs.payload AS jobs_column_%d", n))
	}
	for client, poll := range map[string]string{
		"mailer":  "SELECT id FROM emails WHERE status = 'pending'",
		"sweeper": "SELECT id FROM emails WHERE owner = 'canary'",
		"orm":     "SELECT " + strings.Join(columns, ", ") + " FROM jobs WHERE jobs.status = 'pending'",
		"relay":   "SELECT id FROM events WHERE status = 'pending'",
		"billing": "SELECT id FROM invoices WHERE status = 'pending'",
		"hooks":   "SELECT id FROM webhooks WHERE status = 'pending'",
	} {
		pollAs(t, pg, "postgres", client, poll)
	}
	return pg
}

func findingWith(text string) string { return withText(".finding", text) }

func queryRowWith(text string) string { return withText("#queries tbody tr", text) }

func TestThePageAndTheOverviewWithSixFindings(t *testing.T) {
	t.Parallel()
	b, pg := openBrowser(t), startSixPolls(t)
	accepted := writeFile(t, "accept.yaml", "")
	exporter := testenv.StartExporter(t, "--pages-per-second=100", "--accept.file", accepted, "--web.external-url=http://exporter.test", "--config.file",
		writeFile(t, "targets.yaml", targetsFile("main", pg.MonitorDSN(t), "gone", "postgres://nobody@"+testenv.FreeAddress(t))))
	awaitFindings(t, exporter, "/probe?target=main", "six causes", func(l apiFindings) bool {
		return len(l.Findings) == 6 && !slices.ContainsFunc(l.Findings, func(f apiFinding) bool { return len(f.Causes) == 0 })
	})

	b.do(chromedp.Navigate(exporter.URL))
	b.step("the overview gives each finding its own cost, and counts the dead server", checkOverviewOfSix)
	b.do(chromedp.Navigate(exporter.URL + "/?target=main"))
	b.step("a compact list comes first", checkCompactList)
	b.step("details come on demand", checkDetails)
	b.step("a long query keeps its FROM and WHERE", func(t *testing.T, b browser) {
		b.expect(fmt.Sprintf(`[%s.querySelector(".preview"), %[1]s.querySelector(".query pre"), %s.querySelector("code")].map(code => code.textContent.replace(/\s/g, " ").endsWith(%q))`,
			findingWith("public.jobs"), queryRowWith("jobs_column_0"), "… "+ormTail), "true,true,true")
		if info := testenv.Scrape(t, exporter.URL+"/probe?target=main").Find("pgflatline_statement_info"); !slices.ContainsFunc(info, func(s testenv.Sample) bool {
			return strings.HasSuffix(s.Labels["query"], "… "+ormTail) && len(s.Labels["query"]) <= 1000
		}) {
			t.Error(info)
		}
	})
	b.step("a phone shows a query with its figures", checkPhone)
	b.step("the filter and the sort outlast a reload and Back", checkFilterAndSort)
	b.step("an alert's labels lead to its finding", func(t *testing.T, b browser) { checkAddress(t, b, exporter) })
	b.step("what is open, and the place, outlast a reload and Back", checkReturn)
	b.do(chromedp.Navigate(exporter.URL + "/?target=main"))
	b.step("a new worst finding comes first, and a cured one goes last", checkArrivals)
	b.step("what the header covers does not hold the place", checkCoveredBlocks)
	b.step("rows of similar cost keep their order", checkSimilarRowsKeepTheirOrder)
	b.step("findings keep their order", func(t *testing.T, b browser) {
		const order = `[...document.querySelectorAll(".finding")].map(finding => finding.id)`
		before, cheapest := b.eval(order), b.eval(`[...document.querySelectorAll(".subject code")].map(code => code.textContent).findLast(table => /invoices|webhooks/.test(table))`)
		poll := "SELECT id FROM " + strings.TrimPrefix(cheapest, "public.") + " WHERE status = 'pending';"
		awaitFindings(t, exporter, "/probe?target=main", cheapest+" to cost most", func(l apiFindings) bool {
			pg.Exec(t, "postgres", strings.Repeat(poll, 100))
			return len(l.Findings) == 6 && l.Findings[0].Table == cheapest
		})
		b.eval("window.since = Date.now()")
		b.refreshUntil("receivedAt > since + 200")
		b.expect(order, before)
	})
	b.step("the reader keeps the place and the selection while a finding comes and goes", func(t *testing.T, b browser) {
		checkPlaceIsKept(t, b, pg)
	})
	b.step("two findings are accepted as the page says, after a reload that fails", func(t *testing.T, b browser) { checkAccepting(t, b, accepted) })
}

func checkOverviewOfSix(t *testing.T, b browser) {
	b.refreshUntil(withText("h1", "Flat lines on 1 of 2 servers, and 1 cannot be seen"))
	b.sees("All 6 queries together use", "The server cannot be reached.")
	b.expect(`document.querySelectorAll(".brief").length`, "3")
	b.expect(`(([first, , , all]) => first < all)(document.querySelector(".servers li").innerText.match(/[\d.]+(?=%)/g).map(Number))`, "true")
	if length := b.number(`document.querySelector(".servers li").innerText.length`); length > 500 {
		t.Errorf("a server takes %v characters", length)
	}
	b.inspect("six-overview")
}

func checkCompactList(t *testing.T, b browser) {
	b.inspect("six")
	const rows = `[...document.querySelectorAll(".finding > summary")].map(row => row.innerText)`
	b.expect(rows+`.filter(row => /^public\.\w+.*(index|Cause unknown).*\d pages per call.*% of a core/s.test(row)).length`, "6")
	b.expect(`new Set([...document.querySelectorAll(".preview")].map(query => query.innerText)).size`, "6")
	if height := b.number(`document.querySelector("#findings").offsetHeight`); height > 500 {
		t.Errorf("six findings take %v px", height)
	}
}

func checkDetails(t *testing.T, b browser) {
	open := func(text string) string {
		b.eval(findingWith(text) + `.querySelectorAll(":scope > summary, :is([data-key=relations], [data-key=command]):not([open]) > summary").forEach(summary => summary.click())`)
		return findingWith(text) + ".innerText"
	}
	open("public.invoices")
	b.sees("The cause", "Unproved", "CREATE INDEX CONCURRENTLY invoices_pending ON public.invoices (status) WHERE status = 'pending';", "sent by billing", " --target=main")
	mailer := open("mailer")
	b.refreshUntil(mailer + `.includes("share is about")`)
	if share := b.number(mailer + `.match(/share is about (\d+)%/)[1]`); share > 90 {
		t.Errorf("one of two polls claims %v%% of the table's pages", share)
	}
	b.refreshUntil(open("public.events") + `.includes("and 14 more")`)
	b.expect(`document.body.textContent.includes("canary")`, "false")
	b.inspect("six-open")
}

func checkPhone(_ *testing.T, b browser) {
	b.do(chromedp.EmulateViewport(375, 667))
	b.eval(findingWith("public.jobs") + ".open = true")
	for _, element := range []string{findingWith("public.jobs") + `.querySelector(".evidence")`, queryRowWith("jobs_column_0")} {
		// In one go, so that no refresh comes between.
		b.expectOnScreen(`(element => (element.scrollIntoView({ block: "center" }), element))(` + element + ")")
	}
}

func checkFilterAndSort(_ *testing.T, b browser) {
	const state = `[document.querySelector("[data-filters=queries]").value, document.querySelector("[aria-sort=descending]")?.textContent, document.querySelectorAll("#queries tbody tr:not([hidden])").length]`
	b.do(chromedp.EmulateViewport(1100, 600), chromedp.Focus("[data-filters=queries]"), chromedp.KeyEvent("ownerx"))
	b.sees("No query matches the filter.")
	b.expect(`document.querySelector("#queries thead").checkVisibility()`, "false")
	// The text of one row ends in this word.
	b.do(chromedp.KeyEvent("\b = $1 postgres "))
	b.eval(withText("#queries th button", "Pages per call") + ".click()")
	const want = "owner = $1 postgres ,Pages per call,1"
	b.expect(state, want)
	b.do(chromedp.Reload())
	b.expect(state, want)
	b.eval(withText("nav a", "All servers") + ".click()")
	b.sees("1 cannot be seen")
	b.eval("history.back()")
	b.sees("Queries by total time")
	b.refreshUntil("String(" + state + ") === `" + want + "`")
}

// checkSimilarRowsKeepTheirOrder makes its own rows, since real costs cannot be held that close.
func checkSimilarRowsKeepTheirOrder(_ *testing.T, b browser) {
	b.expect(`(() => {
		const list = (costs) => {
			const body = document.querySelector("#queries tbody").cloneNode();
			for (const [key, cost] of Object.entries(costs)) Object.assign(body.insertRow().dataset, { key, cost });
			return body;
		};
		const shown = list({ a: 10, b: 9, c: 1 });
		patch(shown, list({ c: 50, b: 11, d: 10.5, a: 10 }));
		return [...shown.rows].map(row => row.dataset.key).filter(key => key !== "d");
	})()`, "c,a,b")
}

func checkPlaceIsKept(t *testing.T, b browser, pg *testenv.Postgres) {
	// Without a clipboard, as on plain HTTP, Copy selects its text.
	b.eval(`Object.defineProperty(navigator, "clipboard", {})`)
	b.eval(findingWith("public.invoices") + `.open = true`)
	b.eval(findingWith("public.invoices") + `.querySelector(".fix [data-copy]").click()`)
	const selected = `getSelection().toString().startsWith("CREATE INDEX CONCURRENTLY invoices_pending")`
	// With one row in view, the table's own order does not come into it.
	b.do(chromedp.EmulateViewport(1100, 240))
	b.eval(`saveTableSetting("queries.filter", "FROM invoices")`)
	b.eval(`document.querySelector("#queries").scrollIntoView()`)
	top := queryRowWith("FROM invoices") + ".getBoundingClientRect().top"
	place, scrolled := b.number(top), b.number("scrollY")
	expectPlace := func() {
		t.Helper()
		if now := b.number(top); math.Abs(now-place) > 2 {
			t.Errorf("the table moved from %v px to %v", place, now)
		}
		b.expect(selected, "true")
	}
	calls := func(n int) func() { return func() { pg.Exec(t, "postgres", strings.Repeat(latePoll+";", n)) } }

	late := findingWith("public.late")
	b.refreshUntil(late+`?.querySelector(".fix .copyable")`, calls(5))
	b.sees("7 flat lines found")
	expectPlace()
	if b.number("scrollY") == scrolled {
		t.Error("nothing above the table has grown, so this shows nothing")
	}

	// Open, the finding loses the height of its cause and its fix when it clears.
	b.eval("keepingPlace(() => " + late + ".open = true)")
	pg.Exec(t, "postgres", strings.Split(b.eval(late+`.querySelector(".fix .copyable pre").textContent`), "\n")...)
	pagesPerCall := late + `.querySelector("dd").textContent`
	b.refreshUntil(late+`.querySelector(".outcome") && `+pagesPerCall+" < 5", calls(200))
	expectPlace()
	b.sees("pages per call before, ", "of a core saved")
	b.expect(late+".nextElementSibling", "null")
	b.expect(queryRowWith("FROM late")+`.querySelector("[data-label='pages per call']").textContent - `+pagesPerCall, "0")
	b.inspect("six-and-a-cure")
}
