// Package spans ranks database calls by their total span time, in bounded
// memory. The span processor and the OTLP receiver both feed it.
package spans

import (
	"strings"
	"time"
)

// A Span is what we need of one span. Its text is not kept.
type Span struct {
	Service, Scope, Name string
	Attributes
	// Start and End are in nanoseconds since 1970, on the sender's clock.
	Start, End int64
	Failed     bool
	// Weight is the number of calls that it stands for.
	Weight float64
	// Trace is zero unless the trace was sampled, and so can be opened.
	Trace      [16]byte
	ID, Parent [8]byte
}

// Attributes are those of a span that matter here, from any version of the conventions.
type Attributes struct {
	text, system, database string
	server                 server
	rows, batchSize        int64
	// textKey is the attribute that text came from.
	textKey Key
	// namespaced is set if a schema may follow the database's name.
	namespaced        bool
	hasRows, prepares bool
}

// A Key is a span attribute that we read.
type Key uint8

// The keys. Those below firstNumeric have text values. The first four say what was called, best first.
const (
	Ignored Key = iota
	keyText
	keyOldText
	keySummary
	keyProcedure
	keySystem
	keyOldSystem
	keyDatabase
	keyOldDatabase
	keyPrepareName
	keyHost
	keyOldHost
	firstNumeric
	keyRows      = firstNumeric
	keyBatchSize = firstNumeric + 1
	keyPort      = firstNumeric + 2
)

// IsText reports whether the key is for SetText.
func (k Key) IsText() bool { return k != Ignored && k < firstNumeric }

// IsNumber reports whether the key is for SetNumber.
func (k Key) IsNumber() bool { return k >= firstNumeric }

// MayMarkCall tells by its first letter whether an attribute could be one that only database spans have.
func MayMarkCall(name string) bool { return name != "" && (name[0] == 'd' || name[0] == 'p') }

// KeyOf tells which attribute a name is.
func KeyOf(name string) Key {
	switch name {
	case "db.query.text":
		return keyText
	case "db.statement":
		return keyOldText
	case "db.query.summary":
		return keySummary
	case "db.stored_procedure.name":
		return keyProcedure
	case "db.system.name":
		return keySystem
	case "db.system":
		return keyOldSystem
	case "db.namespace":
		return keyDatabase
	case "db.name":
		return keyOldDatabase
	case "pgx.prepare_stmt.name":
		return keyPrepareName
	case "db.response.returned_rows", "pgx.rows_affected", "db.rows_affected":
		return keyRows
	case "db.operation.batch.size", "pgx.batch.size":
		return keyBatchSize
	case "server.address":
		return keyHost
	case "net.peer.name":
		return keyOldHost
	case "server.port", "net.peer.port":
		return keyPort
	}
	return Ignored
}

// SetText records a text attribute. A stable name wins over an old one.
func (a *Attributes) SetText(key Key, value string) {
	switch {
	case value == "":
	case key <= keyProcedure:
		if a.text == "" || key <= a.textKey {
			a.text, a.textKey = value, key
		}
	case key == keySystem, key == keyOldSystem && a.system == "":
		a.system = value
	case key == keyDatabase:
		a.database, a.namespaced = value, true
	case key == keyOldDatabase && a.database == "":
		a.database = value
	case key == keyPrepareName:
		a.prepares = true
	case key == keyHost, key == keyOldHost && a.server.host == "":
		a.server.host = value[:min(len(value), maxHostBytes)]
	}
}

// SetNumber records a whole-number attribute.
func (a *Attributes) SetNumber(key Key, value int64) {
	switch {
	case key == keyBatchSize:
		a.batchSize = value
	case key == keyPort:
		a.server.port = value
	case value >= 0:
		a.rows, a.hasRows = value, true
	}
}

// RowsSpanName is otelsql's span for streaming a result, which may have no attributes.
const RowsSpanName = "sql.rows"

// Matters is a quick test that lets most spans go by.
func (a *Attributes) Matters(spanName string) bool {
	return a.text != "" || a.batchSize > 0 || spanName == RowsSpanName
}

// A role is the part that a span plays in a call.
type role uint8

const (
	roleNone role = iota
	roleCall
	// roleQuery is a call whose streaming time follows on a roleRows span.
	roleQuery
	// roleRepeat is a roleQuery that another library had counted.
	roleRepeat
	roleRows
	// roleAmbiguous is a call only if it failed, or a roleBatch span turns out to be its parent.
	roleAmbiguous
	roleBatch
)

func (s *Span) role() role {
	// otelpgx's batch has a span for each member.
	if s.batchSize > 0 && !s.hasSQL() && s.fromOtelpgx() {
		return roleBatch
	}
	if s.text == "" {
		switch {
		case s.Name == RowsSpanName:
			return roleRows
		case s.batchSize > 0:
			return roleBatch
		}
		return roleNone
	}
	switch {
	case s.prepares || s.Name == "sql.conn.prepare":
		return roleNone
	case s.Name == "sql.conn.query" || s.Name == "sql.stmt.query":
		return roleQuery
	case !s.hasRows && s.fromOtelpgx():
		if strings.HasPrefix(s.Name, "prepare ") {
			return roleNone
		}
		return roleAmbiguous // its unnamed prepares and its batch members look alike
	}
	return roleCall
}

func (s *Span) fromOtelpgx() bool { return strings.HasSuffix(s.Scope, "/otelpgx") }

// hasSQL is false if the span has no text, or only a summary or a procedure's name.
func (a *Attributes) hasSQL() bool { return a.text != "" && a.textKey < keySummary }

// calls is how many calls the span stands for, and how long each lasted. A batch's members share its time.
func (s *Span) calls() (weight float64, each time.Duration) {
	if s.batchSize <= 1 || s.text == "" {
		return s.Weight, s.duration()
	}
	size := min(s.batchSize, maxWeight)
	return s.Weight * float64(size), s.duration() / time.Duration(size)
}

// NeedsIDs reports whether the span is matched with others, so that ID and Parent must be set.
func (s *Span) NeedsIDs() bool { return s.role() != roleCall }

// duration is 0 for a span whose times are missing or impossible.
func (s *Span) duration() time.Duration {
	if d := time.Duration(s.End - s.Start); s.Start > 0 && d > 0 && d < 7*24*time.Hour {
		return d
	}
	return 0
}
