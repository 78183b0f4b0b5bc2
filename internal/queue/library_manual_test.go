package queue

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// manualRow is a library's row in docs/libraries.md. Where its tables differ, a cell has each one's value.
func manualRow(library *Library, tested bool) string {
	cell := func(of func(libraryTable) string) string {
		var values []string
		for _, table := range library.Tables {
			values = append(values, of(table))
		}
		return strings.Join(slices.Compact(values), "; ")
	}
	code := func(sql, otherwise string) string {
		if sql == "" {
			return otherwise
		}
		return "`" + sql + "`"
	}
	cells := []string{
		code(library.Name, ""),
		strings.Join(library.Versions, ", "),
		cell(func(t libraryTable) string {
			if t.Name == nil {
				return "any"
			}
			return code(strings.ReplaceAll(t.Name.String(), "|", `\|`), "")
		}),
		cell(func(t libraryTable) string {
			if t.Finished == "deleted" {
				return code(t.Waiting, "all")
			}
			return code(t.Waiting, "unknown")
		}),
		cell(func(t libraryTable) string { return code(t.Finished, "unknown") }),
		cell(func(t libraryTable) string { return code(t.Due, "none") }),
		cell(func(t libraryTable) string { return code(strings.Join(t.Lanes, ", "), "none") }),
		cell(func(t libraryTable) string {
			var names []string
			for _, backlog := range t.Backlogs {
				names = append(names, string(backlog))
			}
			return strings.Join(names, ", ")
		}),
		cmp.Or(library.Retention, "none"),
		map[bool]string{true: "yes", false: "no"}[tested],
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func TestTheManualHasARowForEachLibraryThatAgreesWithItsFile(t *testing.T) {
	manual, err := os.ReadFile("../../docs/libraries.md")
	if err != nil {
		t.Fatal(err)
	}
	// That test has a build tag, so it is read as text. What it expects of a library starts with the library's name and a table.
	installed, err := os.ReadFile("library_installed_test.go")
	if err != nil {
		t.Fatal(err)
	}
	var want strings.Builder
	for _, library := range libraries() {
		tested := regexp.MustCompile(`"` + regexp.QuoteMeta(library.Name) + ` \w+\.\w+: `).Match(installed)
		want.WriteString(manualRow(library, tested))
	}
	if got := strings.Join(regexp.MustCompile("(?m)^\\| `.*\n").FindAllString(string(manual), -1), ""); got != want.String() {
		t.Errorf("docs/libraries.md must have these rows:\n%s", &want)
	}
}
