//go:build libraries

package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestLiveLibrariesObserved(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	// Each library's fetch is the statement on its table that has all these words.
	fetches := map[string][]string{
		"river":           {"river_job", "attempted_by", "SKIP LOCKED"},
		"pg-boss":         {"pgboss.job", "started_on", "SKIP LOCKED"},
		"graphile-worker": {"_private_jobs", "is_available", "SKIP LOCKED"},
	}
	queues, conn := startLibraries(t, pg, "river", "pg-boss", "graphile-worker"), pg.Connect(t, "postgres")
	ids := map[string][]string{}
	for _, q := range queues {
		testenv.Eventually(t, q.name+" to take jobs", func() error {
			var found []string
			err := conn.QueryRow(t.Context(), `SELECT array_agg(queryid::text) FROM pg_stat_statements
				WHERE rows >= 3 AND query ILIKE ALL (SELECT '%' || unnest($1::text[]) || '%')`, fetches[q.name]).Scan(&found)
			if ids[q.name] = found; err == nil && len(found) == 0 {
				return fmt.Errorf("no statement with %v has returned rows", fetches[q.name])
			}
			return err
		})
	}
	for _, q := range queues {
		q.kill(t, conn, "worker")
		q.kill(t, conn, "producer")
	}

	result := pick(t, "--observed", "--rows=100000", "--dsn", pg.DSNAs("app", "app", libraryDatabase))
	for _, poll := range result.Polls {
		t.Log(poll.File, poll.Outcome, poll.Error)
	}
	for name, fetch := range ids {
		found := false
		for _, poll := range result.Polls {
			found = found || (slices.Contains(fetch, poll.QueryID) && poll.Outcome != "cannot_tell")
		}
		if !found {
			t.Errorf("the fetch of %s, %v, has no verdict:\n%s", name, fetch, result.output)
		}
	}
}
