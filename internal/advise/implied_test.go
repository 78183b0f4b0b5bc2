package advise_test

import (
	"maps"
	"slices"
	"testing"
)

func TestTheIndexInUseImpliesAConstant(t *testing.T) {
	for condition, want := range map[string]int{"queue = $1 AND owner_id = $2": 1, "queue = $1 OR owner_id = $2": 0, "queue <> $1": 0} {
		o := given(t, "SELECT id FROM jobs WHERE "+condition).with(normalized).index("mail", "(due) WHERE queue = 'mail'").walking("mail").diagnose()
		if got := slices.Collect(maps.Values(o.ImpliedConstants())); len(got) != want || (want == 1 && got[0] != "mail") {
			t.Errorf("%s: got %v", condition, got)
		}
	}
}

func TestNoIndexIsAdvisedThatTheMissingConstantsMayAlreadyHave(t *testing.T) {
	if o := given(t, "SELECT id FROM jobs WHERE queue = $1").with(normalized).index("mail", "(due) WHERE queue = 'mail'").diagnose(); o.Fix != nil {
		t.Errorf("advises %s", o.sql)
	}
}
