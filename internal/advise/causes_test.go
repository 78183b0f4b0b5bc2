package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestUnknown(t *testing.T) {
	given(t, "DO $$ BEGIN EXECUTE 'SELECT 1'; END $$").gives(advise.Unknown, "dynamic SQL").runs().triesNothing()
	given(t, "SELECT FROM jobs NATURAL JOIN owners").gives(advise.Unknown, "could not be followed").runs().triesNothing()
	given(t, poll).with(func(f *fixture) { f.Pages *= 100 }).gives(advise.Unknown, "No table").runs().triesNothing()
	given(t, poll).index("by_status", "(status)").searching("by_status", 1).gives(advise.Unknown, "Nothing in the catalogs").runs()

	given(t, "SELECT FROM jobs NATURAL JOIN owners WHERE NOT done").lacks(advise.Unknown)
}
