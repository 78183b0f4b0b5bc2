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
	"github.com/pgflatline/pgflatline/internal/stats"
)

func runbook(alert string) string { return "docs/runbooks.md#" + strings.ToLower(alert) }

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

func indexRead(wellHits, illHits, reads, tuples, partial float64) []series {
	return []series{
		counting("index_blocks_hit", index, wellHits, illHits), counting("index_blocks_read", index, reads, reads),
		counting("index_scans", index, 600, 600), counting("index_tuples_read", index, tuples, tuples), counting("index_tuples_fetched", index, tuples, tuples),
		phased("pgflatline_index_size_bytes", index, 450*8192, 450*8192), phased("pgflatline_index_partial", index, partial, partial),
	}
}

var (
	fixedPoll = indexRead(600, 600, 0, 0, 1)
	readByIt  = []series{
		phased("pgflatline_statement_relation_pages_per_second", statement.with("schemaname", "public", "relname", "outbox", "indexrelname", "outbox_topic"), 1, 4500),
		info(statement, "select", poll, "1x60"),
	}
	bloated = []series{phased("pgflatline_table_dead_rows", table, 10, 50_000), phased("pgflatline_table_live_rows", table, 1000, 1000)}
)

const (
	onTable  = "Database app on db1:10187, table public.outbox"
	diagnose = `Next: run "pgflatline diagnose" against this server. `
	check    = `Next: run "pgflatline check" against this server. `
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
		onTable + ", index outbox_topic.\nQuery: " + poll + "\nHits per second: 4500\nPages per scan: 450\nEntries returned per second: 0.00\n" +
			diagnose + "A query probably skips the index's leading column.",
		index, slices.Concat(indexRead(1800, 270_000, 0, 0, 0), readByIt),
	},
	"PgflatlineSpreadPoll": {
		"warning", "flat-line", "One query, spread over many pg_stat_statements entries, touches many pages and returns little.",
		"Database app on db1:10187, role relay, fingerprint 00000000000000ab.\nQuery: " + poll + "\nTable: outbox\nPages per second: 4000\n" +
			`Next: run "pgflatline diagnose --fingerprint=00000000000000ab" against this server for the cause and a fix.`,
		finding, spreadPoll("300", "0"),
	},
	"PgflatlineUnexplainedReads": {
		"warning", "relations", "A table is scanned at length, again and again, and no statement accounts for it.",
		onTable + ".\nPages per second: 4000\nLikely reason: cursor\n" + diagnose + "The runbook says how to find the query for each reason.",
		table, unexplainedReads("0"),
	},
	"PgflatlineInvalidIndex": {
		"warning", "relations", "An index is invalid: it slows writes and serves no query.",
		onTable + ", index outbox_topic.\nQuery: not known\n" + diagnose + "Then rebuild the index with REINDEX INDEX CONCURRENTLY, or drop it.",
		index, []series{phased("pgflatline_index_valid", index, 1, 0), phased("pgflatline_index_building", index, 0, 0)},
	},
	"PgflatlineVacuumBehind": {
		"warning", "relations", "A polled table is full of dead rows, which every poll has to pass.",
		onTable + ".\nQuery: " + poll + "\nDead rows: 50000\n" + diagnose + "VACUUM the table, and lower its autovacuum thresholds.",
		table, slices.Concat(bloated, readByIt),
	},
	"PgflatlineOldSnapshot": {
		"warning", "relations", "An old snapshot keeps vacuum from clearing a polled table.",
		onTable + ".\nQuery: not known\nDead rows: 50000\nHeld by: slot\n" + diagnose + "The diagnosis names what holds the snapshot. End that, then VACUUM the table.",
		table, slices.Concat(bloated, fixedPoll, []series{
			phased("pgflatline_oldest_snapshot_age_transactions", server.with("holder", "slot"), 0, 5000),
			{"pgflatline_oldest_snapshot_age_transactions" + server.with("holder", "standby").String(), strings.Repeat("2000 9000 ", 30)},
		}),
	},
	"PgflatlineServerDown": {
		"warning", "flat-line", "pgflatline cannot reach a server.", "Nothing on db1:10187 is being watched.\n" + check + "The exporter's log has the reason too.",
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
	"PgflatlineBlind": {
		"warning", "flat-line", "pgflatline could be missing findings.", "On db1:10187, the reason is tracking_off.\n" + check + "The check prints the SQL that fixes this.",
		server.with("reason", "tracking_off"), []series{
			phased("pgflatline_blind", server.with("reason", "tracking_off"), 0, 1), phased("pgflatline_blind", server.with("reason", "unreachable"), 0, 1),
		},
	},
	"PgflatlineSourceFailing": {
		"warning", "flat-line", "A part of pgflatline's collection keeps failing.",
		"On db1:10187, the source relations fails in at least half of the scrapes, so its series are missing.\n" + check + "The exporter's log has the reason too.",
		server.with("source", "relations"), []series{phased("pgflatline_source_success", server.with("source", "relations"), 1, 0)},
	},
	"PgflatlineStatementsEvicted": {
		"info", "flat-line", "pg_stat_statements keeps evicting entries, so a slow poll could be missed.",
		"On db1:10187, pg_stat_statements evicted entries 10 times in 5m.\n" + check + "Raise pg_stat_statements.max, or find what makes so many different statements.",
		server, []series{counting("statements_evictions", server, 0, 2)},
	},
}

func (o outcome) test(name string, quiet, firing, cleared model.Duration) unitTest {
	return unitTest{Scrape: minute, Series: o.series, Alerts: []alertTest{
		{name, quiet, nil},
		{name, firing, []firingAlert{{o.labels.with("severity", o.severity), map[string]string{
			"summary": o.summary, "description": o.description, "runbook_url": runbook(name), "dashboard_url": dashboard(o.dashboard, o.labels),
		}}}},
		{name, cleared, nil},
	}}
}

// Firing at minute 34 needs "for" to have run on through the failed scrape at 25.
func TestEveryOtherAlertIsQuietThenFiresThenClears(t *testing.T) {
	for name, o := range phasedOutcomes {
		t.Run(name, func(t *testing.T) {
			evaluate(t, shortDays(), time.Minute, o.test(name, 18*minute, 34*minute, 50*minute))
		})
	}
}

func TestWhatMerelyLooksAlikeIsQuiet(t *testing.T) {
	writes := []series{counting("table_rows_inserted", table, 100_000, 100_000), counting("table_rows_updated", table, 0, 0)}
	for name, input := range map[string][]series{
		"an index that returns what it reads": indexRead(270_000, 270_000, 0, 5e7, 0),
		"an index that is read from disk":     indexRead(170_000, 170_000, 100_000, 0, 0),
		"an index that writes explain":        slices.Concat(indexRead(270_000, 270_000, 0, 0, 0), writes),
		"an index being built":                {phased("pgflatline_index_valid", index, 0, 0), phased("pgflatline_index_building", index, 1, 1)},
		"a snapshot that holds nothing back": slices.Concat(fixedPoll, []series{
			phased("pgflatline_table_dead_rows", table, 12_000, 12_000), phased("pgflatline_table_live_rows", table, 1e8, 1e8),
			phased("pgflatline_oldest_snapshot_age_transactions", server.with("holder", "backend"), 5000, 5000),
		}),
		"dead rows that nobody polls": slices.Concat(bloated, indexRead(1800, 1800, 0, 600, 1)),
	} {
		t.Run(name, func(t *testing.T) {
			evaluate(t, rules.DefaultOptions(), time.Minute, unitTest{Scrape: minute, Series: input, Exprs: []exprTest{firingAt(34*time.Minute, server)}})
		})
	}
}

func TestAServerThatAnswersOnlyNowAndThenIsDown(t *testing.T) {
	evaluate(t, rules.DefaultOptions(), time.Minute, unitTest{
		Scrape: minute, Series: []series{{"pgflatline_up" + server.String(), strings.Repeat("1 0x4 ", 6)}},
		Exprs: []exprTest{firingAt(30*time.Minute, server, "PgflatlineServerDown/warning")},
	})
}

func TestAnIndexThatAFindingNamesHasNoAlertOfItsOwn(t *testing.T) {
	evaluate(t, rules.DefaultOptions(), time.Minute, unitTest{
		Scrape: minute, Series: slices.Concat(phasedOutcomes["PgflatlineIndexReadEndToEnd"].series, counters(statement, steps(40, polling(0, 0)))),
		Exprs: []exprTest{firingAt(34*time.Minute, server, "PgflatlineEmptyPoll/warning")},
	})
}

// A "day" is an hour here, to keep the series short.
func shortDays() rules.Options {
	options := rules.DefaultOptions()
	options.GrowthPeriod = time.Hour
	return options
}

func TestAGrowingPollIsWarnedOfBeforeItIsAFinding(t *testing.T) {
	days := func(pagesPerCall ...float64) (history []stats.Usage) {
		for _, pages := range pagesPerCall {
			history = append(history, steps(60, stats.Usage{Calls: 60, BlocksHit: 60 * pages})...)
		}
		history[155] = failedScrape
		return history
	}
	o := outcome{
		"warning", "query", "A repeated query touches more pages every day.",
		"Database app on db1:10187, role relay, queryid -42.\nQuery: " + poll + "\nCalls per second: 1.00\nRows per call: 0.00\nPages per call: 50\nBusy cores: 0.00\n" +
			"Reads: table public.outbox, index outbox_topic\nGrowth in pages per call over the last 1h: 25%\n" +
			`Next: run "pgflatline diagnose --queryid=-42 --pages-per-work=10 --pages-per-second=1" against this server, and apply the fix while the query is still cheap.`,
		statement, append(counters(statement, days(30, 40, 50, 2)), info(statement, "select", poll, "1x240"), series{readByIt[0].Name, "1x240"}),
	}
	evaluate(t, shortDays(), time.Minute, o.test("PgflatlinePollGrowing", 110*minute, 175*minute, 200*minute))
	evaluate(t, shortDays(), time.Minute, unitTest{Scrape: minute, Series: counters(statement, days(40, 40, 60)), Exprs: []exprTest{firingAt(175*time.Minute, statement)}})
}

func TestAPolledTableThatOnlyGrows(t *testing.T) {
	o := outcome{
		"info", "relations", "A polled table only grows: nothing is ever deleted from it.",
		onTable + ".\nQuery: not known\nRows added in the last 7h: 42000\n" + diagnose + "Purge the table's finished rows.",
		table, []series{
			{"pgflatline_table_live_rows" + table.String(), "0+100x480"}, {"pgflatline_table_rows_deleted_total" + table.String(), "0x449 500x30"},
			{"pgflatline_index_scans_total" + index.String(), "0+60x480"}, {"pgflatline_index_tuples_fetched_total" + index.String(), "0x480"},
			{"pgflatline_index_partial" + index.String(), "1x480"},
		},
	}
	evaluate(t, shortDays(), time.Minute, o.test("PgflatlineTableOnlyGrows", 400*minute, 440*minute, 470*minute))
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
	generated, _ := rules.Generate(rules.DefaultOptions())
	runbooks, err := os.ReadFile("../docs/runbooks.md")
	if err != nil {
		t.Fatal(err)
	}
	testedApart := []string{empty.alert, oneRow.alert, sparse.alert, "PgflatlinePollGrowing", "PgflatlineTableOnlyGrows"}
	for _, match := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(string(generated), -1) {
		if _, tested := phasedOutcomes[match[1]]; !tested && !slices.Contains(testedApart, match[1]) {
			t.Errorf("%s has no test", match[1])
		}
		if !strings.Contains(string(runbooks), "\n## "+match[1]+"\n") {
			t.Errorf("%s has no runbook", match[1])
		}
	}
}
