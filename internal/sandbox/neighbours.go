package sandbox

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/query"
)

// A Neighbour is another statement on the table, which a fix must not make worse.
type Neighbour struct {
	fix.OtherStatement
	// Remedies are indexes that could keep it cheap.
	Remedies []fix.Candidate
	// Guessed is set if its values were not seen.
	Guessed bool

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
	farthest, err := c.farthestValues(ctx, cases[0].boundQuery)
	if err != nil {
		return nil, err
	}
	for at, g := range slices.Concat(cases, farthest) {
		call, err := c.measureCall(ctx, nil, Call{Prepared: b.Generic && !b.Custom, queries: []boundQuery{g.boundQuery}}, fix.Candidate{})
		if err != nil {
			return nil, err
		}
		// The observed pages are a mean, so a cheaper call may be among them, but hardly a far costlier one.
		if call.Limit = 2*call.Pages + lookUpPages; at < len(cases) || call.Pages <= tolerance*observed.Pages+lookUpPages {
			n.calls = append(n.calls, call)
		}
	}
	n.Guessed = b.Guessed
	return n, nil
}

// Neighbour measures another statement's query on the rows as they are now, with likely values.
func (g *Generated) Neighbour(ctx context.Context, q *query.Query) (*Neighbour, error) {
	likely, err := g.callOf(ctx, q)
	if err != nil {
		return nil, err
	}
	st, err := g.prepare(ctx, q, q.WritesOrLocks())
	if err != nil {
		return nil, err
	}
	first := boundQuery{st, likely.Values}
	farthest, err := g.farthestValues(ctx, first)
	if err != nil {
		return nil, err
	}
	n := &Neighbour{Guessed: q.UnknownValues() > 0}
	for _, each := range append(farthest, guess{boundQuery: first}) {
		call, err := g.measureCall(ctx, nil, Call{queries: []boundQuery{each.boundQuery}}, fix.Candidate{})
		if err != nil {
			return nil, err
		}
		call.Limit = 2*call.Pages + lookUpPages
		n.calls = append(n.calls, call)
	}
	return n, nil
}

// farthestValues gives each unknown parameter of an equality the value whose rows come last in the query's order.
// A plan that walks an index for that order is at its worst with it.
func (c *Copy) farthestValues(ctx context.Context, q boundQuery) (guesses []guess, err error) {
	for i, p := range q.Params {
		if p.Value != nil || p.Key == nil || p.Predicate.Operator != query.Equal || p.Predicate.Many || len(p.Scan.Order) == 0 {
			continue
		}
		order := p.Scan.Order[0]
		forwards, backwards := "ASC", "DESC"
		if order.Descending {
			forwards, backwards = backwards, forwards
		}
		var found []string
		err := c.ask(ctx, q.statement, p, nil, "SELECT pg_catalog.to_json(ARRAY(SELECT pg_catalog.concat(value) FROM (SELECT DISTINCT ON (1) %[1]s AS value, "+
			strings.ReplaceAll(order.SQL, "%", "%%")+" AS place FROM %[2]s WHERE %[1]s IS NOT NULL AND %[3]s ORDER BY 1, 2 "+forwards+") firsts ORDER BY place "+backwards+" LIMIT 1))", &found)
		if err != nil && !rejected(ctx, err) {
			return nil, err
		}
		for _, value := range found {
			values := slices.Clone(q.values)
			values[i] = query.Value{Text: value}
			guesses = append(guesses, guess{boundQuery: boundQuery{q.statement, values}})
		}
	}
	return guesses, nil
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
