package input

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

var (
	quotedValue   = regexp.MustCompile(`^'((?:[^']|'')*)'$`)
	numberedParam = regexp.MustCompile(`(?s)^\s*\$([1-9]\d{0,3})\s*=\s*(.*)$`)
	namedParam    = regexp.MustCompile(`(?s)^\s*[:@]?([A-Za-z_[:^ascii:]][\w[:^ascii:]]*)\s*=\s*(.*)$`)
)

// valueOf reads a value as a user writes it: bare, or in quotes as the server's log prints it. The bare word NULL is null.
func valueOf(text string) query.Value {
	if match := quotedValue.FindStringSubmatch(text); match != nil {
		return query.Value{Text: strings.ReplaceAll(match[1], "''", "'")}
	}
	return query.Value{Text: text, Null: text == "NULL"}
}

// A param is one --param. With neither a name nor a number, it is for the next parameter that has no value.
type param struct {
	name   string
	number int
	value  query.Value
}

// readParam reads VALUE, $N=VALUE, and if byName is set, NAME=VALUE.
func readParam(text string, byName bool) param {
	if match := numberedParam.FindStringSubmatch(text); match != nil {
		number, _ := strconv.Atoi(match[1])
		return param{number: number, value: valueOf(match[2])}
	}
	if match := namedParam.FindStringSubmatch(text); match != nil && byName {
		return param{name: match[1], value: valueOf(match[2])}
	}
	return param{value: valueOf(text)}
}

// position counts from 0 among parameters with these names. It is -1 if the param picks none of them.
func (p param) position(names []string) int {
	if p.name != "" {
		return slices.Index(names, p.name)
	}
	return p.number - 1
}

// readParams takes NAME=VALUE only if a placeholder has a name.
// An unknown NAME is an error: taken as a part of the value, it would match no row and let a bad poll pass.
func readParams(texts, names []string) (params []param, err error) {
	names = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
	for _, text := range texts {
		p := readParam(text, len(names) > 0)
		if p.name != "" && !slices.Contains(names, p.name) {
			return nil, fmt.Errorf("--param %d names no placeholder: the names are %s; if its = is a part of the value, put the value in single quotes",
				len(params)+1, strings.Join(names, ", "))
		}
		params = append(params, p)
	}
	return params, nil
}

// place puts the params among the values of a statement whose parameters have these names. Those that it lacks are skipped.
func place(values []query.Value, params []param, names []string) {
	taken := make([]bool, len(values))
	var inOrder []query.Value
	for _, p := range params {
		switch at := p.position(names); {
		case p.name == "" && p.number == 0:
			inOrder = append(inOrder, p.value)
		case at >= 0 && at < len(values):
			values[at], taken[at] = p.value, true
		}
	}
	for n := range values {
		if !taken[n] && len(inOrder) > 0 {
			values[n], inOrder = inOrder[0], inOrder[1:]
		}
	}
}

// placesNeeded is the fewest parameters that a statement must have to take all the params that have no name.
func placesNeeded(params []param) int {
	count, highest := 0, 0
	for _, p := range params {
		if p.name == "" {
			count, highest = count+1, max(highest, p.number)
		}
	}
	return max(count, highest)
}

// ValuesOf reads --param for a statement of the server's, whose parameters have only numbers.
func ValuesOf(texts []string) ([]query.Value, error) {
	params, _ := readParams(texts, nil)
	values := slices.Repeat([]query.Value{{Unknown: true}}, placesNeeded(params))
	if place(values, params, nil); slices.Contains(values, query.Value{Unknown: true}) {
		return nil, errors.New("--param skips a parameter, or gives one twice")
	}
	return values, nil
}

// Values reads --param, and requires one for every parameter that has no value in a log entry.
func (f SQLFile) Values(texts []string) ([]query.Value, error) {
	needed, err := query.ParamCount(f.SQL)
	if err != nil {
		return nil, err
	}
	values := slices.Repeat([]query.Value{{Unknown: true}}, needed)
	params, err := readParams(texts, f.ParamNames)
	if err != nil {
		return nil, err
	}
	copy(values, f.Logged)
	place(values, params, f.ParamNames)
	parameters := human.Count(float64(needed), "parameter")
	if len(f.ParamNames) > 0 && !slices.Contains(f.ParamNames, "") {
		parameters += " (" + strings.Join(f.ParamNames, ", ") + ")"
	}
	switch {
	case len(f.Logged) >= max(needed, 1) && placesNeeded(params) <= needed:
		return values, f.checkCut(values)
	case f.Private && len(texts) < needed:
		return nil, fmt.Errorf("the statement has %s, but the log entry lacks their values: paste its DETAIL line too, which needs a log_parameter_max_length other than 0, or give --param", parameters)
	case needed != len(texts):
		return nil, fmt.Errorf("the statement has %s, but --param was given %s", parameters, human.Count(float64(len(texts)), "time"))
	case slices.ContainsFunc(values, func(v query.Value) bool { return v.Unknown }):
		return nil, fmt.Errorf("the statement has %s, but --param leaves one of them without a value", parameters)
	}
	return values, nil
}

var errCut = errors.New("log_parameter_max_length cut it short")

// checkCut requires another value for each that the log has only a part of, since the part would match other rows.
func (f SQLFile) checkCut(values []query.Value) error {
	for i := range min(len(values), len(f.Logged)) {
		if values[i].Unknown {
			return fmt.Errorf(`the logged value of $%d ends in "...", as it does when %w: give the whole value there, or with --param '$%[1]d=VALUE'`, i+1, errCut)
		}
	}
	return nil
}

// SetParams puts the values of --param in the place of the statements' own. Each must fit at least one statement.
// A statement that shares its file with others takes only NAME=VALUE.
func SetParams(files []PollFile, texts []string) error {
	most := 0
	var names []string
	for _, file := range files {
		if names = append(names, file.ParamNames...); !file.byNameOnly {
			most = max(most, len(file.Params))
		}
	}
	params, err := readParams(texts, names)
	// The param may be for a file that could not be read.
	unread := slices.IndexFunc(files, func(f PollFile) bool { return f.Err != nil && !f.byNameOnly && !errors.Is(f.Err, errCut) })
	switch {
	case unread >= 0 && err != nil:
		err = fmt.Errorf("%s: %w", sqltext.Printable(files[unread].Name), files[unread].Err)
	case unread >= 0 || err != nil || placesNeeded(params) <= most:
	case slices.ContainsFunc(files, func(f PollFile) bool { return f.byNameOnly }):
		err = errors.New(`in a file of many statements, --param must read NAME=VALUE; for a numbered parameter, put "-- rehearse: $1 = VALUE" before its statement`)
	default:
		err = fmt.Errorf("--param was given for %s, but no statement has more than %d", human.Count(float64(placesNeeded(params)), "parameter"), most)
	}
	named := slices.DeleteFunc(slices.Clone(params), func(p param) bool { return p.name == "" })
	for i := range files {
		file := &files[i]
		if file.byNameOnly {
			place(file.Params, named, file.ParamNames)
			continue
		}
		place(file.Params, params, file.ParamNames)
		if errors.Is(file.Err, errCut) {
			file.Err = file.checkCut(file.Params)
		}
	}
	return err
}
