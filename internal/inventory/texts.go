package inventory

import (
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// mayMatter reports whether a statement may poll a table or change its rows.
func mayMatter(text string) bool {
	return !strings.Contains(text, postgres.OwnMark) && sqltext.KindOf(text) != sqltext.Utility && (mayPoll(text) || mayWrite(text))
}

func mayWrite(text string) bool { return hasWord(text, "update", "delete") }

// mayPoll spares the catalogs the statements that neither call a function, nor bound, sort, lock or test anything but equality.
func mayPoll(text string) bool {
	relations, functions := sqltext.References(text)
	if len(functions) > 0 && sqltext.KindOf(text) != sqltext.Insert {
		return true
	}
	return len(relations) > 0 && hasWord(text, "limit", "fetch", "order", "locked", "null", "not", "<", "<=") &&
		(sqltext.KindOf(text) != sqltext.Insert || sqltext.TraitsOf(text, relations).Selects)
}

func hasWord(text string, words ...string) bool {
	for token := range sqltext.AllTokens(text) {
		if slices.ContainsFunc(words, token.Is) {
			return true
		}
	}
	return false
}
