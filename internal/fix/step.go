package fix

import (
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Kind says what a step does.
type Kind int

// The kinds. Each has a row in kinds.
const (
	CreateIndex Kind = iota
	CreateParentIndex
	CreateChunkIndexes
	AttachIndex
	DropIndex
	DropParentIndex
	Reindex
	CreateStatistics
	DropStatistics
	Analyze
	Vacuum
	SetStorageParameter
	SetForRole
	SetForRoutine
	CreateExtension
	DropExtension
	SetForSession
)

// LockMode is the strongest lock that a step takes on its table or its index.
type LockMode int

// The modes. Share blocks writes, and AccessExclusive blocks reads too.
const (
	NoLock LockMode = iota
	ShareUpdateExclusive
	Share
	AccessExclusive
)

// A Step is one statement of a fix. It holds only names and text, so it is small enough to keep.
type Step struct {
	Kind  Kind
	Table sqltext.Name
	// Name is that of the index or the statistics, in the table's schema, or that of the setting.
	Name string
	// Keys and Predicate are SQL. Parent is the index to which Name is attached.
	Keys, Predicate string
	Parent          sqltext.Name
	// OperatorClass is that of a lone key. It is apart from Keys because all tenants share its schema. Options are for WITH.
	OperatorClass, Options string
	// Value is the setting's, as SQL, or "" to reset it, or else the extension's schema. Routine is a signature.
	Value, Role, Database, Routine string
	// Undo is nil if the step leaves nothing to take back.
	Undo *Step
	// repeatable adds IF EXISTS or IF NOT EXISTS.
	repeatable bool
}

var kinds = map[Kind]struct {
	lock          LockMode
	inTransaction bool
	sql           func(Step) string
}{
	CreateIndex:        {ShareUpdateExclusive, false, func(s Step) string { return s.createIndex("CONCURRENTLY ", "", "") }},
	CreateParentIndex:  {Share, true, func(s Step) string { return s.createIndex("", "ONLY ", "") }},
	CreateChunkIndexes: {Share, false, func(s Step) string { return s.createIndex("", "", "timescaledb.transaction_per_chunk") }},
	AttachIndex:        {AccessExclusive, true, func(s Step) string { return "ALTER INDEX " + s.Parent.String() + " ATTACH PARTITION " + s.object() }},
	DropIndex:          {ShareUpdateExclusive, false, func(s Step) string { return "DROP INDEX CONCURRENTLY " + s.ifRepeatable("IF EXISTS ") + s.object() }},
	DropParentIndex:    {AccessExclusive, true, func(s Step) string { return "DROP INDEX " + s.ifRepeatable("IF EXISTS ") + s.object() }},
	Reindex:            {ShareUpdateExclusive, false, func(s Step) string { return "REINDEX INDEX CONCURRENTLY " + s.object() }},
	CreateStatistics: {ShareUpdateExclusive, true, func(s Step) string {
		return "CREATE STATISTICS " + s.ifRepeatable("IF NOT EXISTS ") + s.object() + " (mcv) ON " + s.Keys + " FROM " + s.Table.String()
	}},
	DropStatistics:      {ShareUpdateExclusive, true, func(s Step) string { return "DROP STATISTICS " + s.ifRepeatable("IF EXISTS ") + s.object() }},
	Analyze:             {ShareUpdateExclusive, true, func(s Step) string { return "ANALYZE " + s.Table.String() }},
	Vacuum:              {ShareUpdateExclusive, false, func(s Step) string { return "VACUUM (ANALYZE) " + s.Table.String() }},
	SetStorageParameter: {ShareUpdateExclusive, true, func(s Step) string { return "ALTER TABLE " + s.Table.String() + s.set("(", ")") }},
	SetForRole: {NoLock, true, func(s Step) string {
		return "ALTER ROLE " + quote(s.Role) + " IN DATABASE " + quote(s.Database) + s.set("", "")
	}},
	SetForRoutine: {NoLock, true, func(s Step) string { return "ALTER ROUTINE " + s.Routine + s.set("", "") }},
	CreateExtension: {NoLock, true, func(s Step) string {
		return "CREATE EXTENSION IF NOT EXISTS " + quote(s.Name) + " SCHEMA " + quote(s.Value)
	}},
	DropExtension: {NoLock, true, func(s Step) string { return "DROP EXTENSION " + s.ifRepeatable("IF EXISTS ") + quote(s.Name) }},
	SetForSession: {NoLock, true, func(s Step) string { return strings.TrimSpace(s.set("", "")) }},
}

// CreatingExtension returns the step that creates an extension.
func CreatingExtension(e stats.AvailableExtension) Step {
	return Step{Kind: CreateExtension, Name: e.Name, Value: e.Schema}.undoneBy(DropExtension)
}

const lockTimeout = "'2s'"

var quote = sqltext.QuoteName

// Lock returns the lock that the step takes.
func (s Step) Lock() LockMode { return kinds[s.Kind].lock }

// blocks reports whether others' reads or writes queue behind the step while it waits for its lock.
func (s Step) blocks() bool { return s.Lock() >= Share }

// WithLockTimeouts has each run of blocking steps give up rather than hold the application up.
// The setting is reset after each, since it would also end a concurrent build that waits for older transactions.
func WithLockTimeouts(steps []Step) (guarded []Step) {
	for n, s := range steps {
		if s.blocks() && (n == 0 || !steps[n-1].blocks()) {
			guarded = append(guarded, Step{Kind: SetForSession, Name: "lock_timeout", Value: lockTimeout})
		}
		guarded = append(guarded, s)
		if s.blocks() && (n == len(steps)-1 || !steps[n+1].blocks()) {
			guarded = append(guarded, Step{Kind: SetForSession, Name: "lock_timeout"})
		}
	}
	return guarded
}

// InTransaction reports whether the step can run inside a transaction.
func (s Step) InTransaction() bool { return kinds[s.Kind].inTransaction }

// SQL writes the statement, with its semicolon.
func (s Step) SQL() string { return kinds[s.Kind].sql(s) + ";" }

func (s Step) object() string { return sqltext.Name{Schema: s.Table.Schema, Name: s.Name}.String() }

func (s Step) createIndex(concurrently, only, options string) string {
	sql := "CREATE INDEX " + concurrently + s.ifRepeatable("IF NOT EXISTS ") + quote(s.Name) + " ON " + only + s.Table.String() + " " + s.Keys
	if s.OperatorClass != "" {
		sql = strings.TrimSuffix(sql, ")") + " " + s.OperatorClass + ")"
	}
	if options = strings.Trim(s.Options+", "+options, ", "); options != "" {
		sql += " WITH (" + options + ")"
	}
	if s.Predicate != "" {
		sql += " WHERE " + s.Predicate
	}
	return sql
}

func (s Step) set(open, closed string) string {
	if s.Value == "" {
		return " RESET " + open + s.Name + closed
	}
	return " SET " + open + s.Name + " = " + s.Value + closed
}

// undoneBy gives the step an undo of another kind, on the same object.
func (s Step) undoneBy(kind Kind) Step {
	s.Undo = &Step{Kind: kind, Table: s.Table, Name: s.Name}
	return s
}

// undoneTo gives a setting an undo that restores its earlier value, or resets it if that is "".
func (s Step) undoneTo(value string) Step {
	undo := s
	if undo.Value = ""; value != "" {
		undo.Value = sqltext.QuoteLiteral(value)
	}
	s.Undo = &undo
	return s
}

// InSchema returns the step for another schema's table of the same definition.
func (s Step) InSchema(from, to string) Step {
	for _, name := range []*sqltext.Name{&s.Table, &s.Parent} {
		if name.Schema == from {
			name.Schema = to
		}
	}
	// An expression may name one of the schema's types.
	for _, sql := range []*string{&s.Keys, &s.Predicate, &s.Routine} {
		*sql = sqltext.MoveSchema(*sql, from, to)
	}
	if s.Undo != nil {
		s.Undo = new(s.Undo.InSchema(from, to))
	}
	return s
}
