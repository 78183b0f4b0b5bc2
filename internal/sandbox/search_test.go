package sandbox_test

import (
	"context"
	"testing"

	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sandbox"
)

func search(ctx context.Context, t *testing.T, c *sandbox.Copy, s *diagnose.Subject, situations []*sandbox.Situation, candidates []fix.Candidate, additions ...fix.Candidate) sandbox.Result {
	t.Helper()
	result, err := c.Search(ctx, s.Statement, situations, candidates, additions)
	must(t, err)
	return result
}

func wantBest(t *testing.T, r sandbox.Result, want fix.Candidate, passes ...*sandbox.Situation) {
	t.Helper()
	describe := fix.Values{}.Describe
	if r.Best == nil {
		t.Fatalf("found nothing, want %s", describe(want))
	}
	if got := describe(r.Best.Candidate); got != describe(want) {
		t.Errorf("found %s, want %s", got, describe(want))
	}
	for n, situation := range passes {
		if !r.Best.Passes(situation) {
			t.Errorf("situation %d still costs %v pages", n, r.Best.Worst(situation))
		}
	}
}

func (d database) searchInOneSituation(t *testing.T) {
	s := d.subject(t, "SELECT id FROM jobs WHERE stand = 0")
	refused, useless, cure := index(t, s, "((1 / lane))"), index(t, s, "(lane)"), index(t, s, "(stand)")
	onCopy(t, s, func(ctx context.Context, c *sandbox.Copy) {
		situation := situationOf(ctx, t, c, s.Statement.Queries[0])
		situations := []*sandbox.Situation{situation}

		r := search(ctx, t, c, s, situations, []fix.Candidate{refused, useless, cure, index(t, s, "(stand, id)")})
		wantBest(t, r, cure, situation)
		if !r.Best.SameResults || r.Best.IndexBytes == 0 || r.Best.PagesBefore != situation.Pages() {
			t.Errorf("the best trial is %+v", r.Best)
		}
		if len(r.Tried) != 3 {
			t.Fatalf("tried %d candidates, want none after the cure", len(r.Tried))
		}
		const divisionByZero = "22012"
		if postgres.SQLState(r.Tried[0].Err) != divisionByZero || r.Tried[1].Err != nil || r.Tried[1].Worst(situation) != situation.Pages() {
			t.Errorf("tried %+v and %+v", r.Tried[0], r.Tried[1])
		}

		// This also shows that the cure's index is gone.
		if r := search(ctx, t, c, s, situations, []fix.Candidate{refused, useless}); r.Best != nil || len(r.Tried) != 2 {
			t.Errorf("without the cure, got %+v", r)
		}
	})
}

func (d database) searchWithAnAddition(t *testing.T) {
	s := d.subject(t, "SELECT id FROM jobs WHERE stand = 0")
	useless, cure := index(t, s, "(lane)"), index(t, s, "(stand)")
	cheapReads := fix.Candidate{Settings: []fix.Setting{fix.CheapRandomReads}}
	onCopy(t, s, func(ctx context.Context, c *sandbox.Copy) {
		situations := []*sandbox.Situation{situationOf(ctx, t, c, s.Statement.Queries[0])}
		wantBest(t, search(ctx, t, c, s, situations, []fix.Candidate{useless, cure}, cheapReads), cure, situations...)
	})

	// With random reads this dear, the planner takes no index until the addition makes them cheap.
	s.Catalog().Settings = map[string]string{"random_page_cost": "10000"}
	onCopy(t, s, func(ctx context.Context, c *sandbox.Copy) {
		situations := []*sandbox.Situation{situationOf(ctx, t, c, s.Statement.Queries[0])}
		if r := search(ctx, t, c, s, situations, []fix.Candidate{cure}); r.Best != nil {
			t.Fatalf("the index helps by itself: %+v", r.Best)
		}
		wantBest(t, search(ctx, t, c, s, situations, []fix.Candidate{useless, cure}, cheapReads), cure.With(cheapReads), situations...)
	})
}

func (d database) searchInSeveralSituations(t *testing.T) {
	s := d.subject(t, "SELECT id FROM jobs WHERE stand = 0")
	byStand, byLane := index(t, s, "(stand)"), index(t, s, "(lane)")
	onCopy(t, s, func(ctx context.Context, c *sandbox.Copy) {
		var entered int
		of := func(sql string) *sandbox.Situation {
			situation := situationOf(ctx, t, c, read(t, s, sql))
			situation.Enter = func(_ context.Context, use func() error) error { entered++; return use() }
			return situation
		}
		stand, lane := of("SELECT id FROM jobs WHERE stand = 0"), of("SELECT id FROM jobs WHERE lane = 9")
		both, candidates := []*sandbox.Situation{stand, lane}, []fix.Candidate{byStand, byLane}
		wantBest(t, search(ctx, t, c, s, both, candidates), byStand.With(byLane), both...)
		if entered < len(both) {
			t.Errorf("entered a situation %d times", entered)
		}

		r := search(ctx, t, c, s, both, candidates[:1])
		if wantBest(t, r, byStand, stand); r.Best.Passes(lane) {
			t.Error("an index on stand passes a search by lane")
		}

		// The setting makes a look-up read the whole table, and leaves the scan of an empty index cheap.
		lookUp := of("SELECT note FROM jobs WHERE id = 17")
		for n := range lookUp.Calls {
			lookUp.Calls[n].Limit = 20
		}
		spoiler := index(t, s, "(id) WHERE stand = 0")
		spoiler.Settings = []fix.Setting{{Name: "random_page_cost", Value: "200"}}
		wantBest(t, search(ctx, t, c, s, both[:1], []fix.Candidate{spoiler}), spoiler, stand)
		withLookUp := []*sandbox.Situation{stand, lookUp}
		if r := search(ctx, t, c, s, withLookUp, []fix.Candidate{spoiler}); r.Best != nil {
			t.Errorf("chose a fix under which the look-up costs %v pages", r.Best.Worst(lookUp))
		}
		wantBest(t, search(ctx, t, c, s, withLookUp, []fix.Candidate{byStand, spoiler}), byStand, withLookUp...)
		wantBest(t, search(ctx, t, c, s, withLookUp, []fix.Candidate{spoiler, byStand}), byStand, withLookUp...)
	})
}
