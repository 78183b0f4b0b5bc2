package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A FindingList is the response of /api/v1/findings. Verdict is the worst of the servers'.
type FindingList struct {
	Verdict  Verdict   `json:"verdict,omitempty"`
	Findings []Finding `json:"findings"`
	Cleared  []Finding `json:"cleared,omitempty"`
	Servers  []Server  `json:"servers"`
}

// A Moment is a statement's load over one interval of the recent past.
type Moment struct {
	End            time.Time `json:"end"`
	Seconds        float64   `json:"seconds"`
	PagesPerSecond float64   `json:"pages_per_second"`
}

// Findings describes a snapshot's findings, costliest first, and those that have cleared recently. snapshot may be nil.
func Findings(target string, snapshot *monitor.Snapshot, queries []Query) (findings, cleared []Finding) {
	if snapshot == nil || snapshot.Statements == nil {
		return nil, nil
	}
	describe := func(s monitor.Statement) Finding {
		f := Describe(s, queries)
		f.Target, f.LastFound = target, s.LastFound
		for _, point := range s.History {
			f.History = append(f.History, Moment{point.End, point.Seconds, point.PagesPerSecond()})
		}
		return f
	}
	for _, s := range snapshot.Findings() {
		findings = append(findings, describe(s))
	}
	for _, s := range snapshot.Statements.Exported {
		if s.Class == "" && !s.LastFound.IsZero() {
			cleared = append(cleared, describe(s))
		}
	}
	return findings, cleared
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
