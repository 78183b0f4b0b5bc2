package metrics

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

//go:generate go test -run TestReferenceIsCurrent -update

var update = flag.Bool("update", false, "rewrite docs/metrics.md")

const referencePath = "../../docs/metrics.md"

func reference() string {
	var page strings.Builder
	page.WriteString("# Metrics\n\n<!-- Generated from internal/metrics by `make generate`. -->\n\n" +
		"An unknown value is an absent series, never a zero. Blocks are 8 kB pages unless the server was built otherwise.\n" +
		"[Detection](detection.md#which-series-are-exported) says which statements, tables and indexes are exported.\nEach of up to `--queues.limit` queues adds at most 23 series, and each of up to 50 index changes at most 4.\n" +
		"`/metrics` also has `pgflatline_build_info` and the usual `go_*` and `process_*` metrics.\n")
	groups := map[string][]Family{}
	var order []string
	for _, family := range Everything() {
		title := "## Without labels"
		if len(family.Labels) > 0 {
			title = "## By `" + strings.Join(family.Labels, "`, `") + "`"
		}
		if !slices.Contains(order, title) {
			order = append(order, title)
		}
		groups[title] = append(groups[title], family)
	}
	for _, title := range order {
		fmt.Fprintf(&page, "\n%s\n\n| Metric | Type | Meaning |\n|---|---|---|\n", title)
		for _, family := range groups[title] {
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", family.Name, strings.ToLower(family.Type.String()), family.Help)
		}
	}
	return page.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	if *update {
		if err := os.WriteFile(referencePath, []byte(reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	committed, err := os.ReadFile(referencePath)
	if diff := cmp.Diff(string(committed), reference()); err != nil || diff != "" {
		t.Errorf("docs/metrics.md is out of date; run make generate (%v):\n%s", err, diff)
	}
}
