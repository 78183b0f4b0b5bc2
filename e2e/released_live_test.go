package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/testenv"
	"github.com/pgflatline/pgflatline/tracing"
)

var update = flag.Bool("update", false, "rewrite testdata/released/scrape.txt")

// A showcase is a server with a traced bad poll, and enough other faults to give every metric a series.
type showcase struct {
	pg          *testenv.Postgres
	exporter    *testenv.Exporter
	appDSN      string
	config      string
	otlpAddress string
}

func startShowcase(t *testing.T) showcase {
	t.Helper()
	// The poll walks the primary key, so that its finding has both an index and a heap.
	pg := testenv.StartPostgres(t, "autovacuum=off", "enable_seqscan=off")
	pg.Exec(t, "postgres", append(createOutbox, "CREATE ROLE app LOGIN PASSWORD 'app'", "GRANT SELECT ON outbox TO app",
		"CREATE DATABASE closed", "REVOKE CONNECT ON DATABASE closed FROM PUBLIC")...)
	admin := pg.Connect(t, "postgres")
	if _, err := admin.Exec(t.Context(), "CREATE UNIQUE INDEX CONCURRENTLY outbox_invalid ON outbox (topic)"); err == nil {
		t.Fatal("the index that should be left invalid was built")
	}
	if _, err := admin.Exec(t.Context(), "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"); err != nil {
		t.Fatal(err)
	}
	s := showcase{pg: pg, appDSN: pg.DSNAs("app", "app", "postgres"), otlpAddress: testenv.FreeAddress(t)}
	s.config = writeFile(t, "targets.yml", fmt.Sprintf("version: 1\ntargets: [{name: main, dsn: %q}]", pg.MonitorDSN(t)))
	s.exporter = testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t), "--config.file", s.config, "--roles.include=app",
		"--collect.min-interval=0s", "--otlp.http-address", s.otlpAddress, "--web.external-url=http://exporter.test")
	testenv.Scrape(t, s.exporter.URL+"/metrics")
	runService(t, s.appDSN, true, false, batchTo(t, "http", s.otlpAddress))

	poller, err := pgx.Connect(t.Context(), s.appDSN+"&application_name=relay")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = poller.Close(t.Context()) })
	keepRunning(t, poller, outboxPoll, 50*time.Millisecond)
	return s
}

func TestReleasedExporterAndCommands(t *testing.T) {
	t.Parallel()
	s := startShowcase(t)
	t.Run("routes", s.expectRoutes)
	t.Run("the JSON of the commands", s.expectCommandJSON)
	t.Run("the JSON of the processor", s.expectProcessorJSON)
	t.Run("the JSON of the API", s.expectAPIJSON)
	t.Run("metrics", s.expectMetrics)
	t.Run("environment variables", s.expectEnvironment)
	t.Run("a standby's role", s.expectStandbyRole)
}

func (s showcase) expectRoutes(t *testing.T) {
	answered := nameSet{}
	for _, route := range releasedNames(t, "route GET") {
		status, _ := fetch(t.Context(), http.DefaultClient, s.exporter.URL+route)
		answered["GET "+route] = status == http.StatusOK
	}
	for _, route := range releasedNames(t, "route POST") {
		response, err := http.Post("http://"+s.otlpAddress+route, "application/json", strings.NewReader("{}"))
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		answered["POST "+route] = response.StatusCode == http.StatusOK
	}
	answered.expectReleased(t, "route")
}

// jsonPaths returns the path of every field, such as .findings.fix.sql.
func jsonPaths(t *testing.T, document string) nameSet {
	t.Helper()
	var root any
	if err := json.Unmarshal([]byte(document), &root); err != nil {
		t.Fatalf("%v:\n%s", err, document)
	}
	paths := nameSet{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case []any:
			for _, element := range value {
				walk(path, element)
			}
		case map[string]any:
			for name, member := range value {
				paths.add(path + "." + name)
				walk(path+"."+name, member)
			}
		}
	}
	walk("", root)
	return paths
}

func (s showcase) expectCommandJSON(t *testing.T) {
	superuser := "--dsn=" + s.pg.DSN("postgres")
	for _, args := range [][]string{
		{"check", "--config.file", s.config},
		{"diagnose", superuser, "--prove", "--window=3s", "--roles.include=app"},
		{"explain", superuser, "--prove", writeFile(t, "poll.sql", outboxPoll)},
	} {
		process := testenv.StartProcess(t, nil, testenv.Binary(t), append(args, "--format=json")...)
		process.Wait()
		jsonPaths(t, process.Stdout()).expectReleased(t, "json "+args[0])
	}
}

// expectEnvironment gives each variable a value that the command could not work, or fail, in that way without.
func (s showcase) expectEnvironment(t *testing.T) {
	dsn, poll := s.pg.MonitorDSN(t), writeFile(t, "poll.sql", outboxPoll)
	nowhere := []string{"PGHOST=" + t.TempDir(), "PGFLATLINE_DSN=", "DATA_SOURCE_NAME="}
	for _, c := range []struct {
		variable, value, want string
		args                  []string
	}{
		{"PGFLATLINE_DSN", dsn, `"reachable": true`, []string{"check", "--format=json"}},
		{"DATA_SOURCE_NAME", dsn, `"reachable": true`, []string{"check", "--format=json"}},
		{"PGFLATLINE_PASSWORD_COMMAND", "echo app", `"reachable": true`, []string{"check", "--format=json", "--dsn", strings.Replace(s.appDSN, "app:app@", "app@", 1)}},
		{"PGFLATLINE_PROVE_DSN", s.pg.DSN("no_such_copy"), "no_such_copy", []string{"explain", "--prove", "--dsn", s.pg.DSN("postgres"), poll}},
		{"PGFLATLINE_PG_BIN", t.TempDir(), "PGFLATLINE_PG_BIN", []string{"demo", "--once", "--web.listen-address", testenv.FreeAddress(t)}},
	} {
		if output, _ := run(t, append(nowhere, c.variable+"="+c.value), c.args...); !strings.Contains(output, c.want) {
			t.Errorf("with %s, no %q in:\n%s", c.variable, c.want, output)
		}
	}
}

func (s showcase) expectStandbyRole(t *testing.T) {
	exporter := testenv.StartExporter(t, "--dsn", s.pg.StartStandby(t).DSN("postgres"))
	if info := testenv.Scrape(t, exporter.URL+"/metrics").Find("pgflatline_server_info"); len(info) != 1 || info[0].Labels["role"] != "standby" {
		t.Errorf("pgflatline_server_info is %v", info)
	}
}

func (s showcase) expectProcessorJSON(t *testing.T) {
	processor, response := tracing.NewProcessor(), httptest.NewRecorder()
	runService(t, s.appDSN, true, false, processor)
	processor.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/?format=json", nil))
	jsonPaths(t, response.Body.String()).expectReleased(t, "json tracing.Processor")
}

func (s showcase) expectAPIJSON(t *testing.T) {
	testenv.Eventually(t, "every released field", func() (err error) {
		for _, route := range []string{"/api/v1/findings", "/api/v1/indexes", "/api/v1/queries", "/api/v1/targets"} {
			_, body := fetch(t.Context(), http.DefaultClient, s.exporter.URL+route)
			err = errors.Join(err, jsonPaths(t, body).lacks(t, "json "+route))
		}
		return err
	})
}

// evictions is the one metric that PostgreSQL 13 cannot give.
const evictions = "pgflatline_statements_evictions_total"

func (s showcase) expectMetrics(t *testing.T) {
	var scraped testenv.Metrics
	testenv.Eventually(t, "every released metric", func() error {
		scraped = testenv.Scrape(t, s.exporter.URL+"/metrics")
		series := nameSet{evictions: s.pg.Major == 13}
		for _, line := range releasedNames(t, "metric") {
			name, _, _ := strings.Cut(line, " ")
			for _, sample := range scraped.Find(name) {
				series.add(name)
				for label, value := range sample.Labels {
					series.add(name, label)
					series.add(name, label, value)
				}
			}
		}
		return series.lacks(t, "metric")
	})

	got, path := normalizeScrape(scraped.Text), releasedPath(t, "scrape.txt")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Errorf("the scrape changed; if that is meant, run this test with -update (%v):\n%s", err, diff)
	}
}

var unstableLabel = regexp.MustCompile(`\b(queryid|version|extension_version|branch|revision|goarch|goos|goversion|tags|server_address|\w*command)="[^"]*"`)

// adviceLabel is worded anew as the advice improves.
var adviceLabel = regexp.MustCompile(`\b(advice|cause|cause_code|fix)="(\\.|[^"\\])*",`)

// normalizeScrape keeps our own metrics, sorted, without values or what depends on the build or the server's version.
func normalizeScrape(scrape string) string {
	var families []string
	for family := range strings.SplitSeq("\n"+scrape, "\n# HELP ") {
		// The outbox may not yet be listed as a queue. TestEverySeriesOfAQueue has those series.
		if !strings.HasPrefix(family, "pgflatline_") || strings.HasPrefix(family, evictions+" ") || strings.HasPrefix(family, "pgflatline_queue_") {
			continue
		}
		lines := strings.Split(strings.TrimSpace(family), "\n")
		series := lines[2:] // after HELP and TYPE
		for i, line := range series {
			series[i] = unstableLabel.ReplaceAllString(adviceLabel.ReplaceAllString(line[:strings.LastIndex(line, " ")], ""), `$1="*"`)
		}
		slices.Sort(series)
		families = append(families, "# HELP "+strings.Join(lines, "\n")+"\n")
	}
	slices.Sort(families)
	return strings.Join(families, "")
}
