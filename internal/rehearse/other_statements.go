package rehearse

import (
	"context"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const guessedNeighbours = "The other statements' parameters have likely values."

// readOthers returns the tables' other statements. It puts first those that an index could draw to itself, since only a few are measured.
func (r *rehearsal) readOthers(ctx context.Context) (others []*query.Statement) {
	s := r.subject
	ranks := map[string]int{}
	for _, other := range s.OtherStatements {
		uses, err := query.UsesOf(other.Source.SQL)
		if err != nil || slices.ContainsFunc(uses.Relations, func(name sqltext.Name) bool { return s.Catalog().Relation(name) == nil }) {
			continue
		}
		if statement, err := query.Read(other.Source, s.Catalog()); err == nil {
			ranks[other.Name] = 1
			for _, scan := range statement.Scans() {
				ranks[other.Name] = max(ranks[other.Name], 2+min(len(scan.Order), 1))
			}
		}
	}
	all := slices.Clone(s.OtherStatements)
	slices.SortStableFunc(all, func(a, b advise.OtherStatement) int { return ranks[b.Name] - ranks[a.Name] })
	// Another table would have no rows, so the statements that name one are only evidence.
	s.OtherStatements = slices.DeleteFunc(slices.Clone(all), func(other advise.OtherStatement) bool { return ranks[other.Name] < 2 })
	*s = *s.WithNeighbours(ctx, rowgen.Operators)
	s.OtherStatements = slices.DeleteFunc(slices.Clone(all), func(other advise.OtherStatement) bool { return ranks[other.Name] == 1 })
	for _, other := range all {
		if statement, err := query.Read(other.Source, s.Catalog()); err == nil {
			others = append(others, statement)
		}
	}
	return others
}

// measureOthers gives a failing situation the statements that its fix must not make worse.
func (r *rehearsal) measureOthers(ctx context.Context, s *situation) {
	r.trials.MeasureNeighbours(&s.Situation, *r.evidence, r.generated.Plan.Table.Name, func(q *query.Query, _ advise.OtherStatement) (*sandbox.Neighbour, error) {
		return r.generated.Neighbour(ctx, q)
	}, guessedNeighbours)
}
