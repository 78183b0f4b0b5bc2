package web

import (
	"cmp"
	"crypto/sha256"
	"fmt"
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
	// Linked is the address in the request.
	Linked address
	Files  Files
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
	// ID and Address stay the same from one refresh to the next, and when the finding clears.
	ID, Address string
	// Tone is the verdict whose colour the row has.
	Tone detect.ServerVerdict
	// Group is one of the groups below.
	Group int
	// Linked is set if the request has the row's address.
	Open, Linked bool
	ReadAt       time.Time
	Files        Files
}

// The groups of rows, in their order.
const (
	needsAttention = iota
	isAccepted
	hasCleared
)

// Rows lists what needs attention, then what is accepted, then what has cleared.
func (s serverSection) Rows() (rows []findingRow) {
	add := func(group int, tone detect.ServerVerdict, findings []report.Finding, reads []report.Unexplained) {
		row := func(a address, linked bool) findingRow {
			link := a.On(s.Link)
			return findingRow{ID: "finding-" + rowKey(link), Address: link, Tone: tone, Group: group, Open: linked, Linked: linked, ReadAt: s.CollectedAt, Files: s.Files}
		}
		for _, f := range findings {
			r := row(findingAddress(f), s.Linked.Given() && s.Linked.names(f))
			r.Finding = &f
			rows = append(rows, r)
		}
		for _, u := range reads {
			r := row(tableAddress(u.Name), s.Linked.Given() && s.Linked == tableAddress(u.Name))
			r.Reads = &u
			rows = append(rows, r)
		}
	}
	add(needsAttention, detect.HasFindings, s.Findings, s.Unexplained)
	add(isAccepted, detect.Measuring, s.Accepted, s.AcceptedReads)
	for _, f := range s.Cleared {
		tone := detect.CannotSee
		if f.EndedBy == detect.Fixed {
			tone = detect.AllClear
		}
		add(hasCleared, tone, []report.Finding{f}, nil)
	}
	if !s.Linked.Given() && (s.flatLines() == 1 || len(rows) == 1) {
		rows[0].Open = true
	}
	return rows
}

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
