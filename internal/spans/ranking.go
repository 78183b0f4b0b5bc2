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
	// inTick is how much of the tick under way has passed.
	inTick time.Duration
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
	// Transactions is set for all transaction commands together, which have no Fingerprint.
	Transactions bool
	timeline     *timeline
}

// Mean is the seconds per call.
func (t Totals) Mean() float64 {
	if t.Calls == 0 {
		return 0
	}
	return t.Seconds / t.Calls
}

// Label is the fingerprint as it is published, or empty if there is none.
func (q Query) Label() string {
	if q.Transactions {
		return TransactionsLabel
	}
	return q.Fingerprint.Label()
}

// SinceStart ranks all calls.
func (r *Ranker) SinceStart() Ranking {
	ranking := Ranking{Period: r.options.Now().Sub(r.started)}
	r.locked(func() {
		ranking.Queries = r.table.rows(func(into *row, g *group) { merge(&into.callStats, &g.lifetime) })
		ranking.Other, ranking.MaxError = r.table.other.lifetime.Totals, r.table.maxError()
	})
	return ranking.ordered()
}

// Recent ranks the calls of the last five to six minutes.
func (r *Ranker) Recent() Ranking {
	at := r.options.Now()
	now := slotAt(at)
	ranking := Ranking{
		Period: min(at.Sub(r.started), at.Sub(at.Truncate(slotLength))+(slotCount-1)*slotLength),
		inTick: at.Sub(at.Truncate(tickLength)),
	}
	r.locked(func() {
		ranking.Queries = r.table.rows(func(into *row, g *group) {
			for m := range g.recent(now) {
				merge(&into.callStats, &m.callStats)
				into.timeline = into.timeline.with(m, tickAt(at))
			}
		})
		ranking.Other = r.table.other.recentTotals(now)
		ranking.MaxError = min(r.table.maxError(), ranking.Other.Seconds)
	})
	return ranking.ordered()
}

// A row is a Query that is being added up.
type row struct {
	callStats[float64]
	timeline *timeline
	// latest is the group with the last sampled call.
	latest *group
}

// rows has a Query for each group with calls, but only one for the transaction commands of a service to a database.
func (t *table) rows(include func(into *row, g *group)) (queries []Query) {
	transactions := map[groupKey]*row{}
	var single row
	for key, g := range t.groups {
		if !g.transaction {
			single = row{latest: g}
			include(&single, g)
			queries = single.appendTo(queries)
			continue
		}
		key.fingerprint = 0
		if transactions[key] == nil {
			transactions[key] = &row{latest: g}
		}
		if g.traceEnd > transactions[key].latest.traceEnd {
			transactions[key].latest = g
		}
		include(transactions[key], g)
	}
	for _, merged := range transactions {
		queries = merged.appendTo(queries)
	}
	return queries
}

func (r *row) appendTo(queries []Query) []Query {
	if r.Calls == 0 {
		return queries
	}
	g := r.latest
	q := Query{
		Service: g.service, Database: g.database, System: g.system, Fingerprint: g.fingerprint, Text: g.query,
		Totals: r.Totals, P50: r.quantile(0.5), P95: r.quantile(0.95), P99: r.quantile(0.99), timeline: r.timeline,
	}
	if g.transaction {
		q.Transactions, q.Fingerprint, q.Text = true, 0, TransactionsText
	}
	if g.trace != ([16]byte{}) {
		q.TraceID = hex.EncodeToString(g.trace[:])
	}
	return append(queries, q)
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
