package stats

import "testing"

func TestOnlyAPredecessorsCountersAreTakenOffAStep(t *testing.T) {
	index := func(scans, hits int64) IndexBlocks {
		return IndexBlocks{Scans: scans, Blocks: Blocks{Hit: hits}}
	}
	for name, c := range map[string]struct {
		before, now, want IndexBlocks
		left              int
	}{
		"the larger copy":            {index(5, 20), index(1010, 4040), index(1005, 4020), 2},
		"the smaller copy":           {index(5, 20), index(110, 440), index(105, 420), 2},
		"a total that passes slowly": {index(990, 3960), index(1010, 4040), index(990, 3960), 3},
		"a few long scans":           {index(5, 20), index(50, 9000), index(5, 20), 3},
	} {
		t.Run(name, func(t *testing.T) {
			shared := Predecessors{index(100, 400), index(0, 0), index(1000, 4000)}
			own := shared
			got, copied := own.TakeCopy(c.before, c.now)
			if got != c.want || copied != (c.want != c.before) || len(own) != c.left || shared[0].Scans != 100 || shared[2].Scans != 1000 {
				t.Errorf("got %+v, %v; left %+v of %+v", got, copied, own, shared)
			}
		})
	}
}
