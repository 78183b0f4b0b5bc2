package sandbox

import (
	"context"
	"fmt"
	"math"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/query"
)

// A Neighbour is another statement on the table, which a fix must not make worse.
type Neighbour struct {
	fix.OtherStatement
	// Remedies are indexes that could keep it cheap.
	Remedies []fix.Candidate

	calls []Call
}

// Neighbour finds values with which another statement's query costs on the copy what was observed.
// It may then cost twice that and a look-up more, which allows for a deeper index and for a plan that is only a little worse.
func (c *Copy) Neighbour(ctx context.Context, q *query.Query, observed Observed) (*Neighbour, error) {
	b, err := c.Reproduce(ctx, q, observed)
	if err != nil {
		return nil, err
	}
	// The client's own values need no check. A few pages more or less are no sign of a wrong guess.
	if b.Guessed && !b.Reproduced() && math.Abs(b.Pages-observed.Pages) > lookUpPages {
		return nil, fmt.Errorf("no values were found that reproduce its %s", human.Count(observed.Pages, "page"))
	}
	n, cases := &Neighbour{}, b.cases
	if len(cases) == 0 {
		cases = []guess{{boundQuery: boundQuery{b.statement, b.closest}}}
	}
	for _, g := range cases {
		call, err := c.measureCall(ctx, nil, Call{Prepared: b.Generic && !b.Custom, queries: []boundQuery{g.boundQuery}}, fix.Candidate{})
		if err != nil {
			return nil, err
		}
		call.Limit = 2*call.Pages + lookUpPages
		n.calls = append(n.calls, call)
	}
	return n, nil
}

// measureNeighbours runs them on a copy that has the trial's indexes. Its settings and its rewrites are for the poll alone.
func (c *Copy) measureNeighbours(ctx context.Context, t *Trial, neighbours []*Neighbour) error {
	t.Others, t.Harmed = nil, nil
	for _, n := range neighbours {
		other, worst := n.OtherStatement, -1.0
		for _, before := range n.calls {
			after, err := c.measureCall(ctx, nil, before, fix.Candidate{})
			if err != nil {
				return err
			}
			if share := after.Pages / before.Limit; share > worst {
				worst, other.PagesBefore, other.PagesAfter = share, before.Pages, after.Pages
			}
		}
		if t.Others = append(t.Others, other); worst > 1 {
			t.Harmed = append(t.Harmed, n)
		}
	}
	return nil
}

// sparingNeighbours returns a trial that helps as it is, or with an index for each neighbour that it harms. If no index spares one, Harmed says so.
func (s *search) sparingNeighbours(ctx context.Context, t *Trial) (*Trial, error) {
	situation := t.FoundIn
	if t.grade(situation) == 0 {
		return t, nil
	}
	if err := s.measureNeighbours(ctx, t, situation.Neighbours); err != nil || len(t.Harmed) == 0 {
		return t, err
	}
	for _, remedy := range t.Harmed[0].Remedies {
		both := t.with(&Trial{Candidate: remedy, rank: 1})
		if len(both.Indexes) == len(t.Indexes) {
			continue
		}
		remedy.Indexes = both.Indexes[len(t.Indexes):]
		err := s.withCandidate(ctx, remedy, func() (err error) {
			if _, err = s.measureTrial(ctx, both, situation, true); err == nil {
				err = s.measureNeighbours(ctx, both, situation.Neighbours)
			}
			if err == nil && len(both.Harmed) > 0 && len(both.Harmed) < len(t.Harmed) {
				both.Harmed = nil
				both, err = s.sparingNeighbours(ctx, both)
			}
			return err
		})
		if failsOneTrial(ctx, err) {
			continue
		}
		if err != nil || both.grade(situation) > 0 {
			return both, err
		}
	}
	return t, nil
}
