// Package advise works out why a statement reads so many pages, and what could cure that. It does no I/O.
//
//	reading := advise.Read(evidence)
//	diagnosis := advise.Diagnose(reading, queues)
//
// A cause is a row of checks. A kind of index is a row of indexKinds.
package advise

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// MaxQueryBytes is how much of a statement's redacted text is shown, and maxShownBytes how much of an expression's.
const MaxQueryBytes, maxShownBytes = 2000, 200

var (
	count  = human.Count
	number = human.Number
	quote  = sqltext.QuoteName
)

func redact(sql string) string { return sqltext.Redact(sql, maxShownBytes) }

// Evidence is what is known of one statement.
type Evidence struct {
	Statement *query.Statement
	// Accesses, Pages and Rows are those of one call.
	Accesses    map[stats.OID]stats.Access
	Pages, Rows float64
	// PlanCalls are those of the statement as a whole. Use PlanCallsOf.
	PlanCalls stats.PlanCalls
	// Plan is the server's, if the role may ask for it.
	Plan *stats.Plan
	// Copy is set once the statement has been measured on a copy of its tables.
	Copy *CopyEvidence
	// Holders have held their snapshots for a while. Roles names theirs.
	Holders []stats.XminHolder
	Roles   map[stats.OID]string
	Now     time.Time
	fix.Client
	// FromFile is set if the user gave the text, and so its values. HideText keeps the text and all its values out of the advice.
	FromFile, HideText bool
	Declarations       []queue.Declaration
	OtherStatements    []OtherStatement
	// OtherSteps were given to other findings.
	OtherSteps []fix.Step
}

// PlanCallsOf returns the plans that one of the statement's queries is known to get. A query inside a function has plans of its own.
// A prepared statement without parameters counts as generic, and pg_stat_statements' text does not show whether it has any.
func (e Evidence) PlanCallsOf(q *query.Query) stats.PlanCalls {
	if q.Inner || len(q.Params) == 0 || (e.PlanCalls.Generic > 0 && e.Statement.Source.Normalized) {
		return stats.PlanCalls{}
	}
	return e.PlanCalls
}

// CopyEvidence is what a copy shows. A copy has no dead rows and fresh statistics.
type CopyEvidence struct {
	// Custom and Generic say which plans reproduce the cost there. Generic is the plan that a prepared statement settles on.
	Custom, Generic bool
	// PlanForced is set if they do so only when the planner is held to the real plan.
	PlanForced bool
	// Query is the one of the statement's that does, or nil.
	Query *query.Query
	// FreshPages has the size that each index has when it is newly built.
	FreshPages map[stats.OID]float64
}

// Advice is the end of the path. It refers to no statement or catalog, so it is small enough to keep.
type Advice struct {
	// Table is the one that the causes are about. InnerQuery reads it from inside a function or a view.
	Table, InnerQuery string
	Causes            []Cause
	// Fix may be nil.
	Fix *fix.Fix
	// Notes say what could not be done, and what would allow it.
	Notes []string
}

// NoAdvice says why no cause is given.
func NoAdvice(why string) Advice { return Advice{Causes: []Cause{{Unknown, unknownTitle, why}}} }

// Note adds a note, unless the advice has it already.
func (a *Advice) Note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(a.Notes, note) {
		a.Notes = append(slices.Clip(a.Notes), note)
	}
}

// Introduce puts first what a reader must know before the fix: the library's own remedy, and why there is no SQL.
func (a *Advice) Introduce(d Diagnosis) {
	if a.Fix == nil && d.WhyNoFix != "" {
		a.Fix = &fix.Fix{Remarks: []string{d.WhyNoFix}}
	}
	if a.Fix != nil && d.LibraryRemedy != "" {
		a.Fix.Remarks = slices.Concat([]string{d.LibraryRemedy}, a.Fix.Remarks)
	}
}

// A Diagnosis has a reading's causes, and the candidates that could cure them.
type Diagnosis struct {
	Causes []Cause
	// Unproved is the candidate to advise without a trial, or nil.
	Unproved *fix.Candidate
	// WhyNoFix is set if a cause is known and Unproved is nil. LibraryRemedy, if the table's library has one, comes before any fix.
	WhyNoFix, LibraryRemedy string
	// Candidates are to be tried, the simplest first. Each may be tried with one of the Additions, the least intrusive first.
	Candidates, Additions []fix.Candidate
	// Target is what writing a fix needs.
	Target fix.Target
	Notes  []string
}

// A poll is a reading with the model of its queue. It is all that a check or a kind of index can see.
type poll struct {
	*Reading
	queues map[*query.Scan][]queue.Queue
	values fix.Values
}

// Diagnose says "unknown" rather than guess. queues has the model of each scan's table.
func Diagnose(r *Reading, queues map[*query.Scan][]queue.Queue) Diagnosis {
	if s := r.Statement; len(s.Gaps) > 0 && sqltext.KindOf(s.Source.SQL) == sqltext.Utility {
		return Diagnosis{Causes: NoAdvice("The statement's text has no query: " + s.Gaps[0] + ".").Causes}
	}
	if r.Table == nil {
		return Diagnosis{Causes: NoAdvice("No table that the statement names shows its pages. It may read a system catalog, " +
			"or reach its tables through a trigger or dynamic SQL, which pg_stat_statements.track = all would show.").Causes}
	}
	var declared []string
	for _, q := range queues[r.Scan] {
		if q.Basis == queue.Declared || q.Basis == queue.FromLibrary {
			declared = append(declared, q.Waiting.SQL())
		}
	}
	p := poll{r, queues, fix.ValuesOf(r.Statement.Source, r.catalog, r.FromFile, declared...)}
	p.values.HideAll = r.HideText

	d := Diagnosis{Target: p.target(), Notes: p.unusedAdvisedIndexes()}
	indexCures, indexMayHelp := false, r.Scan != nil
	for _, found := range p.causes() {
		d.Causes = append(d.Causes, found.Cause)
		indexCures, indexMayHelp = (indexCures || found.kind != contributes) && !found.sufficient, indexMayHelp && !found.noIndexHelps
		if found.remedy != nil {
			d.Unproved, d.Candidates = together(d.Unproved, *found.remedy), append(d.Candidates, *found.remedy)
			if found.remedy.Vacuum != nil {
				d.Target.DeadRows = found.remedy
			}
		}
	}
	why := "the catalogs and the counters do not show what would cure this"
	if indexCures {
		var index *fix.Candidate
		index, why = p.canonicalIndex()
		d.Unproved = cmp.Or(index, d.Unproved)
	}
	if d.Unproved == nil && d.Causes[0].Code != Unknown {
		d.WhyNoFix = "No SQL is given, because " + why + "."
	}
	if library := p.library(); library != nil {
		d.Notes = append(d.Notes, p.describeLibrary(library))
		d.LibraryRemedy = p.libraryRemedy(library, d.Causes)
	}
	if indexMayHelp {
		d.Candidates, d.Additions = append(d.Candidates, p.indexCandidates()...), p.additions()
	}
	d.Candidates = fix.Distinct(d.Candidates)
	if d.Target.DeadRows == nil {
		p.offerCheaperForms(&d)
	}
	return d
}

// together keeps an earlier cause's ANALYZE, since without a trial either cause may be the true one.
func together(earlier *fix.Candidate, remedy fix.Candidate) *fix.Candidate {
	if earlier != nil {
		remedy = remedy.With(fix.Candidate{Analyze: earlier.Analyze})
	}
	return &remedy
}

func (p poll) target() fix.Target {
	t := fix.Target{
		Catalog: p.catalog, Indexes: p.indexes, Scan: p.Scan, Values: p.values, Client: p.Client, OtherSteps: p.OtherSteps,
		MayPrepare: p.Scan != nil && p.mayGetGenericPlan(), LengthsMeasured: p.Copy != nil,
		Prepares: (p.Copy != nil && !p.Copy.Custom) || (p.Scan != nil && p.PlanCallsOf(p.Scan.Query).Generic > 0),
	}
	if holder := stats.OldestHolder(slices.DeleteFunc(slices.Clone(p.Holders), func(h stats.XminHolder) bool { return h.Database == 0 })); holder != nil {
		t.OldTransaction, _ = DescribeHolder(*holder, p.Roles)
	}
	return t
}

func (p poll) unusedAdvisedIndexes() (notes []string) {
	for _, i := range p.indexes.Of(p.Partition) {
		if fix.AdvisedNames.MatchString(i.Name) && p.passesOver(i) && p.Accesses[i.OID].Scans == 0 {
			notes = append(notes, fmt.Sprintf("%s looks like an index that was advised earlier, and this statement does not use it. "+
				"If the poller has not reconnected since it was built, have it reconnect. If no other statement needs the index, drop it.", quote(i.Name)))
		}
	}
	return notes
}
