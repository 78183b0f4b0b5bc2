// Package input reads statements and their values as people write them: in SQL files, in comments and in flags. It opens no file.
package input

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const maxStatementBytes = 1 << 20

// A SQLFile is the one statement in a file, with what the file says around it.
type SQLFile struct {
	// SQL has its placeholders as $1, $2 and on.
	SQL string
	// ParamNames has the name of each parameter, or "". It is empty if the file numbers them itself.
	ParamNames []string
	// Optional is true for each parameter that the file says may be null, as sqlc.narg does. It may be shorter than the parameters.
	Optional []bool
	// Private is set if the values come from a server's log, so that none may be shown.
	Private bool
	// Settings are the search_path and the planner settings that the file sets before the statement.
	Settings map[string]string
}

// ReadSQLFile reads a file as it would be given to psql, or a statement as it stands in a client's source.
func ReadSQLFile(file io.Reader) (SQLFile, error) {
	text, err := readText(file)
	if err != nil {
		return SQLFile{}, err
	}
	return parseSQLFile(text)
}

func readText(file io.Reader) (string, error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxStatementBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(content) > maxStatementBytes:
		return "", errors.New("it is larger than the limit of 1 MiB")
	case !utf8.Valid(content) || slices.Contains(content, 0):
		return "", errors.New("it is not UTF-8 text")
	}
	return string(content), nil
}

var (
	transactionWords = []string{"begin", "start", "commit", "end", "rollback", "abort"}
	// idleSettings change neither a statement's rows nor its pages, or are overridden by our own limits.
	idleSettings = regexp.MustCompile(`^(\w+_timeout|application_name|client_encoding|client_min_messages|log_\w+|jit\w*|` +
		`max_parallel_\w+|synchronous_commit|track_io_timing|extra_float_digits|cursor_tuple_fraction|(default_)?transaction_\w+)$`)
)

func parseSQLFile(text string) (f SQLFile, err error) {
	if text, err = sqltext.WithoutPsqlCommands(text); err != nil {
		return f, err
	}
	f.Settings = map[string]string{}
	var statements []string
	for _, sql := range sqltext.Split(text) {
		switch first := sqltext.Tokens(sql)[0]; {
		case slices.ContainsFunc(transactionWords, first.Is):
		case !first.Is("set") && !first.Is("reset"):
			statements = append(statements, sql)
		case len(statements) == 0:
			if err := f.set(sql); err != nil {
				return f, err
			}
		}
	}
	switch {
	case len(statements) == 0:
		return f, errors.New("it has no statement")
	case len(statements) > 1:
		return f, fmt.Errorf("it has %d statements, and only one is run: give each a file of its own", len(statements))
	}
	kind := sqltext.KindOf(statements[0])
	if kind == sqltext.Utility || kind == sqltext.Call || kind == sqltext.Unknown || sqltext.Tokens(statements[0])[0].Is("prepare") {
		return f, errors.New("it must hold a SELECT, INSERT, UPDATE, DELETE or MERGE, with no EXPLAIN or PREPARE before it")
	}
	// What looks like a placeholder can be an operator, as in "payload ? key".
	if f.SQL, f.ParamNames = sqltext.NumberPlaceholders(statements[0]); f.SQL != statements[0] && !query.Parses(f.SQL) && query.Parses(statements[0]) {
		f.SQL, f.ParamNames = statements[0], nil
	}
	return f, nil
}

func (f *SQLFile) set(sql string) error {
	switch name, value, err := query.ReadSet(sql); {
	case err != nil:
		return err
	case name == "all":
		clear(f.Settings)
	case value == "":
		delete(f.Settings, name)
	case stats.AffectsPlans(name):
		f.Settings[name] = value
	case name == "role", name == "session_authorization":
		return errors.New("it sets the role: remove that line, and connect as the role with --dsn")
	case !idleSettings.MatchString(name):
		return fmt.Errorf("it sets %s, but only search_path, timezone and the planner's settings can be applied: remove that line", name)
	}
	return nil
}
