package e2e

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// peakDuring returns the most that sample gives while run runs.
func peakDuring(sample func() int64, run func()) int64 {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	peak := make(chan int64, 1)
	go func() {
		var most int64
		for ticks := time.Tick(2 * time.Millisecond); ctx.Err() == nil; <-ticks {
			most = max(most, sample())
		}
		peak <- most
	}()
	run()
	stop()
	return <-peak
}

func (r cliReport) expect(t *testing.T, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(r.output, phrase) {
			t.Errorf("it does not say %q; exit %d:\n%.3000s", phrase, r.exitCode, r.output)
		}
	}
}

func TestSafetyLocksStayWithinAQuarterOfTheLockTable(t *testing.T) {
	t.Parallel()
	const quarter, proved, refused = 400, "", "a quarter of the server's lock table"
	pg := startSafetyServer(t, "max_connections=25", "max_locks_per_transaction=64")
	for partitions, want := range map[int]string{32: proved, 100: refused, 450: refused} {
		t.Run(fmt.Sprint(partitions), func(t *testing.T) {
			setup := append(createPartitionedJobs(partitions, 12800/partitions), "DROP INDEX jobs_id_idx", "ALTER TABLE jobs ADD PRIMARY KEY (id)")
			for n := range 9 {
				setup = append(setup, fmt.Sprintf("ALTER TABLE jobs ADD c%d int DEFAULT 0", n))
			}
			db := newAppDatabase(t, pg, fmt.Sprint("shop", partitions), setup...)
			// A backend that is exiting has left pg_stat_activity.
			locks := func() (count int64) {
				_ = db.admin.QueryRow(t.Context(), `SELECT count(DISTINCT (locktype, relation, classid, objid)) FROM pg_locks
					WHERE pid <> pg_backend_pid() GROUP BY pid ORDER BY 1 DESC LIMIT 1`).Scan(&count)
				return count
			}
			peak := peakDuring(locks, func() {
				explained := db.prove(t, readerRole, jobsPoll)
				rehearsed := runReport(t, "rehearse", "--rows=10000", "--no-backlog", "--column=jobs.id={n}", db.dsnFlag(readerRole), writeFile(t, "poll.sql", jobsPoll))
				if want == refused {
					explained.expect(t, want)
					rehearsed.expect(t, want)
				} else {
					explained.expect(t, `"copied_rows": 12800`)
					rehearsed.expect(t, `"sizes"`)
				}
			})
			if t.Logf("%d locks", peak); peak > quarter || (want == proved && peak < int64(2*partitions)) {
				t.Errorf("a backend held %d locks", peak)
			}
		})
	}
}

// temporaryBytes measures the files of temporary relations and of sorts.
func temporaryBytes(pg *testenv.Postgres) (bytes int64) {
	_ = filepath.WalkDir(filepath.Join(pg.DataDir, "base"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && (entry.Name()[0] == 't' || strings.HasPrefix(entry.Name(), "pgsql_tmp")) {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}

func TestSafetyTheDiskIsBoundedAtItsPeak(t *testing.T) {
	t.Parallel()
	const limit, flag, full = 20 << 20, "--prove.max-size=20MB", "more disk is needed than the limit of 20 MB"
	pg := startSafetyServer(t, "maintenance_work_mem=1MB")
	db := newAppDatabase(t, pg, "shop",
		"CREATE TABLE jobs (id int PRIMARY KEY, state text NOT NULL, body text)",
		"INSERT INTO jobs SELECT n, 'done', repeat(md5(n::text), 4) FROM generate_series(1, 200000) n", "CREATE INDEX ON jobs (body)",
		"DELETE FROM jobs WHERE id % 2 = 0",
		"CREATE TABLE small AS SELECT n AS id, 'done' AS state FROM generate_series(1, 50000) n",
		"CREATE TABLE widened AS TABLE small", "ALTER TABLE widened ADD body text DEFAULT repeat('x', 1500)")
	mustExec(t, db.admin, "VACUUM ANALYZE jobs, small, widened") // after the load's counters are in
	explain := func(sql string, args ...string) []string {
		return append([]string{"explain", "--prove", writeFile(t, "poll.sql", sql)}, args...)
	}
	rehearse := func(rows int) []string {
		return []string{"rehearse", "--max-size=20MB", "--rows=" + strconv.Itoa(rows), writeFile(t, "poll.sql", "SELECT id FROM small WHERE state = 'ready' ORDER BY id LIMIT 1")}
	}
	for _, c := range []struct {
		name, roleLimit, want string
		args                  []string
	}{
		{"a padded sample", "-1", `"proved": true`, explain(jobsPoll, flag)},
		{"the role's limit", "20MB", `"proved": true`, explain(jobsPoll)},
		{"rows that are wider than their table", "20MB", "raise the role's temp_file_limit", explain("SELECT id FROM widened WHERE state = 'ready'")},
		{"rows that are rolled back", "-1", full, explain("INSERT INTO small SELECT id, state || pg_sleep((id % 1000 = 0)::int / 100.0) || repeat('x', 1000) FROM small", flag)},
		{"a rehearsal that fits", "-1", `"sizes"`, rehearse(100_000)},
		{"a rehearsal whose trials do not", "-1", full, rehearse(400_000)},
	} {
		t.Run(c.name, func(t *testing.T) {
			mustExec(t, db.admin, "ALTER ROLE "+readerRole+" SET temp_file_limit = '"+c.roleLimit+"'")
			// On a busy machine the sampling can miss a short copy altogether.
			var peak int64
			for tries := 0; peak < limit/10 && tries < 5; tries++ {
				peak = peakDuring(func() int64 { return temporaryBytes(pg) }, func() {
					runReport(t, append(c.args, db.dsnFlag(readerRole))...).expect(t, c.want, "to the server's disk, and at most 20 MB at once")
				})
			}
			if t.Logf("%.1f MB", float64(peak)/(1<<20)); peak > limit || peak < limit/10 {
				t.Errorf("the peak was %d bytes", peak)
			}
		})
	}
}

func TestSafetyADeadBackendIsReported(t *testing.T) {
	t.Parallel()
	db := newAppDatabase(t, startSafetyServer(t), "shop", createJobs...)
	process := db.startSlowExplain(t, slowWrite)
	// The backend cannot drop its copy while another session has a lock on a part of it.
	mustExec(t, db.admin, "BEGIN", "COMMENT ON SEQUENCE "+text(t, db.admin, "SELECT oid::regclass::text FROM pg_class WHERE relname = 'pgflatline_sequence'")+" IS 'held'",
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
	cliReport{exitCode: process.Wait(), output: process.Output()}.expect(t, "died or lost its connection", "left temporary relations in schema pg_temp_")
}

func TestSafetyReplayNeverWaitsForUs(t *testing.T) {
	t.Parallel()
	pg := startSafetyServer(t, "max_standby_streaming_delay=-1")
	db := newAppDatabase(t, pg, "shop", append([]string{"CREATE TABLE other (id int)"}, createJobs...)...)
	mustExec(t, db.admin, "CREATE ROLE plain LOGIN PASSWORD 'secret'", "GRANT SELECT ON jobs TO plain")
	standby := appDatabase{pg: pg.StartStandby(t), name: db.name}
	standby.admin = standby.pg.Connect(t, db.name)
	await := func(t *testing.T, sql string) {
		testenv.Eventually(t, sql, func() error {
			if got := text(t, standby.admin, "SELECT ("+sql+")::text"); got != "true" {
				return fmt.Errorf("it is %s", got)
			}
			return nil
		})
	}
	// The commit flushes what came before it.
	replayed := func(t *testing.T) {
		mustExec(t, db.admin, "INSERT INTO other VALUES (1)")
		await(t, "pg_last_wal_replay_lsn() >= '"+text(t, db.admin, "SELECT pg_current_wal_flush_lsn()::text")+"'")
	}
	for _, role := range []string{readerRole, "plain"} {
		for name, conflict := range map[string][]string{"lock": {"BEGIN", "LOCK jobs", "COMMIT"}, "snapshot": {"DELETE FROM other", "VACUUM (TRUNCATE false) other"}} {
			t.Run(role+"/"+name, func(t *testing.T) {
				replayed(t)
				if calm := standby.prove(t, role, "SELECT pg_sleep(0.6) FROM jobs LIMIT 1"); calm.exitCode != 0 {
					t.Errorf("with nothing to give way to:\n%s", calm.output)
				}
				process := testenv.StartProcess(t, nil, testenv.Binary(t), "explain", "--timeout=20m", standby.dsnFlag(role), writeFile(t, "slow.sql", slowRead))
				await(t, "EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')")
				mustExec(t, db.admin, conflict...)
				started := time.Now()
				replayed(t)
				t.Logf("replay went on after %s", time.Since(started))
				expectGaveWay(t, process)
			})
		}
	}
}
