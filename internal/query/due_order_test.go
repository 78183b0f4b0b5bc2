package query

import (
	"slices"
	"strings"
	"testing"
)

func TestAPollIsSortedByItsDueTime(t *testing.T) {
	const from = "SELECT id FROM jobs j WHERE "
	for poll, want := range map[string]string{
		"due <= now() ORDER BY a DESC, due, id LIMIT 5":                   "due <= now() ORDER BY due, a DESC, id LIMIT 5",
		"(due <= now()) FOR UPDATE LIMIT 5":                               "(due <= now()) ORDER BY due FOR UPDATE LIMIT 5",
		"$1 > j.due AND a IN (SELECT a FROM owners LIMIT 5) LIMIT 5":      "$1 > j.due AND a IN (SELECT a FROM owners LIMIT 5) ORDER BY j.due LIMIT 5",
		"a = 1 AND due < now() -- why\n order by id fetch first row only": "a = 1 AND due < now() -- why\n ORDER BY due, id fetch first row only",
		"due IS NULL OR due <= now() ORDER BY id LIMIT 5": "(due IS NULL OR due <= now()) AND coalesce(due, '-infinity') <= now() " +
			"ORDER BY coalesce(due, '-infinity'), id LIMIT 5",
		// The new rows may have no due time, and must not be lost.
		"a = 1 AND (b = 0 OR due <= now()) ORDER BY id LIMIT 5": "a = 1 AND (b = 0 OR due <= now()) AND coalesce(due, '-infinity') <= now() " +
			"ORDER BY coalesce(due, '-infinity'), id LIMIT 5",
		"due <= now() ORDER BY due, id LIMIT 5": "",
		"due <= now() ORDER BY id":              "",
		"NOT (due > now()) ORDER BY id LIMIT 5": "",
		"due <= now() GROUP BY id LIMIT 5":      "",
	} {
		scans := mustRead(t, Source{SQL: from + poll}, testCatalog()).Scans()
		predicates := scans[0].Where.Predicates()
		change := scans[0].ByDueTime(predicates[slices.IndexFunc(predicates, func(p *Predicate) bool { return p.Key == "due" && p.Operator == Range })])
		var got string
		if change != nil {
			got = strings.TrimPrefix(strings.ReplaceAll(from+poll, change.From, change.To), from)
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", poll, got, want)
		}
	}
}
