package sandbox

import (
	"errors"
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestTheSimplestFixThatCuresWins(t *testing.T) {
	const before = 5000
	drop := advise.Fix{Drop: &advise.ExistingIndex{}}
	for name, c := range map[string]struct{ winner, loser Trial }{
		"a cure over a simpler proof":         {Trial{Pages: 5, rank: 3}, Trial{Pages: 400}},
		"the simpler of two cures":            {Trial{Pages: 9}, Trial{Pages: 2, rank: 1}},
		"any proof over a drop":               {Trial{Pages: 450, rank: 4}, Trial{Pages: 2, Fix: drop}},
		"a help over a drop that only helps":  {Trial{Pages: 2400}, Trial{Pages: 600, Fix: drop}},
		"what ends the finding over the rest": {Trial{Pages: 40, rank: 2}, Trial{Pages: 200}},
		"anything over a refusal":             {Trial{Pages: 2000}, Trial{Err: errors.ErrUnsupported}},
	} {
		if !c.winner.betterThan(&c.loser, before) || c.loser.betterThan(&c.winner, before) {
			t.Error(name)
		}
	}
}
