package alerts_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/rules"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Thanos and vmalert add their external labels to what they record, so that it has more labels than what is scraped.
func TestTheRecordedSeriesUnderARulerWithALabelOfItsOwn(t *testing.T) {
	reader, writer := statement, statement.with("queryid", "1")
	input := slices.Concat(
		counters(reader, steps(20, stats.Usage{Calls: 300, Rows: 60, BlocksHit: 239400, BlocksRead: 600, ExecSeconds: 6})),
		counters(writer, steps(20, stats.Usage{Calls: 60, Rows: 600, WALRecords: 1200})),
		[]series{
			counting("index_blocks_hit", index, 5400, 5400), counting("index_blocks_read", index, 600, 600),
			counting("index_scans", index, 60, 60), counting("index_tuples_read", index, 120, 120),
			counting("table_rows_inserted", table, 60, 60), counting("table_rows_updated", table, 120, 120),
		})
	test := unitTest{Scrape: minute, Series: input}
	for l, want := range map[*labels]map[string]float64{
		&reader: {
			"statement:pgflatline_calls:rate5m": 5, "statement:pgflatline_rows:rate5m": 1,
			"statement:pgflatline_pages:rate5m": 4000, "statement:pgflatline_exec_seconds:rate5m": 0.1,
			"statement:pgflatline_rows_per_call:ratio_rate5m": 0.2, "statement:pgflatline_pages_per_call:ratio_rate5m": 800,
		},
		&writer: {"statement:pgflatline_wal_records:rate5m": 20},
		&index: {
			"index:pgflatline_blocks_hit:rate5m": 90, "index:pgflatline_blocks_read:rate5m": 10, "index:pgflatline_pages:rate5m": 100, "index:pgflatline_blocks_hit:ratio_rate5m": 0.9,
			"index:pgflatline_scans:rate5m": 1, "index:pgflatline_pages_per_scan:ratio_rate5m": 100, "index:pgflatline_tuples_read:rate5m": 2,
		},
		&table: {"table:pgflatline_rows_written:rate5m": 3},
	} {
		for record, value := range want {
			expr := fmt.Sprintf("count(abs(%s%s - %v) < 1e-6)", record, l.with("ruler", "thanos"), value)
			test.Exprs = append(test.Exprs, exprTest{expr, 15 * minute, []sample{{"{}", 1}}})
		}
	}
	labelled := regexp.MustCompile(`( +)- record: .*\n`).ReplaceAll(generate(t, rules.DefaultOptions()), []byte("$0$1  labels: {ruler: thanos}\n"))
	evaluateFile(t, labelled, time.Minute, test)
}

func TestTheManualsFourLinesFindTheEmptyPollsThatTheExporterWould(t *testing.T) {
	manual, _ := os.ReadFile("../docs/alerts.md")
	lines := regexp.MustCompile("```promql\n((?:.+\n){4})```").FindSubmatch(manual)
	if lines == nil {
		t.Fatal("docs/alerts.md has no four lines of PromQL")
	}
	random, thresholds := rand.New(rand.NewPCG(1, 2)), detect.DefaultThresholds()
	pick := func(values ...float64) float64 { return values[random.IntN(len(values))] }
	// Between scrapes, Prometheus 2 and 3 agree on which samples a range holds.
	found := exprTest{Expr: "group by (queryid) (" + string(lines[1]) + ")", At: model.Duration(10*time.Minute + 30*time.Second)}
	test := unitTest{Scrape: minute}
	const statements = 300
	for i := range statements {
		calls, kind := pick(0, 2, 60, 3000), []sqltext.Kind{sqltext.Select, sqltext.Select, sqltext.Update, sqltext.Insert, sqltext.Utility, sqltext.Unknown}[i%6]
		pages := pick(60*thresholds.PagesPerSecond, calls*thresholds.PagesPerWork, 1e6) * pick(0.99, 1.01)
		aMinute := stats.Usage{Seconds: 60, Calls: calls, Rows: calls * pick(0, 0.49, 0.51, 3), BlocksHit: pages * 0.75, BlocksRead: pages / 4}
		l := statement.with("queryid", strconv.Itoa(i))
		test.Series = append(append(test.Series, counters(l, steps(12, aMinute))...), info(l, string(kind), "", "1x12"))
		if class, _ := thresholds.Judge(kind, aMinute.Scaled(5)); class == detect.Empty {
			found.Want = append(found.Want, sample{labels{"queryid": l["queryid"]}.String(), 1})
		}
	}
	if len(found.Want) < 20 || len(found.Want) > statements/2 {
		t.Fatalf("%d of the statements are empty polls", len(found.Want))
	}
	test.Exprs = []exprTest{found}
	evaluateFile(t, []byte("groups: []"), time.Minute, test)
}
