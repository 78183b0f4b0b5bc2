package monitor

import (
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Snapshot is the result of one collection. It is shared and must not be changed.
// Names in it are as the server has them: pass them through sqltext.Printable.
type Snapshot struct {
	At time.Time
	// Interrupted means that the caller or the monitor stopped, so that failures say nothing about the server.
	Interrupted bool
	// Instance is nil if the server did not answer, and then only Blind, Sources and Verdicts are set.
	Instance    *stats.Instance
	Blind       []detect.BlindCondition
	Sources     []SourceResult
	XminHolders []stats.XminHolder

	// Extension is the pg_stat_statements that was read or found unusable, in ExtensionDatabase.
	Extension         *stats.Extension
	ExtensionDatabase string
	// Statements is nil if pg_stat_statements was not read.
	Statements *Statements
	// Verdicts are those of the collection before if this one is the first to fail.
	Verdicts

	Databases []DatabaseResult
	Tables    []Table
	Indexes   []Index

	OmittedTables, OmittedIndexes Omitted
	// UnexportedTables and UnexportedIndexes are the findings' that the limits leave out. They have only the counters that advice needs.
	UnexportedTables  []Table
	UnexportedIndexes []Index

	Commands Commands
	// Addresses are the DSN's, as host:port.
	Addresses []string
}

// Up reports whether the server answered.
func (s *Snapshot) Up() bool { return s.Instance != nil }

// A SourceResult is the outcome of one part of a collection.
type SourceResult struct {
	Name     string
	Err      error
	Duration time.Duration
}

// Source returns the named source's outcome, and whether it was tried.
func (s *Snapshot) Source(name string) (SourceResult, bool) {
	at := s.sourceIndex(name)
	if at < 0 {
		return SourceResult{}, false
	}
	return s.Sources[at], true
}

func (s *Snapshot) sourceIndex(name string) int {
	return slices.IndexFunc(s.Sources, func(result SourceResult) bool { return result.Name == name })
}

// DatabaseResult is the outcome of reading one database's tables and indexes.
type DatabaseResult struct {
	Name string
	Err  error
}

// Omitted accounts for what is examined but not exported.
type Omitted struct {
	Count int
	// Work is all that no exported series has shown as an increase, since we started.
	Work stats.Usage
}

// Statements is what was learnt from pg_stat_statements.
type Statements struct {
	// Exported is in order of rank.
	Exported []Statement
	// Busy is the top-level entries with recent work and a known text, exported or not, in order of rank.
	Busy    []QueryLoad
	Omitted Omitted
	// Entries counts all of the table's entries, and Evictions is -1 if unknown.
	Entries   int
	Evictions int64
	// Watched is how long statements have been measured without a break. Window is how much of that a frequent statement's figures cover.
	Watched, Window time.Duration
}

// A Statement is one exported entry of pg_stat_statements.
type Statement struct {
	stats.StatementKey
	DatabaseName, RoleName string
	Counters               stats.StatementCounters
	Text                   Text
	// Own marks one of pgflatline's statements. Its kind is sqltext.Utility, so it is never a finding.
	Own bool
	// Names are the relations that its text names.
	Names []sqltext.Name
	// Shape is the fingerprint of its text without those relations' schemas.
	Shape sqltext.Fingerprint

	// Window is its recent work. Class is empty unless it is a part of a finding.
	Window stats.Usage
	Class  detect.Class
	// Exemption is set if it meets the rule, alone or with others, and is to raise no alert.
	Exemption detect.Exemption
	// FindingFingerprint goes with Class.
	FindingFingerprint sqltext.Fingerprint
	// Poll is set if it is shaped like a finding, even while it is still cheap.
	Poll bool

	// The rest is set only for a statement that meets the rule or is near it.

	// Tables are the relations that it names, in its text and in its functions, with their partitions and what their views read.
	Tables []stats.OID
	// Relations, busiest first, and RelationsWork, their sum, cover the same time as Window.
	Relations     []RelationLoad
	RelationsWork stats.Usage
}

// A QueryLoad is one entry's work, for joining to spans.
type QueryLoad struct {
	DatabaseName string
	Text         Text
	// Recent covers the same window as a finding's figures, or for an entry without a history, decays over minutes. Total is since the entry began.
	Recent, Total stats.Usage
}

// Text is what is kept of a statement's text. With none, Kind is sqltext.Unknown and the rest is zero.
type Text struct {
	Kind        sqltext.Kind
	Fingerprint sqltext.Fingerprint
	Redacted    string
}

// RelationLoad is the work on an index, or with no Index, on a table's heap and TOAST.
type RelationLoad struct {
	TableOID             stats.OID
	Schema, Table, Index string
	Work                 stats.Usage
}

// A Table is one exported table.
type Table struct {
	OID, Database stats.OID
	DatabaseName  string
	stats.Table
	Heap, Toast, IndexBlocks stats.Blocks
	ToastIndexPages          int64
	// Window is the recent work on the heap and TOAST.
	Window stats.Usage
}

// An Index is one exported index.
type Index struct {
	OID, TableOID, Database stats.OID
	DatabaseName            string
	stats.Index
	Blocks stats.Blocks
	Valid  bool
	// Partitioned indexes have no counters, and are exported only while invalid.
	Partitioned bool
	Window      stats.Usage
	// EndToEnd is its pages per second if it is read whole for next to nothing, and otherwise 0.
	EndToEnd float64
	// PolledEmpty is set for a partial index that serves a poll.
	PolledEmpty bool
}

// WhyExempt says in words why a statement with an Exemption is no finding.
func (s Statement) WhyExempt() string {
	if s.Exemption == detect.ExemptProbes && s.Text.Kind == sqltext.Insert {
		return "its pages go to the rows that it inserts"
	}
	return s.Exemption.Describe()
}

// BusyCores is execution seconds per second, an upper bound on a serial query's CPU.
func (s Statement) BusyCores() float64 { return s.Window.PerSecond(s.Window.ExecSeconds) }
