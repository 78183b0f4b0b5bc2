package fix

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// Repeatable returns the step as statements that can be run again from the first, wherever they stopped.
// They replace an invalid index, and keep a valid one. Each is to be run outside a transaction.
func (s Step) Repeatable() []string {
	s.repeatable = true
	switch {
	case s.Kind == CreateIndex:
		return append(s.dropIfInvalid(), s.SQL())
	case s.Kind == Reindex:
		var sql []string
		for _, suffix := range []string{"_ccnew", "_ccold"} {
			sql = append(sql, Step{Table: s.Table, Name: withSuffix(s.Name, suffix)}.dropIfInvalid()...)
		}
		return append(sql, s.SQL())
	case s.Kind == CreateChunkIndexes:
		drop := Step{Kind: DropParentIndex, Table: s.Table, Name: s.Name}
		return append([]string{block(s.ifInvalid(drop.withLocalLockTimeout()))}, sqlOf([]Step{s})...)
	case s.blocks():
		return []string{block(s.withLocalLockTimeout())}
	}
	return []string{s.SQL()}
}

// FailIfInvalid returns a statement that raises the message if the step's index is invalid.
func (s Step) FailIfInvalid(message string) string {
	return block(s.ifInvalid("RAISE USING MESSAGE = " + sqltext.QuoteLiteral(message) + ";"))
}

// dropIfInvalid renames the index first, since a concurrent drop cannot be inside a condition. Neither blocks reads or writes.
func (s Step) dropIfInvalid() []string {
	drop := Step{Kind: DropIndex, Table: s.Table, Name: fmt.Sprintf("pgflatline_invalid_%.4x", sha256.Sum256([]byte(s.Name))), repeatable: true}
	return []string{block(s.ifInvalid("ALTER INDEX " + s.object() + " RENAME TO " + drop.Name + ";")), drop.SQL()}
}

func (s Step) ifInvalid(sql string) string {
	// to_regclass does not know the U& form of a name.
	plain := func(name string) string {
		if quoted := quote(name); !strings.HasPrefix(quoted, "U&") {
			return quoted
		}
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	name := sqltext.QuoteLiteral(plain(s.Table.Schema) + "." + plain(s.Name))
	return "IF EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass(" + name + ") AND NOT indisvalid) THEN " + sql + " END IF;"
}

// withLocalLockTimeout leaves the session's own setting as it was, for later migrations.
func (s Step) withLocalLockTimeout() string {
	return "SET LOCAL lock_timeout = " + lockTimeout + "; " + s.SQL()
}

func block(body string) string {
	tag := "$$"
	for n := 1; strings.Contains(body, tag); n++ {
		tag = fmt.Sprintf("$do%d$", n)
	}
	return "DO " + tag + " BEGIN " + body + " END " + tag + ";"
}

func (s Step) ifRepeatable(clause string) string {
	if s.repeatable {
		return clause
	}
	return ""
}
