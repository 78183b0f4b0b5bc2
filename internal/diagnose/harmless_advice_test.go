package diagnose_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/live"
)

// The planner keeps to the index that has the order, whatever is added.
func TestAnIndexInTheWayIsNamedWithItsUsersAndNeverDropped(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", "CREATE TABLE jobs (id bigserial PRIMARY KEY, prio int NOT NULL, run_at timestamptz NOT NULL, lease timestamptz, pad text DEFAULT repeat('x', 100))",
		"INSERT INTO jobs (prio, run_at, lease) SELECT g, now() + (1 - g % 2 * 2) * interval '1 day', now() - (1 - g % 2 * 2) * interval '1 day' FROM generate_series(1, 60000) g",
		"CREATE INDEX jobs_prio ON jobs (prio)", "VACUUM ANALYZE jobs")
	app, other := b.Connect(t, "postgres"), b.Connect(t, "postgres")
	f := b.watch(b.readerDSN, app, func() {
		b.polling(other, 50, "SELECT id FROM jobs ORDER BY prio DESC LIMIT 20")()
		b.polling(app, 10, "SELECT id FROM jobs WHERE run_at <= now() AND lease < now() ORDER BY prio LIMIT 1")()
	}, proving).Findings[0]
	advice := strings.Join(f.Fix.Advice, " ")
	if proved(f) || strings.Contains(strings.Join(f.Fix.SQL, " "), "DROP") || !strings.Contains(advice, "dropping jobs_prio") || !strings.Contains(advice, "ORDER BY prio DESC") {
		t.Errorf("%s", dump(f))
	}
}

func TestARoleIsChangedOnlyIfItSendsNothingElse(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", append(slices.Clone(queueTable), "CREATE INDEX waiting ON jobs (id) WHERE status = 'pending'", "ANALYZE jobs",
		"CREATE ROLE app LOGIN PASSWORD 'app'", "GRANT SELECT ON jobs, marker TO app", "ALTER ROLE app SET plan_cache_mode = force_generic_plan")...)
	app := b.ConnectAs(t, "app", "app", "postgres")
	poll := b.polling(app, 200, "SELECT id FROM jobs WHERE status = $1 ORDER BY id LIMIT 10", "pending")
	for _, others := range []int{0, 1, 50} {
		f := b.watch(b.readerDSN, app, func() {
			b.polling(app, others, map[bool]string{false: "SELECT now()", true: "SELECT count(*) FROM generate_series(1, 200000)"}[others == 1])()
			poll()
		}, proving, func(o *live.Options) { o.Params = values("pending") }).Findings[0]
		sql, advice := strings.Join(f.Fix.SQL, " "), strings.Join(f.Fix.Advice, " ")
		if !proved(f) || strings.Contains(sql, "ALTER ROLE app") != (others == 0) || strings.Contains(advice, "SET LOCAL plan_cache_mode") != (others > 0) {
			t.Errorf("beside %d other calls: %s", others, dump(f))
		}
		// The role's setting is for all databases, so the undo leaves none for this one.
		if others == 0 && !strings.HasSuffix(f.Fix.Undo[0], "RESET plan_cache_mode;") {
			t.Errorf("the undo is %s", f.Fix.Undo)
		}
	}
}

func TestAClientsLiteralsStayOutOfAFix(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", "CREATE TABLE people (id bigserial PRIMARY KEY, v text, d jsonb, pad text)",
		"INSERT INTO people (v, d, pad) SELECT 'other', '{}', repeat('x', 100) FROM generate_series(1, 20000)", "VACUUM ANALYZE people")
	app := b.Connect(t, "postgres")
	for condition, want := range map[string]string{
		"d ->> 'canary@example.com' = 'x'": "((d ->> <value 1>))",
		"COALESCE(v, 'canary') = 'x'":      "((COALESCE(v, <value 1>)))",
		"v = 'canary.smith'":               "public.people (v);",
	} {
		for _, prove := range []bool{false, true} {
			f := b.watch(b.readerDSN, app, b.polling(app, 10, "SELECT pad FROM people WHERE "+condition), func(o *live.Options) { o.Prove = prove }).Findings[0]
			if text := dump(f); strings.Contains(text, "canary") || strings.Contains(text, "urge") || proved(f) != prove ||
				!strings.Contains(strings.Join(slices.Concat(f.Fix.SQL, f.Fix.Advice), " "), want) {
				t.Errorf("%s, proving %t: %s", condition, prove, text)
			}
		}
	}
}
