package spans

import (
	"cmp"
	"encoding/hex"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A Ranking is the queries of one period, most total time first.
type Ranking struct {
	Period  time.Duration
	Queries []Query
	// Other is the calls of queries that are no longer tracked, and Total all calls.
	Other, Total Totals
	// MaxError is the most time that any one query can have in Other.
	MaxError float64
}

// A Query is the calls of one query from one service to one database. Times are in seconds.
type Query struct {
	Service, Database, System string
	// Fingerprint and Text are set only where System is PostgreSQL.
	Fingerprint sqltext.Fingerprint
	Text        string
	Totals
	Share, P50, P95, P99 float64
	// TraceID is that of the last sampled call.
	TraceID string
}

// Mean is the seconds per call.
func (t Totals) Mean() float64 {
	if t.Calls == 0 {
		return 0
	}
	return t.Seconds / t.Calls
}

// SinceStart ranks all calls.
func (r *Ranker) SinceStart() Ranking {
	ranking := Ranking{Period: r.options.Now().Sub(r.started)}
	r.locked(func() {
		for _, g := range r.table.groups {
			ranking.include(g, &g.lifetime)
		}
		ranking.Other, ranking.MaxError = r.table.other.lifetime.Totals, r.table.maxError()
	})
	return ranking.ordered()
}

// Recent ranks the calls of the last five to six minutes.
func (r *Ranker) Recent() Ranking {
	at := r.options.Now()
	now := slotAt(at)
	ranking := Ranking{Period: min(at.Sub(r.started), at.Sub(at.Truncate(slotLength))+(slotCount-1)*slotLength)}
	r.locked(func() {
		for _, g := range r.table.groups {
			var sum callStats[float64]
			for m := range g.recent(now) {
				merge(&sum, &m.callStats)
			}
			ranking.include(g, &sum)
		}
		ranking.Other = r.table.other.recentTotals(now)
		ranking.MaxError = min(r.table.maxError(), ranking.Other.Seconds)
	})
	return ranking.ordered()
}

func (r *Ranking) include(g *group, s *callStats[float64]) {
	if s.Calls == 0 {
		return
	}
	q := Query{
		Service: g.service, Database: g.database, System: g.system, Fingerprint: g.fingerprint, Text: g.query,
		Totals: s.Totals, P50: s.quantile(0.5), P95: s.quantile(0.95), P99: s.quantile(0.99),
	}
	if g.trace != ([16]byte{}) {
		q.TraceID = hex.EncodeToString(g.trace[:])
	}
	r.Queries = append(r.Queries, q)
}

func (r Ranking) ordered() Ranking {
	slices.SortFunc(r.Queries, func(a, b Query) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Service, b.Service),
			cmp.Compare(a.Database, b.Database), cmp.Compare(a.Fingerprint, b.Fingerprint))
	})
	r.Total = r.Other
	for _, q := range r.Queries {
		r.Total.Add(q.Totals)
	}
	for i := range r.Queries {
		if r.Total.Seconds > 0 {
			r.Queries[i].Share = r.Queries[i].Seconds / r.Total.Seconds
		}
	}
	return r
}
