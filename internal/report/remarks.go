package report

import (
	"fmt"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// setSource gives the finding its table, and says what is unusual about its entries, its table and its past.
func (f *Finding) setSource(m monitor.Finding) {
	source := m.Source
	if source.Table != "" {
		f.Table = sqltext.Printable(sqltext.QuoteName(source.Schemas[0]) + "." + sqltext.QuoteName(source.Table))
	}
	if len(source.Schemas) > 1 {
		f.Schemas = printable(source.Schemas)
	}
	f.Entries, f.AmbiguousWith, f.OtherText = m.Entries, printable(source.Rivals), source.OtherText
	f.CostlyCallsOnly, f.BeganWith = m.CostlyCallsOnly, beginningOf(m.BeganWith)
	if m.Change.Known {
		f.EarlierPagesPerCall, f.ChangedAt = &m.Change.PagesPerCall, m.Change.At
	}
}

// Remarks says those things in words.
func (f Finding) Remarks() (remarks []string) {
	add := func(format string, args ...any) { remarks = append(remarks, fmt.Sprintf(format, args...)) }
	if f.CostlyCallsOnly {
		add("Most calls of this query are cheap. The figures are estimates for its costly calls alone, from the spread of its times and its table's counters.")
	}
	if f.Entries > 1 {
		add("This is one query in %d entries of pg_stat_statements, judged together. The role and the queryid are the costliest entry's.", f.Entries)
	}
	if len(f.Schemas) > 1 {
		add("The query reads a table of the same name in %d schemas: %s.", len(f.Schemas), human.SomeOf(f.Schemas))
	}
	if len(f.AmbiguousWith) > 0 {
		add("The table is ambiguous: the query may read %s, or the table of that name in %s. Check the client's search_path before you apply a fix.", f.Table, human.SomeOf(f.AmbiguousWith))
	}
	if f.OtherText {
		add("The text may be another statement's: the pages are those of %s, which the text does not name. "+
			"PostgreSQL 18 keeps one entry, with the first text that it saw, for tables that have the same name or alias.", f.Table)
	}
	switch earlier := f.EarlierPagesPerCall; {
	case f.BeganWith != nil:
		add("%s", f.BeganWith.Summary)
	case earlier == nil:
	case f.ChangedAt.IsZero():
		add("Earlier calls cost %s on average. A step like this is a changed plan or a held snapshot, not growth.", human.Count(*earlier, "page"))
	default:
		add("A call cost %s until about %s. A step like this is a changed plan or a held snapshot, not growth.", human.Count(*earlier, "page"), timeOf(f.ChangedAt))
	}
	return remarks
}

func printable(names []string) (shown []string) {
	for _, name := range names {
		shown = append(shown, sqltext.Printable(name))
	}
	return shown
}
