package postgres

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
	"go.uber.org/goleak"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, credentials Credentials) (*Server, context.Context) {
	t.Helper()
	server, err := NewServer(credentials)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return server, ctx
}

// ask runs a query of one text column in the DSN's database, or in another.
func ask(ctx context.Context, server *Server, database, sql string) (answer string, err error) {
	read := func(s *Session) error { return s.Read(ctx, Query{SQL: sql, Each: func(r *Row) { answer = r.Text() }}) }
	if database == "" {
		return answer, server.WithConn(ctx, read)
	}
	return answer, server.WithDatabase(ctx, database, read)
}

func expectBothDatabases(t *testing.T, credentials Credentials, sql, want string) {
	t.Helper()
	server, ctx := open(t, credentials)
	for visited, database := range map[string]string{"": "postgres", "other db": "other db"} {
		if got, err := ask(ctx, server, visited, "SELECT current_database() || ' ' || "+sql); err != nil || got != database+" "+want {
			t.Errorf("got %q, %v; want %q", got, err, database+" "+want)
		}
	}
}

func TestEveryDSNFormReachesEveryDatabase(t *testing.T) {
	const password = `p@ss:/?# '\&%`
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", `CREATE DATABASE "other db"`, "CREATE ROLE watcher LOGIN PASSWORD "+sqltext.QuoteLiteral(password))
	port := strconv.Itoa(pg.Port)
	keywords := "host=127.0.0.1 port=" + port + " user=watcher dbname=postgres"
	pgpass := writeFile(t, t.TempDir(), "pgpass", "127.0.0.1:"+port+`:postgres:watcher:p@ss\:/?# '\\&%`+"\n")
	for name, c := range map[string]struct {
		credentials Credentials
		env         map[string]string
	}{
		"URL":              {credentials: Credentials{DSN: pg.DSNAs("watcher", password, "postgres")}},
		"URL query":        {credentials: Credentials{DSN: "postgresql://127.0.0.1:" + port + "/postgres?user=watcher&password=" + strings.ReplaceAll(url.QueryEscape(password), "+", "%20")}},
		"JDBC":             {credentials: Credentials{DSN: "jdbc:postgresql://127.0.0.1:" + port + "/postgres?user=watcher&ApplicationName=shop&password=" + url.QueryEscape(password)}},
		"SQLAlchemy":       {credentials: Credentials{DSN: "postgresql+psycopg2://" + url.UserPassword("watcher", password).String() + "@127.0.0.1:" + port + "/postgres"}},
		"Prisma":           {credentials: Credentials{DSN: "postgresql://" + url.UserPassword("watcher", password).String() + "@127.0.0.1:" + port + "/postgres?schema=Shop&connection_limit=5"}},
		"password command": {credentials: Credentials{DSN: keywords + " password=stale", PasswordCommand: shellescape.QuoteCommand([]string{"printf", "%s", password})}},
		"keywords":         {credentials: Credentials{DSN: keywords + ` password='p@ss:/?# \'\\&%'`}},
		"socket":           {credentials: Credentials{DSN: "host=" + pg.SocketDir + " port=" + port + " user=watcher dbname=postgres"}},
		"password file":    {credentials: Credentials{DSN: keywords + " password=stale", PasswordFile: writeFile(t, t.TempDir(), "password", password+"\n")}},
		"pgpass":           {credentials: Credentials{DSN: keywords}, env: map[string]string{"PGPASSFILE": pgpass}},
		"environment":      {env: map[string]string{"PGHOST": "127.0.0.1", "PGPORT": port, "PGUSER": "watcher", "PGPASSWORD": password, "PGDATABASE": "postgres"}},
	} {
		t.Run(name, func(t *testing.T) {
			for variable, value := range c.env {
				t.Setenv(variable, value)
			}
			expectBothDatabases(t, c.credentials, "current_user || ' ' || current_setting('application_name')", "watcher pgflatline")
		})
	}
}

func TestALoginWithNoPasswordSaysHowToGiveOne(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE ROLE watcher LOGIN PASSWORD 'right'")
	for password, hinted := range map[string]bool{"": true, "wrong": false} {
		server, ctx := open(t, Credentials{DSN: pg.DSNAs("watcher", password, "postgres")})
		if _, err := ask(ctx, server, "", "SELECT ''"); err == nil || strings.Contains(err.Error(), "PGPASSWORD") != hinted {
			t.Errorf("with %q: %v", password, err)
		}
	}
}

func TestARotatedPasswordIsPickedUp(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE ROLE watcher LOGIN PASSWORD 'second'")
	dir := t.TempDir()
	server, ctx := open(t, Credentials{DSN: pg.DSNAs("watcher", "", "postgres"), PasswordFile: writeFile(t, dir, "token", "first")})
	if _, err := ask(ctx, server, "", "SELECT ''"); SQLState(err) != "28P01" || strings.Contains(err.Error(), "\n") {
		t.Fatalf("with the old password: %v", err)
	}
	writeFile(t, dir, "token", "second")
	if _, err := ask(ctx, server, "", "SELECT ''"); err != nil {
		t.Error(err)
	}
}

func TestTLSWithAClientCertificate(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", `CREATE DATABASE "other db"`, "CREATE ROLE watcher LOGIN")
	cert, key := testenv.Certificate(t, pg.DataDir, "watcher")
	hba := filepath.Join(pg.DataDir, "pg_hba.conf")
	rules, err := os.ReadFile(hba)
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, pg.DataDir, "pg_hba.conf", "hostssl all watcher 127.0.0.1/32 cert\n"+string(rules))
	pg.Chown(t, cert)
	pg.Chown(t, key)
	for name, value := range map[string]string{"ssl": "on", "ssl_cert_file": cert, "ssl_key_file": key, "ssl_ca_file": cert} {
		pg.Exec(t, "postgres", "ALTER SYSTEM SET "+name+" = "+sqltext.QuoteLiteral(value))
	}
	pg.Restart(t)
	dsn := fmt.Sprintf("host=127.0.0.1 port=%d user=watcher dbname=postgres sslmode=verify-full sslrootcert=%s sslcert=%[2]s sslkey=%s", pg.Port, cert, key)
	expectBothDatabases(t, Credentials{DSN: dsn}, "(SELECT client_dn FROM pg_stat_ssl WHERE pid = pg_backend_pid())", "/CN=watcher")
}

func TestReadsAreReadOnlyBoundedAndLeaveNothingSet(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE TABLE t (n int)")
	server, ctx := open(t, Credentials{DSN: pg.DSN("postgres")})
	if _, err := ask(ctx, server, "", "INSERT INTO public.t VALUES (1) RETURNING ''"); SQLState(err) != "25006" {
		t.Errorf("a write gave %v", err)
	}
	brief, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if _, err := ask(brief, server, "", "SELECT pg_sleep(60)::text"); SQLState(err) != "57014" || !server.Connected() {
		t.Errorf("a slow query gave %v; connected: %v", err, server.Connected())
	}
	if _, err := ask(ctx, server, "", "SELECT ''"); err != nil {
		t.Fatal(err)
	}
	results, err := server.conn.Conn.(serverConn).conn.Exec(ctx, "SELECT name FROM pg_settings WHERE source = 'session'").ReadAll()
	if err != nil || len(results[0].Rows) > 0 || server.conn.Conn.(serverConn).conn.TxStatus() != 'I' {
		t.Errorf("left set: %s, %v", results[0].Rows, err)
	}
}

func TestQuotingAgreesWithTheServer(t *testing.T) {
	pg := testenv.StartPostgres(t)
	server, ctx := open(t, Credentials{DSN: pg.DSN("postgres")})
	keywords, err := ask(ctx, server, "", "SELECT string_agg(word, ' ') FROM pg_get_keywords() WHERE catcode <> 'U'")
	if err != nil || keywords == "" {
		t.Fatal(err)
	}
	for keyword := range strings.FieldsSeq(keywords) {
		if sqltext.QuoteName(keyword) == keyword {
			t.Errorf("%s is not quoted", keyword)
		}
	}
	for _, text := range []string{"plain", "Größe", `a"b'c`, `back\slash`, "line\nbreak\\\u202e"} {
		sql := fmt.Sprintf("SELECT %s || key FROM (SELECT 1 AS %s) t, json_object_keys(to_json(t)) key", sqltext.QuoteLiteral(text), sqltext.QuoteName(text))
		if got, err := ask(ctx, server, "", sql); err != nil || got != text+text {
			t.Errorf("%s gave %q, %v", sql, got, err)
		}
	}
}
