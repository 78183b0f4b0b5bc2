package sandbox

import (
	"context"
	"errors"
	"testing"

	"github.com/pgflatline/pgflatline/internal/fix"
)

func TestTheSimplestFixThatCuresWins(t *testing.T) {
	s := &Situation{Calls: []Call{{Pages: 5000, Limit: 500}}}
	trial := func(pages float64, rank int) *Trial {
		return &Trial{Pages: map[*Situation][]float64{s: {pages}}, rank: rank}
	}
	dropping := func(t *Trial) *Trial { t.Drop = &fix.ExistingIndex{}; return t }
	for name, c := range map[string]struct{ winner, loser *Trial }{
		"a cure over a simpler proof":         {trial(5, 3), trial(400, 0)},
		"the simpler of two cures":            {trial(9, 0), trial(2, 1)},
		"any proof over a drop":               {trial(450, 4), dropping(trial(2, 0))},
		"a help over a drop":                  {trial(2400, 0), dropping(trial(600, 0))},
		"what ends the finding over the rest": {trial(40, 2), trial(200, 0)},
		"anything over a refusal":             {trial(2000, 0), &Trial{Err: errors.ErrUnsupported}},
	} {
		if !c.winner.betterThan(c.loser, s) || c.loser.betterThan(c.winner, s) {
			t.Error(name)
		}
	}
}

func TestAFinalistIsScoredOnEverySituation(t *testing.T) {
	enter := func(_ context.Context, use func() error) error { return use() }
	history := &Situation{Calls: []Call{{Pages: 5000, Limit: 100}}}
	failing := &Situation{Calls: []Call{{Pages: 900, Limit: 100}}, Enter: enter}
	passing := &Situation{Calls: []Call{{Pages: 20, Limit: 100}}, Enter: enter}
	score := func(a, b, c float64) int {
		return (&Trial{Pages: map[*Situation][]float64{history: {a}, failing: {b}, passing: {c}}}).score([]*Situation{history, failing, passing})
	}
	if all, onlyHistory, onlyBacklogs := score(1, 1, 1), score(1, 900, 20), score(5000, 1, 1); all <= onlyHistory || onlyHistory <= onlyBacklogs || onlyBacklogs <= 0 {
		t.Errorf("scores %d, %d, %d", all, onlyHistory, onlyBacklogs)
	}
	if spoiling := score(5000, 1, 3000); spoiling >= 0 {
		t.Errorf("one that spoils a situation scores %d", spoiling)
	}
}
