package fix

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// This file has the one rule for a literal anywhere in a fix.

// largestHarmless is the largest number that may show without being in the catalogs.
const largestHarmless = 100

var plainIdentifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z_0-9]{0,62}$`)

// stateWords are harmless to print. They decide nothing else.
var stateWords = strings.Fields(`t f true false pending new created ready waiting queued enqueued available scheduled open idle todo unsent unprocessed
	unpublished retry retryable retrying failed running processing active started locked claimed
	done completed complete finished published sent processed succeeded success delivered closed`)

// Values are the literals that may show.
type Values struct {
	// HideAll lets none show.
	HideAll bool

	known, jsonKeys map[string]bool
}

// ValuesOf finds them for a statement. fromFile says that the user gave its text, and given is other SQL of the user's.
func ValuesOf(source query.Source, catalog *stats.Catalog, fromFile bool, given ...string) Values {
	v := Values{known: map[string]bool{}, jsonKeys: map[string]bool{}}
	if fromFile && !source.Private {
		given = append(given, source.SQL)
	}
	for _, sql := range append(definitionsIn(catalog), given...) {
		for _, literal := range sqltext.Literals(sql) {
			v.known[literal] = true
		}
	}
	for _, value := range source.Values {
		v.known[value.Text] = v.known[value.Text] || !source.Private
	}
	for _, literal := range sqltext.Literals(source.SQL) {
		// One call cannot show that a key is the same in all.
		v.jsonKeys[literal] = len(source.OtherCalls) > 0 &&
			!slices.ContainsFunc(source.OtherCalls, func(call string) bool { return !slices.Contains(sqltext.Literals(call), literal) })
	}
	return v
}

// definitionsIn returns all the SQL in a catalog, and its enums' labels as literals.
func definitionsIn(catalog *stats.Catalog) (sql []string) {
	for _, table := range catalog.Relations {
		sql = slices.Concat(sql, table.Checks, table.Policies, []string{table.ViewSQL, table.Bound})
		for _, i := range table.Indexes {
			sql = append(sql, i.SQL)
		}
	}
	for _, root := range catalog.Roots() {
		for _, column := range root.Columns {
			sql = append(append(sql, column.Default, column.Virtual, column.Stored), column.DomainChecks...)
			for _, label := range column.Labels {
				sql = append(sql, sqltext.QuoteLiteral(label))
			}
		}
	}
	for _, f := range catalog.Functions {
		sql = append(sql, sqltext.Literals(f.SQL)...) // its body is one string
	}
	return sql
}

// mayShow is the rule. before is the token in front of the literal.
func (v Values) mayShow(literal, before string) bool {
	elements := []string{literal}
	if inner, isArray := strings.CutPrefix(literal, "{"); isArray {
		elements = strings.Split(strings.TrimSuffix(inner, "}"), ",")
	}
	isKey := slices.Contains([]string{"->", "->>", "#>", "#>>"}, before) && v.jsonKeys[literal]
	return !v.HideAll && (v.known[literal] || !slices.ContainsFunc(elements, func(value string) bool {
		return !v.known[value] && !isHarmless(value) && (!isKey || !plainIdentifier.MatchString(value))
	}))
}

func isHarmless(value string) bool {
	if n, err := strconv.Atoi(value); err == nil {
		return -largestHarmless <= n && n <= largestHarmless
	}
	return value == "" || value == "-infinity" || slices.Contains(stateWords, strings.ToLower(value))
}

// A masker puts a numbered placeholder in the place of each literal that may not show.
type masker struct {
	Values
	hidden []string
}

func (m *masker) mask(sql string) string {
	return sqltext.ReplaceLiterals(sql, func(literal, before string) string {
		if m.mayShow(literal, before) {
			return ""
		}
		m.hidden = union(m.hidden, literal)
		return fmt.Sprintf("<value %d>", slices.Index(m.hidden, literal)+1)
	})
}

// MayShow reports whether all the literals of some SQL may.
func (v Values) MayShow(sql string) bool {
	m := masker{Values: v}
	m.mask(sql)
	return len(m.hidden) == 0
}

// Describe names what a trial of a candidate changes.
func (v Values) Describe(c Candidate) string { return c.summary(v.Mask) }

// Placeholder stands for a literal that may not show, outside the steps, where it has a number.
const Placeholder = "<value>"

// Mask puts the Placeholder in the place of each literal that may not show.
func (v Values) Mask(sql string) string {
	return sqltext.ReplaceLiterals(sql, func(literal, before string) string {
		if v.mayShow(literal, before) {
			return ""
		}
		return Placeholder
	})
}
