package advise_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func hidingText(f *fixture) { f.HideText = true }
func fromFile(f *fixture)   { f.FromFile = true }

func calledAlso(sql ...string) func(*fixture) { return func(f *fixture) { f.source.OtherCalls = sql } }

func TestAFixHoldsOnlyTheValuesThatMayShow(t *testing.T) {
	nothing, mostlyOld := func(*fixture) {}, shares("queue", 3, map[string]float64{"old": 0.98})
	for _, c := range []struct {
		condition string
		setup     func(*fixture)
		// The indexes for a client's statement, for a file's, and without query text.
		want [3]string
	}{
		{"status = 'pending'", nothing, [3]string{"(status) WHERE status = 'pending'", "(status) WHERE status = 'pending'", "(status)"}},
		{"phase = 'new'", nothing, [3]string{"(phase) WHERE phase = 'new'", "(phase) WHERE phase = 'new'", "(phase)"}},
		{"done = false", nothing, [3]string{"(done) WHERE done = false", "(done) WHERE done = false", "(done)"}},
		{"worker IS NULL", nothing, [3]string{"(worker) WHERE worker IS NULL", "(worker) WHERE worker IS NULL", "(worker) WHERE worker IS NULL"}},
		{"queue = 'neu'", func(f *fixture) { f.jobs.Checks = []string{"queue = ANY (ARRAY['neu'::text, 'alt'::text])"} },
			[3]string{"(queue) WHERE queue = 'neu'", "(queue) WHERE queue = 'neu'", "(queue)"}},
		{"status IN ('pending', 'failed')", nothing, [3]string{"(status) WHERE status IN ('pending', 'failed')", "(status) WHERE status IN ('pending', 'failed')", "(status)"}},
		{"queue = 'new'", mostlyOld, [3]string{"(queue) WHERE queue = 'new'", "(queue) WHERE queue = 'new'", "(queue)"}},
		{"queue = 'alice.smith'", mostlyOld, [3]string{"(queue)", "(queue) WHERE queue = 'alice.smith'", "(queue)"}},
	} {
		for n, source := range []func(*fixture){nothing, fromFile, hidingText} {
			given(t, "SELECT id FROM jobs WHERE "+c.condition).with(c.setup).with(source).diagnose().builds(c.want[n])
		}
	}
}

func withDocument(f *fixture) {
	f.jobs.Columns = append(f.jobs.Columns, &stats.Column{Name: "d", Type: "jsonb", BaseType: "jsonb"})
}

func TestNoOtherLiteralReachesAdviceOrATrialsName(t *testing.T) {
	mostlyOther := shares("queue", 3, map[string]float64{"other": 0.98})
	for _, sql := range []string{
		"SELECT id FROM jobs WHERE queue = 'canary'",
		"SELECT id FROM jobs WHERE queue <> 'canary'",
		"SELECT id FROM jobs WHERE queue <> 'canary' UNION ALL SELECT id FROM jobs WHERE queue <> 'canary' AND coalesce(worker, 'canary2') = 'x'",
		"SELECT id FROM jobs WHERE queue <> $x$canary$x$",
		"SELECT id FROM jobs WHERE queue = ANY ('{new,canary}')",
		"SELECT id FROM jobs WHERE status IN ('pending', 'canary')",
		"SELECT id FROM jobs WHERE status = 'pending' OR status = 'canary'",
		"SELECT id FROM jobs WHERE coalesce(queue, 'canary') = 'x'",
		"SELECT id FROM jobs WHERE coalesce(queue, 'canary') IS NULL AND NOT done",
		"SELECT id FROM jobs WHERE coalesce(queue, 'canary') LIKE 'canary%'",
		"SELECT id FROM jobs WHERE CASE id WHEN 1 THEN 'canary' ELSE 'new' END = $1",
		"SELECT id FROM jobs WHERE d ->> 'canary@example.com' = 'x'",
		"SELECT id FROM jobs WHERE d ->> 'canary@example.com' IS NULL",
		"SELECT id FROM jobs WHERE d #>> '{a,canary@example.com}' = 'x'",
		"SELECT id FROM jobs WHERE status = 'pending' ORDER BY coalesce(queue, 'canary') LIMIT 1",
		"SELECT id FROM jobs WHERE priority % 777 = 0 AND owner_id = 777",
		"SELECT id FROM jobs WHERE priority + 777 > owner_id AND NOT done",
		"SELECT id FROM jobs WHERE phase::text /* canary */ = 'new' AND queue = 'canary'",
		"SELECT id FROM jobs WHERE owner_id = 777 AND due < clock_timestamp() + interval '777 s'",
	} {
		for _, source := range []func(*fixture){calledAlso(sql), hidingText} {
			o := given(t, sql).with(withDocument).with(mostlyOther).with(source).diagnose()
			text := fmt.Sprint(o.Causes, o.Notes, o.script)
			for _, c := range o.Candidates {
				text += fmt.Sprint(o.Target.Values.Describe(c), o.write(c, fix.Proved), o.write(c, ""))
			}
			if strings.Contains(text, "canary") || strings.Contains(text, "777") || len(o.Causes) == 0 {
				t.Errorf("%s: %s", sql, text)
			}
		}
	}
}

func TestAJSONKeyShowsIfItIsPlainAndTheSameInEveryCall(t *testing.T) {
	const sql = "SELECT id FROM jobs WHERE done ORDER BY d ->> 'tenant' LIMIT 1"
	given(t, sql).with(withDocument).with(calledAlso(sql)).diagnose().runs("CREATE INDEX CONCURRENTLY jobs_pending ON app.jobs ((d ->> 'tenant')) WHERE done;", "ANALYZE app.jobs;")
	for _, others := range [][]string{nil, {sql, strings.Replace(sql, "tenant", "bob", 1)}} {
		given(t, sql).with(withDocument).with(calledAlso(others...)).diagnose().runs().advises("((d ->> <value 1>)) WHERE done")
	}
}

func TestAValueThatMayNotShowBecomesAPlaceholder(t *testing.T) {
	const sql = "SELECT id FROM jobs WHERE coalesce(queue, 'none') = 'x'"
	mentions(t, given(t, sql).with(fromFile).diagnose().script.SQL, "'none'")
	given(t, sql).diagnose().runs().advises("CREATE INDEX CONCURRENTLY jobs_poll ON app.jobs ((COALESCE(queue, <value 1>)));")
	given(t, "SELECT id FROM jobs WHERE queue <> 'fertig' ORDER BY id LIMIT 1").with(shares("queue", 3, map[string]float64{"fertig": 0.98})).
		diagnose().runs().advises("(id) WHERE queue <> <value 1>;")

	given(t, "SELECT id FROM jobs WHERE worker <> 'host-34' ORDER BY id LIMIT 1").with(shares("worker", 3, map[string]float64{"host-34": 0.6})).
		diagnose().runs().advises("WHERE worker <> <value 1>;")

	const cast = "SELECT id FROM jobs WHERE phase::text = 'new'"
	if changes := given(t, cast).diagnose().script.Changes; len(changes) != 1 || changes[0] != (fix.Change{From: "phase::text = 'new'", To: "phase = 'new'"}) {
		t.Errorf("changes %v", changes)
	}
	if o := given(t, cast).with(hidingText).diagnose().runs().advises("a change to the query's text"); len(o.script.Changes) > 0 {
		t.Errorf("changes %v", o.script.Changes)
	}
}
