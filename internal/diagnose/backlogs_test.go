package diagnose_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/explain"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/report"
)

func outbox(name, due string) []string {
	return []string{
		"CREATE TABLE " + name + " (id bigserial PRIMARY KEY, topic text NOT NULL DEFAULT 'orders', priority int NOT NULL DEFAULT 0, " +
			"payload text NOT NULL DEFAULT repeat('x', 100), status text NOT NULL DEFAULT 'pending', due timestamptz " + due + ")",
		"INSERT INTO " + name + " (status) SELECT 'published' FROM generate_series(1, 20000)", "VACUUM ANALYZE " + name,
	}
}

func provedFix(t *testing.T, r *report.Diagnosis, err error) report.Finding {
	t.Helper()
	if err != nil || len(r.Findings) != 1 || r.Findings[0].Fix == nil || r.Findings[0].Fix.Status != fix.Proved {
		t.Fatalf("want one proved fix, got %v: %s", err, dump(r))
	}
	return r.Findings[0]
}

func TestTheLastingFixHoldsUnderARealBacklog(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	app := b.Connect(t, "postgres")
	for _, c := range []struct{ table, due, poll, waiting, says string }{
		{
			"retried", "NOT NULL DEFAULT now()", "SELECT id, payload FROM retried WHERE status = 'pending' OR (status = 'failed' AND due <= now()) ORDER BY id LIMIT 100",
			"failed", "now waits",
		},
		{
			"nullable", "", "SELECT id, payload FROM nullable n WHERE n.status = 'pending' AND (n.due IS NULL OR now() >= n.due)\n ORDER BY n.id LIMIT 100 FOR UPDATE SKIP LOCKED",
			"pending", "no due come first",
		},
		{
			"ranked", "NOT NULL DEFAULT now()", "WITH next AS (SELECT id, payload FROM ranked WHERE status = 'pending' AND due <= now() ORDER BY priority DESC, id LIMIT 100) " +
				"SELECT * FROM next ORDER BY id", "pending", "only breaks ties",
		},
	} {
		t.Run(c.table, func(t *testing.T) {
			execute(t, app, outbox(c.table, c.due)...)
			r, err := b.explain(c.poll)
			f := provedFix(t, r, err).Fix
			lasting := f.Lasting
			if lasting == nil || !slices.Equal(f.StillFails, []string{"Backlog, in the future"}) || !strings.Contains(dump(f.Warnings), "50,000 rows that are not yet due") {
				t.Fatalf("%s", dump(r))
			}
			if lasting.Status != fix.Proved || len(lasting.StillFails) > 0 || len(lasting.Backlogs) != 2 || len(lasting.Changes) != 1 ||
				strings.Count(c.poll, lasting.Changes[0].From) != 1 || !strings.Contains(dump(lasting.Advice), c.says) {
				t.Fatalf("%s", dump(lasting))
			}
			changed := strings.Replace(c.poll, lasting.Changes[0].From, lasting.Changes[0].To, 1)

			execute(t, app, f.SQL...)
			execute(t, app, fmt.Sprintf("INSERT INTO %s (status, due) SELECT '%s', now() + interval '1 hour' FROM generate_series(1, 30000)", c.table, c.waiting), "ANALYZE "+c.table)
			if pages := pagesOf(t, app, c.poll); pages <= 100 {
				t.Errorf("the first fix was said to fail, and costs %v pages", pages)
			}
			execute(t, app, slices.Concat(lasting.SQL, f.Undo)...) // both exist for a moment
			if pages := pagesOf(t, app, changed); pages > 5 {
				t.Errorf("%v pages with rows that are not due: %s", pages, changed)
			}
			execute(t, app, "INSERT INTO "+c.table+" (status) SELECT 'pending' FROM generate_series(1, 30000)", "ANALYZE "+c.table)
			tag, err := app.Exec(t.Context(), changed)
			if pages := pagesOf(t, app, changed); pages > 200 || err != nil || tag.RowsAffected() != 100 {
				t.Errorf("%v pages for %d of the due rows, %v: %s", pages, tag.RowsAffected(), err, changed)
			}
		})
	}
}

func TestAFixThatHoldsOrCannotBeTriedHasNoLastingOne(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", outbox("jobs", "NOT NULL DEFAULT now()")...)
	const poll = "SELECT id FROM jobs WHERE status = 'pending' AND due <= now() ORDER BY due LIMIT 10"
	r, err := b.explain(poll)
	if f := provedFix(t, r, err).Fix; f.Lasting != nil || len(f.StillFails) > 0 || len(f.Backlogs) != 2 {
		t.Errorf("%s", dump(f))
	}

	// The copy fits, and a backlog beside it does not.
	b.Exec(t, "postgres", "CREATE TABLE wide AS SELECT id, status, due, repeat('x', 1800) pad FROM jobs LIMIT 2000", "VACUUM ANALYZE wide")
	r, err = b.explain(strings.Replace(poll, "jobs", "wide", 1), func(o *explain.Options) { o.Limits.MaxBytes = 10 << 20 })
	if f := provedFix(t, r, err); f.Fix.Lasting != nil || len(f.Fix.Backlogs) > 0 || !strings.Contains(dump(f.Notes), "not tried with a backlog: more disk") {
		t.Errorf("%s", dump(f))
	}
}

func TestTheLastingFixHasTheOtherStatementsAndNoPrivateValue(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", outbox("jobs", "NOT NULL DEFAULT now()")...)
	app := b.Connect(t, "postgres")
	const poll = "SELECT id, payload FROM jobs WHERE topic <> 'tenant-4711' AND status = 'pending' AND due <= $1 ORDER BY id LIMIT 20"
	other := b.Connect(t, "postgres")
	f := provedFix(t, b.watch(b.readerDSN, app, func() {
		b.polling(other, 5, "SELECT payload FROM jobs WHERE id = 7")()
		flush(t, b.Postgres, other, "marker")
		b.polling(app, 10, poll, "2030-01-01")()
	}, proving), nil)
	if l := f.Fix.Lasting; l == nil || strings.Contains(dump(f), "4711") || l.Changes[0] != (report.Change{From: "ORDER BY id", To: "ORDER BY due, id"}) {
		t.Fatalf("%s", dump(f))
	}
	if others := f.Fix.Lasting.OtherStatements; len(others) != 1 || others[0].PagesAfter == nil || *others[0].PagesAfter > *others[0].PagesBefore {
		t.Errorf("%s", dump(f))
	}
}
