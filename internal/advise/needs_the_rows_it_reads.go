package advise

import (
	"fmt"

	"github.com/pgflatline/pgflatline/internal/human"
)

// productivePagesPerRow is the most pages per row at which a statement is plainly paying for its result.
const productivePagesPerRow = 10

func needsItsRows(a *analysis) *result {
	noIndexCures := func(evidence, advice string) *result {
		return &result{evidence: evidence, fix: &Fix{Advice: []string{"No index cures this. " + advice}}, final: true, incurable: true}
	}
	s := a.scan
	switch {
	case a.Rows >= 2 && a.Pages <= productivePagesPerRow*a.Rows && (s == nil || !s.Limited):
		return noIndexCures(fmt.Sprintf("The statement touches %s for %s, so its pages go on the result itself.", count(a.Pages, "page"), count(a.Rows, "row")),
			"Ask for fewer rows at a time, or less often.")
	case s == nil || s.Incomplete || s.Fenced:
		return nil
	case s.Aggregated && !s.Where.IsTrue() && leastMatching(s.Where) >= 0.2:
		return noIndexCures(fmt.Sprintf("The statement adds up at least %s of the table's rows. %s", human.Percent(leastMatching(s.Where)), a.describeAccess()),
			"Run it less often, cache its result, or keep a running total.")
	case s.Where.IsTrue() && (len(s.Order) == 0 || a.hasOrderedIndex(s)):
		r := noIndexCures(fmt.Sprintf("The statement has no condition of its own on %s. %s", quote(a.table.Name.Name), a.describeAccess()),
			"Run it less often, cache its result, keep a running total, or mark finished rows in this table itself.")
		if s.Joined {
			r.evidence += " Only a join or a subquery says which rows are wanted, so each of them must be read and looked up there."
		}
		r.incurable = len(a.others) == 0
		return r
	}
	return nil
}
