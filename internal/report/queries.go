package report

import (
	"cmp"
	"math"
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
	// IsFinding keeps the transaction commands from ranking above it.
	IsFinding bool `json:"-"`
}

// SpanFigures cover the ranking's recent window, but for Rank, SecondsPerSecond and
// MeanSeconds. Those are compared with the server's figures, and cover PeriodSeconds as they do.
type SpanFigures struct {
	PeriodSeconds    float64  `json:"period_seconds"`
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
	transactions     bool
}

// transactionsKey is that of all transaction commands, to any database.
var transactionsKey = queryKey{transactions: true}

func serverKey(database string, text monitor.Text) queryKey {
	if text.Kind == sqltext.Utility && (spans.IsTransaction(text.Redacted) || spans.IsUsualTransaction(text.Fingerprint)) {
		return transactionsKey
	}
	return queryKey{database: sqltext.Printable(database), fingerprint: text.Fingerprint}
}

// A joinedQuery is a query whose spans and pg_stat_statements entries are still being added up.
type joinedQuery struct {
	Query
	// rates is the server's work in one second, and total all that it has counted.
	rates, total stats.Usage
	// period is the seconds that the rates cover: of several entries, those of the one with the most time, periodCores.
	period, periodCores float64
	onServer            bool
	traced              []spans.Query
}

type join struct {
	queries []*joinedQuery
	byKey   map[queryKey]*joinedQuery
}

func (j *join) joinedQuery(key queryKey, text string) *joinedQuery {
	if j.byKey[key] == nil {
		j.byKey[key] = &joinedQuery{Query: Query{Database: key.database, System: key.system, Fingerprint: key.fingerprint.Label(), Query: text}}
		if key.transactions {
			j.byKey[key].Fingerprint, j.byKey[key].Query.Query = spans.TransactionsLabel, spans.TransactionsText
		}
		j.queries = append(j.queries, j.byKey[key])
	}
	return j.byKey[key]
}

// Queries joins a server's statements to the recent spans, most time first. snapshot is nil without
// a server, and ranking without a receiver. Spans do not say which server they went to.
func Queries(target string, snapshot *monitor.Snapshot, ranking *spans.Ranking) []Query {
	j := join{byKey: map[queryKey]*joinedQuery{}}
	var all stats.Usage
	// A query that only spans know has the server's window, or with no server, all that the spans cover.
	usualPeriod := math.Inf(1)
	// A span that names no database goes to the one where its query is called most.
	busiest := map[sqltext.Fingerprint]*joinedQuery{}
	if snapshot != nil && snapshot.Statements != nil {
		for _, load := range snapshot.Statements.Busy {
			p := j.joinedQuery(serverKey(load.DatabaseName, load.Text), load.Text.Redacted)
			rates := load.Recent.Scaled(load.Recent.PerSecond(1))
			p.onServer, p.rates, p.total, all = true, p.rates.Add(rates), p.total.Add(load.Total), all.Add(rates)
			if load.Recent.Seconds > 0 && rates.ExecSeconds >= p.periodCores {
				p.period, p.periodCores = load.Recent.Seconds, rates.ExecSeconds
			}
			if best := busiest[load.Text.Fingerprint]; best == nil || p.rates.Calls > best.rates.Calls {
				busiest[load.Text.Fingerprint] = p
			}
		}
		usualPeriod = cmp.Or(snapshot.Statements.Window.Seconds(), usualPeriod)
		j.markFindings(snapshot)
	}
	if ranking != nil {
		for _, q := range ranking.Queries {
			key := queryKey{database: q.Database, fingerprint: q.Fingerprint}
			switch called := busiest[q.Fingerprint]; {
			case q.Transactions:
				key = transactionsKey
			case q.System != spans.PostgreSQL:
				key.system = q.System
			case called != nil && q.Database == "":
				key.database = called.Database
			}
			p := j.joinedQuery(key, q.Text)
			p.traced = append(p.traced, q)
		}
	}

	queries := []Query{}
	for _, p := range j.queries {
		if p.rates.Calls > 0 || len(p.traced) > 0 {
			p.Target, p.period = target, cmp.Or(p.period, usualPeriod)
			queries = append(queries, p.finish(all, ranking))
		}
	}
	return ordered(queries)
}

func (j *join) markFindings(snapshot *monitor.Snapshot) {
	mark := func(s monitor.Statement) {
		if p := j.byKey[serverKey(s.DatabaseName, s.Text)]; p != nil {
			p.IsFinding = true
		}
	}
	for _, f := range snapshot.Found {
		mark(f.Statement)
	}
	// A finding's other entries may name other schemas.
	for _, s := range snapshot.Statements.Exported {
		if s.Class != "" {
			mark(s)
		}
	}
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

	var sum, inPeriod spans.Totals
	q.Spans = &SpanFigures{PeriodSeconds: ranking.Covered(p.period), P95Seconds: p.traced[0].P95, TraceID: p.traced[0].TraceID}
	for _, traced := range p.traced {
		sum.Add(traced.Totals)
		inPeriod.Add(ranking.Last(p.period, traced))
		q.Spans.Share += traced.Share
		if traced.Service != "" && !slices.Contains(q.Services, traced.Service) {
			q.Services = append(q.Services, traced.Service)
		}
	}
	q.Spans.Calls, q.Spans.Errors, q.Spans.TotalSeconds, q.Spans.MeanSeconds = sum.Calls, sum.Errors, sum.Seconds, cmp.Or(inPeriod.Mean(), sum.Mean())
	q.Spans.SecondsPerSecond = inPeriod.Seconds / max(q.Spans.PeriodSeconds, 1)
	if sum.WithRows > 0 {
		q.Spans.EmptyResults = &sum.Empty
	}
	if q.Server != nil && q.Server.MeanSeconds != nil && inPeriod.Calls > 0 {
		q.GapSecondsPerCall = new(inPeriod.Mean() - *q.Server.MeanSeconds)
	}
	return q
}
