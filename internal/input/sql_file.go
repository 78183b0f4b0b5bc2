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
)

const maxStatementBytes = 1 << 20

// A SQLFile is a statement of a file, with what the file says around it.
type SQLFile struct {
	// SQL has its placeholders as $1, $2 and on.
	SQL string
	// ParamNames has the name of each parameter, or "". It is empty if the file numbers them itself.
	ParamNames []string
	// Logged are the values that a log entry gives. One that the server cut short is Unknown.
	Logged []query.Value
	// Private is set if the statement comes from a server's log, so that none of its values may be shown.
	Private bool
	// Settings are the search_path and the planner settings that the file sets before the statement.
	Settings map[string]string
}

// ErrNotQuery is the error of a statement such as CREATE TABLE or CALL.
var ErrNotQuery = errors.New("it must hold a SELECT, INSERT, UPDATE, DELETE or MERGE, with no EXPLAIN or PREPARE before it")

// ReadSQLFile reads one statement: as it would be given to psql, as it stands in a client's source, or as the server logged it.
func ReadSQLFile(file io.Reader) (SQLFile, error) {
	statements, err := readStatements(file)
	switch {
	case err != nil:
		return SQLFile{}, err
	case len(statements) > 1:
		return SQLFile{}, fmt.Errorf("it has %d statements, and only one is run: give each a file of its own", len(statements))
	}
	return statements[0].SQLFile, statements[0].err
}

// readStatements returns at least one statement, or an error.
func readStatements(file io.Reader) (statements []statement, err error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxStatementBytes+1))
	if err != nil {
		return nil, err
	}
	text := string(content)
	// Dumps and exports are often over the limit, and what they are says more than their size.
	switch err := otherFormat(text); {
	case err != nil:
		return nil, err
	case len(content) > maxStatementBytes:
		return nil, errors.New("it is larger than the limit of 1 MiB")
	case !utf8.Valid(content) || slices.Contains(content, 0):
		return nil, errors.New("it is not UTF-8 text")
	case isLog(text):
		return readLog(text)
	}
	if text, err = sqltext.WithoutPsqlCommands(text); err != nil {
		return nil, err
	}
	var s script
	for _, p := range split(text, 1) {
		s.add(p)
	}
	if len(s.statements) == 0 {
		return nil, errors.New("it has no statement")
	}
	statements = s.end()
	for i := range statements {
		statements[i].numberPlaceholders()
	}
	return statements, nil
}

// templateComment is filled in by the client, even inside a literal. Left empty, it gives the default.
var templateComment = regexp.MustCompile(`/\* TEMPLATE: \w+ \*/`)

func (s *statement) numberPlaceholders() {
	if s.style == sqlcStyle || sqltext.UsesSqlc(s.SQL) {
		numbered, names := sqltext.NumberSqlc(templateComment.ReplaceAllString(s.SQL, ""))
		if query.Parses(numbered) || sqltext.UsesSqlc(s.SQL) {
			s.SQL, s.ParamNames = numbered, names
			return
		}
	}
	// What looks like a placeholder can be an operator, as in "payload ? key".
	if sql, names := sqltext.NumberPlaceholders(s.SQL); sql == s.SQL || query.Parses(sql) || !query.Parses(s.SQL) {
		s.SQL, s.ParamNames = sql, names
	}
}
