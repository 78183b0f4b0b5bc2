package detect

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// Whatever the scrapes' lengths, a queue stalls once a row has waited for the whole time with no poll, and never before.
func TestAQueueStallsOnlyAfterTheWholeTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const after = time.Minute
		var tracker StallTracker
		now, waited := time.Unix(1e9, 0), time.Duration(0)
		tracker.Restart(now)
		for step, polled := range append([]bool{true, true}, rapid.SliceOf(rapid.Bool()).Draw(t, "polled")...) {
			length := time.Duration(rapid.IntRange(1, 7).Draw(t, "tens of seconds")) * 10 * time.Second
			i := QueueInterval{Seconds: length.Seconds(), Flow: stats.Flow{Inserted: 10}, WALRecords: 10, Polls: []PollWork{{Claims: true}}}
			if now, waited = now.Add(length), waited+length; polled {
				i.Polls[0].Usage, i.Flow.Updated, waited = stats.Usage{Calls: 5, Rows: 10}, 10, 0
			}
			tracker.Observe(now, i, true)
			if reason, _ := tracker.Judge(StallEvidence{Now: now, After: after}); (reason != "") != (waited >= after) {
				t.Fatalf("step %d: %q after %s", step, reason, waited)
			}
		}
	})
}

func TestRowsThatAreCountedLateAreNoStall(t *testing.T) {
	var tracker StallTracker
	now := time.Unix(1e9, 0)
	taken := QueueInterval{Flow: stats.Flow{Inserted: 10}, Polls: []PollWork{{FollowsRows: true, Usage: stats.Usage{Calls: 5, Rows: 10}}}}
	empty := QueueInterval{WALRecords: 100, Polls: []PollWork{{FollowsRows: true, Usage: stats.Usage{Calls: 5}}}}
	late := empty
	late.Flow.Inserted = 3
	for _, i := range slices.Concat([]QueueInterval{taken, taken, late}, slices.Repeat([]QueueInterval{empty}, 10)) {
		now, i.Seconds = now.Add(15*time.Second), 15
		tracker.Observe(now, i, false)
		if reason, _ := tracker.Judge(StallEvidence{Now: now, After: time.Minute}); reason != "" {
			t.Fatal(reason)
		}
	}
}

func TestEveryNameIsKeptBeforeAnyIsRepeated(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names, limit := rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "c", "d"})).Draw(t, "names"), rapid.IntRange(4, 8).Draw(t, "limit")
		kept := KeepWorst(names, limit)
		if len(kept) != min(limit, len(names)) || !slices.IsSorted(kept) {
			t.Fatalf("kept %v", kept)
		}
		for _, name := range names {
			if !slices.Contains(kept, slices.Index(names, name)) {
				t.Fatalf("the worst %s is not in %v", name, kept)
			}
		}
	})
}
