package live

import (
	"fmt"
	"testing"

	"github.com/pgflatline/pgflatline/internal/postgres"
)

func TestALiteralThatChangesLateIsSeenBesideOneThatAlwaysChanges(t *testing.T) {
	sent := newSentTexts()
	for n := range 200 {
		sent.add(postgres.SentText{Text: fmt.Sprintf("SELECT FROM t WHERE d ->> 'key%d' IS NULL AND id > %d", n/150, n)})
	}
	for _, calls := range sent.calls {
		if last := calls[len(calls)-1].Text; len(calls) != maxCalls+1 || last != "SELECT FROM t WHERE d ->> 'key1' IS NULL AND id > 150" {
			t.Errorf("%d calls, the last %s", len(calls), last)
		}
	}
}
