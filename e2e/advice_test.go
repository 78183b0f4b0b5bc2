package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// An apiFinding is what a script sees of a finding at /api/v1/findings.
type apiFinding struct {
	cliFinding
	Table                string    `json:"table"`
	Clients              []string  `json:"clients"`
	AdvisedAt            time.Time `json:"advised_at"`
	AdvicePending        bool      `json:"advice_pending"`
	Command              string    `json:"command"`
	CommandNeedsPassword bool      `json:"command_needs_password"`
	PagesPerCall         float64   `json:"pages_per_call"`
	EndedBy              string    `json:"ended_by"`
	BusyCoresSaved       float64   `json:"busy_cores_saved"`
	Before               struct {
		PagesPerCall float64 `json:"pages_per_call"`
	} `json:"before"`
}

type apiFindings struct{ Findings, Cleared []apiFinding }

func (l apiFindings) on(table string) apiFinding {
	all := slices.Concat(l.Findings, l.Cleared)
	if at := slices.IndexFunc(all, func(f apiFinding) bool { return f.Table == "public."+table }); at >= 0 {
		return all[at]
	}
	return apiFinding{}
}

// awaitFindings scrapes until the API's findings meet a condition. The exporter's --collect.min-interval sets the pace.
func awaitFindings(t *testing.T, exporter *testenv.Exporter, scrapePath, what string, met func(apiFindings) bool) (list apiFindings) {
	t.Helper()
	testenv.Eventually(t, what, func() error {
		fetch(t.Context(), http.DefaultClient, exporter.URL+scrapePath)
		_, body := fetch(t.Context(), http.DefaultClient, exporter.URL+"/api/v1/findings")
		if list = (apiFindings{}); json.Unmarshal([]byte(body), &list) != nil || !met(list) {
			return fmt.Errorf("got %s", body)
		}
		return nil
	})
	return list
}

func allHaveAFix(n int) func(apiFindings) bool {
	return func(l apiFindings) bool {
		return len(l.Findings) == n && !slices.ContainsFunc(l.Findings, func(f apiFinding) bool { return len(f.Fix.SQL)+len(f.Fix.Advice) == 0 })
	}
}

func createQueue(table string) []string {
	return []string{
		"CREATE TABLE " + table + " (id int PRIMARY KEY, status text DEFAULT 'pending', owner text, extra jsonb, payload text) WITH (autovacuum_enabled = off)",
		"INSERT INTO " + table + " SELECT n, 'done', 'nobody', '{}', repeat('x', 500) FROM generate_series(1, 4000) n",
		"VACUUM ANALYZE " + table,
	}
}

func pollAs(t *testing.T, pg *testenv.Postgres, database, application, sql string) {
	t.Helper()
	conn := pg.Connect(t, database)
	if _, err := conn.Exec(t.Context(), "SELECT set_config('application_name', $1, false)", application); err != nil {
		t.Fatal(err)
	}
	keepRunning(t, conn, sql, 100*time.Millisecond)
}

func TestTheExporterAdvises(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE DATABASE shop", "CREATE DATABASE idle",
		"CREATE ROLE reader LOGIN PASSWORD 'canary-password' IN ROLE pg_monitor")
	pg.Exec(t, "shop", slices.Concat(createQueue("states"), createQueue("owners"), createQueue("fields"), []string{"GRANT SELECT ON owners TO reader"})...)
	for worker := range 7 {
		pollAs(t, pg, "shop", fmt.Sprint("worker-", worker), "SELECT id FROM states WHERE status = 'pending' /* canary */")
	}
	pollAs(t, pg, "shop", "mailer", "SELECT id FROM owners WHERE owner = 'canary'")
	pollAs(t, pg, "shop", "", "SELECT id FROM fields WHERE extra ->> 'canary@example.com' = 'canary'")

	// Its role may read pg_stats, which says that nearly every row has one owner. The limits leave the tables' counters unexported.
	readerDSN := pg.DSNAs("reader", "canary-password", "postgres")
	advising := testenv.StartExporter(t, "--dsn", readerDSN, "--log.level=debug", "--tables.limit=1", "--indexes.limit=1", "--pages-per-second=400")
	configFile := writeFile(t, "my targets.yaml", fmt.Sprintf("targets: [{name: main, dsn: %q}]", pg.MonitorDSN(t)))
	textless := testenv.StartExporter(t, "--config.file", configFile, "--no-query-text")
	silent := testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t), "--no-advice")
	list := awaitFindings(t, advising, "/metrics", "advice", allHaveAFix(3))
	valueless := awaitFindings(t, textless, "/probe?target=main", "advice without values", allHaveAFix(3))

	t.Run("with a value only for a declared state", func(t *testing.T) {
		indexOf := func(f apiFinding) string { return fmt.Sprint(f.Fix.SQL[:min(len(f.Fix.SQL), 1)]) }
		for got, want := range map[string]string{
			indexOf(list.on("states")):      "[CREATE INDEX CONCURRENTLY states_pending ON public.states (status) WHERE status = 'pending';]",
			indexOf(list.on("owners")):      "[CREATE INDEX CONCURRENTLY owners_poll ON public.owners (owner);]",
			indexOf(list.on("fields")):      "[]",
			indexOf(valueless.on("states")): "[CREATE INDEX CONCURRENTLY states_poll ON public.states (status);]",
		} {
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		if f := list.on("states"); f.Fix.Status != "unproved" || f.Causes[0].Code != "no_index" {
			t.Errorf("%+v", f)
		}
		for _, path := range []string{"/", "/metrics", "/probe?target=main", "/api/v1/findings", "/api/v1/queries"} {
			for exporter, secrets := range map[*testenv.Exporter][]string{advising: {"canary"}, textless: {"canary", "'pending'", "&#39;pending", "FROM states"}} {
				_, body := fetch(t.Context(), http.DefaultClient, exporter.URL+path)
				for _, secret := range secrets {
					if strings.Contains(body+exporter.Output(), secret) {
						t.Errorf("%s or the log shows %s", path, secret)
					}
				}
			}
		}
	})
	t.Run("in the labels", func(t *testing.T) {
		info := testenv.Scrape(t, advising.URL+"/metrics").Find("pgflatline_finding_info", "relname", "owners")
		if len(info) != 1 || info[0].Labels["fix"] != strings.Join(list.on("owners").Fix.SQL, "  ") || info[0].Labels["fix_status"] != "unproved" ||
			info[0].Labels["cause"] != "No index." || info[0].Labels["clients"] != "mailer" || info[0].Labels["command"] != list.on("owners").Command {
			t.Errorf("%v", info)
		}
	})
	t.Run("and names a few clients", func(t *testing.T) {
		if workers := list.on("states").Clients; len(workers) != 5 || !strings.HasPrefix(workers[0], "worker-") || len(list.on("fields").Clients) > 0 {
			t.Errorf("clients %q and %q", workers, list.on("fields").Clients)
		}
	})
	t.Run("with a command that works as pasted", func(t *testing.T) {
		direct, named := list.on("owners"), valueless.on("owners")
		if !direct.CommandNeedsPassword || named.CommandNeedsPassword || !strings.Contains(direct.Command, " --pages-per-second=400") {
			t.Errorf("%+v and %+v", direct, named)
		}
		var pasted []*testenv.Process
		for variable, command := range map[string]string{
			"PGPASSWORD=canary-password": direct.Command, "PGFLATLINE_DSN=" + readerDSN: direct.Command, "PGPASSWORD=": named.Command,
		} {
			pasted = append(pasted, testenv.StartProcess(t, []string{variable}, "/bin/sh", "-c", "cd / && "+command+" --window=4s"))
		}
		for _, process := range pasted {
			if code := process.Wait(); code != 1 || !strings.Contains(process.Output(), "CREATE INDEX CONCURRENTLY owners_") {
				t.Errorf("exit %d:\n%s", code, process.Output())
			}
		}
	})
	t.Run("unless it is told not to", func(t *testing.T) {
		f := awaitFindings(t, silent, "/metrics", "findings", func(l apiFindings) bool { return len(l.Findings) == 3 }).on("owners")
		if len(f.Causes) > 0 || f.AdvicePending || !slices.Equal(f.Clients, []string{"mailer"}) || f.Command == "" {
			t.Errorf("%+v", f)
		}
	})
	t.Run("again only when something changes, and shows a cure", func(t *testing.T) {
		pg.Exec(t, "shop", list.on("states").Fix.SQL[0], "CREATE INDEX unrelated ON owners (id, status)")
		later := awaitFindings(t, advising, "/metrics", "new advice and a cure", func(l apiFindings) bool {
			return l.on("owners").AdvisedAt.After(list.on("owners").AdvisedAt) && len(l.Cleared) == 1
		})
		if !later.on("fields").AdvisedAt.Equal(list.on("fields").AdvisedAt) {
			t.Error("a finding was advised on again, with nothing changed")
		}
		if cured := later.Cleared[0]; cured.Before.PagesPerCall < 0.85*list.on("states").PagesPerCall || cured.PagesPerCall > 3 ||
			cured.EndedBy != "fixed" || cured.BusyCoresSaved <= 0 || len(cured.Fix.SQL) > 0 {
			t.Errorf("%+v", cured)
		}
	})
	t.Run("and never runs the application's statements", func(t *testing.T) {
		const foreign = `SELECT coalesce(string_agg(query, E'\n'), '') FROM pg_stat_statements
			WHERE userid = 'monitor'::regrole AND query NOT LIKE '%/* pgflatline */%'`
		if got := text(t, pg.Connect(t, "postgres"), foreign); got != "" {
			t.Error(got)
		}
	})
}

func TestAdviceWaitsForNoLockAndComesLater(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE TABLE jobs (id int, status text, payload text) PARTITION BY RANGE (id)",
		"CREATE TABLE jobs_now PARTITION OF jobs FOR VALUES FROM (0) TO (10000)", "CREATE TABLE jobs_old PARTITION OF jobs FOR VALUES FROM (-10000) TO (0)",
		"INSERT INTO jobs SELECT n, 'done', repeat('x', 500) FROM generate_series(1, 4000) n", "VACUUM ANALYZE jobs")
	// The poll does not need the old partition, but its definition is read too.
	migration := pg.Connect(t, "postgres")
	if _, err := migration.Exec(t.Context(), "BEGIN; LOCK jobs_old"); err != nil {
		t.Fatal(err)
	}
	pollAs(t, pg, "postgres", "", "SELECT id FROM jobs WHERE id >= 0 AND status = 'new'")
	exporter := testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t))
	awaitFindings(t, exporter, "/metrics", "a failure that names the lock", func(l apiFindings) bool {
		expectHealthy(t, testenv.Scrape(t, exporter.URL+"/metrics"))
		return len(l.Findings) == 1 && len(l.Findings[0].Causes) == 1 && strings.Contains(l.Findings[0].Causes[0].Evidence, "lock timeout")
	})
	if _, err := migration.Exec(t.Context(), "COMMIT"); err != nil {
		t.Fatal(err)
	}
	awaitFindings(t, exporter, "/metrics", "advice", allHaveAFix(1))
}

func TestTwoPollsThatScanOneTableAreBothAdvised(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createQueue("jobs")...)
	pollAs(t, pg, "postgres", "", "SELECT id FROM jobs WHERE status = 'pending'")
	pollAs(t, pg, "postgres", "", "SELECT id FROM jobs WHERE owner = 'me'")
	exporter := testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t))
	for _, f := range awaitFindings(t, exporter, "/metrics", "advice", allHaveAFix(2)).Findings {
		pg.Exec(t, "postgres", f.Fix.SQL...)
	}
	awaitFindings(t, exporter, "/metrics", "two cures", func(l apiFindings) bool { return len(l.Cleared) == 2 })
}
