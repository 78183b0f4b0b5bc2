package input

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A PollFile is a statement, with the values that its comments give.
type PollFile struct {
	Name string
	SQLFile
	// Params has a place for each parameter.
	Params  []query.Value
	Columns []rowgen.Given
	// Alone is set if the file has no other statement.
	Alone bool
	// Err says why the file cannot be rehearsed, or is nil.
	Err error
}

var rehearseComment = regexp.MustCompile(`(?is)^(?:--|/\*)\s*rehearse:\s*(.*?)\s*(?:\*/)?$`)

// ReadQueryFile reads each statement of a file. If the file cannot be read, the one result has its Err.
func ReadQueryFile(name string, content io.Reader) []PollFile {
	file := ReadPollFile(name, content)
	file.Alone = true
	return []PollFile{file}
}

// ReadPollFile reads a statement and its comments of the forms "-- rehearse: $1 = pending" and "-- rehearse: outbox.status = sent".
func ReadPollFile(name string, content io.Reader) (file PollFile) {
	file.Name = name
	file.Err = file.read(content)
	return file
}

func (f *PollFile) read(content io.Reader) error {
	text, err := readText(content)
	if err != nil {
		return err
	}
	if f.SQLFile, err = parseSQLFile(text); err != nil {
		return err
	}
	count, err := query.ParamCount(f.SQL)
	if err != nil {
		return err
	}
	f.Params = slices.Repeat([]query.Value{{Unknown: true}}, count)
	lexer := sqltext.NewLexer(text)
	for token, more := lexer.Next(); more; token, more = lexer.Next() {
		if match := rehearseComment.FindStringSubmatch(token.Text); token.Type == sqltext.Comment && match != nil {
			if err := f.assign(match[1]); err != nil {
				return fmt.Errorf("line %d: %w", 1+strings.Count(text[:token.Start], "\n"), err)
			}
		}
	}
	return nil
}

func (f *PollFile) assign(assignment string) (err error) {
	name, _, found := strings.Cut(assignment, "=")
	if !found {
		return errors.New(`the comment must read "rehearse: $1 = VALUE" or "rehearse: TABLE.COLUMN = VALUE"`)
	}
	if !strings.HasPrefix(name, "$") && !strings.HasPrefix(name, ":") {
		f.Columns, err = AddColumn(f.Columns, assignment)
		return err
	}
	p := readParam(assignment, true)
	at := p.position(f.ParamNames)
	if at < 0 || at >= len(f.Params) {
		return fmt.Errorf("the statement has no parameter %s", strings.TrimSpace(name))
	}
	f.Params[at] = p.value
	return nil
}

// AddColumn adds the value in COLUMN=VALUE to that column's.
func AddColumn(columns []rowgen.Given, assignment string) ([]rowgen.Given, error) {
	name, text, found := strings.Cut(assignment, "=")
	if name = strings.ReplaceAll(strings.TrimSpace(name), `"`, ""); !found || name == "" {
		return nil, errors.New("it must read TABLE.COLUMN=VALUE")
	}
	at := slices.IndexFunc(columns, func(given rowgen.Given) bool { return given.Name == name })
	if at < 0 {
		at, columns = len(columns), append(columns, rowgen.Given{Name: name})
	}
	columns[at].Values = append(columns[at].Values, valueOf(strings.TrimSpace(text)))
	return columns, nil
}
