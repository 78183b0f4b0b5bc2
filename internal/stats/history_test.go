package stats

import (
	"testing"
	"time"
)

func TestShortIntervalsAreNotMergedAcrossAGap(t *testing.T) {
	history, start := NewHistory(15*time.Minute), time.Unix(1e9, 0)
	for _, end := range []time.Duration{1, 2, 60, 61} {
		history.Add(start.Add(end*time.Second), Usage{Seconds: 1, Calls: 1})
	}
	points := history.Points()
	if len(points) != 2 || !points[0].Start().Equal(start) || points[1].Seconds != 2 || points[1].Follows(points[0]) {
		t.Errorf("%+v", points)
	}
}
