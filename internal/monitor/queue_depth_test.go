package monitor

import (
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
)

func TestAQueueIsLateOnlyWhileItsAgeIsFresh(t *testing.T) {
	t.Parallel()
	now, depths := time.Now(), map[QueueKey]DepthResult{}
	queues := []Queue{{State: detect.Stalled, MaxAge: time.Minute}, {State: detect.Draining, TakenPerSecond: 1}, {State: detect.Idle, MaxAge: time.Minute}}
	for i, key := range []QueueKey{{Table: 1}, {Table: 2}, {Table: 3}} {
		queues[i].QueueModel = &QueueModel{Key: key}
		depths[key] = DepthResult{Depth: &Depth{HasAge: true, OldestAge: time.Hour}, FreshUntil: now}
	}
	fresh := withDepths(queues, depths, Options{MeasureQueues: true}, now)
	if fresh[0].State != detect.Stalled || fresh[1].State != detect.Late || fresh[1].Key.Table != 3 || fresh[2].State != detect.Draining || queues[2].Depth != nil {
		t.Errorf("fresh: %+v", fresh)
	}
	if stale := withDepths(fresh, depths, Options{MeasureQueues: true}, now.Add(time.Second))[2]; stale.State != detect.Idle || stale.Depth != nil || stale.NotMeasured == "" {
		t.Errorf("stale: %+v", stale)
	}
	if got := withDepths(queues, nil, Options{}, now)[0].NotMeasured; !strings.Contains(got, "--queues.measure") {
		t.Errorf("without the flag: %q", got)
	}
}

func TestAQueueWithNothingDueIsNotStalled(t *testing.T) {
	now := time.Now()
	queues := []Queue{{QueueModel: &QueueModel{}, State: detect.Stalled, Stall: &Stall{Since: now.Add(-time.Hour)}}}
	for want, depth := range map[detect.QueueState]*Depth{
		detect.Idle: {At: now, HasAge: true}, detect.Stalled: {At: now, Rows: 5, HasAge: true, OldestAge: time.Hour},
	} {
		got := withDepths(queues, map[QueueKey]DepthResult{{}: {Depth: depth, FreshUntil: now}}, Options{MeasureQueues: true, StallAfter: time.Minute}, now)
		if got[0].State != want {
			t.Errorf("with %d rows due: %s", depth.Rows, got[0].State)
		}
	}
}
