package detect

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestCountersDescribe(t *testing.T) {
	usage := func(calls, pages float64) stats.Usage {
		return stats.Usage{Seconds: 10, Calls: calls, BlocksHit: pages}
	}
	for name, c := range map[string]struct {
		tablePages float64
		others     []stats.Usage
		want       bool
	}{
		"alone":                        {10_000, nil, true},
		"beside a vacuum":              {22_000, nil, true},
		"beside many look-ups":         {90_000, []stats.Usage{usage(20_000, 80_000)}, true},
		"beside a scan of other table": {10_000, []stats.Usage{usage(10, 80_000)}, true},
		"beside another long scan":     {20_000, []stats.Usage{usage(10, 10_000)}, false},
		"beside reads of nobody's":     {50_000, nil, false},
		"with its pages elsewhere":     {1000, nil, false},
	} {
		if got := DefaultThresholds().CountersDescribe(usage(10, 10_000), usage(0, c.tablePages), c.others); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
