package detect

import (
	"cmp"
	"math"
	"slices"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// SharedEntryVersion is the first PostgreSQL to identify a table by its name or alias, so that several tables can share an entry.
const SharedEntryVersion = 18

// TableEvidence is what is known of the tables that a statement, or a group of entries, may read.
type TableEvidence struct {
	// Names has the candidates for each name in the text.
	Names [][]stats.RelationCandidate
	// Preferred are the schemas that the text or the role's own search_path points to.
	Preferred []string
	Entries   int
	// Pages are the statement's. PagesIn gives those of some tables and their indexes over the same time.
	Pages   float64
	PagesIn func(tables []stats.OID) float64
}

// An Attribution says which tables a statement reads.
type Attribution struct {
	// Tables has the chosen relations, and then everything under them.
	Tables []stats.OID
	// Rivals are other schemas whose table of the same name fits the evidence as well.
	Rivals []string
}

type weighed struct {
	stats.RelationCandidate
	pages float64
}

// Attribute tells same-named tables apart by the role's privileges, the columns, the search_path and the counters, in that order.
func Attribute(e TableEvidence) (a Attribution) {
	names, onPath := make([][]stats.RelationCandidate, len(e.Names)), 0.0
	for i, candidates := range e.Names {
		names[i] = e.Usable(candidates)
	}
	preferred := OnSearchPath(names, e.Preferred)
	for _, candidates := range preferred {
		if len(candidates) == 1 {
			onPath += e.PagesIn(candidates[0].Tables)
		}
	}
	var chosen [][]stats.RelationCandidate
	for i, candidates := range names {
		if len(candidates) > 1 && (len(preferred[i]) > 1 || !Covers(onPath, e.Pages)) {
			var rivals []string
			if candidates, rivals = e.byCounters(candidates, preferred[i]); len(rivals) > 0 {
				a.Rivals = rivals
			}
		} else {
			candidates = preferred[i]
		}
		chosen = slices.AppendSeq(chosen, slices.Chunk(candidates, 1))
	}
	a.Tables = ChooseRelations(chosen, e.Pages, e.PagesIn)
	return a
}

// Usable drops the candidates that the role may not read or that lack columns. The counters
// overrule that, since a function may run as its owner and the text may be another statement's.
func (e TableEvidence) Usable(candidates []stats.RelationCandidate) []stats.RelationCandidate {
	keep := func(test func(stats.RelationCandidate) bool) {
		var kept []stats.RelationCandidate
		var keptPages, droppedPages float64
		for _, c := range candidates {
			if test(c) {
				kept, keptPages = append(kept, c), keptPages+e.PagesIn(c.Tables)
			} else {
				droppedPages += e.PagesIn(c.Tables)
			}
		}
		if len(kept) > 0 && keptPages >= min(e.Pages, droppedPages)/10 {
			candidates = kept
		}
	}
	if len(candidates) > 1 {
		keep(func(c stats.RelationCandidate) bool { return !c.Denied })
		most := slices.MaxFunc(candidates, func(a, b stats.RelationCandidate) int { return a.Columns - b.Columns }).Columns
		keep(func(c stats.RelationCandidate) bool { return c.Columns == most })
	}
	return candidates
}

// byCounters returns the one table that explains the statement's pages, or the many that do so together.
func (e TableEvidence) byCounters(candidates, preferred []stats.RelationCandidate) (chosen []stats.RelationCandidate, rivals []string) {
	var active []weighed
	var sum float64
	for _, c := range candidates {
		if pages := e.PagesIn(c.Tables); pages > 0 {
			active, sum = append(active, weighed{c, pages}), sum+pages
		}
	}
	if sum < e.Pages/10 && len(preferred) == 1 {
		return preferred, nil
	}
	if len(active) == 0 {
		return nil, nil
	}
	slices.SortStableFunc(active, func(a, b weighed) int { return cmp.Compare(b.pages, a.pages) })
	if most := active[0].pages; most <= 0.75*min(sum, e.Pages) || (e.Entries > 1 && sum <= 1.25*e.Pages) {
		for _, c := range active {
			if c.pages >= most/100 {
				chosen = append(chosen, c.RelationCandidate)
			}
		}
		return chosen, nil
	}

	distance := func(c weighed) float64 { return math.Abs(math.Log(c.pages / max(e.Pages, 1))) }
	best := slices.MinFunc(active, func(a, b weighed) int { return cmp.Compare(distance(a), distance(b)) })
	for _, c := range active {
		if c.Relation != best.Relation && Covers(c.pages, e.Pages) && distance(c) < distance(best)+math.Log(1.5) {
			rivals = append(rivals, c.Schema)
		}
	}
	return []stats.RelationCandidate{best.RelationCandidate}, rivals
}

// Substitute picks the table that explains a statement's pages when the tables that it names do not. It returns -1 if none does.
func (t Thresholds) Substitute(statementPages, namedPages float64, others []stats.Usage) int {
	gap := statementPages - namedPages
	if gap < statementPages/2 {
		return -1
	}
	pages := make([]float64, len(others))
	for i, u := range others {
		if u.Calls > 0 && u.PerCall(u.Pages()) >= t.PagesPerWork/2 && Covers(u.Pages(), gap) && Covers(gap, u.Pages()) {
			pages[i] = u.Pages()
		}
	}
	return Closest(gap, pages)
}
