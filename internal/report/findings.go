// Package report turns a view of a server, and the ranking of spans, into what
// the API, the status page and the commands show. It does no I/O. In its JSON,
// what is not known is left out, never zero.
package report

import (
	"slices"
	"strconv"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// maxRelations is how many of a finding's relations are listed. Its ratio covers them all.
const maxRelations = 10

// A Finding is a statement that meets the rule, or one that was asked about.
type Finding struct {
	Target      string       `json:"target,omitempty"`
	Database    string       `json:"datname"`
	User        string       `json:"user"`
	QueryID     string       `json:"queryid,omitempty"`
	Fingerprint string       `json:"fingerprint,omitempty"`
	Query       string       `json:"query,omitempty"`
	Class       detect.Class `json:"class,omitempty"`

	CallsPerSecond *float64 `json:"calls_per_second,omitempty"`
	RowsPerCall    *float64 `json:"rows_per_call,omitempty"`
	PagesPerCall   *float64 `json:"pages_per_call,omitempty"`
	PagesPerSecond *float64 `json:"pages_per_second,omitempty"`
	BusyCores      *float64 `json:"busy_cores,omitempty"`

	Relations []Relation `json:"relations,omitempty"`
	// RelationPagesPerSecond is the sum over all of its relations, which ExplainedRatio compares it with.
	RelationPagesPerSecond *float64 `json:"relation_pages_per_second,omitempty"`
	ExplainedRatio         *float64 `json:"explained_ratio,omitempty"`

	Services []string `json:"services,omitempty"`
	// SpanRank is its place among the queries by total span time, from 1.
	SpanRank int `json:"span_rank,omitempty"`
}

// A Relation is an index that a statement reads or, with no Index, a table's heap.
type Relation struct {
	Schema         string  `json:"schemaname"`
	Table          string  `json:"relname"`
	Index          string  `json:"indexrelname,omitempty"`
	PagesPerSecond float64 `json:"pages_per_second"`
	HitsPerSecond  float64 `json:"hits_per_second"`
	ReadsPerSecond float64 `json:"reads_per_second"`
}

// Findings describes a view's findings, costliest first.
func Findings(target string, view *monitor.View, queries []Query) []Finding {
	findings := []Finding{}
	for _, statement := range view.Findings() {
		finding := Describe(statement, queries)
		finding.Target = target
		findings = append(findings, finding)
	}
	return findings
}

// Describe gives a statement's cost, its relations, and the services that queries say send it.
func Describe(s monitor.Statement, queries []Query) Finding {
	w := s.Window
	f := Finding{
		Database: sqltext.Printable(s.DatabaseName), User: sqltext.Printable(s.RoleName), QueryID: strconv.FormatInt(s.QueryID, 10),
		Fingerprint: s.Text.Fingerprint.Label(), Query: s.Text.Redacted, Class: s.Class,
		CallsPerSecond: quotient(w.Calls, w.Seconds), RowsPerCall: quotient(w.Rows, w.Calls), PagesPerCall: quotient(w.Pages(), w.Calls),
		PagesPerSecond: quotient(w.Pages(), w.Seconds), BusyCores: quotient(w.ExecSeconds, w.Seconds),
	}
	for _, load := range s.Relations[:min(len(s.Relations), maxRelations)] {
		f.Relations = append(f.Relations, RelationOf(load))
	}
	if ratio, known := detect.ExplainedRatio(w, s.RelationsWork); known {
		f.ExplainedRatio, f.RelationPagesPerSecond = &ratio, new(s.RelationsWork.PagesPerSecond())
	}
	at := slices.IndexFunc(queries, func(q Query) bool { return q.Fingerprint == f.Fingerprint && q.Database == f.Database })
	if at >= 0 && f.Fingerprint != "" && queries[at].Spans != nil {
		f.Services, f.SpanRank = queries[at].Services, queries[at].Spans.Rank
	}
	return f
}

// RelationOf describes the work on one relation.
func RelationOf(load monitor.RelationLoad) Relation {
	return Relation{
		Schema: sqltext.Printable(load.Schema), Table: sqltext.Printable(load.Table), Index: sqltext.Printable(load.Index),
		PagesPerSecond: load.Work.PagesPerSecond(), HitsPerSecond: load.Work.PerSecond(load.Work.BlocksHit),
		ReadsPerSecond: load.Work.PerSecond(load.Work.BlocksRead),
	}
}

// quotient is nil where there is nothing to divide by.
func quotient(amount, per float64) *float64 {
	if per <= 0 {
		return nil
	}
	return new(amount / per)
}
