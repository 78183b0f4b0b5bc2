package spans

import (
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// maxSummaryBytes is how much of a summary is read. The conventions cut one at 255 characters.
const maxSummaryBytes = 1024

// summary stands in for the text of a span that has only a summary or a procedure's name.
func (s *Span) summary() string {
	text := s.text[:min(len(s.text), maxSummaryBytes)]
	if s.textKey == keyProcedure {
		return leadingNames("CALL " + text)
	}
	// A batch of one query is the same query.
	return leadingNames(strings.TrimPrefix(text, "BATCH "))
}

// leadingNames keeps the operations and names that a summary should consist of. An application may write
// anything there, with values unquoted, so it ends before the first word that has more than names in it.
func leadingNames(text string) string {
	// Outside SQL, double quotes are likelier to hold a value than a name.
	end, isSQL := 0, sqltext.KindOf(text) != sqltext.Unknown
	for token := range sqltext.AllTokens(text) {
		switch {
		case token.Type == sqltext.Space:
			end = token.Start
			continue
		case token.Is("("): // a procedure's arguments
			end = token.Start
		case token.Type == sqltext.Word, token.Type == sqltext.QuotedName && isSQL, token.Is("."), token.Is(","), token.Is(";"):
			continue
		}
		return strings.TrimSpace(text[:end] + " …")
	}
	return text
}
