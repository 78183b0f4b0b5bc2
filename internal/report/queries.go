package report

import (
	"cmp"
	"slices"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/spans"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// busyShare is the share of the server's time, or of its pages, at which a query with no span is worth tracing.
const busyShare = 0.01

// minCalls keeps a one-off statement from being called busy.
const minCalls = 10

// A Query joins what clients' spans and the server say about one query in one database.
type Query struct {
	Target   string `json:"target,omitempty"`
	Database string `json:"datname,omitempty"`
	// System is set for calls to something other than PostgreSQL.
	System      string         `json:"system,omitempty"`
	Fingerprint string         `json:"fingerprint,omitempty"`
	Query       string         `json:"query,omitempty"`
	Services    []string       `json:"services,omitempty"`
	Spans       *SpanFigures   `json:"spans,omitempty"`
	Server      *ServerFigures `json:"server,omitempty"`
	// GapSecondsPerCall is the mean span less the mean execution: the network, a pooler, planning and the client.
	GapSecondsPerCall *float64 `json:"gap_seconds_per_call,omitempty"`
	// Untraced marks a query that is busy on the server and has no span, when spans are being received.
	Untraced bool `json:"untraced,omitempty"`
}

// SpanFigures cover the ranking's recent window.
type SpanFigures struct {
	Rank             int      `json:"rank"`
	Calls            float64  `json:"calls"`
	Errors           float64  `json:"errors"`
	EmptyResults     *float64 `json:"empty_results,omitempty"`
	TotalSeconds     float64  `json:"total_seconds"`
	SecondsPerSecond float64  `json:"seconds_per_second"`
	Share            float64  `json:"share"`
	MeanSeconds      float64  `json:"mean_seconds"`
	// P95Seconds and TraceID are those of the service with the most time.
	P95Seconds float64 `json:"p95_seconds"`
	TraceID    string  `json:"trace_id,omitempty"`
}

// ServerFigures add up every entry with the fingerprint. The rates are of the last minutes.
type ServerFigures struct {
	CallsTotal     float64  `json:"calls_total"`
	CallsPerSecond float64  `json:"calls_per_second"`
	BusyCores      float64  `json:"busy_cores"`
	PagesPerSecond float64  `json:"pages_per_second"`
	MeanSeconds    *float64 `json:"mean_seconds,omitempty"`
	RowsPerCall    *float64 `json:"rows_per_call,omitempty"`
	PagesPerCall   *float64 `json:"pages_per_call,omitempty"`
}

type queryKey struct {
	database, system string
	fingerprint      sqltext.Fingerprint
}

// A joinedQuery is a query whose spans and pg_stat_statements entries are still being added up.
type joinedQuery struct {
	Query
	// rates is the server's work in one second, and total all that it has counted.
	rates, total stats.Usage
	onServer     bool
	traced       []spans.Query
}

type join struct {
	queries []*joinedQuery
	byKey   map[queryKey]*joinedQuery
}

func (j *join) joinedQuery(key queryKey, text string) *joinedQuery {
	if j.byKey[key] == nil {
		j.byKey[key] = &joinedQuery{Query: Query{Database: key.database, System: key.system, Fingerprint: key.fingerprint.Label(), Query: text}}
		j.queries = append(j.queries, j.byKey[key])
	}
	return j.byKey[key]
}

// Queries joins a server's statements to the recent spans, most time first. snapshot is nil without
// a server, and ranking without a receiver. Spans do not say which server they went to.
func Queries(target string, snapshot *monitor.Snapshot, ranking *spans.Ranking) []Query {
	j := join{byKey: map[queryKey]*joinedQuery{}}
	var all stats.Usage
	// A span that names no database goes to the one where its query is called most.
	busiest := map[sqltext.Fingerprint]*joinedQuery{}
	if snapshot != nil && snapshot.Statements != nil {
		for _, load := range snapshot.Statements.Busy {
			p := j.joinedQuery(queryKey{database: sqltext.Printable(load.DatabaseName), fingerprint: load.Text.Fingerprint}, load.Text.Redacted)
			rates := load.Recent.Scaled(load.Recent.PerSecond(1))
			p.onServer, p.rates, p.total, all = true, p.rates.Add(rates), p.total.Add(load.Total), all.Add(rates)
			if best := busiest[load.Text.Fingerprint]; best == nil || p.rates.Calls > best.rates.Calls {
				busiest[load.Text.Fingerprint] = p
			}
		}
	}
	if ranking != nil {
		for _, q := range ranking.Queries {
			key := queryKey{database: q.Database, fingerprint: q.Fingerprint}
			if q.System != spans.PostgreSQL {
				key.system = q.System
			} else if p := busiest[q.Fingerprint]; p != nil && q.Database == "" {
				key.database = p.Database
			}
			p := j.joinedQuery(key, q.Text)
			p.traced = append(p.traced, q)
		}
	}

	queries := []Query{}
	for _, p := range j.queries {
		if p.rates.Calls > 0 || len(p.traced) > 0 {
			p.Target = target
			queries = append(queries, p.finish(all, ranking))
		}
	}
	return ordered(queries)
}

func (p *joinedQuery) finish(all stats.Usage, ranking *spans.Ranking) Query {
	q := p.Query
	if p.onServer {
		perCall := p.rates
		if perCall.Calls == 0 {
			perCall = p.total
		}
		q.Server = &ServerFigures{
			CallsTotal: p.total.Calls, CallsPerSecond: p.rates.Calls, BusyCores: p.rates.ExecSeconds, PagesPerSecond: p.rates.Pages(),
			MeanSeconds: quotient(perCall.ExecSeconds, perCall.Calls), RowsPerCall: quotient(perCall.Rows, perCall.Calls),
			PagesPerCall: quotient(perCall.Pages(), perCall.Calls),
		}
	}
	if len(p.traced) == 0 {
		q.Untraced = ranking != nil && p.total.Calls >= minCalls &&
			(p.rates.ExecSeconds > busyShare*all.ExecSeconds || p.rates.Pages() > busyShare*all.Pages())
		return q
	}

	var sum spans.Totals
	q.Spans = &SpanFigures{P95Seconds: p.traced[0].P95, TraceID: p.traced[0].TraceID}
	for _, traced := range p.traced {
		sum.Add(traced.Totals)
		q.Spans.Share += traced.Share
		if traced.Service != "" && !slices.Contains(q.Services, traced.Service) {
			q.Services = append(q.Services, traced.Service)
		}
	}
	q.Spans.Calls, q.Spans.Errors, q.Spans.TotalSeconds, q.Spans.MeanSeconds = sum.Calls, sum.Errors, sum.Seconds, sum.Mean()
	q.Spans.SecondsPerSecond = sum.Seconds / max(ranking.Period.Seconds(), 1)
	if sum.WithRows > 0 {
		q.Spans.EmptyResults = &sum.Empty
	}
	if q.Server != nil && q.Server.MeanSeconds != nil {
		q.GapSecondsPerCall = new(sum.Mean() - *q.Server.MeanSeconds)
	}
	return q
}

func spanTime(q Query) float64 {
	if q.Spans == nil {
		return -1
	}
	return q.Spans.SecondsPerSecond
}

// ordered numbers the traced queries by span time, and then sorts them all.
func ordered(queries []Query) []Query {
	slices.SortStableFunc(queries, func(a, b Query) int { return cmp.Compare(spanTime(b), spanTime(a)) })
	for i := 0; i < len(queries) && queries[i].Spans != nil; i++ {
		queries[i].Spans.Rank = i + 1
	}
	SortQueries(queries)
	return queries
}

// SortQueries puts the most time first, be it the spans' or the server's.
func SortQueries(queries []Query) {
	time := func(q Query) float64 {
		if q.Server == nil {
			return spanTime(q)
		}
		return max(spanTime(q), q.Server.BusyCores)
	}
	slices.SortStableFunc(queries, func(a, b Query) int { return cmp.Compare(time(b), time(a)) })
}
