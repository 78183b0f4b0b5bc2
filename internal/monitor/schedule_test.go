package monitor

import (
	"testing"
	"time"
)

func TestAnotherScrapeIsExpected(t *testing.T) {
	for _, c := range []struct {
		secondsAgo []int
		want       bool
	}{
		{nil, false}, {[]int{80}, true}, {[]int{100}, false}, {[]int{45, 30}, false},
		{[]int{80, 65, 50, 35, 20}, true}, {[]int{120, 105, 90, 75, 60}, false},
		{[]int{171, 170, 111, 110, 51}, true}, // a pair of servers, a second apart
	} {
		var scrapes scrapeTimes
		now := time.Now()
		for i, ago := range c.secondsAgo {
			scrapes[len(scrapes)-len(c.secondsAgo)+i] = now.Add(-time.Duration(ago) * time.Second)
		}
		if got := scrapes.expected(now); got != c.want {
			t.Errorf("after scrapes %v seconds ago: %v", c.secondsAgo, got)
		}
	}
}
