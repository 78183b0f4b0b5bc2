package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestWarnings(t *testing.T) {
	const twoKeys = ownerPoll + " AND due <= now()"
	const bound = "SELECT id FROM jobs WHERE owner_id = $1"
	updated := func(f *fixture) { f.jobs.Updates, f.jobs.HOTUpdates = 100, 80 }
	for phrase, c := range map[string]struct{ warned, spared *fixture }{
		"changes owner_id can no longer be HOT": {given(t, ownerPoll), given(t, ownerPoll).index("other", "(due, owner_id)")},
		"80%":                                   {given(t, ownerPoll).with(updated), given(t, ownerPoll)},
		"makes by_owner redundant": {
			given(t, twoKeys).index("by_owner", "(owner_id)"),
			given(t, twoKeys).index("by_owner", "(owner_id)", func(i *stats.IndexDefinition) { i.Constraint = true }),
		},
		"redundant":    {given(t, twoKeys).index("by_owner", "(owner_id DESC)"), given(t, twoKeys+" AND NOT done").index("by_owner", "(owner_id)")},
		"reconnect":    {given(t, bound), given(t, ownerPoll)},
		"process 4242": {given(t, ownerPoll).with(holder(stats.HolderBackend, 1)), given(t, ownerPoll).with(holder(stats.HolderStandby, 0))},
		"2,700 bytes":  {given(t, "SELECT id FROM jobs WHERE worker = 'x'"), given(t, ownerPoll)},
	} {
		mentions(t, c.warned.diagnose().script.Warnings, phrase)
		spared := c.spared.diagnose().script
		mentions(t, spared.SQL, "CREATE INDEX")
		omits(t, spared.Warnings, phrase)
	}
}

func TestTheSizeIsEstimatedOnlyWithoutATrial(t *testing.T) {
	o := given(t, ownerPoll).diagnose()
	mentions(t, o.script.Warnings, "By estimate")
	omits(t, o.Script(*o.Fix, advise.Measured).Warnings, "By estimate")
}
