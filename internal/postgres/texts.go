package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxTextChars bounds the memory that one statement's text can take.
const maxTextChars = 1 << 20

// roomForTextsSQL keeps the function's result out of a temporary file. Only as much is used as the texts take.
const roomForTextsSQL = `SELECT set_config('work_mem', '128MB', true)`

// StatementTexts calls each with the stored text of every entry with one of the
// query IDs. The texts are not redacted. However few are asked for, the server
// loads them all, so call it rarely.
func (s *Session) StatementTexts(ctx context.Context, e *stats.Extension, queryIDs []int64, each func(stats.StatementKey, string)) error {
	sql := fmt.Sprintf(`SELECT queryid, userid, dbid, %s, left(query, %d) FROM %s(true)
	WHERE queryid IN (SELECT unnest($1::int8[])) AND query <> ''`,
		columnOr(e, "toplevel", "true"), maxTextChars, extensionFunction(e, "pg_stat_statements"))
	return s.Read(ctx, Query{SQL: roomForTextsSQL}, Query{SQL: sql, Args: []string{IntArray(queryIDs)}, Each: func(r *Row) {
		key := stats.StatementKey{QueryID: r.Int(), Role: r.OID(), Database: r.OID(), TopLevel: r.Bool()}
		each(key, r.Text())
	}})
}

// A text is cut at a character boundary, so up to four bytes short of the limit.
const cutSQL = `octet_length(query) + 4 >= pg_size_bytes(current_setting('track_activity_query_size'))`

// A SentText is what a backend was last sent. It is not redacted.
type SentText struct {
	Database, Role stats.OID
	// QueryID is 0 if the server does not show it.
	QueryID   int64
	Text      string
	StartedAt time.Time
	// Cut is true if the text may have been cut at track_activity_query_size.
	Cut         bool
	Application string
}

// SentTexts calls each with every text in pg_stat_activity that was sent after a given time.
func (s *Session) SentTexts(ctx context.Context, after time.Time, each func(SentText)) error {
	queryID := "query_id"
	if s.Major() < 14 {
		queryID = "0"
	}
	return s.Read(ctx, Query{
		SQL: `SELECT datid, usesysid, ` + queryID + `, query, query_start, ` + cutSQL + `, application_name FROM pg_stat_get_activity(NULL)
			WHERE query_start > $1 AND pid <> pg_backend_pid() AND leader_pid IS NULL`,
		Args: []string{after.UTC().Format(time.RFC3339Nano)}, RawText: true,
		Each: func(r *Row) { each(SentText{r.OID(), r.OID(), r.Int(), r.Text(), r.Time(), r.Bool(), r.Text()}) },
	})
}
