package advise_test

import "testing"

func TestNoIndexIsAdvisedThatLeavesOutWhatMayBeTheSelectiveCondition(t *testing.T) {
	for condition, restricted := range map[string]bool{"queue <> $2": false, "worker::int = $2": false, "lower(worker) = $2": true} {
		o := given(t, "SELECT id FROM jobs WHERE owner_id = $1 AND "+condition).with(func(f *fixture) { f.jobs.Restricted = restricted }).diagnose()
		if len(o.script.SQL) > 0 {
			t.Errorf("%s: advises %s", condition, o.sql)
		}
	}
}
