package advise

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

var (
	plainIdentifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z_0-9]{0,62}$`)
	placeholder     = regexp.MustCompile(`<value \d+>`)
)

// publicValues are the literals that may show, by where they come from.
type publicValues struct {
	catalogs, given, jsonKeys map[string]bool
}

func publicValuesOf(e Evidence) publicValues {
	p := publicValues{map[string]bool{}, map[string]bool{}, map[string]bool{}}
	for _, sql := range definitionsIn(e.Catalog) {
		for _, literal := range sqltext.Literals(sql) {
			p.catalogs[literal] = true
		}
	}
	source := e.Statement.Source
	for _, value := range source.Values {
		p.given[value.Text] = true
	}
	for _, literal := range sqltext.Literals(source.SQL) {
		p.given[literal] = p.given[literal] || e.FromFile
		// One call cannot show that a key is the same in all.
		p.jsonKeys[literal] = (e.FromFile || len(source.OtherCalls) > 0) &&
			!slices.ContainsFunc(source.OtherCalls, func(call string) bool { return !slices.Contains(sqltext.Literals(call), literal) })
	}
	return p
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

// isPublic reports whether a literal may show whoever reads the fix. before is the token in front of it.
func (p publicValues) isPublic(literal, before string) bool {
	elements := []string{literal}
	if inner, isArray := strings.CutPrefix(literal, "{"); isArray {
		elements = strings.Split(strings.TrimSuffix(inner, "}"), ",")
	}
	isKey := slices.Contains([]string{"->", "->>", "#>", "#>>"}, before) && p.jsonKeys[literal]
	return p.catalogs[literal] || !slices.ContainsFunc(elements, func(value string) bool {
		return !p.catalogs[value] && !isHarmless(value) && (!isKey || !plainIdentifier.MatchString(value))
	})
}

func isHarmless(value string) bool {
	if n, err := strconv.Atoi(value); err == nil {
		return -largestHarmless <= n && n <= largestHarmless
	}
	return slices.Contains([]string{"", "t", "f", "true", "false"}, strings.ToLower(value)) || query.MeansWaiting(value) || query.MeansFinished(value)
}

// onlyPublicValues reports whether SQL could be shown even if the user had not given its values.
func (a *analysis) onlyPublicValues(sql string) bool {
	public := true
	sqltext.ReplaceLiterals(sql, func(literal, before string) string {
		public = public && a.public.isPublic(literal, before)
		return ""
	})
	return public
}

// A masker puts a numbered placeholder in the place of each literal that may not show.
type masker struct {
	*analysis
	hidden []string
}

func (m *masker) mask(sql string) string {
	return sqltext.ReplaceLiterals(sql, func(literal, before string) string {
		if !m.HideText && (m.public.given[literal] || m.public.isPublic(literal, before)) {
			return ""
		}
		m.hidden = union(m.hidden, []string{literal})
		return fmt.Sprintf("<value %d>", slices.Index(m.hidden, literal)+1)
	})
}

func (a *analysis) mayShow(sql string) bool {
	m := masker{analysis: a}
	m.mask(sql)
	return len(m.hidden) == 0
}

// Describe names what a trial of a fix changes, without the values that may not show.
func (d Diagnosis) Describe(fix Fix) string { return fix.summary(d.analysis.shown) }

// shown is for a sentence, so its placeholders have no numbers.
func (a *analysis) shown(sql string) string {
	return placeholder.ReplaceAllString((&masker{analysis: a}).mask(sql), "<value>")
}
