package stats

import "testing"

func TestUsageSub(t *testing.T) {
	before := Usage{Calls: 10, BlocksHit: 100, BlocksRead: 5}
	for name, c := range map[string]struct{ now, want Usage }{
		"growth":                        {Usage{Calls: 12, BlocksHit: 130, BlocksRead: 6}, Usage{Calls: 2, BlocksHit: 30, BlocksRead: 1}},
		"one fall resets every counter": {Usage{Calls: 2, BlocksHit: 500}, Usage{Calls: 2, BlocksHit: 500}},
		"a read that became a hit":      {Usage{Calls: 10, BlocksHit: 102, BlocksRead: 4}, Usage{BlocksHit: 2}},
	} {
		if got := c.now.Sub(before); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
	if allocations := testing.AllocsPerRun(10, func() { before = before.Sub(Usage{}) }); allocations > 0 {
		t.Errorf("%v allocations for each counter of each scrape", allocations)
	}
}

func TestAccessSub(t *testing.T) {
	before := Access{Scans: 10, Pages: 100, Written: 7}
	for name, c := range map[string]struct{ now, want Access }{
		"growth":                        {Access{Scans: 12, Pages: 130, Written: 8}, Access{Scans: 2, Pages: 30, Written: 1}},
		"one fall resets every counter": {Access{Scans: 2, Pages: 500}, Access{Scans: 2, Pages: 500}},
		"a replaced TOAST table":        {Access{Scans: 11, Pages: 90, Written: 7}, Access{Scans: 1}},
	} {
		if got := c.now.Sub(before); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
