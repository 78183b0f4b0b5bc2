package alerts_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/rules"
)

const poll = "SELECT id FROM outbox WHERE status <> $1 AND note = \"{{ . }}\""

var (
	finding = server.with("datname", "app", "user", "relay", "fingerprint", "00000000000000ab", "queryid", "-42")
	advised = labels{
		"query": poll, "schemaname": "public", "relname": "outbox", "clients": "relay, mailer", "cause": "No index.", "fix_status": "unproved",
		"fix": "CREATE INDEX CONCURRENTLY o ON outbox (id) WHERE status <> 'done';  ANALYZE outbox;", "advice": "Purge.", "command": "pgflatline diagnose --queryid=-42",
	}
)

// verdicts turns a letter for each scrape into a finding's series. e, o and s are its class, in capitals while
// it is busy. a is a finding that is accepted, and a full stop is a scrape without it, or one that failed.
func verdicts(l labels, scrapes string, info labels) (all []series) {
	add := func(metric string, l labels, value func(letter string) string) {
		var values []string
		for letter := range strings.SplitSeq(scrapes, "") {
			if v := value(letter); letter != "." && v != "" {
				values = append(values, v)
			} else {
				values = append(values, "stale")
			}
		}
		all = append(all, series{"pgflatline_finding_" + metric + l.String(), strings.Join(values, " ")})
	}
	for metric, value := range map[string]string{"pages_per_call": "800", "pages_per_work": "800", "pages_per_second": "4000", "calls_per_second": "5"} {
		add(metric, l, func(string) string { return value })
	}
	add("busy_cores", l, func(letter string) string {
		return map[bool]string{true: "0.75", false: "0.01"}[letter == strings.ToUpper(letter)]
	})
	for _, class := range []string{"empty", "one_row", "sparse"} {
		add("open", l.with("reason", class), func(letter string) string { return map[bool]string{true: "1"}[strings.EqualFold(letter, class[:1])] })
	}
	if info != nil {
		for name, value := range info {
			l = l.with(name, value)
		}
		add("info", l, func(string) string { return "1" })
	}
	return all
}

func times(n int, scrapes string) string { return strings.Repeat(scrapes, n) }

type wording struct{ alert, summary string }

var (
	empty  = wording{"PgflatlineEmptyPoll", "A repeated query touches many pages and mostly returns nothing."}
	oneRow = wording{"PgflatlineOneRowPoll", "A repeated query touches many pages to return one row."}
	sparse = wording{"PgflatlineSparsePoll", "A repeated query touches many pages for each row it returns."}
)

const (
	lastLines   = "For the evidence and the warnings, see the status page. Or on the exporter's machine, run:\npgflatline diagnose"
	advisedText = "Query: " + poll + "\nTable: public.outbox\nSent by: relay, mailer\nCause: No index.\nFix, unproved:\n" +
		"CREATE INDEX CONCURRENTLY o ON outbox (id) WHERE status <> 'done';\nANALYZE outbox;\nAdvice, unproved: Purge.\n" + lastLines + " --queryid=-42"
)

func (w wording) firing(l labels, severity, busyCores, text string) firingAlert {
	where, link := fmt.Sprintf("role %s, queryid %s", l["user"], l["queryid"]), dashboard("query", l)
	if l["queryid"] == "" {
		where, link = "fingerprint "+l["fingerprint"], dashboard("flat-line", l)
	}
	return firingAlert{l.with("severity", severity, "toplevel", "true"), withPage(w.alert, l, map[string]string{
		"summary": w.summary, "runbook_url": runbook(w.alert), "dashboard_url": link,
		"description": strings.TrimSpace(fmt.Sprintf("Database %s on %s, %s.\nBusy cores: %s\nPages per call: 800\n%s", l["datname"], l["instance"], where, busyCores, text)),
	})}
}

func TestEachPollAlertIsQuietThenFiresThenClears(t *testing.T) {
	for letter, c := range map[string]struct {
		wording
		busyCores  string
		severities []string
	}{
		"e": {empty, "0.01", []string{"warning"}}, "E": {empty, "0.75", []string{"warning", "critical"}},
		"o": {oneRow, "0.01", []string{"info"}}, "O": {oneRow, "0.75", []string{"info", "warning"}},
		"s": {sparse, "0.01", []string{"info"}}, "S": {sparse, "0.75", []string{"info", "warning"}},
	} {
		t.Run(letter, func(t *testing.T) {
			t.Parallel()
			var names []string
			var alerts []firingAlert
			for _, severity := range c.severities {
				names, alerts = append(names, c.alert+"/"+severity), append(alerts, c.firing(finding, severity, c.busyCores, advisedText))
			}
			evaluate(t, rules.DefaultOptions(), time.Minute, unitTest{
				Scrape: minute, Series: verdicts(finding, times(8, ".")+times(22, letter)+".", advised),
				Exprs:  []exprTest{firingAt(17*time.Minute, server), firingAt(18*time.Minute, server, names...), firingAt(35*time.Minute, server)},
				Alerts: []alertTest{{c.alert, 29 * minute, alerts}},
			})
		})
	}
}

func TestAQueuesPollIsAWarningInEveryClass(t *testing.T) {
	for letter, want := range map[string][]string{
		"o": {oneRow.alert + "/info", oneRow.alert + "/warning"},
		"S": {sparse.alert + "/info", sparse.alert + "/warning", sparse.alert + "/critical"},
	} {
		t.Run(letter, func(t *testing.T) {
			t.Parallel()
			other := finding.with("instance", "db2:10187")
			evaluate(t, rules.DefaultOptions(), time.Minute, unitTest{
				Scrape: minute,
				Series: slices.Concat(verdicts(finding, times(16, letter), nil), verdicts(other, times(16, "s"), nil),
					[]series{{"pgflatline_finding_polls_queue" + finding.String(), "1x15"}}),
				Exprs: []exprTest{firingAt(15*time.Minute, server, want...), firingAt(15*time.Minute, server.with("instance", other["instance"]), sparse.alert+"/info")},
			})
		})
	}
}

func TestEachPollAlertDescribesItsOwnFinding(t *testing.T) {
	const unknown = "Table: not known\nSent by: not known\nCause: not worked out\n" + lastLines
	test := unitTest{Scrape: minute, Alerts: []alertTest{{Name: empty.alert, At: 15 * minute}}}
	for _, c := range []struct {
		labels, info labels
		want         string
	}{
		{finding, advised, advisedText},
		{finding.with("instance", "db2:10187"), labels{"query": "DELETE FROM jobs"}, "Query: DELETE FROM jobs\n" + unknown},
		{finding.with("user", "o'\"}\\ %s\n`{{", "datname", "caf\u00e9\uFFFD"), labels{"query": "SELECT $1"}, "Query: SELECT $1\n" + unknown},
		{server.with("datname", "app", "fingerprint", finding["fingerprint"]), labels{"query": "SELECT pooled"}, "Query: SELECT pooled\n" + unknown},
		{finding.with("user", "without a text"), labels{}, "Query: not known\n" + unknown},
		{finding.with("user", "without an info series"), nil, ""},
	} {
		test.Series = append(test.Series, verdicts(c.labels, times(16, "e"), c.info)...)
		test.Alerts[0].Want = append(test.Alerts[0].Want, empty.firing(c.labels, "warning", "0.01", c.want))
	}
	partly := finding.with("user", "with cheap calls too")
	test.Series = slices.Concat(test.Series, verdicts(partly, times(16, "e"), nil), []series{{"pgflatline_finding_costly_calls_only" + partly.String(), "1x15"}})
	test.Alerts[0].Want = append(test.Alerts[0].Want, empty.firing(partly, "warning", "0.01", "Most calls are cheap: these figures are estimates for the costly ones."))
	// What the first said until a minute ago must not be shown.
	test.Series = append(test.Series, series{"pgflatline_finding_info" + finding.with("advice", "Outdated.").String(), "1x14 stale"})
	evaluate(t, rules.DefaultOptions(), time.Minute, test)
}

func TestAFailedScrapeKeepsTheFixInTheAlert(t *testing.T) {
	evaluate(t, rules.DefaultOptions(), time.Minute, unitTest{
		Scrape: minute, Series: verdicts(finding, times(15, "e")+".e", advised),
		Alerts: []alertTest{{empty.alert, 15 * minute, []firingAlert{empty.firing(finding, "warning", "0.01", advisedText)}}},
	})
}

func TestTheFlagsOfGenerateNarrowThePollAlerts(t *testing.T) {
	for name, c := range map[string]struct{ quiet, firing func(*rules.Options) }{
		"selector":         {func(o *rules.Options) { o.Selector = `datname!~"a.*"` }, func(o *rules.Options) { o.Selector = `region="north",user="relay"` }},
		"pages-per-work":   {func(o *rules.Options) { o.Thresholds.PagesPerWork = 801 }, func(o *rules.Options) { o.Thresholds.PagesPerWork = 800 }},
		"pages-per-second": {func(o *rules.Options) { o.Thresholds.PagesPerSecond = 4001 }, func(o *rules.Options) { o.Thresholds.PagesPerSecond = 4000 }},
		"busy-cores": {
			func(o *rules.Options) { o.Thresholds.PagesPerSecond, o.Thresholds.BusyCores = 4001, 0.06 },
			func(o *rules.Options) { o.Thresholds.PagesPerSecond, o.Thresholds.BusyCores = 4001, 0.04 },
		},
		"calls-per-minute": {func(o *rules.Options) { o.Thresholds.CallsPerMinute = 301 }, func(o *rules.Options) { o.Thresholds.CallsPerMinute = 300 }},
		"min-calls":        {func(o *rules.Options) { o.Thresholds.MinCalls = 1501 }, func(o *rules.Options) { o.Thresholds.MinCalls = 1500 }},
		"for":              {func(o *rules.Options) { o.For = 16 * time.Minute }, func(o *rules.Options) { o.For, o.Records = 15*time.Minute, false }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for i, set := range []func(*rules.Options){c.quiet, c.firing} {
				options := rules.DefaultOptions()
				set(&options)
				evaluate(t, options, time.Minute, unitTest{
					Scrape: minute, Series: verdicts(finding, times(16, "e"), nil),
					Exprs: []exprTest{firingAt(15*time.Minute, labels{}, slices.Repeat([]string{"PgflatlineEmptyPoll/warning"}, i)...)},
				})
			}
		})
	}
}
