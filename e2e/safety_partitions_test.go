package e2e

import (
	"fmt"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// Each size has a server of its own, since diagnose reads the counters of every database.
func TestSafetyDiagnoseIsLinearInPartitions(t *testing.T) {
	t.Parallel()
	const few, many = 100, 365
	roles := []string{superuserRole, readerRole}
	pages := map[string]map[int]float64{superuserRole: {}, readerRole: {}}
	for _, partitions := range []int{few, many} {
		t.Run(fmt.Sprint(partitions), func(t *testing.T) {
			db := newAppDatabase(t, startSafetyServer(t), "shop", createPartitionedJobs(partitions, 20)...)
			mustExec(t, db.admin, "CREATE EXTENSION pg_stat_statements")
			db.keepPolling(t, jobsPoll)
			for _, role := range roles {
				report := runReport(t, "diagnose", "--window=3s", "--roles.include=app", db.dsnFlag(role))
				// A catalog query that timed out would have no pages in pg_stat_statements.
				if len(report.Findings) != 1 || len(report.Findings[0].Causes) == 0 || report.Findings[0].Causes[0].Code == "unknown" {
					t.Errorf("%s got no cause; exit %d:\n%.2000s", role, report.exitCode, report.output)
				}
				pages[role][partitions] = number(t, db, "SELECT coalesce(sum(shared_blks_hit + shared_blks_read), 0)"+entriesOf(role))
			}
		})
	}
	for _, role := range roles {
		if len(pages[role]) < 2 {
			return // only one size ran
		}
		t.Logf("%s: %.0f pages for %d partitions, %.0f for %d", role, pages[role][few], few, pages[role][many], many)
		// Linear is a ratio of 3.65, and quadratic one of 13.
		if pages[role][many] > 5.5*pages[role][few] {
			t.Errorf("%s: the pages grow faster than the partitions", role)
		}
	}
	// A superuser may keep its statements out of pg_stat_statements.
	if pages[readerRole][few] == 0 {
		t.Error("pg_stat_statements counted none of the reader's pages, so this tests nothing")
	}
}

func TestSafetyDiagnoseNeverReportsItself(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", createPartitionedJobs(100, 20)...)
	db.keepPolling(t, jobsPoll)
	// These read the catalogs, and one makes a copy, while the third is watching.
	others := []*testenv.Process{
		testenv.StartProcess(t, nil, testenv.Binary(t), "diagnose", "--window=1s", db.dsnFlag(superuserRole)),
		testenv.StartProcess(t, nil, testenv.Binary(t), "diagnose", "--window=1s", "--prove", db.dsnFlag(readerRole)),
	}
	report := runReport(t, "diagnose", "--window=5s", "--min-calls=1", "--pages-per-work=1", "--pages-per-second=1", db.dsnFlag(superuserRole))
	for _, other := range others {
		if code := other.Wait(); code != 1 {
			t.Errorf("exit %d:\n%.2000s", code, other.Output())
		}
	}
	foundPoll := false
	for _, finding := range report.Findings {
		foundPoll = foundPoll || finding.User == "app"
		if finding.User != "app" {
			t.Errorf("it reports a statement of %s: %.100q", finding.User, finding.Query)
		}
	}
	if !foundPoll {
		t.Errorf("the poll was not found; exit %d:\n%.2000s", report.exitCode, report.output)
	}
}
