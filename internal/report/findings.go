// Package report turns a snapshot of a server, and the ranking of spans, into what
// the API, the status page and the commands show. It does no I/O. In its JSON,
// what is not known is left out, never zero.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// MaxRelations is how many of a finding's relations are listed. Its ratio covers them all.
const MaxRelations = 10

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

	// Entries counts the entries of pg_stat_statements that are judged together.
	Entries int `json:"entries,omitempty"`
	// Pooled is set if they differ in role or schema, so that User does not identify the finding.
	Pooled bool `json:"-"`
	// CostlyCallsOnly is set if the figures are estimates for the few calls that have most of the entry's pages.
	CostlyCallsOnly bool `json:"costly_calls_only,omitempty"`
	// EarlierPagesPerCall is set if it was cheap earlier, and ChangedAt if the change was seen.
	EarlierPagesPerCall *float64  `json:"earlier_pages_per_call,omitempty"`
	ChangedAt           time.Time `json:"changed_at,omitzero"`
	// BeganWith is set if a change to an index made it costly.
	BeganWith *Beginning `json:"began_with,omitempty"`
	Acceptance

	// Relations have the work of all their readers. MoreRelations counts those that are not listed.
	Relations     []Relation `json:"relations,omitempty"`
	MoreRelations int        `json:"more_relations,omitempty"`
	// RelationPagesPerSecond is the sum over all of its relations, which ExplainedRatio compares it with.
	RelationPagesPerSecond *float64 `json:"relation_pages_per_second,omitempty"`
	ExplainedRatio         *float64 `json:"explained_ratio,omitempty"`

	// Clients are the application names that were seen to send it. Services come from spans.
	Clients  []string `json:"clients,omitempty"`
	Services []string `json:"services,omitempty"`
	// SpanRank is its place among the queries by total span time, from 1.
	SpanRank int `json:"span_rank,omitempty"`

	// Table is the one that the causes are about, with its schema. InnerQuery reads it from inside a function or a view.
	Table      string `json:"table,omitempty"`
	InnerQuery string `json:"inner_query,omitempty"`
	// Schemas is set if a table of that name is read in several. AmbiguousWith are schemas whose table could be the one instead.
	Schemas       []string `json:"schemas,omitempty"`
	AmbiguousWith []string `json:"ambiguous_with,omitempty"`
	// OtherText is set if Query does not name Table, and may be another statement's text.
	OtherText bool `json:"text_may_be_another_statements,omitempty"`
	// OtherReaders are listed when the numbers do not agree.
	OtherReaders []Reader `json:"other_readers,omitempty"`
	Causes       []Cause  `json:"causes,omitempty"`
	Fix          *Fix     `json:"fix,omitempty"`
	Upkeep       []string `json:"upkeep,omitempty"`
	// Notes say what could not be done, and what would allow it.
	Notes []string `json:"notes,omitempty"`

	// The rest comes only from a running exporter. History is oldest first.
	LastFound time.Time `json:"last_found,omitzero"`
	History   []Moment  `json:"history,omitempty"`
	// AdvisedAt is when the causes and the fix were worked out. Until then, AdvicePending is set if they will be.
	AdvisedAt     time.Time `json:"advised_at,omitzero"`
	AdvicePending bool      `json:"advice_pending,omitempty"`
	// Command diagnoses the finding, on the exporter's machine. CommandNeedsPassword is set if it needs $PGPASSWORD too.
	Command              string `json:"command,omitempty"`
	CommandNeedsPassword bool   `json:"command_needs_password,omitempty"`
	// EndedBy and Before are set once it has cleared, and BusyCoresSaved if it was fixed.
	EndedBy        detect.Ending `json:"ended_by,omitempty"`
	Before         *Before       `json:"before,omitempty"`
	BusyCoresSaved *float64      `json:"busy_cores_saved,omitempty"`
}

// A Relation is an index that a statement reads or, with no Index, a table's heap.
type Relation struct {
	Schema string `json:"schemaname"`
	Table  string `json:"relname"`
	Index  string `json:"indexrelname,omitempty"`
	// Rates is nil, and PagesPerCall is set, for a statement that was run once.
	*Rates
	PagesPerCall float64 `json:"pages_per_call,omitempty"`
}

// Rates are a relation's pages: all of them, those found in cache and those read in.
type Rates struct {
	PagesPerSecond float64 `json:"pages_per_second"`
	HitsPerSecond  float64 `json:"hits_per_second"`
	ReadsPerSecond float64 `json:"reads_per_second"`
}

// Describe gives a finding's cost, its relations, and the services that queries say send it.
func Describe(target string, s monitor.Finding, queries []Query) Finding {
	w := s.Window
	f := Finding{
		Target: target, Database: sqltext.Printable(s.DatabaseName), User: sqltext.Printable(s.RoleName), QueryID: strconv.FormatInt(s.QueryID, 10),
		Fingerprint: s.Fingerprint.Label(), Query: s.Text.Redacted, Class: s.Class, Pooled: s.Pooled, Clients: s.AllClients(),
		CallsPerSecond: quotient(w.Calls, w.Seconds), RowsPerCall: quotient(w.Rows, w.Calls), PagesPerCall: quotient(w.Pages(), w.Calls),
		PagesPerSecond: quotient(w.Pages(), w.Seconds), BusyCores: quotient(w.ExecSeconds, w.Seconds),
	}
	f.setSource(s)
	if s.Advice != nil {
		f.setAdvice(s.Advice.Advice)
		f.AdvisedAt = s.Advice.At
	}
	if s.Class != "" {
		// The same text may poll another schema's table, which this entry must not accept.
		var table string
		if s.Entries == 1 && len(s.Source.Schemas) == 1 && len(s.Source.Rivals) == 0 {
			table = s.Source.Schemas[0] + "." + s.Source.Table
		} else if f.Fingerprint == "" {
			table = s.Source.Table
		}
		f.Acceptance = acceptanceOf(s.Acceptance, target, s.DatabaseName, f.Fingerprint, table, w.PagesPerSecond())
	}
	for _, load := range s.Relations[:min(len(s.Relations), MaxRelations)] {
		f.Relations = append(f.Relations, RelationOf(load))
	}
	f.MoreRelations = len(s.Relations) - len(f.Relations)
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
		Rates: &Rates{load.Work.PagesPerSecond(), load.Work.PerSecond(load.Work.BlocksHit), load.Work.PerSecond(load.Work.BlocksRead)},
	}
}

// relationsRead lists the relations that one run of a statement read, busiest first.
func relationsRead(catalog *stats.Catalog, accesses map[stats.OID]stats.Access) (read []Relation) {
	add := func(table *stats.Relation, oid stats.OID, index string) {
		if pages := accesses[oid].Pages; pages > 0 {
			read = append(read, Relation{
				Schema: sqltext.Printable(table.Name.Schema), Table: sqltext.Printable(table.Name.Name), Index: sqltext.Printable(index), PagesPerCall: pages,
			})
		}
	}
	for _, table := range catalog.Relations {
		add(table, table.OID, "")
		for _, index := range table.Indexes {
			add(table, index.OID, index.Name)
		}
	}
	slices.SortStableFunc(read, func(a, b Relation) int { return cmp.Compare(b.PagesPerCall, a.PagesPerCall) })
	return read[:min(len(read), MaxRelations)]
}

// quotient is nil where there is nothing to divide by.
func quotient(amount, per float64) *float64 {
	if per <= 0 {
		return nil
	}
	return new(amount / per)
}

// Title names the relation for a reader.
func (r Relation) Title() string {
	if r.Index != "" {
		return "index " + r.Index + " on " + r.Schema + "." + r.Table
	}
	return "table " + r.Schema + "." + r.Table
}

// Agreement compares the statement's pages with its relations', in words. It is empty if the ratio is not known.
func (f Finding) Agreement() string {
	if f.ExplainedRatio == nil {
		return ""
	}
	verdict := "They agree."
	switch {
	case !detect.Covers(*f.ExplainedRatio, 1):
		verdict = "Something else reads these relations too."
	case !detect.Covers(1, *f.ExplainedRatio):
		verdict = "The statement also reads other relations, or the counters lag; try a longer window."
	case len(f.AmbiguousWith) > 0:
		verdict = "Another table of that name would fit as well."
	}
	return fmt.Sprintf("%s per call × %s per second = %s, against %s in its tables' and indexes' counters: a ratio of %.2f. %s",
		human.Count(*f.PagesPerCall, "page"), human.Count(*f.CallsPerSecond, "call"), human.Count(*f.PagesPerSecond, "page")+" per second",
		human.Number(*f.RelationPagesPerSecond), *f.ExplainedRatio, verdict)
}
