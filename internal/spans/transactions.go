package spans

import (
	"slices"
	"strings"
	"sync"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// TransactionsLabel and TransactionsText are the fingerprint and the text of all transaction commands in a ranking.
const (
	TransactionsLabel = "transactions"
	TransactionsText  = "BEGIN, COMMIT and other transaction commands"
)

var (
	transactionVerbs = strings.Fields("abort begin commit end release rollback savepoint")
	// verbsBeforeTransaction make a transaction command only if TRANSACTION follows.
	verbsBeforeTransaction = strings.Fields("prepare set start")
)

// IsTransaction reports whether sql has transaction commands, and nothing else.
func IsTransaction(sql string) bool {
	var verb sqltext.Token
	words, found := 0, false
	for token := range sqltext.AllTokens(sql) {
		switch {
		case token.Type == sqltext.Space, token.Type == sqltext.Comment:
			continue
		case token.Is(";"):
			words = 0
			continue
		case words == 0:
			verb, found = token, slices.ContainsFunc(transactionVerbs, token.Is)
			if !found && !slices.ContainsFunc(verbsBeforeTransaction, token.Is) {
				return false
			}
		case words == 1 && !found:
			if found = token.Is("transaction"); !found {
				return false
			}
		case verb.Is("prepare") && token.Is("as"): // a prepared statement called "transaction"
			return false
		}
		words++
	}
	return found
}

// IsUsualTransaction knows the commands that drivers send by their fingerprints, for when no text is kept.
func IsUsualTransaction(fingerprint sqltext.Fingerprint) bool {
	return usualTransactions()[fingerprint]
}

var usualTransactions = sync.OnceValue(func() map[sqltext.Fingerprint]bool {
	commands := []string{
		"COMMIT", "END", "ROLLBACK", "ABORT", "COMMIT TRANSACTION", "ROLLBACK TRANSACTION",
		"SAVEPOINT $1", "RELEASE $1", "RELEASE SAVEPOINT $1", "ROLLBACK TO $1", "ROLLBACK TO SAVEPOINT $1",
		"PREPARE TRANSACTION $1", "COMMIT PREPARED $1", "ROLLBACK PREPARED $1",
	}
	for _, verb := range []string{"BEGIN", "BEGIN TRANSACTION", "START TRANSACTION", "SET TRANSACTION"} {
		for _, level := range []string{"", " ISOLATION LEVEL READ COMMITTED", " ISOLATION LEVEL REPEATABLE READ", " ISOLATION LEVEL SERIALIZABLE"} {
			commands = append(commands, verb+level, verb+level+" READ ONLY", verb+level+" READ WRITE")
		}
	}
	known := map[sqltext.Fingerprint]bool{}
	for _, command := range commands {
		known[sqltext.FingerprintOf(command)] = true
	}
	return known
})
