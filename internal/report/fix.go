package report

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A Cause is a reason, with the figures that show it.
type Cause struct {
	Code     advise.Code `json:"code"`
	Evidence string      `json:"evidence"`
	Title    string      `json:"title"`
}

// A Reader is another statement on the same table.
type Reader struct {
	QueryID        string  `json:"queryid"`
	Query          string  `json:"query,omitempty"`
	PagesPerSecond float64 `json:"pages_per_second"`
}

// A Fix has the fields from Proved on only if it was tried on a copy.
type Fix struct {
	Status fix.Status `json:"status"`
	// SQL is all that must be run, in order. Ending a session is left to Advice.
	SQL      []string `json:"sql,omitempty"`
	Changes  []Change `json:"query_changes,omitempty"`
	Advice   []string `json:"advice,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Undo     []string `json:"undo,omitempty"`

	Proved      *bool    `json:"proved,omitempty"`
	PagesBefore *float64 `json:"pages_before,omitempty"`
	PagesAfter  *float64 `json:"pages_after,omitempty"`
	SameResults *bool    `json:"same_results,omitempty"`
	IndexBytes  int64    `json:"index_bytes,omitempty"`
	CopiedRows  *int64   `json:"copied_rows,omitempty"`
	Sampled     bool     `json:"sampled,omitempty"`
	// Generated is set if the copy's rows were generated.
	Generated bool `json:"generated_rows,omitempty"`
	// StillFails names the rehearsals, or the Backlogs, that the fix does not cure.
	StillFails []string  `json:"still_fails,omitempty"`
	Backlogs   []Backlog `json:"backlogs,omitempty"`
	// GuessedValues is set if the parameters' values were found by trial.
	GuessedValues bool `json:"guessed_values,omitempty"`
	// Tried is given when nothing was proved.
	Tried []Trial `json:"tried,omitempty"`

	// The rest is as in fix.Fix.
	Assumes         []string         `json:"assumes,omitempty"`
	OtherStatements []OtherStatement `json:"other_statements,omitempty"`
	Lasting         *Fix             `json:"lasting,omitempty"`

	// toFillIn is set if Advice ends in SQL with placeholders, so that a document can set that apart.
	toFillIn *fix.Fix
}

// An OtherStatement reads the same table. It has its pages unless NotMeasured says why not.
type OtherStatement struct {
	QueryID     string   `json:"queryid,omitempty"`
	Query       string   `json:"query,omitempty"`
	PagesBefore *float64 `json:"pages_before,omitempty"`
	PagesAfter  *float64 `json:"pages_after,omitempty"`
	NotMeasured string   `json:"not_measured,omitempty"`
}

// A Backlog is the statement's cost with so many more rows waiting.
type Backlog struct {
	Name        string  `json:"name"`
	Rows        int     `json:"rows"`
	PagesBefore float64 `json:"pages_before"`
	PagesAfter  float64 `json:"pages_after"`
}

// A Change replaces a part of the statement.
type Change struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// A Trial is one candidate's outcome on the copy.
type Trial struct {
	Change string   `json:"change"`
	Pages  *float64 `json:"pages,omitempty"`
	Error  string   `json:"error,omitempty"`
	// HarmedQuery is the statement that the Error says gets worse.
	HarmedQuery string `json:"harmed_query,omitempty"`
}

func (f *Finding) setAdvice(a advise.Advice) {
	for _, c := range a.Causes {
		f.Causes = append(f.Causes, Cause{c.Code, sqltext.Printable(c.Evidence), c.Title})
	}
	f.Table, f.InnerQuery, f.Notes = cmp.Or(a.Table, f.Table), a.InnerQuery, printable(a.Notes)
	if a.Fix != nil {
		f.Fix, f.Upkeep = fixOf(*a.Fix), a.Fix.Upkeep
	}
}

func fixOf(from fix.Fix) *Fix {
	f := &Fix{Status: fix.Unproved, SQL: from.SQL(), Advice: printable(from.Advice()), Warnings: slices.Concat(from.Conditions, from.Costs), Undo: from.Undo()}
	if from.HasPlaceholder {
		f.toFillIn = &from
	}
	for _, change := range from.Changes {
		f.Changes = append(f.Changes, Change(change))
	}
	for _, other := range from.Others {
		shown := OtherStatement{Query: other.Text, NotMeasured: sqltext.Printable(other.NotMeasured)}
		if other.QueryID != 0 {
			shown.QueryID = strconv.FormatInt(other.QueryID, 10)
		}
		if other.NotMeasured == "" {
			shown.PagesBefore, shown.PagesAfter = &other.PagesBefore, &other.PagesAfter
		}
		f.OtherStatements = append(f.OtherStatements, shown)
	}
	if f.Assumes = printable(from.Assumes); from.Lasting != nil {
		f.Lasting = fixOf(*from.Lasting)
	}
	p := from.Proof
	if p == nil {
		return f
	}
	f.Status, f.Proved, f.PagesBefore, f.StillFails = p.Status, new(p.Status == fix.Proved), &p.PagesBefore, printable(p.StillFails)
	f.CopiedRows, f.Sampled, f.Generated, f.GuessedValues = &p.Rows, p.Sampled, p.Generated, p.Guessed
	if p.Status != fix.NothingHelped {
		f.PagesAfter, f.SameResults, f.IndexBytes = &p.PagesAfter, &p.SameResults, p.IndexBytes
	}
	for _, b := range p.Backlogs {
		f.Backlogs = append(f.Backlogs, Backlog(b))
	}
	for _, t := range p.Tried {
		trial := Trial{Change: sqltext.Printable(t.Change), Error: sqltext.Printable(t.Error), HarmedQuery: t.HarmedQuery}
		if t.Error == "" {
			trial.Pages = &t.Pages
		}
		f.Tried = append(f.Tried, trial)
	}
	return f
}
