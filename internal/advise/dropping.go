package advise

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// An OtherStatement reads the same table.
type OtherStatement struct {
	// Name is its query ID or its file. Text is redacted, and may be shortened.
	Name, Text     string
	CallsPerSecond float64
}

// DropAdvice describes a trial that helped only without one of the table's indexes.
// That is never a fix: a job that needs the index may run only at night, or on a standby.
func (d Diagnosis) DropAdvice(fix Fix, before, after float64) []string {
	a, dropped := d.analysis, fix.Drop
	name := quote(dropped.Name)
	advice := []string{fmt.Sprintf("The planner prefers %s to every index that was tried. On the copy, %s took %s to %s. "+
		"No SQL is given for that, because a statement that needs %[1]s may run only at night, or on a standby.",
		name, d.Describe(fix), count(before, "page"), number(after))}
	var columns []*stats.Column
	if parsed, err := query.ReadIndex(dropped.SQL, dropped.Table, a.Catalog); err == nil {
		columns = parsed.Columns()
	}
	for _, other := range a.OtherStatements {
		if strings.Contains(other.Text, "…") || other.Text == "" || slices.ContainsFunc(sqltext.Tokens(other.Text), func(t sqltext.Token) bool {
			return slices.ContainsFunc(columns, func(c *stats.Column) bool { return c.Name == t.Name() })
		}) {
			user := other.Name
			if other.CallsPerSecond > 0 {
				user += " (" + human.Count(other.CallsPerSecond, "call") + " per second)"
			}
			advice = append(advice, fmt.Sprintf("%s may also be used by %s: %s", name, user, other.Text))
		}
	}
	// The counters also have the scans through views and functions.
	if scans := a.Accesses[dropped.OID].Scans; !a.FromFile && scans >= 1.5 {
		advice = append(advice, fmt.Sprintf("%s is scanned %s for each call of this statement, so others may depend on it.", name, count(scans, "time")))
	} else if len(advice) == 1 {
		advice = append(advice, fmt.Sprintf("No other user of %s was seen. Its idx_scan is %s: see whether that rises while the poller is paused.", name, number(float64(dropped.Scans))))
	}
	return advice
}
