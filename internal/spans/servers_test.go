package spans

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
)

func TestCountersAreSplitByServerUpToALimit(t *testing.T) {
	r := newRig(DefaultLimit)
	call := func(host string, port int64) {
		span := Span{Attributes: Attributes{text: "SELECT FROM jobs"}, Start: 1, End: 2, Weight: 1}
		span.SetText(KeyOf("server.address"), host)
		span.SetNumber(KeyOf("server.port"), port)
		r.Add(&span, r.now)
		r.locked(func() {}) // or the shards decide which servers come first
	}
	call("DB1", 0)
	call("db1", 5432)
	call("db1", 6432)
	call("::1", 5432)
	want := map[string]float64{"db1:5432": 2, "db1:6432": 1, "[::1]:5432": 1, "": 100 - (maxServers - 4)}
	for n := range 100 {
		if call(fmt.Sprint("pod", n), 1); n < maxServers-4 {
			want[fmt.Sprint("pod", n, ":1")] = 1
		}
	}
	expectCallsByServer(t, r, want)
}

func TestStackedLibrariesCountUnderTheServerThatOneOfThemNames(t *testing.T) {
	for _, outerDatabase := range []string{"", "db"} {
		r := newRig(DefaultLimit)
		for _, inner := range []bool{false, true, false, false, true, true, true, false} {
			span := Span{Scope: "outer", Attributes: Attributes{text: "SELECT FROM jobs", database: outerDatabase}, Start: 1, End: 2, Weight: 1}
			if inner {
				span.Scope, span.database = "inner", "db"
				span.SetText(KeyOf("server.address"), "db1")
			}
			r.Add(&span, r.now)
			r.locked(func() {})
		}
		expectCallsByServer(t, r, map[string]float64{"db1:5432": 4, "": 0})
	}
}

func expectCallsByServer(t *testing.T, r *rig, want map[string]float64) {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(r.Ranker)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]float64{}
	for _, series := range families[0].Metric {
		for _, label := range series.Label {
			if label.GetName() == "server_address" {
				got[label.GetValue()] += series.Counter.GetValue()
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
}
