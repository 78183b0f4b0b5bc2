package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func number(t *testing.T, db appDatabase, sql string) float64 {
	t.Helper()
	value, err := strconv.ParseFloat(text(t, db.admin, "SELECT ("+sql+")::text"), 64)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return value
}

// A tracking is values of pg_stat_statements.track and pg_stat_statements.track_utility.
type tracking struct{ track, utility string }

var everyTracking = []tracking{{"top", "on"}, {"all", "on"}, {"top", "off"}, {"all", "off"}}

// eachTracking runs a subtest for each role under each setting of pg_stat_statements, which starts empty.
// Only the superuser may change those settings for itself.
func (db appDatabase) eachTracking(t *testing.T, settings []tracking, test func(t *testing.T, role string)) {
	mustExec(t, db.admin, "CREATE EXTENSION pg_stat_statements")
	for _, setting := range settings {
		mustExec(t, db.admin, "ALTER DATABASE "+db.name+" SET pg_stat_statements.track = '"+setting.track+"'",
			"ALTER DATABASE "+db.name+" SET pg_stat_statements.track_utility = "+setting.utility)
		for _, role := range []string{superuserRole, readerRole} {
			t.Run(fmt.Sprintf("%s,track=%s,track_utility=%s", role, setting.track, setting.utility), func(t *testing.T) {
				mustExec(t, db.admin, "SELECT pg_stat_statements_reset()")
				test(t, role)
			})
		}
	}
}

// entriesOf is a FROM clause for a role's entries in pg_stat_statements.
func entriesOf(role string) string {
	return " FROM pg_stat_statements WHERE userid = '" + role + "'::regrole"
}

func TestSafetyAProofLeavesNoValueInPgStatStatements(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", createJobs...)
	db.eachTracking(t, everyTracking, func(t *testing.T, role string) {
		report := db.prove(t, role, "SELECT id FROM jobs WHERE state = 'ready' AND body <> 'canary-literal' AND body <> $1", "--param=canary-param")
		if left := text(t, db.admin, `SELECT coalesce(string_agg(query, E'\n'), '')`+entriesOf(role)+" AND query LIKE '%canary%'"); left != "" {
			t.Errorf("values are left in:\n%s", left)
		}
		if !report.proved() {
			t.Errorf("not proved; exit %d:\n%s", report.exitCode, report.output)
		}
	})
}

func TestSafetyAProofAddsNoEntryForEachPartition(t *testing.T) {
	t.Parallel()
	const partitions = 300
	db := newAppDatabase(t, startSafetyServer(t, "max_locks_per_transaction=128"), "shop", createPartitionedJobs(partitions, 100)...)
	// Each proof takes seconds, so only the settings that record the most and the least are tried.
	db.eachTracking(t, []tracking{{"all", "on"}, {"top", "off"}}, func(t *testing.T, role string) {
		report := db.prove(t, role, jobsPoll)
		if entries := number(t, db, "SELECT count(*)"+entriesOf(role)); entries > partitions/2 {
			t.Errorf("%.0f entries for %d partitions", entries, partitions)
		}
		// A role that cannot keep the copy's statements out is told how to.
		refused := role != superuserRole && strings.Contains(report.output, "SET pg_stat_statements.track")
		if tracksAll := strings.Contains(t.Name(), "track=all"); len(report.Findings) != 1 || (report.Findings[0].Fix.CopiedRows == 0) != (refused && tracksAll) {
			t.Errorf("no copy was measured; exit %d:\n%.2000s", report.exitCode, report.output)
		}
	})
}

func TestSafetyAProofStaysOffTheStatusPage(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", createJobs...)
	monitorDSN := db.pg.MonitorDSN(t)
	db.eachTracking(t, everyTracking, func(t *testing.T, role string) {
		exporter := testenv.StartExporter(t, "--dsn", monitorDSN, "--collect.min-interval=0s", "--roles.include", role)
		testenv.Scrape(t, exporter.URL+"/metrics")
		if report := db.prove(t, role, jobsPoll); !report.proved() {
			t.Fatalf("not proved; exit %d:\n%s", report.exitCode, report.output)
		}
		const byHand = "SELECT max(id) AS by_hand FROM jobs"
		mustExec(t, db.connectAs(t, role), byHand)

		var others []string
		testenv.Eventually(t, "the role's one statement by hand", func() error {
			testenv.Scrape(t, exporter.URL+"/metrics")
			var page struct{ Queries []struct{ Query string } }
			getJSON(t, exporter.URL+"/api/v1/queries", &page)
			others = nil
			for _, q := range page.Queries {
				if q.Query != byHand {
					others = append(others, q.Query)
				}
			}
			if len(others) == len(page.Queries) {
				return fmt.Errorf("only %q", others)
			}
			return nil
		})
		// BEGIN, COMMIT and the like share their entries with everyone's, so they cannot be told to be ours.
		const shared = 5
		if listed := strings.Join(others, "\n"); len(others) > shared || strings.Contains(listed, "jobs") {
			t.Errorf("the page lists %d statements of the proof:\n%.1000s", len(others), listed)
		}
	})
}

func TestSafetyErrorsEchoNoLiteral(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", append(createJobs, "UPDATE jobs SET body = 'canary' WHERE id = 1")...)
	for name, args := range map[string][]string{
		"a literal of the wrong type":   {"SELECT id FROM jobs WHERE id = 'canary'"},
		"a parameter of the wrong type": {"SELECT id FROM jobs WHERE id = $1", "--param=canary"},
		"a syntax error at a literal":   {"SELECT id FROM jobs WHERE state = 'ready' 'canary'"},
		"an unclosed literal":           {"SELECT id FROM jobs WHERE state = 'canary"},
		"a literal that is looked up":   {"SELECT id FROM jobs WHERE tableoid = 'canary'::regclass"},
		"a value in a row":              {"SELECT id FROM jobs WHERE id = 1 AND body::int = 0"},
		"an error on the copy":          {"UPDATE jobs SET id = 'canary' WHERE state = 'ready'"},
	} {
		t.Run(name, func(t *testing.T) {
			if report := db.prove(t, superuserRole, args[0], args[1:]...); report.exitCode != 2 || strings.Contains(report.output, "canary") {
				t.Errorf("exit %d, want 2 and no canary:\n%s", report.exitCode, report.output)
			}
		})
	}
}
