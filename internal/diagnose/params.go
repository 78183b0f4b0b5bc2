package diagnose

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
)

var (
	quotedValue   = regexp.MustCompile(`^'((?:[^']|'')*)'$`)
	numberedParam = regexp.MustCompile(`(?s)^\s*\$([1-9]\d{0,3})\s*=\s*(.*)$`)
	namedParam    = regexp.MustCompile(`(?s)^\s*[:@]?([\pL_][\pL\d_]*)\s*=\s*(.*)$`)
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
