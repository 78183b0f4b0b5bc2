package advise_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func disclosing(d advise.Disclosure) func(*fixture) { return func(f *fixture) { f.Disclosure = d } }

func TestAFixHoldsOnlyTheValuesThatMayBeShown(t *testing.T) {
	nothing := func(*fixture) {}
	for _, c := range []struct {
		condition string
		setup     func(*fixture)
		// The indexes under AnyState, DeclaredStates and NoValues.
		want [3]string
	}{
		{"status = 'pending'", nothing, [3]string{"(status) WHERE status = 'pending'", "(status) WHERE status = 'pending'", "(status)"}},
		{"phase = 'new'", nothing, [3]string{"(phase) WHERE phase = 'new'", "(phase) WHERE phase = 'new'", "(phase)"}},
		{"done = false", nothing, [3]string{"(done) WHERE done = false", "(done) WHERE done = false", "(done)"}},
		{"worker IS NULL", nothing, [3]string{"(worker) WHERE worker IS NULL", "(worker) WHERE worker IS NULL", "(worker) WHERE worker IS NULL"}},
		{"queue = 'new'", func(f *fixture) { f.jobs.Checks = []string{"queue = ANY (ARRAY['new'::text, 'old'::text])"} },
			[3]string{"(queue) WHERE queue = 'new'", "(queue) WHERE queue = 'new'", "(queue)"}},
		{"status IN ('pending', 'failed')", nothing, [3]string{"(status) WHERE status IN ('pending', 'failed')", "(status) WHERE status IN ('pending', 'failed')", "(status)"}},
		// Only the data shows that this is a state.
		{"queue = 'new'", shares("queue", 3, map[string]float64{"old": 0.98}), [3]string{"(queue) WHERE queue = 'new'", "(queue)", "(queue)"}},
	} {
		for disclosure, want := range c.want {
			given(t, "SELECT id FROM jobs WHERE "+c.condition).with(c.setup).with(disclosing(advise.Disclosure(disclosure))).diagnose().builds(want)
		}
	}
}

func TestNoOtherLiteralReachesTheAdviceOfAnExporter(t *testing.T) {
	mostlyOther := shares("queue", 3, map[string]float64{"other": 0.98})
	for _, sql := range []string{
		"SELECT id FROM jobs WHERE queue = 'canary'",
		"SELECT id FROM jobs WHERE queue <> 'canary'",
		"SELECT id FROM jobs WHERE status IN ('pending', 'canary')",
		"SELECT id FROM jobs WHERE status = 'pending' OR status = 'canary'",
		"SELECT id FROM jobs WHERE coalesce(queue, 'canary') = 'x'",
		"SELECT id FROM jobs WHERE coalesce(queue, 'canary') IS NULL AND NOT done",
		"SELECT id FROM jobs WHERE coalesce(queue, 'canary') LIKE 'canary%'",
		"SELECT id FROM jobs WHERE status = 'pending' ORDER BY coalesce(queue, 'canary') LIMIT 1",
		"SELECT id FROM jobs WHERE priority % 777 = 0 AND owner_id = 777",
		"SELECT id FROM jobs WHERE priority + 777 > owner_id AND NOT done",
		"SELECT id FROM jobs WHERE phase::text /* canary */ = 'new' AND queue = 'canary'",
		"SELECT id FROM jobs WHERE owner_id = 777 AND due < clock_timestamp() + interval '777 s'",
	} {
		for _, disclosure := range []advise.Disclosure{advise.DeclaredStates, advise.NoValues} {
			advice := given(t, sql).with(mostlyOther).with(disclosing(disclosure)).diagnose().Advice()
			if text := fmt.Sprint(advice, advice.Fix); strings.Contains(text, "canary") || strings.Contains(text, "777") || len(advice.Causes) == 0 {
				t.Errorf("%s, disclosure %d: %s", sql, disclosure, text)
			}
		}
	}
}

func TestAFixThatCannotBeShownSaysWhereToGetIt(t *testing.T) {
	const sql = "SELECT id FROM jobs WHERE coalesce(queue, 'none') = 'x'"
	mentions(t, given(t, sql).diagnose().script.SQL, "'none'")
	given(t, sql).with(disclosing(advise.DeclaredStates)).diagnose().runs().advises("pgflatline diagnose prints it")

	const cast = "SELECT id FROM jobs WHERE phase::text = 'new'"
	if changes := given(t, cast).with(disclosing(advise.DeclaredStates)).diagnose().script.Changes; len(changes) != 1 || changes[0] != (advise.Change{From: "phase::text = ?", To: "phase = 'new'"}) {
		t.Errorf("changes %v", changes)
	}
	if o := given(t, cast).with(disclosing(advise.NoValues)).diagnose().runs().advises("a change to the query's text"); len(o.script.Changes) > 0 {
		t.Errorf("changes %v", o.script.Changes)
	}
}
