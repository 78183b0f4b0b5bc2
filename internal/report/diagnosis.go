package report

import (
	"slices"
	"strconv"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/explain"
	"github.com/pgflatline/pgflatline/internal/live"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Diagnosis is the output of diagnose or explain.
type Diagnosis struct {
	Findings []Finding `json:"findings"`
	// Unexplained is heavy reading that no statement accounts for.
	Unexplained []Unexplained           `json:"unexplained_reads,omitempty"`
	Blind       []detect.BlindCondition `json:"blind,omitempty"`
	Warnings    []string                `json:"warnings,omitempty"`
	// Accepted and AcceptedReads need no attention.
	Accepted      []Finding     `json:"accepted,omitempty"`
	AcceptedReads []Unexplained `json:"accepted_unexplained_reads,omitempty"`
	// Exempt statements meet the rule, and are healthy all the same.
	Exempt []Exempt `json:"exempt,omitempty"`
	// Queues are those that are stalled or late, accepted or not.
	Queues []Queue `json:"queues,omitempty"`
	// DeadRows and OldestSnapshot are given with or without a finding.
	DeadRows       []DeadRows      `json:"dead_rows,omitempty"`
	OldestSnapshot *SnapshotHolder `json:"oldest_snapshot,omitempty"`
	// WindowSeconds is set by diagnose, and Explained by explain.
	WindowSeconds float64    `json:"window_seconds,omitempty"`
	Explained     *Explained `json:"explained,omitempty"`
}

// Explained is the one run of a statement from a file.
type Explained struct {
	Pages    float64 `json:"pages"`
	MaxPages float64 `json:"max_pages"`
	Rows     float64 `json:"rows"`
	Seconds  float64 `json:"seconds"`
	OnCopy   bool    `json:"on_copy"`
}

// DeadRows are those of a table that is polled.
type DeadRows struct {
	Database string `json:"datname"`
	Schema   string `json:"schemaname"`
	Table    string `json:"relname"`
	Dead     int64  `json:"dead_rows"`
	Live     int64  `json:"live_rows"`
}

// A SnapshotHolder keeps vacuum from removing dead rows.
type SnapshotHolder struct {
	Kind stats.XminHolderKind `json:"kind"`
	// PID is a backend's or a standby's. Name is a slot's or a prepared transaction's.
	PID          int     `json:"pid,omitempty"`
	Name         string  `json:"name,omitempty"`
	Database     string  `json:"datname,omitempty"`
	User         string  `json:"user,omitempty"`
	Application  string  `json:"application_name,omitempty"`
	Seconds      float64 `json:"age_seconds,omitempty"`
	Transactions int64   `json:"age_transactions"`
	Advice       string  `json:"advice"`

	who string
}

func holderOf(h stats.XminHolder, in *stats.Instance) *SnapshotHolder {
	who, release := advise.DescribeHolder(h, in.Roles)
	holder := &SnapshotHolder{
		Kind: h.Kind, Name: sqltext.Printable(h.Name), Database: sqltext.Printable(in.Databases[h.Database].Name), User: sqltext.Printable(in.Roles[h.Role]),
		Application: sqltext.Printable(h.Application), Seconds: h.Seconds, Transactions: h.Transactions, Advice: "To release it, " + release, who: who,
	}
	if h.Kind == stats.HolderBackend || h.Kind == stats.HolderStandby {
		holder.PID, _ = strconv.Atoi(h.Name)
		holder.Name = ""
	}
	return holder
}

// NeedsAttention reports whether anything was found.
func (d *Diagnosis) NeedsAttention() bool {
	return len(d.Findings)+len(d.Unexplained) > 0 || slices.ContainsFunc(d.Queues, Queue.NeedsAttention)
}

// maxReaders is how many of a table's other statements are named.
const maxReaders = 3

// Watched describes what diagnose saw. queries, which may be nil, give the span ranks and the services.
func Watched(target string, r *live.Result, queries []Query) *Diagnosis {
	d := &Diagnosis{Findings: []Finding{}, Blind: r.Last.Blind, Warnings: printable(r.Warnings), WindowSeconds: r.Seconds()}
	d.Unexplained, d.AcceptedReads = unexplained(target, r.Unexplained, r.Last.Commands)
	d.Queues, d.Exempt = QueuesBehind(Queues(target, r.Last)), Exempted(target, r.Last)
	for _, accepted := range r.Accepted {
		d.Accepted = append(d.Accepted, Describe(target, accepted, nil))
	}
	for _, found := range r.Findings {
		f := Describe(target, found.Finding, queries)
		if f.ExplainedRatio != nil && !detect.Covers(*f.ExplainedRatio, 1) {
			for _, other := range found.Others[:min(len(found.Others), maxReaders)] {
				f.OtherReaders = append(f.OtherReaders, Reader{strconv.FormatInt(other.QueryID, 10), other.Text.Redacted, other.Window.PagesPerSecond()})
			}
		}
		if f.Accepted != nil {
			d.Accepted = append(d.Accepted, f)
		} else {
			d.Findings = append(d.Findings, f)
		}
	}
	for _, t := range r.DeadRows {
		d.DeadRows = append(d.DeadRows, DeadRows{sqltext.Printable(t.DatabaseName), sqltext.Printable(t.Schema), sqltext.Printable(t.Name), t.DeadRows, t.LiveRows})
	}
	if holder := stats.OldestHolder(r.Holders(0)); holder != nil {
		d.OldestSnapshot = holderOf(*holder, r.Last.Instance)
	}
	return d
}

// Explanation describes what explain measured.
func Explanation(r *explain.Result, maxPages float64) *Diagnosis {
	d := &Diagnosis{Findings: []Finding{}, Warnings: printable(r.Warnings), Explained: &Explained{r.Pages, maxPages, r.Rows, r.Seconds, r.OnCopy}}
	if r.Advice != nil {
		f := fileFinding(r.Statement.Source.SQL, r.Database, r.Role, *r.Advice)
		f.RowsPerCall, f.PagesPerCall, f.Relations = &r.Rows, &r.Pages, relationsRead(r.Catalog(), r.Accesses)
		d.Findings = append(d.Findings, f)
	}
	return d
}

func fileFinding(sql, database, role string, advice advise.Advice) Finding {
	f := Finding{
		Database: sqltext.Printable(database), User: sqltext.Printable(role),
		Fingerprint: sqltext.FingerprintOf(sql).Label(), Query: sqltext.Redact(sql, advise.MaxQueryBytes),
	}
	f.setAdvice(advice)
	return f
}
