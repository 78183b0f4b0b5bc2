package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestGenericPlan(t *testing.T) {
	bound := func() *fixture {
		return given(t, "SELECT id FROM jobs WHERE queue = $1 LIMIT 1").index("by_queue", "(queue)")
	}
	bound().gives(advise.GenericPlan, "by_queue").runs().advises("SET LOCAL plan_cache_mode = force_custom_plan;")
	bound().with(normalized).with(func(f *fixture) { f.Copy = &advise.CopyEvidence{Generic: true} }).gives(advise.GenericPlan, "On a copy")

	bound().with(normalized).lacks(advise.GenericPlan)
	bound().with(func(f *fixture) { f.Copy = &advise.CopyEvidence{Custom: true, Generic: true} }).lacks(advise.GenericPlan)
	bound().with(func(f *fixture) { f.Catalog.Settings = map[string]string{"plan_cache_mode": "force_custom_plan"} }).lacks(advise.GenericPlan)
}
