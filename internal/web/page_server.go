package web

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/spans"
)

// A serverSection is all that is shown of one server.
type serverSection struct {
	report.Server
	// Link is the value of ?target= that shows it alone.
	Link, Version               string
	Findings, Accepted, Cleared []report.Finding
	Unexplained, AcceptedReads  []report.Unexplained
	Exempt                      []report.Exempt
	Queries                     []report.Query
	Indexes                     []report.Index
	Queues                      []report.Queue
	Changes                     []report.IndexChange
	// Statements is how many were examined, and OmittedQueues how many are past the limit.
	Statements, OmittedQueues int
}

// BusyCores is what the findings cost together.
func (s serverSection) BusyCores() (cores float64) {
	for _, f := range s.Findings {
		cores += *f.BusyCores
	}
	return cores
}

// NotFixed counts the findings that have cleared without a cure.
func (s serverSection) NotFixed() (n float64) {
	for _, f := range s.Cleared {
		if f.EndedBy != detect.Fixed {
			n++
		}
	}
	return n
}

func (s serverSection) flatLines() int { return len(s.Findings) + len(s.Unexplained) }

// Headline is the verdict in a few words.
func (s serverSection) Headline() string {
	if s.Verdict == detect.HasFindings {
		found := report.CountQueuesBehind(s.Queues)
		if n := s.flatLines(); n > 0 {
			found = append(found, human.Count(float64(n), "flat line")+" found")
		}
		return strings.Join(found, " and ")
	}
	return map[detect.ServerVerdict]string{detect.CannotSee: "Cannot see", detect.Measuring: "Still measuring", detect.AllClear: "All clear", "": "No server to watch"}[s.Verdict]
}

// A findingRow is one line of the list, which opens to its details. It has either Finding or Reads.
type findingRow struct {
	Finding *report.Finding
	Reads   *report.Unexplained
	// ID stays the same from one refresh to the next, and when the finding clears.
	ID string
	// Tone is the verdict whose colour the row has.
	Tone   detect.ServerVerdict
	Open   bool
	ReadAt time.Time
}

// Rows lists what needs attention, then what is accepted, then what has cleared.
func (s serverSection) Rows() (rows []findingRow) {
	// A finding's role and queryid can change, so they are in its ID only where nothing else tells two apart.
	identity := func(f report.Finding) [2]string { return [2]string{f.Database, cmp.Or(f.Fingerprint, f.QueryID)} }
	sharing := map[[2]string]int{}
	for _, f := range slices.Concat(s.Findings, s.Accepted, s.Cleared) {
		sharing[identity(f)]++
	}
	add := func(tone detect.ServerVerdict, findings []report.Finding, reads []report.Unexplained) {
		for _, f := range findings {
			id := rowID(identity(f))
			if sharing[identity(f)] > 1 {
				id = rowID(identity(f), f.User, f.QueryID)
			}
			rows = append(rows, findingRow{Finding: &f, ID: id, Tone: tone, ReadAt: s.CollectedAt})
		}
		for _, u := range reads {
			rows = append(rows, findingRow{Reads: &u, ID: rowID(u.Database, u.Table), Tone: tone})
		}
	}
	add(detect.HasFindings, s.Findings, s.Unexplained)
	needAttention := len(rows)
	add(detect.Measuring, s.Accepted, s.AcceptedReads)
	for _, f := range s.Cleared {
		tone := detect.CannotSee
		if f.EndedBy == detect.Fixed {
			tone = detect.AllClear
		}
		add(tone, []report.Finding{f}, nil)
	}
	if needAttention == 1 || len(rows) == 1 {
		rows[0].Open = true
	}
	return rows
}

func rowID(parts ...any) string { return "finding-" + rowKey(parts...) }

func rowKey(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:6])
}

func (s targetSnapshot) describe(ranking *spans.Ranking) serverSection {
	server := serverSection{
		Server: report.ServerOf(s.Name, s.snapshot), Link: cmp.Or(s.Name, unnamedTarget),
		Queries: report.Queries(s.Name, s.snapshot, ranking), Queues: report.Queues(s.Name, s.snapshot), Exempt: report.Exempted(s.Name, s.snapshot),
		Changes: report.IndexChanges(s.Name, s.snapshot),
	}
	server.Findings, server.Accepted, server.Cleared = report.Findings(s.Name, s.snapshot, server.Queries)
	server.Unexplained, server.AcceptedReads = report.UnexplainedReads(s.Name, s.snapshot)
	if s.snapshot == nil || !s.snapshot.Up() {
		return server
	}
	server.Version, server.OmittedQueues = s.snapshot.Instance.Version(), s.snapshot.OmittedQueues
	if statements := s.snapshot.Statements; statements != nil {
		server.Statements = len(statements.Exported) + statements.Omitted.Count
	}
	return server
}
