//go:build libraries

package queue_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/stats"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// Each command has its library create its tables, finish one job, and leave one that is due and, if it can, one in the future.
// Some also take a job and keep it. `make test-libraries` installs them.
func TestLibrariesOnTheTablesThatTheyCreate(t *testing.T) {
	const (
		kept    = "3 rows, 2 waiting, 1 due, 1 finished"
		taken   = "3 rows, 2 waiting, 1 due, deleted"
		unused  = "pg-boss boss.jHASH: 0 rows, 0 waiting, 0 due, 0 finished\n"
		workers = "graphile-worker graphile_worker._private_jobs: 2 rows, 2 waiting, 1 due, deleted"
	)
	pg := testenv.StartPostgres(t)
	for i, c := range []struct{ command, want string }{
		{"go run . river", "river public.river_job: " + kept},
		{"go run . watermill-sql", "watermill-sql public.watermill_log: 2 rows, 2 waiting, 2 due, 0 finished\n" +
			"watermill-sql public.watermill_queue: 2 rows, 1 waiting, 1 due, 1 finished"},
		{"node check.js pg-boss", unused + "pg-boss boss.job: " + kept + "\npg-boss boss.job_common: " + kept},
		{"node check.js pg-boss-10", unused + "pg-boss boss.jHASH: " + kept + "\npg-boss boss.job: " + kept},
		{"node check.js graphile-worker", workers},
		{"node check.js graphile-worker-0.16", workers},
		{"php check.php laravel", "laravel public.renamed: " + taken},
		{"php check.php symfony-messenger", "symfony-messenger public.renamed: " + taken},
		{"ruby check.rb", "delayed_job public.delayed_jobs: " + taken},
		// Quartz leaves it to its user to run the script in its jar.
		{"unzip -p /usr/share/java/quartz2.jar '*/tables_postgres.sql' | psql -Xq", "quartz public.qrtz_triggers: 0 rows, 0 waiting, 0 due, deleted"},
	} {
		t.Run(c.command, func(t *testing.T) {
			database := "library_" + strconv.Itoa(i)
			pg.Exec(t, "postgres", "CREATE DATABASE "+database)
			conn := pg.Connect(t, database)
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			defer cancel()
			command, server := exec.CommandContext(ctx, "sh", "-c", c.command), conn.Config()
			command.Dir, command.Env = "libraries/check", append(os.Environ(), "PATH="+os.Getenv("PATH")+":"+pg.BinDir, "DATABASE_URL="+pg.DSN(database),
				"PGHOST="+server.Host, fmt.Sprint("PGPORT=", server.Port), "PGUSER="+server.User, "PGPASSWORD="+server.Password, "PGDATABASE="+database)
			if output, err := command.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			if got := queuesIn(ctx, t, pg.DSN(database), conn); got != c.want {
				t.Errorf("got\n%s\nwant\n%s", got, c.want)
			}
		})
	}
}

// queuesIn has a line for each table that is recognised, with the rows that its conditions find.
func queuesIn(ctx context.Context, t *testing.T, dsn string, conn *pgx.Conn) string {
	rows, _ := conn.Query(ctx, `SELECT oid FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p') ORDER BY relname COLLATE "C"`)
	oids, err := pgx.CollectRows(rows, pgx.RowTo[stats.OID])
	if err != nil {
		t.Fatal(err)
	}
	server, err := postgres.NewServer(postgres.Credentials{DSN: dsn})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	var lines []string
	for _, oid := range oids {
		// Each is read without its parent, as it is when a poll names a partition.
		catalog := &stats.Catalog{}
		if err := server.WithConn(ctx, func(s *postgres.Session) (err error) {
			catalog.Relations, err = s.Relations(ctx, []stats.OID{oid})
			return err
		}); err != nil {
			t.Fatal(err)
		}
		q, err := queue.Known(catalog.Relations[0], catalog, nil)
		if err != nil {
			t.Fatal(err)
		} else if q == nil {
			continue
		}
		count := func(condition string) (n int) {
			if err := conn.QueryRow(ctx, "SELECT count(*) FROM "+q.Table.SQLName()+" WHERE "+condition).Scan(&n); err != nil {
				t.Fatalf("%s: %v", condition, err)
			}
			return n
		}
		// The margins allow for rounding and for a time without its zone. The future job is two days away.
		waiting, due, finished := cmp.Or(q.Waiting.SQL(), "true"), "true", "0 finished"
		if unit := q.Library.DueUnit; unit > 0 {
			due = fmt.Sprintf("%s BETWEEN %d AND %d", q.Due.SQL, time.Now().Add(-time.Hour).UnixNano()/int64(unit), time.Now().Add(time.Hour).UnixNano()/int64(unit))
		} else if q.Due != nil {
			due = q.Due.SQL + " <= now() + interval '1 day'"
		}
		if q.Deleted {
			finished = "deleted"
		} else if q.Finished != nil {
			finished = fmt.Sprint(count(q.Finished.SQL()), " finished")
		}
		lines = append(lines, fmt.Sprintf("%s %s: %d rows, %d waiting, %d due, %s", q.Library.Name, q.Table.Name, count("true"), count(waiting), count("("+waiting+") AND "+due), finished))
	}
	return regexp.MustCompile(`[0-9a-f]{56}`).ReplaceAllString(strings.Join(lines, "\n"), "HASH")
}
