package e2e

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

const openFindings = `[...document.querySelectorAll(".finding[open] .subject code")].map(table => table.textContent).sort()`

func checkAddress(t *testing.T, b browser, exporter *testenv.Exporter) {
	scraped := testenv.Scrape(t, exporter.URL+"/probe?target=main")
	if len(scraped.Find("pgflatline_web_info")) != 1 {
		t.Error("a target's alerts cannot find its exporter")
	}
	query := url.Values{"instance": {"main"}}
	for _, s := range scraped.Find("pgflatline_finding_info") {
		for _, label := range []string{"datname", "user", "fingerprint", "queryid"} {
			if s.Labels["relname"] == "webhooks" {
				query.Set(label, s.Labels[label])
			}
		}
	}
	b.do(chromedp.EmulateViewport(1100, 240))
	follow := func(link string) {
		b.do(chromedp.Navigate(link))
		b.expect(openFindings, "public.webhooks")
		b.expectOnScreen(findingWith("public.webhooks") + ".firstElementChild")
	}
	follow(exporter.URL + "/?" + query.Encode())
	own := b.eval(findingWith("public.webhooks") + `.querySelector("[data-key=address]").href`)
	query.Set("fingerprint", "00000000000000ab")
	b.do(chromedp.Navigate(exporter.URL + "/?" + query.Encode()))
	b.sees("fingerprint 00000000000000ab in database postgres", "That finding is gone")
	follow(own)
}

func checkReturn(t *testing.T, b browser) {
	invoices := findingWith("public.invoices")
	b.eval(findingWith("public.webhooks") + ".open = false")
	b.eval(findingWith("public.jobs") + ".open = true")
	b.eval(invoices + ".open = " + invoices + `.querySelector("[data-key=accept]").open = true`)
	b.eval(invoices + `.querySelector(".fix").scrollIntoView()`)
	top := invoices + ".getBoundingClientRect().top"
	place := b.number(top)
	expectAsLeft := func() {
		t.Helper()
		b.sees("Add this, with your reason")
		b.expect(openFindings, "public.invoices,public.jobs")
		b.expect(fmt.Sprintf("Math.abs(%s - %f) <= 2", top, place), "true")
	}
	b.do(chromedp.Reload())
	expectAsLeft()
	b.eval(invoices + `.querySelector("[data-key=runbook]").click()`)
	b.sees("PgflatlineServerDown")
	b.expect("location.hash", "#pgflatlineemptypoll")
	b.eval("history.back()")
	expectAsLeft()
}

// checkArrivals makes its own rows, since real findings cannot be made to come and go at one refresh.
func checkArrivals(_ *testing.T, b browser) {
	b.expect(`(() => {
		const list = (groups) => {
			const section = document.querySelector("#findings").cloneNode();
			for (const [id, group] of Object.entries(groups)) {
				const row = section.appendChild(document.querySelector(".finding").cloneNode());
				[row.id, row.dataset.group] = [id, group];
			}
			return section;
		};
		const shown = list({ cured: 0, b: 0, c: 0, relapsed: 2 });
		patch(shown, list({ worst: 0, relapsed: 0, c: 0, b: 0, cured: 2 }));
		return [...shown.children].map(row => row.id);
	})()`, "worst,relapsed,b,c,cured")
}

// checkCoveredBlocks has a section appear between the table and the end of an open finding, which is under the header.
func checkCoveredBlocks(_ *testing.T, b browser) {
	b.expect(`(() => {
		const table = document.querySelector("#queries");
		const [covered, arrival] = [document.querySelector(".body > .more").cloneNode(true), document.querySelector("#verdict").cloneNode(true)];
		covered.append(...covered.cloneNode(true).children, ...covered.cloneNode(true).children);
		covered.style.flexWrap = "nowrap";
		table.before(covered);
		table.scrollIntoView();
		const place = table.getBoundingClientRect().top;
		keepingPlace(() => table.before(arrival));
		const moved = Math.abs(table.getBoundingClientRect().top - place);
		keepingPlace(() => [covered, arrival].forEach(element => element.remove()));
		return moved <= 1 || moved;
	})()`, "true")
}

func checkAccepting(t *testing.T, b browser, file string) {
	offer := func(table string) string { return findingWith(table) + `.querySelector("[data-key=accept]")` }
	b.expect(offer("public.jobs")+`.querySelector("code").textContent`, file)
	// There is no clipboard here, as on plain HTTP, so this is what the older way would put on it.
	copied := func(table string) string {
		return b.eval(`(() => {
			const clipboardData = new DataTransfer();
			document.execCommand = () => document.dispatchEvent(new ClipboardEvent("copy", { clipboardData }));
			` + offer(table) + `.querySelector("[data-copy]").click();
			return clipboardData.getData("text/plain");
		})()`)
	}
	entries, command := copied("public.jobs")+copied("public.invoices"), b.eval(offer("public.jobs")+`.querySelectorAll("pre")[1].textContent`)
	reload := func(content string) {
		b.must(nil, os.WriteFile(file, []byte(content), 0o600))
		if shell := testenv.StartProcess(t, nil, "/bin/sh", "-c", command); shell.Wait() != 0 {
			t.Fatalf("%s: %s", command, shell.Output())
		}
	}
	reload(strings.Replace(entries, "reason:", "raison:", 1))
	b.refreshUntil(withText("#not-reloaded", `unknown key "raison"`) + " && " + offer("public.jobs") + `.textContent.includes("The last reload failed")`)
	b.inspect("not-reloaded")
	reload(entries)
	b.refreshUntil(`!document.querySelector("#not-reloaded") && document.querySelectorAll(".finding [data-key=terms]").length === 2`)
	b.expect(`[...document.querySelectorAll(".finding")].map(row => row.dataset.group).join("")`, "0000112")
}
