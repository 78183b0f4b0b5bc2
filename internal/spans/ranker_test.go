package spans

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"pgregory.net/rapid"
)

// A rig is a Ranker on a clock that the test moves.
type rig struct {
	*Ranker
	now time.Time
}

func newRig(limit int) *rig {
	r := &rig{now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	r.Ranker = New(Options{Limit: limit, QueryText: true, Now: func() time.Time { return r.now }})
	return r
}

func (r *rig) via(scope, database, table string, d time.Duration) {
	r.Add(&Span{Scope: scope, Attributes: Attributes{text: "SELECT FROM " + table, database: database}, Start: 1, End: 1 + int64(d), Weight: 1}, r.now)
}

func (r *rig) call(table string, d time.Duration) { r.via("library", "db", table, d) }

func find(ranking Ranking, table string) Query {
	if at := slices.IndexFunc(ranking.Queries, func(q Query) bool { return q.Text == "SELECT FROM "+table }); at >= 0 {
		return ranking.Queries[at]
	}
	return Query{}
}

func TestTheStatedErrorHolds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	popular := rand.NewZipf(random, 1.1, 20, 30_000)
	r, truth, total := newRig(DefaultLimit), map[string]float64{}, 0.0
	for range 60_000 {
		table, d := fmt.Sprint("t", popular.Uint64()), time.Duration(1+random.IntN(1000))*time.Microsecond
		r.call(table, d)
		truth[table], total = truth[table]+d.Seconds(), total+d.Seconds()
	}
	ranking := r.SinceStart()
	if ranking.Other.Calls == 0 || ranking.Total.Calls != 60_000 || math.Abs(ranking.Total.Seconds-total) > 1e-6 || ranking.MaxError > total/guaranteed {
		t.Fatalf("total %+v of %v, other %+v, error %v", ranking.Total, total, ranking.Other, ranking.MaxError)
	}
	for _, q := range ranking.Queries {
		truth[strings.TrimPrefix(q.Text, "SELECT FROM ")] -= q.Seconds
	}
	for table, missing := range truth {
		if missing < -1e-9 || missing > ranking.MaxError+1e-9 {
			t.Errorf("%s is short by %v; the stated error is %v", table, missing, ranking.MaxError)
		}
	}
}

func TestALateQuerySurfacesBehindGiantsAndThroughChurn(t *testing.T) {
	r := newRig(DefaultLimit)
	for n := range 3000 {
		r.call(fmt.Sprint("giant", n), time.Hour)
	}
	r.now = r.now.Add(time.Hour)
	for n := range 10_000 {
		r.call(fmt.Sprint("once", n), time.Millisecond)
		if n%10 == 0 {
			r.call("late", time.Millisecond)
		}
	}
	if top := r.Recent().Queries[0]; top.Text != "SELECT FROM late" || top.Calls < 900 || len(r.table.groups) > r.table.capacity {
		t.Errorf("the top recent query is %+v, of %d", top, len(r.table.groups))
	}
}

func TestRecentForgetsAndSinceStartDoesNot(t *testing.T) {
	r := newRig(DefaultLimit)
	r.Add(&Span{Attributes: Attributes{text: "SELECT FROM tomorrow"}, Weight: 1}, r.now.Add(24*time.Hour))
	for range 20 {
		r.call("poll", time.Second)
		r.now = r.now.Add(time.Minute)
	}
	r.now = r.now.Add(-30 * time.Second)
	if recent := r.Recent(); recent.Total.Calls != 6 || recent.Period != 330*time.Second || r.SinceStart().Total.Calls != 21 {
		t.Errorf("recent %+v, since start %+v", recent, r.SinceStart().Total)
	}
	r.now = r.now.Add(6 * time.Minute)
	if recent := r.Recent(); len(recent.Queries) != 0 {
		t.Errorf("%+v", recent)
	}
}

func TestPercentilesAreWithinAQuarter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		durations := rapid.SliceOfN(rapid.Int64Range(2000, int64(time.Minute)), 1, 200).Draw(t, "nanoseconds")
		r := newRig(1)
		for _, d := range durations {
			r.call("t", time.Duration(d))
		}
		slices.Sort(durations)
		for _, q := range []Query{r.Recent().Queries[0], r.SinceStart().Queries[0]} {
			for rank, got := range map[float64]float64{0.5: q.P50, 0.95: q.P95, 0.99: q.P99} {
				if want := float64(durations[int(math.Ceil(rank*float64(len(durations))))-1]) / 1e9; math.Abs(got-want) > want*0.2501 {
					t.Fatalf("p%v = %v, want %v", rank*100, got, want)
				}
			}
		}
	})
}

func TestStackedLibrariesCountOnceInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		calls := rapid.IntRange(1, 30).Draw(t, "calls")
		outerDatabase := rapid.SampledFrom([]string{"", "db"}).Draw(t, "the outer library's database")
		r := newRig(DefaultLimit)
		for _, outer := range rapid.Permutation(slices.Repeat([]bool{true, false}, calls)).Draw(t, "order") {
			if outer {
				r.via("outer", outerDatabase, "t", time.Millisecond)
			} else {
				r.via("inner", "db", "t", time.Millisecond)
			}
		}
		if got := r.SinceStart().Total.Calls; got != float64(calls) {
			t.Fatalf("%v calls, want %d", got, calls)
		}
	})
}

func TestDifferentDatabasesAndAReplacedLibraryAreNotMistakenForStacking(t *testing.T) {
	r := newRig(DefaultLimit)
	for range 10 {
		r.via("one", "a", "t", 1)
		r.via("two", "b", "t", 1)
		r.via("one", "a", "u", 1)
		r.via("one", "", "u", 1)
	}
	r.locked(func() {}) // as a scrape would: shards drain in no order of time
	r.now = r.now.Add(2 * time.Minute)
	r.via("successor", "a", "t", 1)
	if got := r.SinceStart().Total.Calls; got != 41 {
		t.Errorf("%v calls, want 41", got)
	}
}

func gatherCalls(t *testing.T, r *Ranker) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(r)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	calls := map[string]float64{}
	for _, series := range families[0].Metric {
		calls[series.Label[1].GetValue()] = series.Counter.GetValue()
	}
	return calls
}

func TestCountersNeverStepBackAndAddUp(t *testing.T) {
	const limit = 5
	random := rand.New(rand.NewPCG(2, 2))
	r, highest, sent := newRig(limit), map[string]float64{}, 0.0
	for round := range 30 {
		// Favourites come and go, and are evicted in between.
		for n := range 1500 {
			r.call(fmt.Sprint("favourite", round%3*10+random.IntN(10)), time.Microsecond)
			r.call(fmt.Sprint("once", round, "_", n), time.Duration(1+random.IntN(100*(round+1)))*time.Microsecond/20)
			sent += 2
		}
		calls := gatherCalls(t, r.Ranker)
		if len(calls) != limit+1 {
			t.Fatalf("%d series", len(calls))
		}
		for fingerprint, value := range calls {
			if value < highest[fingerprint] {
				t.Fatalf("%s fell from %v to %v", fingerprint, highest[fingerprint], value)
			}
			highest[fingerprint] = value
		}
		r.now = r.now.Add(4 * time.Minute)
	}
	for _, value := range highest {
		sent -= value
	}
	if sent != 0 || len(highest) < 3*limit {
		t.Errorf("%v calls are in no series; %d series in all", sent, len(highest))
	}
}

func TestNoCallIsLostAmongGoroutines(t *testing.T) {
	r := newRig(DefaultLimit)
	var all sync.WaitGroup
	for worker := range 8 {
		all.Go(func() {
			for n := range 2000 {
				r.call("shared", time.Millisecond)
				r.call(fmt.Sprint("t", worker, "_", n%600), time.Microsecond)
				if n%500 == 0 {
					r.Recent()
				}
			}
		})
	}
	all.Wait()
	if ranking := r.SinceStart(); ranking.Total.Calls != 32_000 || find(ranking, "shared").Calls != 16_000 {
		t.Errorf("%+v in all, %+v shared", ranking.Total, find(ranking, "shared"))
	}
}

func TestAddDoesNotWaitForAReading(t *testing.T) {
	r := newRig(DefaultLimit)
	r.call("known", time.Millisecond)
	// If Add took the lock, this would never return.
	r.locked(func() {
		for range 1000 {
			r.call("known", time.Millisecond)
			r.call("new", time.Millisecond)
		}
	})
	if ranking := r.SinceStart(); find(ranking, "known").Calls != 1001 || find(ranking, "new").Calls != 1000 || ranking.MaxError != 0 {
		t.Errorf("%+v", ranking)
	}
	r.locked(func() {
		for range 2 * maxEvents {
			r.call("known", time.Millisecond)
		}
	})
	ranking := r.SinceStart()
	if ranking.Total.Calls != 2001+2*maxEvents || ranking.Other.Calls < maxEvents || ranking.MaxError != ranking.Other.Seconds {
		t.Errorf("past the bound: total %+v, other %+v, error %v", ranking.Total, ranking.Other, ranking.MaxError)
	}
}
