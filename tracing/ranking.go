package tracing

import (
	"math"
	"time"

	"github.com/pgflatline/pgflatline/internal/spans"
)

// A Ranking is the database calls of one period.
type Ranking struct {
	// Period is how long the ranking covers.
	Period time.Duration
	// Queries has the most total time first.
	Queries []Query
	// OtherCalls and OtherTime belong to minor queries that were dropped to bound memory.
	OtherCalls int64
	OtherTime  time.Duration
	// MaxError is the most of OtherTime that can be any one query's. It is
	// at most a thousandth of all time since the start, unless tens of thousands of spans ended during one reading.
	MaxError time.Duration
}

// A Query is the calls of one query from one service to one database.
type Query struct {
	Service string
	// Database is empty if the spans do not say.
	Database string
	// System is "postgresql", or another system's name. All calls to another system are one Query, without text.
	System string
	// Fingerprint equals that of the same query in pgflatline_statement_info. BEGIN, COMMIT and the
	// other transaction commands are one Query, with the Fingerprint "transactions".
	Fingerprint string
	// Text has no literals or comments.
	Text string

	Calls, Errors int64
	// CallsWithRowCount is the calls whose span said how many rows there were, and EmptyResults those with none.
	CallsWithRowCount, EmptyResults int64
	Total, Mean                     time.Duration
	// Share is Total as a part, from 0 to 1, of all calls' time.
	Share float64
	// P50, P95 and P99 are within a quarter of the true percentiles.
	P50, P95, P99 time.Duration
	// TraceID is that of the last sampled call, or empty.
	TraceID string
}

// SinceStart ranks every call that the Processor has seen.
func (p *Processor) SinceStart() Ranking { return publish(p.ranker.SinceStart()) }

// Recent ranks the calls of the minute under way and the five before it.
func (p *Processor) Recent() Ranking { return publish(p.ranker.Recent()) }

func publish(from spans.Ranking) Ranking {
	ranking := Ranking{
		Period: from.Period, Queries: make([]Query, len(from.Queries)),
		OtherCalls: int64(from.Other.Calls), OtherTime: duration(from.Other.Seconds), MaxError: duration(from.MaxError),
	}
	for i, q := range from.Queries {
		ranking.Queries[i] = Query{
			Service: q.Service, Database: q.Database, System: q.System, Fingerprint: q.Label(), Text: q.Text,
			Calls: int64(q.Calls), Errors: int64(q.Errors), CallsWithRowCount: int64(q.WithRows), EmptyResults: int64(q.Empty),
			Total: duration(q.Seconds), Mean: duration(q.Mean()), Share: q.Share,
			P50: duration(q.P50), P95: duration(q.P95), P99: duration(q.P99), TraceID: q.TraceID,
		}
	}
	return ranking
}

func duration(seconds float64) time.Duration { return time.Duration(math.Round(seconds * 1e9)) }
