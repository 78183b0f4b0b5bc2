package advise_test

import (
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestNoIndexIsAdvisedThatLeavesOutWhatMayBeTheSelectiveCondition(t *testing.T) {
	for condition, restricted := range map[string]bool{"queue <> $2": false, "worker::int = $2": false, "lower(worker) = $2": true} {
		o := given(t, "SELECT id FROM jobs WHERE owner_id = $1 AND "+condition).with(func(f *fixture) { f.jobs.Restricted = restricted }).diagnose()
		if len(o.script.SQL) > 0 {
			t.Errorf("%s: advises %s", condition, o.sql)
		}
	}
}

func TestTheIndexInUseImpliesAConstant(t *testing.T) {
	for condition, want := range map[string]int{"queue = $1 AND owner_id = $2": 1, "queue = $1 OR owner_id = $2": 0, "queue <> $1": 0} {
		o := given(t, "SELECT id FROM jobs WHERE "+condition).with(normalized).index("mail", "(due) WHERE queue = 'mail'").walking("mail").diagnose()
		if got := o.reading.WithImpliedConstants().Source.SQL; strings.Count(got, "queue = 'mail'") != want {
			t.Errorf("%s: got %v", condition, got)
		}
	}
}

func TestNoIndexIsAdvisedThatTheMissingConstantsMayAlreadyHave(t *testing.T) {
	if o := given(t, "SELECT id FROM jobs WHERE queue = $1").with(normalized).index("mail", "(due) WHERE queue = 'mail'").diagnose(); o.Unproved != nil {
		t.Errorf("advises %s", o.sql)
	}
}

func TestTheOrderComesBeforeARangeOnlyIfThePlannerWalksAnIndexForIt(t *testing.T) {
	const sql = poll + " AND due <= now() ORDER BY id LIMIT 5"
	given(t, sql).diagnose().builds("(due) WHERE status = 'pending'")
	given(t, sql).walking("jobs_pkey").diagnose().builds("(id, due) WHERE status = 'pending' AND due IS NOT NULL")
}

func TestNoIndexIsAdvisedThatTheWalkMayBeat(t *testing.T) {
	walking := func(condition string) outcome {
		return given(t, "SELECT id FROM jobs WHERE "+condition+" ORDER BY id LIMIT 5").index("by_phase", "(phase)").walking("jobs_pkey").diagnose()
	}
	for _, condition := range []string{"phase = $1", "queue = 'S' AND worker = 'X'", "due <= now() AND priority > $1"} {
		mentions(t, []string{walking(condition).runs().WhyNoFix}, "may keep to jobs_pkey")
	}
	given(t, "SELECT FROM owners o, LATERAL (SELECT FROM jobs WHERE queue = o.name ORDER BY id DESC LIMIT 1) j").
		index("by_queue", "(queue)").walking("jobs_pkey").diagnose().runs()

	given(t, "SELECT id FROM jobs WHERE phase = $1 ORDER BY id LIMIT 5").walking("jobs_pkey").diagnose().builds("(phase, id)")
	walking("phase = 'new'").builds("(id) WHERE phase = 'new'")
	walking("phase = $1 AND owner_id = $2").builds("(phase, owner_id, id)")
}

func TestAnUnknownPatternIsTakenForAPrefixOnlyIfAnIndexIs(t *testing.T) {
	const sql = "SELECT id FROM jobs WHERE queue LIKE $1"
	mentions(t, []string{given(t, sql).diagnose().runs().WhyNoFix}, "pattern of the LIKE was not seen")
	o := given(t, sql+" AND NOT done").index("by_queue", "(queue)").gives(advise.PrefixLike, "for a prefix", "starts with a wildcard").runs()
	mentions(t, []string{o.WhyNoFix}, "text_pattern_ops", "trigrams")
	given(t, sql+" AND NOT done").index("by_queue", "(queue)").with(func(f *fixture) { f.jobs.Column("queue").Bytewise = true }).diagnose().runs()

	given(t, sql).index("by_queue", "(queue)").with(values("mail%")).diagnose().builds("(queue text_pattern_ops)")
	given(t, sql+" AND NOT done").index("by_queue", "(queue text_pattern_ops)").walking("by_queue").diagnose().builds("(queue text_pattern_ops) WHERE NOT done")
}
