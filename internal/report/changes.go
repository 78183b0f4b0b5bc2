package report

import (
	"fmt"
	"strconv"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A ChangedIndex says what happened to an index, and when that was first seen.
type ChangedIndex struct {
	Table  string            `json:"table"`
	Index  string            `json:"indexrelname"`
	Change detect.ChangeKind `json:"change"`
	At     time.Time         `json:"at"`
	// Undo takes the change back. UndoNote says what else that needs, or why there is none.
	Undo     []string `json:"undo,omitempty"`
	UndoNote string   `json:"undo_note,omitempty"`
}

// An IndexChange is a change to an index, and what it did to its table's statements.
type IndexChange struct {
	Target   string `json:"target,omitempty"`
	Database string `json:"datname"`
	ChangedIndex
	Outcome detect.Outcome `json:"outcome,omitempty"`
	// Hurting is set while a statement that it hurt is still that costly.
	Hurting    bool               `json:"hurting,omitempty"`
	Statements []ChangedStatement `json:"statements"`
	Note       string             `json:"note,omitempty"`
	// The savings are set if it helped, and are at the present rate of calls.
	SavedPagesPerSecond *float64 `json:"saved_pages_per_second,omitempty"`
	SavedCores          *float64 `json:"saved_cores,omitempty"`
}

// A ChangedStatement is one statement's cost on both sides of a change. A side without a call is nil.
type ChangedStatement struct {
	User    string         `json:"user"`
	QueryID string         `json:"queryid"`
	Query   string         `json:"query,omitempty"`
	Outcome detect.Outcome `json:"outcome,omitempty"`
	Before  *Cost          `json:"before,omitempty"`
	After   *Cost          `json:"after,omitempty"`
}

// A Cost is a statement's work over some time.
type Cost struct {
	PagesPerCall   float64 `json:"pages_per_call"`
	SecondsPerCall float64 `json:"seconds_per_call"`
	CallsPerSecond float64 `json:"calls_per_second"`
	PagesPerSecond float64 `json:"pages_per_second"`
	BusyCores      float64 `json:"busy_cores"`
}

// A Beginning is the change that made a finding costly.
type Beginning struct {
	ChangedIndex
	Before  *Cost  `json:"before,omitempty"`
	After   *Cost  `json:"after,omitempty"`
	Summary string `json:"summary"`
}

// IndexChanges describes a snapshot's changes, the newest first. snapshot may be nil.
func IndexChanges(target string, snapshot *monitor.Snapshot) (changes []IndexChange) {
	if snapshot == nil {
		return nil
	}
	for _, m := range snapshot.Changes {
		c := IndexChange{
			Target: target, Database: sqltext.Printable(m.DatabaseName), ChangedIndex: changedIndexOf(m),
			Outcome: m.Outcome, Hurting: m.Hurting, Note: sqltext.Printable(m.Note), Statements: []ChangedStatement{},
		}
		if m.SavedPagesPerSecond > 0 {
			c.SavedPagesPerSecond, c.SavedCores = new(m.SavedPagesPerSecond), new(m.SavedCores)
		}
		for _, s := range m.Statements {
			c.Statements = append(c.Statements, ChangedStatement{
				User: sqltext.Printable(s.RoleName), QueryID: strconv.FormatInt(s.QueryID, 10), Query: s.Text.Redacted,
				Outcome: s.Outcome, Before: costOf(s.Before), After: costOf(s.After),
			})
		}
		changes = append(changes, c)
	}
	return changes
}

func changedIndexOf(m monitor.IndexChange) ChangedIndex {
	return ChangedIndex{
		Table: sqltext.Printable(sqltext.QuoteName(m.Schema) + "." + sqltext.QuoteName(m.Table)), Index: sqltext.Printable(m.Index),
		Change: m.Kind, At: m.At, Undo: printable(m.Undo), UndoNote: sqltext.Printable(m.UndoNote),
	}
}

func costOf(u stats.Usage) *Cost {
	if u.Calls <= 0 || u.Seconds <= 0 {
		return nil
	}
	return &Cost{u.PerCall(u.Pages()), u.PerCall(u.ExecSeconds), u.PerSecond(u.Calls), u.PagesPerSecond(), u.PerSecond(u.ExecSeconds)}
}

func beginningOf(m *monitor.ChangeBefore) *Beginning {
	if m == nil {
		return nil
	}
	before, after := m.Statement.Before, m.Statement.After
	b := &Beginning{ChangedIndex: changedIndexOf(m.IndexChange), Before: costOf(before), After: costOf(after)}
	b.Summary = fmt.Sprintf("Index %s was %s at %s; %s per call became %s.",
		b.Index, b.Verb(), timeOf(b.At), human.Count(before.PerCall(before.Pages()), "page"), human.Number(after.PerCall(after.Pages())))
	return b
}

// Verb completes "The index was".
func (c ChangedIndex) Verb() string {
	if c.Change == detect.IndexInvalid {
		return "left invalid"
	}
	return string(c.Change)
}

// When is the time of the change, for a reader.
func (c ChangedIndex) When() string { return timeOf(c.At) }

var outcomeWords = map[detect.Outcome]string{detect.Helped: "helped", detect.NoEffect: "no effect", detect.Hurt: "hurt", "": "not judged"}

// OutcomeText is the outcome in words.
func (c IndexChange) OutcomeText() string {
	if c.Outcome == detect.Hurt && !c.Hurting {
		return "hurt, but no longer"
	}
	return outcomeWords[c.Outcome]
}

// Summary gives the statement's outcome and figures in words.
func (s ChangedStatement) Summary() string {
	side := func(c *Cost) string {
		if c == nil {
			return "no call"
		}
		return fmt.Sprintf("%s per call at %s per second", human.Count(c.PagesPerCall, "page"), human.Count(c.CallsPerSecond, "call"))
	}
	return fmt.Sprintf("%s: %s before, and %s after", outcomeWords[s.Outcome], side(s.Before), side(s.After))
}
