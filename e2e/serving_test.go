package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// routes has one URL of every route, for an exporter with a target named main.
var routes = []string{"/", "/metrics", "/probe?target=main", "/api/v1/targets", "/api/v1/findings", "/api/v1/queries", "/api/v1/indexes", "/-/healthy", "/-/ready"}

// secured is a --web.config.file with HTTPS and basic auth, and what a client needs for it.
type secured struct {
	file, authorization string
	tls                 *tls.Config
}

func secure(t *testing.T) secured {
	t.Helper()
	cert, key := testenv.Certificate(t, t.TempDir(), "exporter")
	hash, err := bcrypt.GenerateFromPassword([]byte("open sesame"), bcrypt.MinCost)
	authority, readErr := os.ReadFile(cert)
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	return secured{
		file:          writeFile(t, "web.yaml", fmt.Sprintf("tls_server_config: {cert_file: %q, key_file: %q}\nbasic_auth_users: {ops: %q}\n", cert, key, hash)),
		authorization: "Basic " + base64.StdEncoding.EncodeToString([]byte("ops:open sesame")),
		tls:           &tls.Config{RootCAs: roots},
	}
}

func TestHTTPSAndBasicAuthGuardEveryRoute(t *testing.T) {
	t.Parallel()
	pg, guard := testenv.StartPostgres(t), secure(t)
	exporter := testenv.StartExporter(t, "--web.config.file", guard.file, "--config.file", writeFile(t, "targets.yaml", targetsFile("main", pg.MonitorDSN(t))))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: guard.tls}}
	for _, route := range routes {
		url := "https://" + exporter.Address + route
		plain, _ := fetch(t.Context(), client, exporter.URL+route, "Authorization", guard.authorization)
		anonymous, _ := fetch(t.Context(), client, url)
		allowed, body := fetch(t.Context(), client, url, "Authorization", guard.authorization)
		if plain == http.StatusOK || anonymous != http.StatusUnauthorized || allowed != http.StatusOK {
			t.Errorf("%s: %d without TLS, %d without a password, %d with both: %.200s", route, plain, anonymous, allowed, body)
		}
	}
}

func TestFiftyScrapesAndClientsThatHangUp(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	dsn := pg.MonitorDSN(t)
	pg.Exec(t, "postgres", "CREATE DATABASE a", "CREATE DATABASE b", "CREATE DATABASE c", "ALTER ROLE monitor CONNECTION LIMIT 3")
	exporter := testenv.StartExporter(t, "--dsn", dsn, "--collect.min-interval=0s")
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	goroutines := func() float64 {
		_, body := fetch(t.Context(), client, exporter.URL+"/metrics")
		count, _ := testenv.ParseMetrics(t, body).Value("go_goroutines")
		return count
	}
	before := goroutines()

	bodies := make([]string, 50)
	var scraping sync.WaitGroup
	for i := range bodies {
		scraping.Go(func() { _, bodies[i] = fetch(t.Context(), client, exporter.URL+"/metrics") })
		scraping.Go(func() {
			ctx, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			fetch(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { hangUp() }}), client, exporter.URL+"/metrics")
		})
	}
	scraping.Wait()
	for _, body := range bodies {
		expectHealthy(t, testenv.ParseMetrics(t, body))
	}
	testenv.Eventually(t, "goroutines to end", func() error {
		if now := goroutines(); now > before+2 {
			return fmt.Errorf("%v goroutines, %v before", now, before)
		}
		return nil
	})
}

func TestSIGTERMInTheMiddleOfAScrape(t *testing.T) {
	t.Parallel()
	mute := startMuteServer(t)
	exporter := testenv.StartExporter(t, "--dsn", mute.dsn)
	answer, sent := make(chan int), make(chan struct{})
	go func() {
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { close(sent) }})
		status, _ := fetch(ctx, http.DefaultClient, exporter.URL+"/metrics", "X-Prometheus-Scrape-Timeout-Seconds", "100")
		answer <- status
	}()
	<-sent
	<-mute.accepted
	fetch(t.Context(), http.DefaultClient, exporter.URL+"/-/ready") // by now the scrape has been read too
	exporter.Signal(syscall.SIGTERM)
	if status, code := <-answer, exporter.Wait(); status != http.StatusServiceUnavailable || code != 0 {
		t.Errorf("the scrape got %d and the process exited %d", status, code)
	}
}

func TestCanariesAppearInNoOutput(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE ROLE watcher LOGIN PASSWORD 'canary1' IN ROLE pg_monitor", "ALTER ROLE watcher PASSWORD 'canary2'",
		"DO $$ BEGIN PERFORM 'canary3'; END $$", "SELECT /* canary4 */ 'canary5' AS marked -- canary6")
	address := fmt.Sprint("127.0.0.1:", pg.Port)
	keywords := fmt.Sprintf("host=127.0.0.1 port=%d dbname=postgres user=watcher", pg.Port)

	var dsns []string
	for _, password := range []string{"canary2", "canary-wrong"} {
		dsns = append(dsns, "postgres://watcher:"+password+"@"+address+"/postgres", "postgres://watcher@"+address+"/postgres?password="+password,
			keywords+" password="+password, "postgres://watcher:"+password+"@"+testenv.FreeAddress(t)+"/postgres")
	}
	var named []string
	for i, dsn := range dsns {
		named = append(named, fmt.Sprint("t", i), dsn)
	}
	config := writeFile(t, "targets.yaml", targetsFile(append(named, "main", dsns[0])...))
	exporter := testenv.StartExporter(t, "--dsn", dsns[0], "--config.file", config, "--log.level=debug")
	var all strings.Builder
	for i := range dsns {
		all.WriteString(testenv.Scrape(t, fmt.Sprint(exporter.URL, "/probe?target=t", i)).Text)
	}
	for _, route := range routes {
		_, body := fetch(t.Context(), http.DefaultClient, exporter.URL+route)
		all.WriteString(body)
	}
	expectOutput(t, exporter.Process, "password authentication failed")
	checked, _ := run(t, nil, "check", "--config.file", config, "--format=json")
	all.WriteString(exporter.Output() + checked)

	for _, malformed := range []string{
		"postgres://watcher:can@canary@" + address, "postgres://127.0.0.1:12/canary@" + address, "postgres://watcher:canary%zz@" + address,
		"postgres://watcher:canary@127.0.0.1:x", "postgre://watcher:canary@" + address + "?a=b", keywords + " password='canary",
		keywords + " password=two canary", keywords + " password=two canary=x", keywords + " sslmode= password=canary",
	} {
		fromEnv, code := run(t, []string{"PGFLATLINE_DSN=" + malformed}, "--log.level=debug", "--web.listen-address=127.0.0.1:0")
		fromFile, _ := run(t, nil, "check", "--config.file", writeFile(t, "targets.yaml", targetsFile("a", malformed)))
		if code != 2 || !strings.Contains(fromEnv, "invalid DSN") || !strings.Contains(fromFile, "invalid DSN") {
			t.Errorf("%s: exit %d: %s%s", malformed, code, fromEnv, fromFile)
		}
		all.WriteString(fromEnv + fromFile)
	}

	if !strings.Contains(all.String(), "AS marked") {
		t.Error("the statements were not exported, which proves nothing")
	}
	for line := range strings.Lines(all.String()) {
		if strings.Contains(line, "canary") {
			t.Errorf("leaked: %s", line)
		}
	}
}
