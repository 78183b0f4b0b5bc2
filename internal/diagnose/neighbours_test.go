package diagnose_test

import (
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/report"
)

// The index for the poll has the order that the list asks for, and the listed account's rows are all at its far end.
func TestAFixSparesTheTablesOtherStatements(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", "CREATE TABLE events (id bigserial PRIMARY KEY, account int NOT NULL, created_at timestamptz NOT NULL, pad text DEFAULT repeat('x', 100))",
		`INSERT INTO events (account, created_at) SELECT CASE WHEN g <= 500 THEN 1 ELSE 2 + g % 400 END, now() - interval '1 day' - (50000 - g) * interval '1 s'
			FROM generate_series(1, 50000) g`,
		"CREATE INDEX ON events (account)", "CREATE TABLE accounts AS SELECT g AS id, 'name' || g AS name FROM generate_series(1, 400) g", "VACUUM ANALYZE")
	const poll = "SELECT id FROM events WHERE created_at > now() - interval '5 seconds' ORDER BY created_at LIMIT 100"
	const list = "SELECT id FROM events WHERE account = 1 ORDER BY created_at DESC LIMIT 20"
	const join = "SELECT upper(name) FROM events e JOIN accounts a ON a.id = e.account WHERE e.id = 7"
	const unsafe = "SELECT pg_stat_get_numscans(0), set_config('application_name', 'x', true) FROM events WHERE id = 9"
	app, other := b.Connect(t, "postgres"), b.Connect(t, "postgres")
	work := func() {
		for _, sql := range []string{list, join, unsafe, "INSERT INTO events (account, created_at) VALUES (5, now() - interval '1 day')"} {
			b.polling(other, 5, sql)()
		}
		// The list then passes as many index entries as the poll reads pages.
		b.polling(other, 33, list)()
		flush(t, b.Postgres, other, "marker")
		b.polling(app, 20, poll)()
	}
	statementsOf := func(f report.Finding) map[string]report.OtherStatement {
		found := map[string]report.OtherStatement{}
		for _, s := range f.Fix.OtherStatements {
			found[strings.Fields(s.Query)[1]] = s
		}
		return found
	}
	unproved := b.watch(b.monitorDSN, app, work).Findings[0]
	if named := statementsOf(unproved); unproved.Causes[0].Code != "no_index" || len(named) != 1 || !strings.Contains(named["id"].NotMeasured, "its order") {
		t.Errorf("without a proof: %s", dump(unproved))
	}

	before := pagesOf(t, other, list)
	f := b.watch(b.readerDSN, app, work, proving).Findings[0]
	others := statementsOf(f)
	if !proved(f) || len(others) != 3 || others["id"].PagesAfter == nil || others["upper(name)"].PagesAfter == nil || others["pg_stat_get_numscans($1),"].NotMeasured == "" {
		t.Fatalf("%s", dump(f))
	}
	execute(t, app, f.Fix.SQL...)
	if pollPages, listPages := pagesOf(t, app, poll), pagesOf(t, other, list); pollPages > 10 || listPages > before {
		t.Errorf("the poll has %v pages, and the list %v where it had %v: %s", pollPages, listPages, before, dump(f))
	}
	// Otherwise the test would pass without the second index.
	if execute(t, app, append(f.Fix.Undo, unproved.Fix.SQL...)...); pagesOf(t, other, list) < 10*before {
		t.Error("the poll's own index does the list no harm")
	}
}

// Every account costs the same today. With the poll's index, the first is cheap and the last is at its far end.
func TestAnotherStatementIsTriedWithItsWorstValue(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", "CREATE TABLE tickets (id bigserial PRIMARY KEY, account int NOT NULL, expires timestamptz NOT NULL, pad text DEFAULT repeat('x', 100))",
		"INSERT INTO tickets (account, expires) SELECT g / 300, now() + interval '1 day' + g * interval '1 s' FROM generate_series(0, 44999) g",
		"CREATE INDEX ON tickets (account)", "VACUUM ANALYZE")
	const first = "SELECT min(expires) FROM tickets WHERE account = "
	app, other := b.Connect(t, "postgres"), b.Connect(t, "postgres")
	work := func() {
		b.polling(other, 4, first+"$1", 3)()
		flush(t, b.Postgres, other, "marker")
		b.polling(app, 20, "SELECT id FROM tickets WHERE expires < now()")()
	}
	if f := b.watch(b.monitorDSN, app, work).Findings[0]; len(f.Fix.OtherStatements) != 1 {
		t.Errorf("without a proof: %s", dump(f))
	}
	f := b.watch(b.readerDSN, app, work, proving).Findings[0]
	if !proved(f) || len(f.Fix.SQL) < 2 || !strings.Contains(strings.Join(f.Fix.Assumes, " "), "other statements") {
		t.Fatalf("%s", dump(f))
	}
	execute(t, app, f.Fix.SQL...)
	if pages := pagesOf(t, other, first+"149"); pages > 10 {
		t.Errorf("the last account has %v pages: %s", pages, dump(f))
	}
}
