package detect

import "github.com/pgflatline/pgflatline/internal/stats"

// UnexplainedPages returns the pages per second that are read from a table in long scans, again and again, by
// nothing that pg_stat_statements recorded, or 0. table includes its indexes, and covers so many seconds.
//
// named is the pages of the statements that name the table. Statements also reach tables in ways that their
// text does not show, so the database must fall short too: shortfall is its relations' pages less its statements'.
func (t Thresholds) UnexplainedPages(table stats.Access, seconds, named, shortfall float64) float64 {
	rest := table.Pages - named
	longScans := table.Scans >= max(t.MinCalls, 1) && table.Pages >= t.PagesPerWork*max(table.Scans, table.Written)
	if !longScans || rest < max(t.PagesPerSecond*seconds, table.Pages/2) || shortfall < rest/2 {
		return 0
	}
	return rest / seconds
}
