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

func groupKeyOf(s *Span) groupKey {
	key := groupKey{service: label(s.Service), database: label(s.database), system: PostgreSQL}
	switch text := s.sql(); strings.ToLower(s.system) {
	case PostgreSQL, "postgres", "pgx":
	case "", "other_sql":
		// otelsql names no system, so the text has to look like PostgreSQL's.
		if !readsAsPostgreSQL(text) {
			key.system = "unknown"
		}
	default:
		key.system = label(s.system)
	}
	if key.system == PostgreSQL {
		key.fingerprint = sqltext.FingerprintOf(s.sql())
	}
	return key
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
