package alerts_test

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/pgflatline/pgflatline/internal/rules"
)

func runbook(alert string) string {
	return "http://db1:10187/docs/runbooks.md#" + strings.ToLower(alert)
}

// withPage adds the address of the alert's subject, which only an exporter that watches its server can show.
func withPage(alert string, l labels, annotations map[string]string) map[string]string {
	if !strings.HasSuffix(alert, "Poll") && !slices.Contains([]string{stalled, late, idlePolling, "PgflatlineUnexplainedReads"}, alert) {
		return annotations
	}
	link := "http://db1:10187/?instance=db1%3A10187"
	for _, label := range []string{"datname", "user", "fingerprint", "queryid", "schemaname", "relname"} {
		if l[label] != "" {
			link += "&" + label + "=" + url.QueryEscape(l[label])
		}
	}
	if annotations["page_url"] = link; l["instance"] != server["instance"] {
		annotations["page_url"] = ""
	}
	return annotations
}

func dashboard(name string, l labels) string {
	link := "/d/pgflatline-" + name + "?from=now-6h&to=now"
	for _, label := range []string{"instance", "datname", "queryid"} {
		if l[label] != "" {
			link += "&var-" + label + "=" + url.QueryEscape(l[label])
		}
	}
	return link
}

var (
	server = labels{"job": "pgflatline", "instance": "db1:10187", "region": "north"}
	table  = server.with("datname", "app", "schemaname", "public", "relname", "outbox")
	index  = table.with("indexrelname", "outbox_topic")
)

// phased is a gauge that is well for 10 minutes, ill for 30 with one failed scrape among them, and then well again.
func phased(metric string, l labels, well, ill float64) series {
	return series{metric + l.String(), fmt.Sprintf("%vx9 %vx14 stale %[2]vx13 %[1]vx20", well, ill)}
}

// counting is a counter with the same phases, given what it gains a minute.
func counting(metric string, l labels, well, ill float64) series {
	total, values := 1e6, []string{}
	for n := range 61 {
		if total += well; n >= 10 && n < 40 {
			total += ill - well
		}
		values = append(values, fmt.Sprintf("%.0f", total))
	}
	values[25] = "stale"
	return series{"pgflatline_" + metric + "_total" + l.String(), strings.Join(values, " ")}
}

// whileIll is a gauge that exists only in the ill phase.
func whileIll(metric string, l labels, value string) series {
	return series{"pgflatline_" + metric + l.String(), "_x10 " + value + "x14 stale " + value + "x13 stale"}
}

func unexplainedReads(accepted string) []series {
	return []series{
		whileIll("finding_unexplained_pages_per_second", table, "4000"), whileIll("finding_unexplained_accepted", table, accepted),
		whileIll("finding_unexplained_info", table.with("reason", "cursor"), "1"),
	}
}

var (
	alwaysPolled = []series{{"pgflatline_table_polled" + table.String(), "1x480"}}
	readByIt     = []series{
		phased("pgflatline_statement_relation_pages_per_second", statement.with("schemaname", "public", "relname", "outbox", "indexrelname", "outbox_topic"), 1, 4500),
		info(statement, "select", poll, "1x60"), info(statement.with("queryid", "-1"), "select", "A statement on another table", "1x60"),
	}
	bloated = []series{phased("pgflatline_table_dead_rows", table, 10, 50_000), phased("pgflatline_table_live_rows", table, 1000, 1000)}
)

const (
	checkCommand    = "pgflatline check --target=main"
	diagnoseCommand = "pgflatline diagnose --target=main --pages-per-second=400"
	purgeCommand    = "pgflatline purge --target=main --older-than=30d"
	onTable         = "Database app on db1:10187, table public.outbox"
	run             = " On the exporter's machine, run:\n"
	diagnose        = run + diagnoseCommand
	check           = run + checkCommand
)

// An outcome is an alert, and series that raise it in their ill phase.
type outcome struct {
	severity, dashboard, summary, description string
	labels                                    labels
	series                                    []series
}

var phasedOutcomes = map[string]outcome{
	"PgflatlineIndexReadEndToEnd": {
		"warning", "relations", "An index is read end to end, again and again, for next to nothing.",
		onTable + ", index outbox_topic.\nQuery: " + poll + "\nPages per second: 4500\nNext: look for a query that skips the index's leading column." + diagnose,
		index, append(readByIt, whileIll("index_end_to_end_pages_per_second", index, "4500")),
	},
	"PgflatlineUnexplainedReads": {
		"warning", "relations", "A table is scanned at length, again and again, and no statement accounts for it.",
		onTable + ".\nPages per second: 4000\nLikely reason: cursor\nNext: the runbook says how to find the query for each reason." + diagnose,
		table, unexplainedReads("0"),
	},
	"PgflatlineInvalidIndex": {
		"warning", "relations", "An index is invalid: it slows writes and serves no query.",
		onTable + ", index outbox_topic.\nQuery: not known\nNext: rebuild the index with REINDEX INDEX CONCURRENTLY, or drop it." + diagnose,
		index, []series{whileIll("index_building", index, "0")},
	},
	"PgflatlineVacuumBehind": {
		"warning", "relations", "A polled table is full of dead rows, which every poll has to pass.",
		onTable + ".\nQuery: " + poll + "\nDead rows: 50000\nNext: VACUUM the table, and lower its autovacuum thresholds." + diagnose,
		table, slices.Concat(bloated, readByIt, alwaysPolled),
	},
	"PgflatlineOldSnapshot": {
		"warning", "relations", "An old snapshot keeps vacuum from clearing a polled table.",
		onTable + ".\nQuery: not known\nDead rows: 50000\nHeld by: slot\nNext: end what holds the snapshot, which the diagnosis names, then VACUUM the table." + diagnose,
		table, slices.Concat(bloated, alwaysPolled, []series{
			phased("pgflatline_oldest_snapshot_age_transactions", server.with("holder", "slot"), 0, 5000),
			{"pgflatline_oldest_snapshot_age_transactions" + server.with("holder", "standby").String(), strings.Repeat("2000 9000 ", 30)},
		}),
	},
	"PgflatlineServerDown": {
		"warning", "flat-line", "pgflatline cannot reach a server.", "Nothing on db1:10187 is being watched.\nNext: find the reason, which the exporter's log has too." + check,
		server, []series{phased("pgflatline_up", server, 1, 0)},
	},
	"PgflatlineExporterDown": {
		"warning", "flat-line", "Prometheus cannot scrape pgflatline.",
		"Nothing on db1:10187 is being watched.\nNext: look at the target's last error in Prometheus, and at whether the exporter is running.",
		server.with("job", "db"), []series{
			{"up" + server.with("job", "db").String(), "1x9 0x29 1x20"}, {"pgflatline_up" + server.with("job", "db").String(), "1x9 stale"},
			{"up" + server.with("job", "node").String(), "0x60"},
		},
	},
	"PgflatlineAbsent": {
		"warning", "flat-line", "Prometheus has no pgflatline metrics at all.",
		"No server is being watched, so no other pgflatline alert can fire.\nNext: check the scrape configuration, and the selector that the rules were generated with.",
		labels{}, []series{{"pgflatline_up" + server.String(), "1x9 stale _x29 1x20"}},
	},
	"PgflatlineTargetGone": {
		"warning", "flat-line", "A server that pgflatline watched is no longer scraped.",
		"Nothing on db1:10187 is being watched.\nNext: put the target back. If it was removed on purpose, silence this alert for 1h.",
		server, slices.Concat(scraped(server, "1x15 stale _x23 1x20"), scraped(server.with("instance", "db2:10187"), "1x60")),
	},
	"PgflatlineNoVerdict": {
		"warning", "flat-line", "An exporter's findings do not reach these rules.",
		"No alert about a poll can fire for db1:10187.\nNext: upgrade the exporter, and keep all of its metrics in metric_relabel_configs.",
		server, []series{{"pgflatline_up" + server.String(), "1x60"}, {"pgflatline_verdict" + server.String(), "0x9 stale _x29 0x20"}},
	},
	"PgflatlineBlind": {
		"warning", "flat-line", "pgflatline could be missing findings.", "On db1:10187, the reason is tracking_off.\nNext: get the SQL that fixes this." + check,
		server.with("reason", "tracking_off"), []series{
			phased("pgflatline_blind", server.with("reason", "tracking_off"), 0, 1), phased("pgflatline_blind", server.with("reason", "unreachable"), 0, 1),
		},
	},
	"PgflatlineSourceFailing": {
		"warning", "flat-line", "A part of pgflatline's collection keeps failing.",
		"On db1:10187, the source relations fails in at least half of the scrapes, so its series are missing.\nNext: find the reason, which the exporter's log has too." + check,
		server.with("source", "relations"), []series{phased("pgflatline_source_success", server.with("source", "relations"), 1, 0)},
	},
	"PgflatlineStatementsEvicted": {
		"info", "flat-line", "pg_stat_statements keeps evicting entries, so a slow poll could be missed.",
		"On db1:10187, pg_stat_statements evicted entries 10 times in 5m.\nNext: raise pg_stat_statements.max, or find what makes so many different statements." + check,
		server, []series{counting("statements_evictions", server, 0, 2)},
	},
}

func (o outcome) test(name string, quiet, firing, cleared model.Duration) unitTest {
	return unitTest{Scrape: minute, Series: o.series, Alerts: []alertTest{
		{name, quiet, nil},
		{name, firing, []firingAlert{{o.labels.with("severity", o.severity), withPage(name, o.labels, map[string]string{
			"summary": o.summary, "description": o.description, "runbook_url": runbook(name), "dashboard_url": dashboard(o.dashboard, o.labels),
		})}}},
		{name, cleared, nil},
	}}
}

// Firing at minute 34 needs "for" to have run on through the failed scrape at 25.
func TestEveryOtherAlertIsQuietThenFiresThenClears(t *testing.T) {
	for name, o := range phasedOutcomes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			evaluate(t, shortDays(), time.Minute, o.test(name, 18*minute, 34*minute, 50*minute))
		})
	}
}

func TestWhatMerelyLooksAlikeIsQuiet(t *testing.T) {
	pod := func(name, up string) []series { return scraped(server.with("instance", name), up) }
	for name, input := range map[string][]series{
		"an index that a finding names": {whileIll("index_end_to_end_pages_per_second", index.with("reason", "finding"), "4500")},
		"an index being built":          {whileIll("index_building", index, "1")},
		"reads that are accepted":       unexplainedReads("1"),
		"a pod that was replaced":       slices.Concat(pod("old", "1x15 stale"), pod("new", "_x12 1x40"), pod("other", "1x60")),
		"a snapshot that holds nothing back": slices.Concat(alwaysPolled, []series{
			phased("pgflatline_table_dead_rows", table, 12_000, 12_000), phased("pgflatline_table_live_rows", table, 1e8, 1e8),
			phased("pgflatline_oldest_snapshot_age_transactions", server.with("holder", "backend"), 5000, 5000),
		}),
		"dead rows that nobody polls": bloated,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			evaluate(t, rules.DefaultOptions(), time.Minute, unitTest{Scrape: minute, Series: input, Exprs: []exprTest{firingAt(34*time.Minute, server)}})
		})
	}
}

func TestAServerThatAnswersOnlyNowAndThenIsDown(t *testing.T) {
	evaluate(t, rules.DefaultOptions(), time.Minute, unitTest{
		Scrape: minute, Series: scraped(server, strings.Repeat("1 0x4 ", 6)),
		Exprs: []exprTest{firingAt(30*time.Minute, server, "PgflatlineServerDown/warning")},
	})
}

// A "day" is an hour here, to keep the series short.
func shortDays() rules.Options {
	options := rules.DefaultOptions()
	options.GrowthPeriod = time.Hour
	return options
}

func TestAGrowingPollIsWarnedOfBeforeItIsAFinding(t *testing.T) {
	days := func(first, second, third int) series {
		return series{"pgflatline_statement_poll_pages_per_call" + statement.String(), fmt.Sprintf("%dx59 %dx59 %dx35 stale %[3]dx22 stale", first, second, third)}
	}
	o := outcome{
		"warning", "query", "A repeated query touches more pages every day.",
		"Database app on db1:10187, role relay, queryid -42.\nQuery: " + poll + "\nGrowth in pages per call over the last 1h: 25%\n" +
			"Next: apply the fix while the query is still cheap." + run + "pgflatline diagnose --target=main --queryid=-42 --pages-per-work=10 --pages-per-second=1",
		statement, []series{days(30, 40, 50), info(statement, "select", poll, "1x240")},
	}
	evaluate(t, shortDays(), time.Minute, o.test("PgflatlinePollGrowing", 110*minute, 175*minute, 200*minute))
	for _, quiet := range []series{days(40, 40, 60), days(12, 16, 20)} {
		evaluate(t, shortDays(), time.Minute, unitTest{Scrape: minute, Series: []series{quiet}, Exprs: []exprTest{firingAt(175*time.Minute, statement)}})
	}
}

func TestAPolledTableThatOnlyGrows(t *testing.T) {
	for name, word := range map[string]string{"outbox": "outbox", `It's "$x"`: `'"It'"'"'s ""$x"""'`} {
		l := table.with("relname", name)
		o := outcome{
			"info", "relations", "A polled table only grows: nothing is ever deleted from it.",
			"Database app on db1:10187, table public." + name + ".\nQuery: not known\nRows added in the last 7h: 42000\n" +
				"Next: if the table has finished rows that nobody needs, get a script that purges them. The command deletes nothing itself." +
				run + purgeCommand + " --database=app public." + word,
			l, []series{
				{"pgflatline_table_live_rows" + l.String(), "0+100x480"}, {"pgflatline_table_rows_deleted_total" + l.String(), "0x449 500x30"},
				{"pgflatline_table_polled" + l.String(), "1x600"},
			},
		}
		evaluate(t, shortDays(), time.Minute, o.test("PgflatlineTableOnlyGrows", 400*minute, 440*minute, 470*minute))
	}
}

func TestIdentityLabelsAndLinksAndASelectorOnARole(t *testing.T) {
	options := rules.DefaultOptions()
	options.Labels, options.GrafanaURL, options.RunbookURL, options.Selector = []string{"region"}, "http://127.0.0.1:3000/", "/books", `user="relay"`
	test := phasedOutcomes["PgflatlineServerDown"].test("PgflatlineServerDown", minute, 34*minute, 50*minute)
	want := test.Alerts[1].Want[0].Annotations
	want["description"] = strings.Replace(want["description"], "10187", "10187 (region north)", 1)
	want["runbook_url"] = "/books#pgflatlineserverdown"
	want["dashboard_url"] = "http://127.0.0.1:3000/d/pgflatline-flat-line?from=now-6h&to=now&var-region=north&var-instance=db1%3A10187"
	evaluate(t, options, time.Minute, test)
}

func TestEveryAlertHasATestAndARunbook(t *testing.T) {
	generated := generate(t, rules.DefaultOptions())
	runbooks, err := os.ReadFile("../docs/runbooks.md")
	if err != nil {
		t.Fatal(err)
	}
	testedApart := []string{empty.alert, oneRow.alert, sparse.alert, "PgflatlinePollGrowing", "PgflatlineTableOnlyGrows", stalled, late, idlePolling, changeHurt}
	for _, match := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(string(generated), -1) {
		if _, tested := phasedOutcomes[match[1]]; !tested && !slices.Contains(testedApart, match[1]) {
			t.Errorf("%s has no test", match[1])
		}
		if !strings.Contains(string(runbooks), "\n## "+match[1]+"\n") {
			t.Errorf("%s has no runbook", match[1])
		}
	}
}
