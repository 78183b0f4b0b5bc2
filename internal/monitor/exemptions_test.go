package monitor_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/report"
)

// spread is an array of n keys, step apart.
func spread(n, step int) string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprint(i*step + 1)
	}
	return "'{" + strings.Join(keys, ",") + "}'::int[]"
}

var (
	orders = []string{
		`CREATE TABLE orders AS SELECT n AS id, n % 200 AS customer, CASE WHEN n % 199 = 0 THEN 'new' ELSE 'done' END AS status, repeat('x', 100) AS note
			FROM generate_series(1, 60000) n`,
		"ALTER TABLE orders ADD PRIMARY KEY (id)", "CREATE INDEX ON orders (customer)", "CREATE INDEX ON orders (status)", "VACUUM ANALYZE",
	}
	ordersByKey = "SELECT json_agg(o) FROM orders o WHERE id = ANY (" + spread(100, 590) + ")"
)

// referenced has a table with 60 indexed foreign keys to it.
func referenced(more ...string) []string {
	return slices.Concat([]string{
		"CREATE TABLE parent AS SELECT n AS id FROM generate_series(1, 20000) n", "ALTER TABLE parent ADD PRIMARY KEY (id)",
		`DO $$ BEGIN FOR n IN 1..60 LOOP
			EXECUTE format('CREATE TABLE child%s AS SELECT 10000 + g AS parent FROM generate_series(1, 1000) g; CREATE INDEX ON child%1$s (parent);
				ALTER TABLE child%1$s ADD FOREIGN KEY (parent) REFERENCES parent', n);
		END LOOP; END $$`,
	}, more, []string{"VACUUM ANALYZE"})
}

func isExempt(fragment string) func(*monitor.Snapshot) error {
	return func(snapshot *monitor.Snapshot) error {
		has := func(s monitor.Statement) bool { return strings.Contains(s.Text.Redacted, fragment) }
		if !slices.ContainsFunc(snapshot.Exempt, has) || slices.ContainsFunc(snapshot.Found, func(f monitor.Finding) bool { return has(f.Statement) }) {
			return errors.New("it is not exempt")
		}
		return nil
	}
}

func isFound(fragment string) func(*monitor.Snapshot) error {
	return func(snapshot *monitor.Snapshot) error {
		if !slices.ContainsFunc(snapshot.Found, func(f monitor.Finding) bool { return strings.Contains(f.Text.Redacted, fragment) }) {
			return fmt.Errorf("it is no finding; exempt: %+v", snapshot.Exempt)
		}
		return nil
	}
}

func TestExemptionNeedsAnIndexAndAUseForWhatIsRead(t *testing.T) {
	t.Parallel()
	total, deleteByKey := "SELECT max(note), count(*) FROM orders WHERE customer = 7", func(n int) string { return fmt.Sprint("DELETE FROM parent WHERE id = ", n+1) }
	deadRows := func(s *site) {
		repeat(s.t, s.connect(), 1, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
		s.Exec(s.t, "postgres", "DELETE FROM orders WHERE customer = 7 AND id > 1000")
	}
	neighbours := func(s *site) {
		s.send(s.connect(), 100, func(n int) string { return fmt.Sprintf("INSERT INTO orders VALUES (%d, 8, 'done', '')", 100000+n) })
		s.send(s.connect(), 100, func(n int) string { return fmt.Sprint("UPDATE orders SET note = 'y' WHERE id = ", n*7) })
		s.send(s.connect(), 5, always("SELECT note FROM orders WHERE id BETWEEN 1000 AND 3000"))
		s.send(s.connect(), 1, always("SELECT id FROM orders WHERE id % 3 = 1 AND note <> ''"))
	}
	tests := map[string]func(*testing.T){}
	for name, c := range map[string]struct {
		setup  []string
		sql    func(int) string
		beside func(*site)
		want   func(*monitor.Snapshot) error
	}{
		"rows by key beside readers and writers":        {orders, always(ordersByKey), neighbours, isExempt("json_agg")},
		"a customer's total beside readers and writers": {orders, always(total), neighbours, isExempt("max(note)")},
		"a delete with many indexed foreign keys":       {referenced(), deleteByKey, nil, isExempt("DELETE")},
		"not a customer's total over dead rows":         {orders, always(total), deadRows, isFound("max(note)")},
		"not a count of a queue through an index":       {orders, always("SELECT count(note) FROM orders WHERE status = 'new'"), nil, isFound("count")},
		"not a count of its history through an index":   {orders, always("SELECT count(note) FROM orders WHERE id > 50000"), nil, isFound("count")},
		"not a count of one customer's waiting rows":    {orders, always("SELECT count(*) FILTER (WHERE status = 'new') FROM orders WHERE customer = 7"), nil, isFound("FILTER")},
		"not a test for them in HAVING":                 {orders, always("SELECT customer FROM orders WHERE customer = 7 GROUP BY 1 HAVING min(status) = 'a'"), nil, isFound("HAVING")},
		"not an anti-join written as a subquery": {slices.Concat(orders, []string{"CREATE TABLE outbox AS SELECT generate_series(1, 500) AS id", "ANALYZE outbox"}),
			always("SELECT id FROM outbox x WHERE (SELECT id FROM orders WHERE id = x.id) IS NULL LIMIT 10"), nil, isFound("outbox")},
		"not a claim that sorts its backlog":              {orders, always("SELECT id FROM orders WHERE status = 'new' ORDER BY note LIMIT 1 FOR UPDATE SKIP LOCKED"), nil, isFound("SKIP")},
		"not a delete with one unindexed foreign key too": {referenced("DROP INDEX child7_parent_idx"), deleteByKey, nil, isFound("DELETE")},
		"not a plan that passes the index over, beside others that use it": {orders, always("SET enable_indexscan = off; SET enable_bitmapscan = off; " + total), func(s *site) {
			s.send(s.connect(), 50, always("SELECT min(note), count(*) FROM orders WHERE customer = 9"))
		}, isFound("max(note)")},
		"not a look-up that names no partition key": {[]string{
			"CREATE TABLE parts (id int, day int) PARTITION BY HASH (day)", "CREATE INDEX ON parts (id)",
			`DO $$ BEGIN FOR n IN 0..63 LOOP EXECUTE format('CREATE TABLE part%s PARTITION OF parts FOR VALUES WITH (MODULUS 64, REMAINDER %1$s)', n); END LOOP; END $$`,
			"INSERT INTO parts SELECT n, n FROM generate_series(1, 64000) n", "VACUUM ANALYZE",
		}, always("SELECT day FROM parts WHERE id = 0"), nil, isFound("parts")},
		"not two lists crossed in one index": {[]string{
			"CREATE TABLE pairs AS SELECT n % 40 AS a, n * 2 AS b FROM generate_series(1, 200000) n", "CREATE INDEX ON pairs (a, b)", "VACUUM ANALYZE",
		}, always("SET enable_seqscan = off; SELECT a FROM pairs WHERE a = ANY (" + spread(30, 1) + ") AND b = ANY (" + spread(10, 40000) + ")"), nil, isFound("pairs")},
	} {
		tests[name] = func(t *testing.T) {
			s := newSite(t, c.setup)
			if c.beside != nil {
				c.beside(s)
			}
			s.send(s.connect(), 10, c.sql)
			s.settles(c.want)
		}
	}
	sideBySide(t, tests)
}

func TestAnExemptionWaitsOnceForALockedTableAndIsListed(t *testing.T) {
	t.Parallel()
	s := newSite(t, orders)
	stop := s.send(s.connect(), 10, always(ordersByKey))
	s.settles(isExempt("json_agg"))
	if listed := report.Exempted("", s.scrape()); len(listed) != 1 || listed[0].Reason != detect.ExemptProbes || !strings.Contains(listed[0].Summary(), "an index applies") {
		t.Errorf("listed: %+v", listed)
	}
	if s.ticks != nil {
		return // the rest moves the clock
	}
	stop()
	app, locker := s.connect(), s.connect()
	scrapeAfter := func(wait time.Duration, locked bool) *monitor.Snapshot {
		repeat(t, app, 5*int(wait.Seconds()), ordersByKey)
		repeat(t, app, 1, "SELECT pg_stat_force_next_flush()")
		if s.advance(wait); locked {
			repeat(t, locker, 1, "BEGIN; LOCK orders")
			defer repeat(t, locker, 1, "COMMIT")
		}
		return s.healthy()
	}
	if err := isExempt("json_agg")(scrapeAfter(2*time.Minute, true)); err != nil {
		t.Errorf("with its definitions locked: %v", err)
	}
	// A monitor that has never read them has no evidence.
	s.watch(func(o *monitor.Options) { o.Clock = s.Options().Clock })
	scrapeAfter(time.Second, true)
	if err := isFound("json_agg")(scrapeAfter(5*time.Second, true)); err != nil {
		t.Errorf("with its definitions locked from the start: %v", err)
	}
	if err := isFound("json_agg")(scrapeAfter(5*time.Second, false)); err != nil {
		t.Errorf("they were read again at once: %v", err)
	}
	if err := isExempt("json_agg")(scrapeAfter(time.Minute, false)); err != nil {
		t.Errorf("after the lock: %v", err)
	}
}
