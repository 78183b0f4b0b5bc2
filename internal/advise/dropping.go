package advise

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// DropAdvice describes a trial that helped only without the index that is being scanned.
// That is never a fix: a job that needs the index may run only at night, or on a standby.
func (r *Reading) DropAdvice(change string, before, after float64) []string {
	name := quote(r.Index.Name)
	advice := []string{fmt.Sprintf("The planner prefers %s to every index that was tried. On the copy, %s took %s to %s. "+
		"No SQL is given for that, because a statement that needs %[1]s may run only at night, or on a standby.",
		name, change, count(before, "page"), number(after))}
	columns := r.Index.Columns()
	for _, other := range r.OtherStatements {
		if strings.Contains(other.Text, "…") || other.Text == "" || slices.ContainsFunc(sqltext.Tokens(other.Text), func(t sqltext.Token) bool {
			return slices.ContainsFunc(columns, func(c *stats.Column) bool { return c.Name == t.Name() })
		}) {
			user := other.Name
			if other.CallsPerSecond > 0 {
				user += " (" + count(other.CallsPerSecond, "call") + " per second)"
			}
			advice = append(advice, fmt.Sprintf("%s may also be used by %s: %s", name, user, other.Text))
		}
	}
	// The counters also have the scans through views and functions.
	if !r.FromFile && r.Scans >= 1.5 {
		advice = append(advice, fmt.Sprintf("%s is scanned %s for each call of this statement, so others may depend on it.", name, count(r.Scans, "time")))
	} else if len(advice) == 1 {
		advice = append(advice, fmt.Sprintf("No other user of %s was seen. Its idx_scan is %s: see whether that rises while the poller is paused.", name, number(float64(r.Index.Scans))))
	}
	return advice
}
