package advise

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// These forms ask less than the statement does. Their results differ, so they are advice and no trial can prove them.

// offerCheaperForms adds them to whichever fix is written, unless the cause is in the storage.
func (p poll) offerCheaperForms(d *Diagnosis) {
	if p.Scan == nil || (d.Unproved != nil && (d.Unproved.Vacuum != nil || d.Unproved.Reindex != nil)) {
		return
	}
	if d.Target.CheaperForms = slices.Concat(p.cappedCount(), p.watermark()); len(d.Target.CheaperForms) > 0 && d.Unproved == nil {
		d.Unproved = &fix.Candidate{}
	}
}

// cappedCount leaves the conditions out, since they may have values that must not show.
func (p poll) cappedCount() []string {
	s := p.Scan
	if !s.Counted || s.Joined || s.Correlated || s.Fenced {
		return nil
	}
	rows := "SELECT FROM " + s.Table.SQLName()
	if !s.Where.IsTrue() || s.Incomplete {
		rows += " WHERE <the same conditions>"
	}
	return []string{fmt.Sprintf("A count reads every row that it counts. If it feeds a gauge, cap it, and show 10001 as \"more than 10,000\": "+
		"SELECT count(*) FROM (%[1]s LIMIT 10001) capped; That stops early if many rows match. If few do, they need an index. "+
		"Or take the planner's estimate, which reads no row and is as old as the last ANALYZE: the \"Plan Rows\" of EXPLAIN (FORMAT JSON) %[1]s;", rows)}
}

// antiJoinOverHistory returns a scan whose rows are finished only by having a match in another, and that other. Both may be nil.
func (p poll) antiJoinOverHistory() (history, done *query.Scan) {
	for _, done := range p.Statement.Scans() {
		for _, t := range done.Where.Predicates() {
			s := t.Partner
			if !done.Anti || s == nil || s.Anti || (s.Table != p.Table && done.Table != p.Table) || p.isLookUp(s) {
				continue
			}
			hasWatermarkOrState := s.Where.Has(func(own *query.Predicate) bool {
				return strings.HasPrefix(own.Comparison, ">") || p.isConstantState(s, own)
			})
			if !hasWatermarkOrState {
				return s, done
			}
		}
	}
	return nil, nil
}

func (p poll) watermark() []string {
	s, done := p.antiJoinOverHistory()
	if s == nil {
		return nil
	}
	column := "an indexed column that rises as rows are added"
	if rising := p.risingColumn(s); rising != nil {
		column = quote(rising.Name) + ", or another indexed column that rises as rows are added"
	}
	return []string{fmt.Sprintf("The statement looks through the whole history of %s for rows that have no match in %s, and no index can hold only those. "+
		"Keep a watermark on %s: store the value below which every row has its match, and ask only for the rows from there on. "+
		"Rows can commit out of order, so keep the watermark behind the longest transaction, and run the full statement rarely as a check.",
		quote(s.Table.Name.Name), quote(done.Table.Name.Name), column)}
}

// risingColumn returns the leading key of an index that is likeliest to rise: a sequence's, then a time, then a number. It may be nil.
func (p poll) risingColumn(s *query.Scan) *stats.Column {
	for _, rises := range []func(*stats.Column) bool{
		func(c *stats.Column) bool { return c.Identity || strings.HasPrefix(c.Default, "nextval(") },
		func(c *stats.Column) bool { return c.Category == stats.CategoryTime },
		func(c *stats.Column) bool { return c.Category == stats.CategoryNumber },
	} {
		for _, i := range p.indexesFor(s) {
			if key := i.Keys[0]; i.Valid && i.Method == "btree" && s.Where.Implies(i.Where) && key.Column != nil && rises(key.Column) {
				return key.Column
			}
		}
	}
	return nil
}
