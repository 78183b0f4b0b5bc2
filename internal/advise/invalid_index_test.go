package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestInvalidIndex(t *testing.T) {
	const waiting = "(id) WHERE status = 'pending'"
	given(t, poll).index("waiting", waiting, invalid).gives(advise.InvalidIndex, "is invalid").runs("REINDEX INDEX CONCURRENTLY app.waiting;")
	given(t, poll).index("waiting", waiting, invalid, func(i *stats.IndexDefinition) { i.Building = true }).
		gives(advise.InvalidIndex, "still being built").runs().triesNothing()

	given(t, poll).index("waiting", waiting).lacks(advise.InvalidIndex)
	given(t, poll).index("by_due", "(due)", invalid).lacks(advise.InvalidIndex)
}
