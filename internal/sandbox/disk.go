package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// temp_file_limit does not cover temporary tables, so the sandbox measures its own files.

var errNoRoom = errors.New("more disk is needed than the limit")

const (
	ownTablesSQL = `SELECT oid FROM pg_class WHERE relnamespace = pg_my_temp_schema() AND relkind = 'r'`
	usedSQL      = `SELECT (SELECT sum(pg_total_relation_size(oid))::int8 FROM (` + ownTablesSQL + `) own), (` + trialBytesSQL + `)`
	// noRoomSetting does not exist, so asking for it raises an error that we can tell from any other.
	noRoomSetting = "pgflatline.no_room"
)

// maxBytes is the most that may be on the disk at once.
func (s *Sandbox) maxBytes() int64 {
	if s.backend.tempFileLimit >= 0 {
		return min(s.Limits.MaxBytes, s.backend.tempFileLimit)
	}
	return s.Limits.MaxBytes
}

// usable leaves a tenth for what is written between two measurements.
func (s *Sandbox) usable() int64 { return s.maxBytes()*9/10 - s.dropped }

func (s *Sandbox) noRoom() error {
	flag := s.Limits.SizeFlag
	if s.maxBytes() < s.Limits.MaxBytes {
		flag = "the role's temp_file_limit"
	}
	return fmt.Errorf("%w of %s: lower %s, or raise %s", errNoRoom, human.Bytes(float64(s.maxBytes())), s.Limits.RowsFlag, flag)
}

// announce says, once, how much will be written.
func (s *Sandbox) announce(bytes float64) {
	if most := float64(s.maxBytes()); s.Limits.Announce != nil {
		s.Limits.Announce(fmt.Sprintf("Writing about %s to the server's disk, and at most %s at once", human.Bytes(min(bytes, most)), human.Bytes(most)))
		s.Limits.Announce = nil
	}
}

// room measures the copy, and returns an error unless so many more bytes fit.
func (s *Sandbox) room(ctx context.Context, bytes int64) error {
	err := s.send(ctx, postgres.Query{SQL: usedSQL, Each: func(r *postgres.Row) { s.used, s.uncommitted = r.Int(), r.Int() }})
	if err == nil && s.used+bytes > s.usable() {
		return s.noRoom()
	}
	return err
}

// bounded returns an INSERT that measures the whole copy as it goes, and fails when that reaches the limit.
// A row's chance of being the one that measures goes by its size, times the padding that it gets.
func (s *Sandbox) bounded(table, rows string, padding int64) string {
	const measurements, size = 300, "pg_column_size(pgflatline_row.*)"
	return fmt.Sprintf(`WITH filled AS (INSERT INTO %s AS pgflatline_row %s RETURNING CASE WHEN random() * %d < %s THEN (
		SELECT current_setting(CASE WHEN sum(pg_total_relation_size(own)) + %[4]s > %d THEN '%s' ELSE 'jit' END) FROM unnest(ARRAY(%s)) own) END) SELECT`,
		table, rows, s.maxBytes()/measurements/padding, size, s.usable(), noRoomSetting, ownTablesSQL)
}

// roomForIndexes returns an error unless indexes fit on the copy, with the sort files of their builds and so many bytes more.
func (c *Copy) roomForIndexes(ctx context.Context, indexes map[*stats.Relation][]query.Index, more int64) error {
	total, largest, err := c.indexBytes(ctx, indexes, more)
	if err == nil && c.used+more+total+largest > c.usable() {
		return c.noRoom()
	}
	return err
}

// indexBytes measures indexes before they are built, unless there is far more room than they and so many bytes more can need.
// It does so in one statement, since pg_stat_statements may give each an entry. A row's header is larger than an entry's, which covers the free space.
func (c *Copy) indexBytes(ctx context.Context, indexes map[*stats.Relation][]query.Index, more int64) (total, largest int64, err error) {
	const farMore = 10 // times the whole copy
	if err := c.room(ctx, more); err != nil || c.used*farMore+more < c.usable() {
		return 0, 0, err
	}
	var sizes []string
	var most int64
	for table, list := range indexes {
		for _, i := range list {
			sizes, most = append(sizes, indexBytesSQL(c.of(table.Name), i)), max(most, int64(len(list)))
		}
	}
	slices.Sort(sizes) // so that the same indexes share an entry
	sql := "SELECT pg_catalog.concat(pg_catalog.sum(bytes), ' ', pg_catalog.max(bytes)) FROM (VALUES ((" + strings.Join(sizes, ")), ((") + "))) sizes (bytes)"
	answer, err := c.run(ctx, script{Value: sql, Settings: c.pathSetting(), ReadOnly: true})
	if rejected(ctx, err) {
		return most * c.used, c.used, nil
	}
	if err == nil {
		_, err = fmt.Sscan(answer, &total, &largest)
	}
	return total, largest, err
}

// indexBytesSQL takes an index with no keys to be as large as its table.
func indexBytesSQL(table string, i query.Index) string {
	var keys []string
	for _, key := range i.Keys {
		keys = append(keys, key.SQL)
	}
	for _, column := range i.Included {
		keys = append(keys, sqltext.QuoteName(column.Name))
	}
	if len(keys) == 0 {
		return "SELECT pg_catalog.pg_total_relation_size('" + table + "')"
	}
	factor, pages := 1.125, 2
	if i.Method != "btree" { // whose pages are half empty, or which has many entries for a row
		factor, pages = 3, 4
	}
	if !i.Where.IsTrue() {
		table += " WHERE " + i.Where.SQL()
	}
	return fmt.Sprintf("SELECT (coalesce(pg_catalog.sum(pg_catalog.pg_column_size(ROW(%s))), 0) OPERATOR(pg_catalog.*) %g OPERATOR(pg_catalog.+) %d)::pg_catalog.int8 FROM ONLY %s",
		strings.Join(keys, ", "), factor, pages*pageBytes, table)
}

func (c *Copy) pathSetting() map[string]string {
	return map[string]string{"search_path": c.clientSettings(&query.Query{})["search_path"]}
}

// build runs the statements that build indexes, if those fit.
func (c *Copy) build(ctx context.Context, indexes map[*stats.Relation][]query.Index, statements ...string) error {
	if len(statements) == 0 {
		return nil
	}
	if err := c.roomForIndexes(ctx, indexes, 0); err != nil {
		return err
	}
	return c.exec(ctx, statements...)
}

// writing runs a statement of the application's that may write to the copy. Its rows stay on the disk when they
// are rolled back, and only the second connection can measure them while it runs.
func (s *Sandbox) writing(ctx context.Context, st *statement, run func() error) error {
	if st.readOnly || !st.Writes() {
		return run()
	}
	if err := s.room(ctx, 0); err != nil {
		return err
	}
	watch := func(bytes int64) {
		s.watched.Lock()
		defer s.watched.Unlock()
		s.watched.maxBytes, s.watched.schema = bytes, s.schema
	}
	watch((s.used+s.usable())/2 - s.uncommitted) // half of the room is for what it writes between two looks
	defer watch(0)
	return run()
}
