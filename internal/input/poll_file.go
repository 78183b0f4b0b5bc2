package input

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/rowgen"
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

	// byNameOnly is set in a file of many statements, where $1 means something else in each.
	byNameOnly bool
}

// ReadQueryFile reads each statement of a file, with its comments of the forms "-- rehearse: $1 = pending" and
// "-- rehearse: outbox.status = sent". If the file cannot be read, the one result has its Err.
func ReadQueryFile(name string, content io.Reader) []PollFile {
	statements, err := readStatements(content)
	if err != nil {
		return []PollFile{{Name: name, Alone: true, Err: err}}
	}
	files, named := make([]PollFile, len(statements)), map[string]bool{}
	for i, s := range statements {
		f := &files[i]
		switch {
		case len(statements) == 1:
			f.Name, f.Alone = name, true
		case s.name != "" && !named[s.name]:
			f.Name, named[s.name] = name+": "+s.name, true
		default:
			f.Name = fmt.Sprintf("%s:%d", name, s.line)
		}
		f.byNameOnly = !f.Alone
		f.Err = f.read(s)
	}
	return files
}

func (f *PollFile) read(s statement) error {
	if f.SQLFile = s.SQLFile; s.err != nil {
		return s.err
	}
	count, err := query.ParamCount(f.SQL)
	if err != nil {
		return err
	}
	f.Params = slices.Repeat([]query.Value{{Unknown: true}}, count)
	copy(f.Params, f.Logged)
	for _, c := range s.comments {
		if err := f.assign(c.assignment); err != nil {
			return fmt.Errorf("line %d: %w", c.line, err)
		}
	}
	return f.checkCut(f.Params)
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
