package detect

import (
	"math"
	"slices"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// ChooseRelations decides which relations a statement reads. names has the candidates for each
// name in the statement, and pages gives the pages touched in a set of tables and their indexes.
//
// The statement's search_path is not known, so among several candidates the one whose pages are closest to the
// statement's is chosen, and none if all are idle. The result has the chosen relations, and then everything under them.
func ChooseRelations(names [][]stats.RelationCandidate, statementPages float64, pages func(tables []stats.OID) float64) []stats.OID {
	var chosen, below []stats.OID
	for _, candidates := range names {
		best := 0
		if len(candidates) != 1 {
			touched := make([]float64, len(candidates))
			for i, candidate := range candidates {
				touched[i] = pages(candidate.Tables)
			}
			best = Closest(statementPages, touched)
		}
		if best >= 0 {
			chosen, below = append(chosen, candidates[best].Relation), append(below, candidates[best].Tables...)
		}
	}
	seen := map[stats.OID]bool{}
	return slices.DeleteFunc(append(chosen, below...), func(oid stats.OID) bool {
		defer func() { seen[oid] = true }()
		return seen[oid]
	})
}

// OnSearchPath keeps, for each name, only the candidate that a search_path finds. A name that it does not find keeps them all.
func OnSearchPath(names [][]stats.RelationCandidate, path []string) [][]stats.RelationCandidate {
	names = slices.Clone(names)
	for i, candidates := range names {
		for _, schema := range path {
			if at := slices.IndexFunc(candidates, func(c stats.RelationCandidate) bool { return c.Schema == schema }); at >= 0 {
				names[i] = candidates[at : at+1]
				break
			}
		}
	}
	return names
}

// Closest picks, among same-named relations in several schemas, the one whose
// pages best match the statement's. It returns -1 if none was read.
func Closest(statementPages float64, relationPages []float64) int {
	best, bestDistance := -1, math.Inf(1)
	for i, pages := range relationPages {
		if pages <= 0 {
			continue
		}
		if distance := math.Abs(math.Log(pages / max(statementPages, 1))); distance < bestDistance {
			best, bestDistance = i, distance
		}
	}
	return best
}
