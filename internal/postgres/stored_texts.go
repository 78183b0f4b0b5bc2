package postgres

import (
	"context"
	"fmt"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// A StoredText is an entry of pg_stat_statements with its text, which is not redacted.
type StoredText struct {
	stats.StatementKey
	// Hidden is set if our role may not see the entry. Text is empty if the server has lost it.
	Hidden bool
	Text   string
}

// StoredTexts returns every entry of one database, the top-level and the most called first, and how often the server has evicted some.
func (s *Session) StoredTexts(ctx context.Context, e *stats.Extension, database stats.OID) (entries []StoredText, evictions int64, err error) {
	queries := []Query{{SQL: roomForTextsSQL}, {
		SQL: fmt.Sprintf(`SELECT queryid, userid, dbid, %s AS top, left(query, %d) FROM %s(true)
	WHERE dbid = $1::oid ORDER BY top DESC, calls DESC, queryid`, columnOr(e, "toplevel", "true"), maxTextChars, extensionFunction(e, "pg_stat_statements")),
		Args: []string{fmt.Sprint(database)},
		Each: func(r *Row) {
			hidden := r.NextIsNull()
			entries = append(entries, StoredText{stats.StatementKey{QueryID: r.Int(), Role: r.OID(), Database: r.OID(), TopLevel: r.Bool()}, hidden, r.Text()})
		},
	}}
	if e.HasInfo {
		queries = append(queries, Query{SQL: "SELECT dealloc FROM " + extensionFunction(e, "pg_stat_statements_info") + "()", Each: func(r *Row) { evictions = r.Int() }})
	}
	err = s.Read(ctx, queries...)
	return entries, evictions, err
}
