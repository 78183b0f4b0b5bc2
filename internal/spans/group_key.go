package spans

import (
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const (
	// maxTextBytes is how much of a span's text is read, and maxShownBytes how much is kept.
	maxTextBytes  = 1 << 20
	maxShownBytes = 1000
	maxNameBytes  = 128
)

// PostgreSQL is the System of the calls that can be joined to a server's statistics.
const PostgreSQL = "postgresql"

// A groupKey is what calls are grouped by.
type groupKey struct {
	service, database, system string
	// fingerprint is zero for other systems: our lexer cannot find their literals, so their text is never read.
	fingerprint sqltext.Fingerprint
}

// groupKeyOf also returns the text that may be shown once it is redacted, if any.
func groupKeyOf(s *Span) (key groupKey, text string) {
	database := s.database
	if s.namespaced {
		database, _, _ = strings.Cut(database, "|")
	}
	key = groupKey{service: label(s.Service), database: label(database), system: PostgreSQL}
	switch strings.ToLower(s.system) {
	case PostgreSQL, "postgres", "pgx":
	case "", "other_sql":
		// otelsql names no system, so the text has to look like PostgreSQL's.
		if !s.hasSQL() || !readsAsPostgreSQL(s.sql()) {
			key.system = "unknown"
		}
	default:
		key.system = label(s.system)
	}
	switch {
	case key.system != PostgreSQL:
	case s.hasSQL():
		text = s.sql()
		key.fingerprint = sqltext.FingerprintOf(text)
	default:
		text = s.summary()
		// No statement starts with this word, so a summary never joins one that happens to read the same.
		key.fingerprint = sqltext.FingerprintOf("summary " + text)
	}
	return key, text
}

func (s *Span) sql() string { return s.text[:min(len(s.text), maxTextBytes)] }

var transactionWords = strings.Fields("begin start commit end rollback savepoint release")

// readsAsPostgreSQL looks for the marks of other systems, whose literals and comments our lexer would let through.
func readsAsPostgreSQL(text string) bool {
	kind := sqltext.KindOf(text)
	var previous sqltext.Token
	for token := range sqltext.AllTokens(text) {
		if token.Type == sqltext.Space || token.Type == sqltext.Comment {
			continue
		}
		switch {
		case previous.Text == "" && kind == sqltext.Utility && !slices.ContainsFunc(transactionWords, token.Is),
			previous.Is("delete") && !token.Is("from"),
			token.Type == sqltext.String && (previous.Is("q") || previous.Is("nq")),
			token.Type == sqltext.Stray,
			token.Type == sqltext.Operator && (token.Text == "#" || strings.Contains(token.Text, "`")):
			return false
		}
		previous = token
	}
	return kind != sqltext.Unknown
}

func label(name string) string { return sqltext.Printable(name[:min(len(name), maxNameBytes)]) }

// clone is a copy that shares no memory with the span.
func (key groupKey) clone() groupKey {
	key.service, key.database, key.system = strings.Clone(key.service), strings.Clone(key.database), strings.Clone(key.system)
	return key
}

func (key groupKey) withoutDatabase() groupKey {
	key.database = ""
	return key
}

// fingerprintLabel stands in for a fingerprint where there is none, and never equals a server's.
func (key groupKey) fingerprintLabel() string {
	if key.system != PostgreSQL {
		return "system:" + key.system
	}
	return key.fingerprint.String()
}
