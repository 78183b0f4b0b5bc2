package testenv

import "testing"

func TestMetricsAreFoundByLabel(t *testing.T) {
	metrics := ParseMetrics(t, `# TYPE calls_total counter
calls_total{user="a",query="say \"hi\""} 3
calls_total{user="b"} 0
# TYPE wait_seconds histogram
wait_seconds_bucket{le="+Inf"} 2
wait_seconds_sum 0.5
wait_seconds_count 2
`)
	if all, calls := metrics.Len(), len(metrics.Find("calls_total")); all != 5 || calls != 2 {
		t.Errorf("%d series, %d of them calls; want 5 and 2", all, calls)
	}
	for _, test := range []struct {
		name   string
		labels []string
		value  float64
		found  bool
	}{
		{"calls_total", []string{"user", "a", "query", `say "hi"`}, 3, true},
		{"calls_total", []string{"user", "b"}, 0, true},
		{"calls_total", []string{"user", "b", "query", `say "hi"`}, 0, false},
		{"wait_seconds_sum", nil, 0.5, true},
		{"absent", nil, 0, false},
	} {
		if value, found := metrics.Value(test.name, test.labels...); value != test.value || found != test.found {
			t.Errorf("got %v, %v for %+v", value, found, test)
		}
	}
}
