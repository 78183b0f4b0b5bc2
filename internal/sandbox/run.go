package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const setSQL = `SELECT pg_catalog.count(pg_catalog.set_config(key, value, true)) FROM pg_catalog.json_each_text($1::pg_catalog.json)`

// guards are the settings of every transaction. Parallel workers would hide their
// work from the transaction's counters, and take cores from the application.
func (s *Sandbox) guards() map[string]string {
	timeout := max(time.Until(s.deadline)*19/20, time.Millisecond)
	settings := map[string]string{
		"statement_timeout": strconv.FormatInt(timeout.Milliseconds(), 10), "lock_timeout": "500ms", "idle_in_transaction_session_timeout": "10s",
		"client_encoding": s.session.Encoding(), "standard_conforming_strings": "on", "search_path": "pg_catalog, pg_temp", "row_security": "off",
		"max_parallel_workers_per_gather": "0", "max_parallel_maintenance_workers": "0", "jit": "off", "synchronize_seqscans": "off",
		"synchronous_commit": "off",
	}
	if s.backend.checksClient {
		settings["client_connection_check_interval"] = "500ms"
	}
	if s.backend.canHideSelf {
		settings["pg_stat_statements.track"] = "none"
	}
	if s.backend.superuser {
		settings["session_replication_role"] = "replica" // so that no event trigger fires
		if s.used > 0 {
			settings["temp_file_limit"] = strconv.FormatInt(max(s.usable()-s.used, 0)>>10, 10)
		}
	}
	return settings
}

func set(settings map[string]string) postgres.Query {
	encoded, _ := json.Marshal(settings)
	return postgres.Query{SQL: setSQL, Args: []string{string(encoded)}}
}

func (s *Sandbox) begin() postgres.Query {
	if s.backend.standby || s.backend.pid == 0 {
		return postgres.Query{SQL: "BEGIN ISOLATION LEVEL READ COMMITTED"}
	}
	return postgres.Query{SQL: "BEGIN ISOLATION LEVEL READ COMMITTED, READ WRITE"}
}

// send runs our own queries in one round trip. Outside withRollback they are a transaction
// of their own, which the server ends without waiting for us.
func (s *Sandbox) send(ctx context.Context, queries ...postgres.Query) error {
	queries = slices.Insert(queries, 0, set(s.guards()))
	if s.depth > 0 {
		return s.session.Run(ctx, queries...)
	}
	err := s.session.Run(ctx, slices.Concat([]postgres.Query{s.begin()}, queries, []postgres.Query{{SQL: "COMMIT"}})...)
	if err != nil {
		_ = s.session.Run(ctx, postgres.Query{SQL: "ROLLBACK"})
	}
	return err
}

// withRollback runs use and then undoes what it did, whether or not it failed.
func (s *Sandbox) withRollback(ctx context.Context, use func() error) error {
	begin, end := []postgres.Query{s.begin(), set(s.guards())}, []postgres.Query{{SQL: "ROLLBACK"}}
	if s.depth > 0 {
		begin, end = []postgres.Query{{SQL: "SAVEPOINT trial"}}, []postgres.Query{{SQL: "ROLLBACK TO trial"}, {SQL: "RELEASE trial"}}
	}
	if err := s.session.Run(ctx, begin...); err != nil {
		return err
	}
	s.depth++
	err := use()
	s.depth--
	if undoErr := s.session.Run(ctx, end...); err == nil {
		return undoErr
	}
	return err
}

// A script is SQL that has an application's names, expressions or values in it.
type script struct {
	Settings   map[string]string `json:"settings,omitempty"`
	Statements []string          `json:"statements,omitempty"`
	// Value is a query for one value. Digest is a statement whose rows are counted and hashed, and Count one that returns none.
	Value  string `json:"value,omitempty"`
	Digest string `json:"digest,omitempty"`
	Count  string `json:"count,omitempty"`
	// ReadOnly refuses writes to real tables and sequences, and rolls back those to the copy.
	ReadOnly bool `json:"read_only,omitempty"`
	// Values are read by the statements with valueSQL.
	Values []*string `json:"values,omitempty"`
}

// scriptSQL runs every script, so that pg_stat_statements and pg_stat_activity show one text, with no value in it.
// It catches errors, which keeps their statements out of the server's log. Under the application's
// search_path it calls only qualified functions, and no operator. Its own statements are marked, because
// with track_utility off an older server records them as top-level.
const scriptSQL = `DO $$
DECLARE
	script json := current_setting( /* pgflatline */ 'pgflatline.script');
	statements text[] := ARRAY(SELECT /* pgflatline */ json_array_elements_text(script -> 'statements'));
	value_sql text := script ->> 'value';
	digest_sql text := script ->> 'digest';
	count_sql text := script ->> 'count';
	read_only bool := script ->> 'read_only';
	statement text; answer text; state text; message text; broken text; result record; total int8 := 0; hash int8 := 0;
BEGIN
	BEGIN
		PERFORM set_config('pgflatline.values', ARRAY(SELECT /* pgflatline */ json_array_elements_text(script -> 'values'))::text, true);
		IF read_only THEN PERFORM set_config( /* pgflatline */ 'transaction_read_only', 'on', true); END IF;
		PERFORM pg_catalog.count(set_config(key, value, true)) /* pgflatline */ FROM json_each_text(script -> 'settings');
		FOREACH statement IN ARRAY statements LOOP EXECUTE statement; END LOOP;
		IF value_sql IS NOT NULL THEN
			EXECUTE value_sql INTO answer;
		ELSIF count_sql IS NOT NULL THEN
			EXECUTE count_sql;
			GET DIAGNOSTICS total = ROW_COUNT;
			answer := pg_catalog.concat(total, ' 0');
		ELSIF digest_sql IS NOT NULL THEN
			FOR result IN EXECUTE digest_sql LOOP
				total := pg_catalog.int8pl(total, 1);
				hash := pg_catalog.int8pl(hash, pg_catalog.hashtext(pg_catalog.concat(result)));
			END LOOP;
			answer := pg_catalog.concat(total, ' ', hash);
		END IF;
		IF read_only THEN RAISE SQLSTATE 'PFL00'; END IF;
	EXCEPTION
		WHEN SQLSTATE 'PFL00' THEN NULL;
		WHEN OTHERS THEN state := SQLSTATE; message := SQLERRM; GET STACKED DIAGNOSTICS broken = CONSTRAINT_NAME;
	END;
	PERFORM pg_catalog.set_config( /* pgflatline */ 'pgflatline.answer', pg_catalog.json_build_array(answer, state, message, broken)::pg_catalog.text, true);
END $$`

// configurationLimitExceeded is the SQLSTATE of temp_file_limit.
const configurationLimitExceeded = "53400"

const answerSQL = `SELECT pg_catalog.current_setting('pgflatline.answer')`

// valueSQL stands for the nth of a script's values, from 1.
func valueSQL(n int, sqlType string) string {
	return fmt.Sprintf("CAST((pg_catalog.current_setting('pgflatline.values')::pg_catalog.text[])[%d] AS %s)", n, sqlType)
}

// queries returns the queries that run a script. Once they have run, result gives its answer.
func (s *Sandbox) queries(sc script) (queries []postgres.Query, result func() (string, error)) {
	sc.Statements = slices.Clone(sc.Statements)
	all := []*string{&sc.Value, &sc.Digest, &sc.Count}
	for i := range sc.Statements {
		all = append(all, &sc.Statements[i])
	}
	for _, sql := range all {
		if len(sqltext.Split(*sql)) > 1 { // PL/pgSQL would run them all
			return nil, func() (string, error) {
				return "", errors.New("a definition in the catalogs reads as several statements")
			}
		}
		if *sql != "" {
			*sql += postgres.OwnMark
		}
	}
	encoded, _ := json.Marshal(sc)
	var answer []string
	queries = []postgres.Query{
		set(map[string]string{"pgflatline.script": string(encoded)}), {SQL: scriptSQL}, {SQL: answerSQL, Each: func(r *postgres.Row) { answer = r.Texts() }},
		set(map[string]string{"search_path": "pg_catalog, pg_temp"}),
	}
	return queries, func() (string, error) {
		if strings.Contains(answer[2], noRoomSetting) || (answer[1] == configurationLimitExceeded && s.used > 0) {
			return "", s.noRoom()
		}
		if answer[1] != "" {
			return "", &pgconn.PgError{Severity: "ERROR", Code: answer[1], ConstraintName: answer[3], Message: s.withoutValues(answer[1], answer[2])}
		}
		return answer[0], nil
	}
}

func (s *Sandbox) run(ctx context.Context, sc script) (string, error) {
	queries, result := s.queries(sc)
	if err := s.send(ctx, queries...); err != nil {
		return "", err
	}
	return result()
}

// exec runs statements on the copy. Names in them are qualified.
func (s *Sandbox) exec(ctx context.Context, statements ...string) error {
	_, err := s.run(ctx, script{Statements: statements})
	return err
}

// valueStart is where a value can begin in a message about data.
var valueStart = regexp.MustCompile(`[:"'«»“]|[-+]?\b\d`)

// withoutValues takes the statement's literals and the table's data out of a server's message.
func (s *Sandbox) withoutValues(state, message string) string {
	aboutNames := slices.Contains([]string{"42", "0A", "25", "3F", "53", "54", "55"}, state[:2]) && state != "42601" && state != "42602"
	if at := valueStart.FindStringIndex(message); at != nil && !aboutNames {
		message = strings.TrimSpace(message[:at[0]]) + " …"
	}
	for _, literal := range s.literals {
		for _, mark := range []string{`"`, `'`} {
			message = strings.ReplaceAll(message, mark+literal+mark, "?")
			message = strings.ReplaceAll(message, mark+strings.ToLower(literal)+mark, "?")
		}
	}
	return message
}

// rejected reports whether the server refused one script, so that the sandbox can go on to the next.
func rejected(ctx context.Context, err error) bool {
	state := postgres.SQLState(err)
	return ctx.Err() == nil && state != "" && !slices.Contains([]string{"57", "08", "53"}, state[:2]) && state != postgres.LockNotAvailable
}
