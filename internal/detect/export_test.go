package detect

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// fleet drives a tracker of statements numbered from 0, exporting limit of them.
type fleet struct {
	tracker stats.DeltaTracker[int, int]
	totals  []stats.Usage
	limit   int
	seconds int
}

// scrape adds work, reads it all, and reports how many entries became exported and what was omitted.
func (f *fleet) scrape(add func(id int) stats.Usage, tier func(id int) int) (joined int, omitted stats.Usage) {
	f.seconds += 15
	f.tracker.Begin(time.Unix(int64(f.seconds), 0), true)
	var candidates []ExportCandidate[int]
	for id := range f.totals {
		f.totals[id] = f.totals[id].Add(add(id))
		entry := f.tracker.Observe(id, f.totals[id], 0)
		candidates = append(candidates, ExportCandidate[int]{Entry: entry, Tier: tier(id), Load: LoadOf(entry.Recent), Order: float64(id)})
	}
	fit := Rank(candidates, f.limit, 0)
	for _, c := range candidates[:fit] {
		if !c.Exported {
			joined++
		}
	}
	return joined, MarkExported(candidates, fit)
}

func noTier(int) int { return 0 }

func TestRecentWorkBeatsAnyLifetimeTotal(t *testing.T) {
	f := &fleet{totals: make([]stats.Usage, 50), limit: 5}
	f.scrape(func(id int) stats.Usage { return work(float64(id)*1e6, float64(id)*1e12) }, noTier)
	f.scrape(func(id int) stats.Usage {
		if id == 0 {
			return work(1, 1)
		}
		return stats.Usage{}
	}, noTier)
	if !f.tracker.Get(0).Exported {
		t.Error("the only active entry is not exported")
	}
}

func TestATierBeatsAnyLoad(t *testing.T) {
	f := &fleet{totals: make([]stats.Usage, 50), limit: 5}
	busy := func(id int) stats.Usage { return work(1, float64(id)*1e9) }
	for range 10 {
		f.scrape(busy, noTier)
	}
	f.scrape(busy, func(id int) int { return max(1-id, 0) })
	if !f.tracker.Get(0).Exported {
		t.Error("the only suspect is not exported")
	}
}

func TestNoisyEqualLoadsDoNotChurn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	f := &fleet{totals: make([]stats.Usage, 2000), limit: 100}
	noise := func(int) stats.Usage {
		if random.IntN(10) > 0 {
			return stats.Usage{}
		}
		return work(1, float64(1+random.IntN(20)))
	}
	for range 5 {
		f.scrape(noise, noTier)
	}
	churn := 0
	for range 200 {
		joined, _ := f.scrape(noise, noTier)
		churn += joined
	}
	if churn > 20 {
		t.Errorf("%d entries joined in 200 scrapes of a steady workload", churn)
	}
}

func TestExportedAndOmittedWorkAddUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := &fleet{totals: make([]stats.Usage, rapid.IntRange(1, 20).Draw(t, "entries")), limit: rapid.IntRange(0, 10).Draw(t, "limit")}
		f.scrape(func(int) stats.Usage { return stats.Usage{} }, noTier)
		for range 5 {
			pages := rapid.SliceOfN(rapid.IntRange(0, 1000), len(f.totals), len(f.totals)).Draw(t, "pages")
			wasExported := map[int]bool{}
			for id := range f.totals {
				wasExported[id] = f.tracker.Get(id).Exported
			}
			_, omitted := f.scrape(func(id int) stats.Usage { return work(0, float64(pages[id])) }, noTier)
			unaccounted, exported := -omitted.Pages(), 0
			for id, n := range pages {
				if f.tracker.Get(id).Exported {
					exported++
				}
				if !wasExported[id] || !f.tracker.Get(id).Exported {
					unaccounted += float64(n)
				}
			}
			want := len(f.totals)
			if f.limit > 0 {
				want = min(want, f.limit)
			}
			if unaccounted != 0 || exported != want {
				t.Fatalf("%v pages unaccounted for; %d exported, want %d", unaccounted, exported, want)
			}
		}
	})
}

func work(calls, pages float64) stats.Usage { return stats.Usage{Calls: calls, BlocksHit: pages} }

func TestTheBestAreThoseOfAFullSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		orders := rapid.SliceOfN(rapid.IntRange(0, 20), 0, 200).Draw(t, "orders")
		n := rapid.IntRange(0, len(orders)).Draw(t, "n")
		candidates := make([]ExportCandidate[int], len(orders))
		for i, order := range orders {
			candidates[i] = ExportCandidate[int]{Entry: &stats.Entry[int]{}, Order: float64(order)}
		}
		sortBest(candidates, n)

		got := make([]int, len(orders))
		for i, c := range candidates {
			got[i] = int(c.Order)
		}
		slices.Sort(got[n:])
		slices.Reverse(got[n:])
		slices.Sort(orders)
		slices.Reverse(orders)
		if !slices.Equal(got, orders) {
			t.Fatalf("got %v, want %v", got, orders)
		}
	})
}
