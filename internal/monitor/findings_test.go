package monitor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

func inQueue(f monitor.Finding) bool { return f.Source.Table == "queue" && f.Fingerprint != 0 }

// Each entry here is called once a second at most, which is under the rule's pages per second.
func TestOnePollInManyEntries(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*testing.T){
		"a list of varying length": func(t *testing.T) {
			s := newSite(t, createQueue)
			s.send(s.connect(), 10, func(n int) string { return poll + " AND id NOT IN (0" + strings.Repeat(", 0", 1+n%40) + ")" })
			s.settles(oneFinding(func(f monitor.Finding) bool {
				return inQueue(f) && (f.Entries > 10 || s.Major >= 18) && f.Fingerprint == sqltext.FingerprintOf(poll+" AND id NOT IN (1, 2)")
			}))
		},
		"a temporary table, long after the texts' reserve is spent": func(t *testing.T) {
			s := newSite(t, createQueue)
			s.send(s.connect(), 10, always("BEGIN; CREATE TEMP TABLE mine (id int) ON COMMIT DROP; INSERT INTO mine VALUES (1); "+
				"SELECT q.id FROM queue q LEFT JOIN mine m USING (id) WHERE status = 'pending' AND m.id IS NULL; COMMIT"))
			steady := oneFinding(func(f monitor.Finding) bool { return inQueue(f) && f.Window.PagesPerSecond() > 1000 })
			s.settles(steady)
			for range 9 {
				if snapshot := s.scrape(); steady(snapshot) != nil {
					t.Fatalf("the finding did not last:\n%s", describe(snapshot))
				}
			}
			if fetches := number(t, s.connect(), `SELECT sum(calls) FROM pg_stat_statements WHERE query LIKE 'SELECT queryid%left(query%'`); fetches > 9 {
				t.Errorf("the texts were fetched %d times", fetches)
			}
		},
		"a role for each tenant": func(t *testing.T) {
			setup := slices.Clone(createQueue)
			for n := range 20 {
				setup = append(setup, fmt.Sprintf("CREATE ROLE tenant%d; GRANT SELECT ON queue TO tenant%[1]d", n))
			}
			s := newSite(t, setup)
			s.send(s.connect(), 10, func(n int) string { return fmt.Sprintf("SET ROLE tenant%d; %s", n%20, poll) })
			s.settles(oneFinding(func(f monitor.Finding) bool { return inQueue(f) && f.Pooled && f.Entries == 20 }))
		},
		"healthy entries with the fingerprint hide nothing": func(t *testing.T) {
			s := newSite(t, slices.Concat(queueIn("bad"), queueIn("good"), []string{"CREATE INDEX ON good.queue (status)"}))
			if s.Major >= detect.SharedEntryVersion {
				t.Skip("same-named tables share one entry")
			}
			s.send(s.connect(), 5, always("SET search_path = bad; "+poll))
			s.send(s.connect(), 100, always("SET search_path = good; "+poll))
			s.settles(oneFinding(func(f monitor.Finding) bool { return f.Entries == 1 && slices.Equal(f.Source.Schemas, []string{"bad"}) }))
		},
	})
}

func TestWriters(t *testing.T) {
	t.Parallel()
	const claim = `UPDATE jobs SET claims = claims + 1 WHERE id IN (SELECT id FROM jobs WHERE NOT done ORDER BY priority DESC, due LIMIT 25 FOR UPDATE SKIP LOCKED)`
	sideBySide(t, map[string]func(*testing.T){
		"a claim that sorts 100,000 rows, until it has an index": func(t *testing.T) {
			s := newSite(t, []string{
				"CREATE TABLE jobs (id int PRIMARY KEY, done bool, priority int, due timestamptz, claims int, body text)",
				"INSERT INTO jobs SELECT n, false, n % 5, now() - n * interval '1 s', 0, repeat('x', 40) FROM generate_series(1, 100000) n", "VACUUM ANALYZE jobs",
			})
			s.send(s.connect(), 3, always(claim))
			s.settles(oneFinding(func(f monitor.Finding) bool { return f.Class == detect.Sparse }))
			s.Exec(t, "postgres", "CREATE INDEX ON jobs (priority DESC, due) WHERE NOT done")
			s.settles(func(snapshot *monitor.Snapshot) error {
				if snapshot.NeedsAttention() || len(snapshot.Cleared) != 1 {
					return errors.New("not cleared")
				}
				return nil
			})
		},
		"INSERT … SELECT that moves nothing, beside inserts that are healthy": func(t *testing.T) {
			s := newSite(t, append(createQueue, "CREATE TABLE moved (id int)", "CREATE TABLE seen AS SELECT id FROM queue", "CREATE UNIQUE INDEX ON seen (id)"))
			s.send(s.connect(), 5, always("INSERT INTO moved "+poll))
			s.send(s.connect(), 2, always("INSERT INTO moved SELECT id FROM seen"))
			s.send(s.connect(), 5, always("INSERT INTO seen SELECT generate_series(1, 500) ON CONFLICT DO NOTHING"))
			s.settles(oneFinding(func(f monitor.Finding) bool {
				return inQueue(f) && f.Text.Kind == sqltext.InsertSelect && f.Class == detect.Empty
			}))
		},
	})
}

func TestTheRightTable(t *testing.T) {
	t.Parallel()
	roles := []string{"CREATE ROLE a LOGIN PASSWORD 'a'", "CREATE ROLE b LOGIN PASSWORD 'b'"}
	twins := slices.Concat(roles, queueIn("first"), queueIn("second"))
	const grantAll = "GRANT USAGE ON SCHEMA first, second TO a, b; GRANT SELECT ON first.queue, second.queue TO a, b"
	// want has each role's schema, or "" if that cannot be told.
	twoRoles := func(setup []string, pollOfA, pollOfB string, want map[string]string) func(*testing.T) {
		return func(t *testing.T) {
			s := newSite(t, slices.Concat(twins, setup))
			s.send(s.ConnectAs(t, "a", "a", "postgres"), 5, always(pollOfA))
			s.send(s.ConnectAs(t, "b", "b", "postgres"), 5, always(pollOfB))
			s.settles(func(snapshot *monitor.Snapshot) error {
				right := 0
				for _, f := range snapshot.Found {
					schema, checked := want[f.RoleName]
					if checked && len(f.Source.Schemas) == 1 && (schema == "") == (len(f.Source.Rivals) == 1) && (schema == "" || schema == f.Source.Schemas[0]) {
						right++
					}
				}
				if right != len(want) {
					return fmt.Errorf("want %v", want)
				}
				return nil
			})
		}
	}
	inFirst, inSecond, told := "SET search_path = first; "+poll, "SET search_path = second; "+poll, map[string]string{"a": "first", "b": "second"}
	sharedEntry := func(healthy, bad string, setup []string, want string) func(*testing.T) {
		return func(t *testing.T) {
			s := newSite(t, slices.Concat(queueIn("good"), []string{"CREATE INDEX ON good.queue (status)"}, setup, []string{healthy}))
			s.send(s.connect(), 2, always(healthy))
			s.send(s.connect(), 5, always(bad))
			s.settles(oneFinding(func(f monitor.Finding) bool {
				return f.Source.Table != "" && f.Source.Schemas[0]+"."+f.Source.Table == want && f.Source.OtherText == (s.Major >= detect.SharedEntryVersion)
			}))
		}
	}
	sideBySide(t, map[string]func(*testing.T){
		"by privileges": twoRoles([]string{
			"GRANT USAGE ON SCHEMA first TO a; GRANT SELECT ON first.queue TO a", "GRANT USAGE ON SCHEMA second TO b; GRANT SELECT ON second.queue TO b",
		}, inFirst, inSecond, told),
		"by the role's search_path": twoRoles([]string{grantAll, "ALTER ROLE a SET search_path = first", "ALTER ROLE b SET search_path = second"}, poll, poll, told),
		"by columns": twoRoles([]string{grantAll, "ALTER TABLE second.queue ADD lane int"},
			inFirst, inSecond+" AND lane IS NULL", map[string]string{"b": "second"}),
		"or said to be ambiguous": twoRoles([]string{grantAll}, inFirst, inSecond, map[string]string{"a": "", "b": ""}),
		"two schemas that share an entry on 18": sharedEntry(
			"SELECT id FROM good.queue WHERE status = 'pending'", "SELECT id FROM bad.queue WHERE status = 'pending'", queueIn("bad"), "bad.queue"),
		"two tables that share an alias on 18": sharedEntry(
			"SELECT id FROM good.queue t WHERE status = 'pending'", "SELECT id FROM mail t WHERE status = 'pending'",
			append(createQueue, "ALTER TABLE queue RENAME TO mail"), "public.mail"),
		"a partition by its parent": func(t *testing.T) {
			s := newSite(t, append(createQueue, "CREATE TABLE parent (LIKE queue) PARTITION BY RANGE (id)", "ALTER TABLE parent ATTACH PARTITION queue DEFAULT"))
			s.send(s.connect(), 5, always(poll))
			s.settles(oneFinding(func(f monitor.Finding) bool { return f.Source.Table == "parent" }))
		},
	})
}

func TestWhatOnlyLooksLikeAPoll(t *testing.T) {
	t.Parallel()
	sparseKeys := []string{
		"CREATE TABLE keys AS SELECT n * 2 AS id, n % 1000 * 2 AS subscriber FROM generate_series(1, 200000) n", "CREATE INDEX ON keys (id)", "CREATE INDEX ON keys (subscriber, id)",
		"CREATE TABLE subscribers AS SELECT n * 2 AS id, 400000 AS seen FROM generate_series(1, 400) n", "VACUUM ANALYZE",
	}
	exempt := func(s *site, fragment string, want detect.Exemption) {
		s.settles(func(snapshot *monitor.Snapshot) error {
			if statement := statementWith(snapshot, fragment); snapshot.NeedsAttention() || len(snapshot.Cleared) > 0 || statement == nil || statement.Exemption != want {
				return fmt.Errorf("the statement is %+v", statement)
			}
			return nil
		})
	}
	sideBySide(t, map[string]func(*testing.T){
		"a look-up of hundreds of absent keys": func(t *testing.T) {
			s := newSite(t, sparseKeys, "enable_seqscan=off")
			s.send(s.connect(), 10, always("SELECT id FROM keys WHERE id = ANY (ARRAY(SELECT generate_series(1, 400000, 1200)))"))
			exempt(s, "FROM keys WHERE id = ANY", detect.ExemptProbes)
		},
		"a probe for each of hundreds of subscribers": func(t *testing.T) {
			s := newSite(t, sparseKeys)
			s.send(s.connect(), 10, always("SELECT k.id FROM subscribers s, LATERAL (SELECT id FROM keys WHERE subscriber = s.id AND id > s.seen ORDER BY id LIMIT 10) k"))
			exempt(s, "LATERAL", detect.ExemptProbes)
		},
		"but not a long scan beside other statements' probes": func(t *testing.T) {
			s := newSite(t, sparseKeys, "enable_seqscan=off")
			s.send(s.connect(), 20, always("SELECT id FROM keys WHERE id = ANY (ARRAY(SELECT generate_series(1, 400000, 1200)))"))
			s.send(s.connect(), 2, always("SELECT id FROM keys WHERE id > 0 AND id % 2 = 1"))
			s.settles(func(snapshot *monitor.Snapshot) error {
				if !slices.ContainsFunc(snapshot.Found, func(f monitor.Finding) bool { return strings.Contains(f.Text.Redacted, "%") }) {
					return errors.New("the long scan is no finding")
				}
				return nil
			})
		},
		"a read streamed in fetches": func(t *testing.T) {
			s := newSite(t, createQueue)
			conn := s.connect()
			s.every(conn, 5, func(int) error { return stream(context.Background(), conn.PgConn(), "SELECT body FROM queue", 1000) })
			if s.Major < 16 {
				exempt(s, "SELECT body FROM queue", detect.ExemptStreamed)
			} else {
				s.staysQuiet()
			}
		},
	})
}

func TestAFindingSaysWhenItBeganAndOutlastsOneFailedCollection(t *testing.T) {
	t.Parallel()
	s := newSite(t, append(createQueue, "CREATE INDEX pending ON queue (status)"))
	app := s.connect()
	s.healthy()
	repeat(t, app, 20, poll)
	s.healthy()
	s.Exec(t, "postgres", "DROP INDEX pending")
	dropped := s.Options().Now()
	repeat(t, app, 50, poll)
	found := s.healthy().Found
	if len(found) != 1 || found[0].Change.PagesPerCall > 5 || found[0].Change.At.Before(dropped) {
		t.Fatalf("findings: %+v", found)
	}
	if err := s.Stop(); err != nil {
		t.Fatal(err)
	}
	if first, second := s.snapshot(), s.snapshot(); first.Up() || len(first.Found) != 1 || len(second.Found) != 0 {
		t.Errorf("%d findings at the first failure, %d at the second", len(first.Found), len(second.Found))
	}
}
