package sandbox

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Observed is what one call costs on the real tables.
type Observed struct {
	Pages, Rows float64
	// Scan, if not nil, is how the costliest table is read. MayHaveOldPlan is set if that table's rows have changed since ANALYZE.
	Scan           *stats.PlanScan
	MayHaveOldPlan bool
	// TablePages, if not nil, has each table's pages, with those of its partitions and indexes.
	TablePages map[sqltext.Name]float64
	// AskPlanner is set if the sandbox's real tables are the observed ones, so that their plans are evidence too.
	AskPlanner bool
	// Stored is the query's statement, if that is known only by pg_stat_statements' text.
	Stored *query.Statement
	// PlanCalls are the plans that the query is known to get.
	PlanCalls stats.PlanCalls
}

// readsAlike reports whether a plan reads the table through the observed index, or sequentially if that was observed.
func (o Observed) readsAlike(plan stats.Plan) bool {
	return o.Scan == nil || slices.ContainsFunc(plan.Scans, func(s stats.PlanScan) bool {
		return s.Table == o.Scan.Table && (len(s.Indexes)+len(o.Scan.Indexes) == 0 || (len(o.Scan.Indexes) > 0 && slices.Contains(s.Indexes, o.Scan.Indexes[0])))
	})
}

// PagesByTable adds the pages of partitions and indexes to their table's.
func PagesByTable(catalog *stats.Catalog, accesses map[stats.OID]stats.Access) map[sqltext.Name]float64 {
	pages := map[sqltext.Name]float64{}
	for _, root := range catalog.Roots() {
		for _, table := range catalog.Family(root) {
			pages[root.Name] += pagesWithIndexes(table, accesses)
		}
	}
	return pages
}

func pagesWithIndexes(table *stats.Relation, accesses map[stats.OID]stats.Access) float64 {
	pages := accesses[table.OID].Pages
	for _, i := range table.Indexes {
		pages += accesses[i.OID].Pages
	}
	return pages
}

// Fit says how much of the evidence an explanation agrees with. Each level includes those before it.
type Fit int

// The levels.
const (
	FitsNothing  Fit = iota
	FitsCost         // the copy costs as much
	FitsCounters     // it reads the tables as their counters show
	FitsPlan         // the real tables' planner, if it was asked, does not read them otherwise
)

// An explanation is a way in which a set of values, under one kind of plan, comes to the observed cost.
type explanation struct {
	Measurement
	fit Fit
	// forcing, if not nil, holds the copy to the plan that old statistics give the real tables.
	forcing map[string]string
	// misestimated is set if those statistics are far from the copy's, though the plan is the same.
	misestimated bool
}

// A guess is a set of values, with its explanation under the custom and the settled plan.
type guess struct {
	boundQuery
	under [settled + 1]explanation
}

func (g guess) fit() Fit { return max(g.under[custom].fit, g.under[settled].fit) }

// explain holds a run on the copy against the evidence. Where the real tables get another plan, it measures that one too.
func (r *reproduction) explain(ctx context.Context, q boundQuery, kind planning, m Measurement) (e explanation, err error) {
	e = explanation{Measurement: m, fit: r.fitOf(m)}
	pair, err := r.planner.plans(ctx, q.values, kind)
	if err != nil {
		return e, err
	}
	var table sqltext.Name
	if r.observed.Scan != nil {
		table = r.observed.Scan.Table
	} else if e.fit > FitsNothing {
		table = r.costliestTable(m)
	}
	realReadsAlike := r.observed.readsAlike
	switch {
	case pair == nil && r.observed.Scan == nil && r.observed.AskPlanner:
		e.fit = min(e.fit, FitsCost) // nothing shows how the real tables are read
		return e, nil
	case pair == nil && (e.fit == FitsPlan || r.observed.Scan == nil || !r.observed.MayHaveOldPlan):
		return e, nil
	case pair == nil:
	case samePaths(pair.real, pair.copied, table) && (e.fit == FitsPlan || samePaths(pair.real, pair.copied, sqltext.Name{})):
		e.misestimated = r.observed.MayHaveOldPlan && pair.estimatesDiffer(provedCut)
		return e, nil
	case r.observed.Scan == nil:
		e.fit, realReadsAlike = min(e.fit, FitsCost), func(plan stats.Plan) bool { return samePaths(plan, pair.real, table) }
	case !r.observed.readsAlike(pair.real):
		e.fit = min(e.fit, FitsCounters)
		return e, nil
	case e.fit == FitsPlan:
		return e, nil
	}
	forced, found, err := r.force(ctx, q, kind, realReadsAlike)
	if r.observed.MayHaveOldPlan && (pair == nil || pair.estimatesDiffer(tolerance)) {
		if forced.fit == FitsPlan {
			return forced, err
		}
		r.NeedsAnalyze = r.NeedsAnalyze || (!found && pair != nil)
	} else if kind == custom && (!found || forced.fit == FitsPlan) {
		r.OtherPlan = true
	}
	return e, err
}

// fitOf goes by the counters alone.
func (r *reproduction) fitOf(m Measurement) Fit {
	if r.distance(m.Pages) > tolerance {
		return FitsNothing
	}
	// A plan can have the observed scan, and yet spend its pages on a table that the real calls hardly touch.
	const part = 4
	for table, pages := range PagesByTable(r.Catalog, m.Accesses(r.Catalog)) {
		if observed, counted := r.observed.TablePages[table]; counted && pages > m.Pages/part && observed < pages/part {
			return FitsCost
		}
	}
	if !r.observed.readsAlike(m.Plan) {
		return FitsCost
	}
	return FitsPlan
}

func (r *reproduction) costliestTable(m Measurement) sqltext.Name {
	accesses := m.Accesses(r.Catalog)
	return slices.MaxFunc(r.Catalog.Relations, func(x, y *stats.Relation) int {
		return cmp.Compare(pagesWithIndexes(x, accesses), pagesWithIndexes(y, accesses))
	}).Name
}

// force looks for the real plan, which the copy's statistics do not lead to, by turning the other ways of reading off.
func (r *reproduction) force(ctx context.Context, q boundQuery, kind planning, isReal func(stats.Plan) bool) (e explanation, found bool, err error) {
	for _, off := range [][]string{{"seqscan"}, {"seqscan", "bitmapscan", "sort"}, {"indexscan", "indexonlyscan", "bitmapscan"}} {
		settings := map[string]string{}
		for _, path := range off {
			settings["enable_"+path] = "off"
		}
		m, err := r.measure(ctx, q.statement, q.values, kind, settings)
		if err != nil {
			return e, false, err
		}
		if isReal(m.Plan) {
			if e, found = (explanation{Measurement: m, fit: r.fitOf(m), forcing: settings}), true; e.fit == FitsPlan {
				break
			}
		}
	}
	return e, found, nil
}

// conclude rules out the explanations that fit less of the evidence than the best, and sums up those that remain.
func (r *reproduction) conclude() {
	r.cases = slices.DeleteFunc(r.cases, func(g guess) bool { return g.fit() < r.Fit })
	var shown *explanation
	var fresh, old [settled + 1]bool
	for n, g := range r.cases {
		r.CustomIsCostly = r.CustomIsCostly || g.under[custom].Pages/r.Share*tolerance >= r.observed.Pages
		for kind := range r.cases[n].under {
			e := &r.cases[n].under[kind]
			if e.fit < r.Fit {
				*e = explanation{}
				continue
			}
			fresh[kind], old[kind] = fresh[kind] || e.forcing == nil, old[kind] || e.forcing != nil
			r.NeedsAnalyze = r.NeedsAnalyze || e.forcing != nil || e.misestimated
			if shown == nil || (shown.forcing != nil && e.forcing == nil) {
				shown = e
			}
		}
	}
	if shown != nil {
		r.Measurement = shown.Measurement
	}
	r.Custom, r.Generic = fresh[custom] || old[custom], fresh[settled] || old[settled]
	r.PlanForced = !fresh[custom] && (old[custom] || (old[settled] && !fresh[settled]))
	// Old statistics may mislead a custom plan for a value that was not guessed.
	r.NeedsAnalyze = r.NeedsAnalyze || (r.Guessed && r.Generic && !r.Custom && r.observed.MayHaveOldPlan)
	// A fix that must cure a costly custom plan anyway does not rest on the real one being cheap.
	r.OtherPlan = r.OtherPlan && !r.Custom
}

// searchSubstrings adds the cases in which a pattern starts with a wildcard. It costs the same as a prefix that no index serves, but has other cures.
func (r *reproduction) searchSubstrings(ctx context.Context) error {
	const most = 2
	var patterns []int
	for i, p := range r.statement.Params {
		if p.Value == nil && isPattern(p, i) {
			patterns = append(patterns, i)
		}
	}
	if len(patterns) == 0 {
		return nil
	}
	cases, tried := r.best(), [][]query.Value{}
	if len(cases) == 0 && r.closest != nil {
		cases = []guess{{boundQuery: boundQuery{r.statement, r.closest}}}
	}
	added := 0
	for _, g := range cases {
		values := slices.Clone(g.values)
		for _, i := range patterns {
			values[i] = query.Value{Text: "%" + absentText + "%"}
		}
		if added >= most || slices.ContainsFunc(tried, func(have []query.Value) bool { return slices.Equal(have, values) }) {
			continue
		}
		tried = append(tried, values)
		g, ran, err := r.try(ctx, values, r.statement.plans())
		if err != nil && !rejected(ctx, err) {
			return err
		}
		if ran && r.keep(g) {
			added, r.Substring = added+1, true
		}
	}
	return nil
}

// isPattern reports whether the parameter at a position is the whole pattern of a LIKE or an ILIKE.
func isPattern(p *query.Param, position int) bool {
	if p.Predicate == nil {
		return false
	}
	if p.Key != nil && p.Predicate.Operator == query.Prefix {
		return true
	}
	tokens := sqltext.Tokens(p.Predicate.SQL)
	for n, token := range tokens {
		if n > 1 && token.Text == "$"+strconv.Itoa(position+1) && (tokens[n-1].Is("like") || tokens[n-1].Is("ilike")) && !tokens[n-2].Is("not") {
			return true
		}
	}
	return false
}
