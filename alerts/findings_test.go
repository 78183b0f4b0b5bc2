package alerts_test

import (
	"slices"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/rules"
)

var finding = server.with("datname", "app", "user", "relay", "fingerprint", "00000000000000ab")

// whileIll is a gauge that exists only in the ill phase.
func whileIll(metric string, l labels, value string) series {
	return series{"pgflatline_" + metric + l.String(), "_x10 " + value + "x14 stale " + value + "x13 stale"}
}

func spreadPoll(entries, accepted string) []series {
	return []series{
		whileIll("finding_pages_per_second", finding, "4000"), whileIll("finding_entries", finding, entries), whileIll("finding_accepted", finding, accepted),
		whileIll("finding_info", finding.with("class", "empty", "query", poll, "relname", "outbox"), "1"),
	}
}

func unexplainedReads(accepted string) []series {
	return []series{
		whileIll("finding_unexplained_pages_per_second", table, "4000"), whileIll("finding_unexplained_accepted", table, accepted),
		whileIll("finding_unexplained_info", table.with("reason", "cursor"), "1"),
	}
}

func TestWhatIsExemptOrAcceptedRaisesNoAlert(t *testing.T) {
	endToEnd, polls := phasedOutcomes["PgflatlineIndexReadEndToEnd"].series, counters(statement, steps(40, polling(0, 0)))
	member := series{"pgflatline_statement_info" + statement.with("kind", "select", "fingerprint", finding["fingerprint"]).String(), "1x40"}
	for name, c := range map[string]struct {
		input []series
		want  []string
	}{
		"an accepted statement, and its index": {input: slices.Concat(endToEnd, polls, []series{phased("pgflatline_statement_exempt", statement.with("reason", "accepted"), 1, 1)})},
		"an accepted finding of many entries":  {input: spreadPoll("300", "1")},
		"accepted reads, and their index":      {input: slices.Concat(endToEnd, unexplainedReads("1"))},
		"a finding of one entry":               {input: spreadPoll("1", "0")},
		"an entry that has its own alert":      {slices.Concat(spreadPoll("2", "0"), polls, []series{member}), []string{"PgflatlineEmptyPoll/warning"}},
	} {
		t.Run(name, func(t *testing.T) {
			evaluate(t, rules.DefaultOptions(), time.Minute, unitTest{Scrape: minute, Series: c.input, Exprs: []exprTest{firingAt(34*time.Minute, server, c.want...)}})
		})
	}
}
