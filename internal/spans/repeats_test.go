package spans

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

// A drain after every span leaves nothing to repeat, and must give the same figures.
func TestRepeatsCountAsSingleCallsDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		single, repeated := newRig(DefaultLimit), newRig(DefaultLimit)
		repeated.shards = repeated.shards[:1] // keeps the spans in order
		for range rapid.IntRange(1, 12).Draw(t, "runs") {
			s := Span{
				Scope: rapid.SampledFrom([]string{"inner", "outer"}).Draw(t, "scope"), Failed: rapid.IntRange(0, 5).Draw(t, "failed") == 5,
				Start: 1, Weight: float64(rapid.IntRange(1, 2).Draw(t, "weight")),
				Attributes: Attributes{
					text: rapid.SampledFrom([]string{"SELECT a", "SELECT b"}).Draw(t, "text"), hasRows: rapid.Bool().Draw(t, "has rows"),
					database: rapid.SampledFrom([]string{"db", ""}).Draw(t, "database"), server: server{host: rapid.SampledFrom([]string{"", "h"}).Draw(t, "host")},
				},
			}
			for n := range rapid.Int64Range(1, 6).Draw(t, "calls") {
				s.End, s.rows, s.Trace[0] = 1+1e6<<n, n%2, byte(n)
				repeated.Add(&s, repeated.now)
				single.Add(&s, single.now)
				single.locked(func() {})
			}
			single.now = single.now.Add(rapid.SampledFrom([]time.Duration{0, 0, 0, time.Minute}).Draw(t, "pause"))
			repeated.now = single.now
		}
		figures := func(r *rig) map[string]any {
			all := map[string]any{}
			for period, ranking := range map[string]Ranking{"recent ": r.Recent(), "all ": r.SinceStart()} {
				for _, q := range ranking.Queries {
					all[period+q.Database+q.Text] = []any{q.Totals, q.P50, q.P99, q.TraceID, ranking.Last(30, q)}
				}
			}
			for _, s := range r.table.counters.export(r.table.groups, slotAt(r.now)) {
				all["series "+s.database+s.query+s.address] = s.Totals
			}
			return all
		}
		if diff := cmp.Diff(figures(single), figures(repeated), cmpopts.EquateApprox(1e-5, 0)); diff != "" {
			t.Fatal(diff)
		}
	})
}
