package detect

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Misses says in words which parts of the rule some work does not meet.
func (t Thresholds) Misses(kind sqltext.Kind, u stats.Usage) (misses []string) {
	switch {
	case slices.Contains(ExemptKinds, kind):
		return []string{fmt.Sprintf("its kind is %s, which is never a finding", kind)}
	case u.Calls == 0:
		return []string{"it completed no call in the window"}
	}
	for _, c := range t.conditions(kind, u) {
		if c.got < c.least {
			misses = append(misses, fmt.Sprintf("%s %s is under --%s=%v", human.Number(c.got), c.unit, c.flag, c.least))
		}
	}
	return misses
}
