package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A FindingList is the response of /api/v1/findings. Verdict is the worst of the servers'.
type FindingList struct {
	Verdict     detect.ServerVerdict `json:"verdict,omitempty"`
	Findings    []Finding            `json:"findings"`
	Cleared     []Finding            `json:"cleared,omitempty"`
	Unexplained []Unexplained        `json:"unexplained_reads,omitempty"`
	// Accepted and AcceptedReads do not count towards the verdict.
	Accepted      []Finding     `json:"accepted,omitempty"`
	AcceptedReads []Unexplained `json:"accepted_unexplained_reads,omitempty"`
	// Exempt statements meet the rule, and are healthy all the same.
	Exempt []Exempt `json:"exempt,omitempty"`
	// Queues are those that are stalled or late, accepted or not.
	Queues []Queue `json:"queues,omitempty"`
	// Changes are each server's index changes, the newest first.
	Changes []IndexChange `json:"changes"`
	Servers []Server      `json:"servers"`
}

// Sort puts the costliest first, whichever server they are on.
func (l FindingList) Sort() {
	for _, findings := range [][]Finding{l.Findings, l.Accepted} {
		slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(*b.BusyCores, *a.BusyCores) })
	}
	for _, reads := range [][]Unexplained{l.Unexplained, l.AcceptedReads} {
		slices.SortStableFunc(reads, func(a, b Unexplained) int { return cmp.Compare(b.PagesPerSecond, a.PagesPerSecond) })
	}
}

// A Moment is a statement's load over one interval of the recent past.
type Moment struct {
	End            time.Time `json:"end"`
	Seconds        float64   `json:"seconds"`
	PagesPerSecond float64   `json:"pages_per_second"`
}

// Findings describes a snapshot's findings, costliest first, those that are accepted, and those that have cleared recently. snapshot may be nil.
func Findings(target string, snapshot *monitor.Snapshot, queries []Query) (findings, accepted, cleared []Finding) {
	if snapshot == nil {
		return nil, nil, nil
	}
	for _, m := range slices.Concat(snapshot.Found, snapshot.Cleared) {
		f := Describe(target, m, queries)
		f.LastFound = m.LastFound
		for _, point := range m.History {
			f.History = append(f.History, Moment{point.End, point.Seconds, point.PagesPerSecond()})
		}
		if m.Class != "" {
			f.AdvicePending, f.Command, f.CommandNeedsPassword = m.AdvicePending, m.Command, snapshot.Commands.NeedPassword
		}
		switch {
		case m.Class == "":
			f.setEnding(m)
			cleared = append(cleared, f)
		case m.Accepted != nil:
			accepted = append(accepted, f)
		default:
			findings = append(findings, f)
		}
	}
	return findings, accepted, cleared
}

// An Index is an exported index and its recent load.
type Index struct {
	Target   string `json:"target,omitempty"`
	Database string `json:"datname"`
	Relation
	SizeBytes int64 `json:"size_bytes"`
	Valid     bool  `json:"valid"`
	Partial   bool  `json:"partial"`
}

// Indexes lists the exported indexes that are being read or are invalid, most hits first. snapshot may be nil.
func Indexes(target string, snapshot *monitor.Snapshot) []Index {
	if snapshot == nil {
		return nil
	}
	var indexes []Index
	for _, i := range snapshot.Indexes {
		if i.Window.Pages() > 0 || (!i.Valid && !i.Building) {
			indexes = append(indexes, Index{
				Target: target, Database: sqltext.Printable(i.DatabaseName), SizeBytes: i.Bytes, Valid: i.Valid, Partial: i.Partial,
				Relation: RelationOf(monitor.RelationLoad{Schema: i.Schema, Table: i.Table, Index: i.Name, Work: i.Window}),
			})
		}
	}
	SortIndexes(indexes)
	return indexes
}

// SortIndexes puts the most hits first.
func SortIndexes(indexes []Index) {
	slices.SortStableFunc(indexes, func(a, b Index) int { return cmp.Compare(b.HitsPerSecond, a.HitsPerSecond) })
}
