package alerts_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// panelQuery returns a committed panel's query, as Grafana would send it for the last hour.
func panelQuery(t *testing.T, dashboard, title string, target int, instance string) string {
	t.Helper()
	var d struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	content, _ := os.ReadFile("../dashboards/pgflatline-" + dashboard + ".json")
	_ = json.Unmarshal(content, &d)
	for _, panel := range d.Panels {
		if panel.Title == title {
			return strings.NewReplacer("$__range", "1h", "$instance", instance, "$datname", ".*").Replace(panel.Targets[target].Expr)
		}
	}
	t.Fatalf("%s has no panel %q", dashboard, title)
	return ""
}

func TestTheDashboardSaysAllClearOnlyIfItSeesEveryServer(t *testing.T) {
	const allClear, cannotSee, found = 0, 2, 3
	other := server.with("instance", "db2")
	for name, c := range map[string]struct {
		second []series
		want   float64
	}{
		"both are well":             {scraped(other, "1x60"), allClear},
		"one was replaced":          {slices.Concat(scraped(other, "1x30 stale"), scraped(server.with("instance", "db3"), "_x28 1x32")), allClear},
		"one has vanished":          {scraped(other, "1x30 stale"), cannotSee},
		"one failed its scrape":     {scraped(other, "1x49 stale"), cannotSee},
		"one has never answered":    {[]series{{"up" + other.String(), "0x60"}}, cannotSee},
		"one is of an older kind":   {[]series{{"pgflatline_up" + other.String(), "1x60"}}, cannotSee},
		"one has a failing source":  {append(scraped(other, "1x60"), series{"pgflatline_source_success" + other.with("source", "relations").String(), "0x60"}), cannotSee},
		"one has found a flat line": {[]series{{"pgflatline_up" + other.String(), "1x60"}, {"pgflatline_verdict" + other.String(), "3x60"}}, found},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			verdict := func(instance string, want float64) exprTest {
				return exprTest{panelQuery(t, "flat-line", "Is anything wrong?", 0, instance), 50 * minute, []sample{{"{}", want}}}
			}
			evaluateFile(t, []byte("groups: []"), time.Minute, unitTest{
				Scrape: minute, Series: slices.Concat(scraped(server, "1x60"), c.second),
				Exprs: []exprTest{verdict(".*", c.want), verdict(server["instance"], allClear), verdict("no such server", cannotSee)},
			})
		})
	}
}

func TestTheDashboardCountsQueuesThatNeedAttention(t *testing.T) {
	input := []series{{"pgflatline_omitted_queues" + server.String(), "0x20"}}
	for name, c := range map[string]struct{ state, accepted string }{
		"stalled": {"1x9 3x10", "0x20"}, "late": {"0x9 2x10", "0x20"}, "draining": {"1x20", "0x20"}, "accepted": {"3x20", "1x20"},
	} {
		l := table.with("relname", name).String()
		input = append(input, series{"pgflatline_queue_state" + l, c.state}, series{"pgflatline_queue_accepted" + l, c.accepted})
	}
	count := func(instance string) string { return panelQuery(t, "flat-line", "Stalled or late queues", 0, instance) }
	evaluateFile(t, []byte("groups: []"), time.Minute, unitTest{Scrape: minute, Series: input, Exprs: []exprTest{
		{count(".*"), 5 * minute, []sample{{"{}", 0}}}, {count(".*"), 15 * minute, []sample{{"{}", 2}}}, {count("no such server"), 15 * minute, nil},
	}})
}

func TestSpanPanelsFollowTheChosenServer(t *testing.T) {
	var input []series
	for instance, address := range map[string]string{"a": "a:5432", "a-again": "a:5432", "b": "b:5432"} {
		input = append(input, series{"pgflatline_address_info" + labels{"instance": instance, "server_address": address}.String(), "1x20"})
	}
	for service, address := range map[string]string{"to-a": "a:5432", "to-b": "b:5432", "to-a-pooler": "pooler:6432", "silent": ""} {
		l := labels{"instance": "receiver", "service": service, "fingerprint": "ab", "server_address": address}
		input = append(input, series{"pgflatline_span_duration_seconds_total" + l.String(), "0+60x20"}, series{"pgflatline_span_calls_total" + l.String(), "0+60x20"})
	}
	services := func(instance string, want ...string) exprTest {
		test := exprTest{Expr: "group by (service) (" + panelQuery(t, "traces", "Span time by service", 0, instance) + ")", At: 15 * minute}
		for _, service := range append(want, "to-a-pooler", "silent") {
			test.Want = append(test.Want, sample{labels{"service": service}.String(), 1})
		}
		return test
	}
	evaluateFile(t, []byte("groups: []"), time.Minute, unitTest{
		Scrape: minute, Series: input, Exprs: []exprTest{services(".*", "to-a", "to-b"), services("a", "to-a"), services("b", "to-b")},
	})
}
