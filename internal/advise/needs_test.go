package advise_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestAValueThatMayBeLongIsNoBTreeKey(t *testing.T) {
	toast := func(f *fixture) { f.jobs.ToastPages = 10 }
	longest := func(bytes int) func(*fixture) {
		return func(f *fixture) { f.jobs.Column("worker").LongestBytes = &bytes }
	}
	lookUp := func() *fixture { return given(t, "SELECT id FROM jobs WHERE worker = $1") }
	for name, c := range map[string]struct {
		*fixture
		isKey bool
	}{
		"nothing is toasted":       {lookUp(), true},
		"the type sets a limit":    {lookUp().with(toast).with(func(f *fixture) { f.jobs.Column("worker").MaxBytes = 400 }), true},
		"short on a copy":          {lookUp().with(toast).with(longest(20)), true},
		"a key already":            {lookUp().with(toast).index("other", "(due, worker)"), true},
		"something is toasted":     {lookUp().with(toast), false},
		"the type's limit is high": {lookUp().with(toast).with(func(f *fixture) { f.jobs.Column("worker").MaxBytes = 8000 }), false},
		"long on a copy":           {lookUp().with(longest(1500)), false},
		"a sort key":               {given(t, poll+" ORDER BY worker LIMIT 1").with(toast), false},
	} {
		indexes := c.diagnose().indexes()
		isKey := slices.ContainsFunc(indexes, func(i fix.NewIndex) bool { return i.Method == "btree" && strings.Contains(i.KeysSQL(), "worker") })
		if len(indexes) == 0 || isKey != c.isKey {
			t.Errorf("%s: %v", name, indexes)
		}
	}
	lookUp().with(toast).diagnose().builds("USING spgist (worker)")
	lookUp().with(toast).with(shares("worker", liveRows, nil)).diagnose().builds("USING hash (worker)")
}

func TestKeysStayWithinWhatABTreeTakes(t *testing.T) {
	wide := given(t, "SELECT id FROM jobs WHERE queue = $1 AND worker = $2 AND consent_token = $3").with(func(f *fixture) {
		f.jobs.ToastPages = 10
		for _, name := range []string{"queue", "worker", "consent_token"} {
			f.jobs.Column(name).MaxBytes = 1020
		}
	}).diagnose()
	same(t, wide.write(wide.Candidates[0], fix.Proved).SQL, "CREATE INDEX CONCURRENTLY jobs_poll ON app.jobs (queue, worker);")
	given(t, "SELECT id FROM jobs WHERE status = $1").with(func(f *fixture) {
		f.jobs.Column("status").Stats = &stats.ColumnStats{Distinct: liveRows, MeanBytes: 1800}
	}).diagnose().builds("USING hash (status)")
}

func TestOneKeyServesBothBranches(t *testing.T) {
	given(t, "SELECT id FROM jobs WHERE status = 'pending' OR status = $1").diagnose().builds("(status)")
}

func TestWhatMayEnterAPredicate(t *testing.T) {
	nothing := func(*fixture) {}
	otherCall := func(condition string) func(*fixture) {
		return func(f *fixture) {
			f.source.OtherCalls = []string{"SELECT id FROM jobs WHERE owner_id = 7 AND " + condition}
		}
	}
	mostlyOld := shares("queue", 3, map[string]float64{"old": 0.98, "new": 0.01})
	for _, c := range []struct {
		condition string
		setup     func(*fixture)
		enters    bool
	}{
		{"NOT done", nothing, true},
		{"phase IN ('new', 'retry')", nothing, true},
		{"worker IS NULL", nothing, true},
		{"status = 'pending'", nothing, true},
		{"queue = 'new'", func(f *fixture) { f.jobs.Checks = []string{"queue = ANY (ARRAY['new'::text, 'old'::text])"} }, true},
		{"queue = 'new'", func(f *fixture) { f.index("other", "(due) WHERE queue = 'new'::text") }, true},
		{"queue = 'new'", mostlyOld, true},
		{"queue <> 'old'", mostlyOld, true},
		{"queue IS DISTINCT FROM 'old'", mostlyOld, true},
		{"priority < 5", func(f *fixture) { f.jobs.Column("priority").Default = "0" }, true},

		{"queue = 'new'", nothing, false},
		{"consent_token = 's3cr3t'", shares("consent_token", 3, map[string]float64{"none": 0.99}), false},
		{"consent_token = 'secret'", shares("consent_token", 3, map[string]float64{"": 0.99}), false},
		{"status IN ('pending', 's3cr3t')", nothing, false},
		{"priority > 500", func(f *fixture) { f.jobs.Column("priority").Default = "0" }, false},
		{"queue = 'old'", mostlyOld, false},
		{"queue = 'new'", shares("queue", 3, map[string]float64{"old": 0.34, "new": 0.33}), false},
		{"status = 's3cr3t'", nothing, false},
		{"consent_token = 's3cr3t'", nothing, false},
		{"consent_token = 's3cr3t'", shares("consent_token", liveRows, nil), false},
		{"lower(consent_token) = 's3cr3t'", nothing, false},
		{"coalesce(consent_token, 's3cr3t') IS NULL", nothing, false},
		{"worker <> 'host-34'", nothing, false},
		{"worker <> 'host-34'", shares("worker", 40, map[string]float64{"host-1": 0.03}), false},
		{"id NOT IN (1, 2, 3)", nothing, false},
		{"id > 5", func(f *fixture) { f.jobs.Column("id").Default = "0" }, false},
		{"phase = 'new'", otherCall("phase = 'retry'"), false},
		{"phase IN ('new')", otherCall("phase IN ('new', 'retry')"), false},
		{"due < '2026-01-01'", nothing, false},
		{"due < now()", nothing, false},
		{"phase = $1", nothing, false},
		{"consent_token = $1", values("s3cr3t"), false},
	} {
		// owner_id makes sure that there are indexes to look at.
		o := given(t, "SELECT id FROM jobs WHERE owner_id = 7 AND "+c.condition).with(c.setup).diagnose()
		indexes := o.indexes()
		var predicates []string
		for _, i := range indexes {
			if omits(t, []string{o.Target.Values.Describe(fix.Candidate{Indexes: []fix.NewIndex{i}})}, "s3cr3t"); !i.Where.IsTrue() {
				predicates = append(predicates, i.Where.SQL())
			}
		}
		if len(indexes) == 0 || (c.enters && !slices.Contains(predicates, c.condition)) || (!c.enters && len(predicates) > 0) {
			t.Errorf("%s: %d indexes, with the predicates %q", c.condition, len(indexes), predicates)
		}
	}
}

// Only a custom plan can match it with a predicate.
func TestABoundStateEntersAPredicateOnlyOnTrial(t *testing.T) {
	o := given(t, "SELECT id FROM jobs WHERE phase = $1").with(values("new")).diagnose().builds("(phase)")
	if !slices.ContainsFunc(o.indexes(), func(i fix.NewIndex) bool { return i.Where.SQL() == "phase = 'new'" }) {
		t.Errorf("tries only %v", o.indexes())
	}
}
