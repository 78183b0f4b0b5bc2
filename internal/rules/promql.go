package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// record is a recording rule's name, level:metric:operation, less the window that ends it.
type record string

func (p pack) name(r record) string { return string(r) + duration(p.Window) }

func (p pack) record(r record, expr string) rule { return rule{Record: p.name(r), Expr: expr} }

// recorded selects a recording rule's result. The selector applies here too, so
// that files generated for different servers can share one Prometheus.
func (p pack) recorded(r record) string { return p.series(p.name(r)) }

// series selects a metric under the user's selector and any further matchers.
func (p pack) series(metric string, matchers ...string) string {
	all := slices.Concat(matchers, p.matchers)
	if len(all) == 0 {
		return metric
	}
	return metric + "{" + strings.Join(all, ", ") + "}"
}

// over applies a range function. PromQL has no empty range.
func over(function, series string, span time.Duration) string {
	return fmt.Sprintf("%s(%s[%s])", function, series, duration(max(span, time.Millisecond)))
}

func duration(d time.Duration) string { return model.Duration(d).String() }

func lines(parts ...string) string { return strings.Join(parts, "\n") }

// nested puts lines in parentheses, indented.
func nested(parts ...string) string {
	return "(\n  " + strings.ReplaceAll(lines(parts...), "\n", "\n  ") + "\n)"
}
