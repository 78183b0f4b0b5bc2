package live

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestPlanCallsAreThoseOfTheWindow(t *testing.T) {
	key := stats.StatementKey{QueryID: 1}
	at := func(generic, custom int64) *monitor.Snapshot {
		counters := stats.StatementCounters{Calls: generic + custom, GenericPlanCalls: generic, CustomPlanCalls: custom}
		return &monitor.Snapshot{Statements: &monitor.Statements{Exported: []monitor.Statement{{StatementKey: key, Counters: counters}}}}
	}
	for name, c := range map[string]struct {
		window  Window
		members []stats.StatementKey
		want    stats.PlanCalls
	}{
		"generic only earlier": {Window{at(50, 5), at(50, 25)}, []stats.StatementKey{key}, stats.PlanCalls{Custom: 20}},
		"reset":                {Window{at(50, 5), at(3, 5)}, []stats.StatementKey{key}, stats.PlanCalls{Generic: 3, Custom: 5}},
		"new":                  {Window{&monitor.Snapshot{}, at(3, 5)}, []stats.StatementKey{key}, stats.PlanCalls{Generic: 3, Custom: 5}},
		"an unknown member":    {Window{at(0, 5), at(0, 25)}, []stats.StatementKey{key, {QueryID: 2}}, stats.PlanCalls{}},
	} {
		if got := c.window.planCalls(monitor.Finding{Members: c.members}); got != c.want {
			t.Errorf("%s: %+v, want %+v", name, got, c.want)
		}
	}
}
