package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestLimitWithoutOrder(t *testing.T) {
	indexed := func(rest string) *fixture {
		return given(t, "SELECT id FROM jobs WHERE due <= now()"+rest).index("by_due", "(due)")
	}
	o := indexed(" LIMIT 1").gives(advise.LimitWithoutOrder, "by_due").runs()
	if o.Fix == nil || len(o.Fix.Rewrites) != 1 || o.Fix.Rewrites[0].To != "ORDER BY due LIMIT" {
		t.Errorf("the fix is %+v", o.Fix)
	}

	indexed("").lacks(advise.LimitWithoutOrder)
	indexed(" ORDER BY due LIMIT 1").lacks(advise.LimitWithoutOrder)
	indexed(" LIMIT 1").with(oldStatistics).lacks(advise.LimitWithoutOrder)
}
