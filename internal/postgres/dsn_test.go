package postgres

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// shown is everything of a DSN that an error, ours or the server's, can print.
func shown(dsn string) string {
	config, err := Credentials{DSN: dsn}.config()
	if err != nil {
		return err.Error()
	}
	text := config.Host + " " + config.User + " " + config.Database
	for _, fallback := range config.Fallbacks {
		text += " " + fallback.Host
	}
	for key, value := range config.RuntimeParams {
		text += " " + key + "=" + value
	}
	return text
}

func TestNoPartOfAnUnescapedPasswordIsShown(t *testing.T) {
	forms := []string{
		"postgres://u:¤@127.0.0.1:5432/db", "postgresql://u:¤@127.0.0.1/db?sslmode=disable", "postgres://u@127.0.0.1/db?password=¤",
		"host=127.0.0.1 password=¤ user=u", "host=127.0.0.1 password='¤'", "user= password=¤", "mysql://u:¤@h/db?a=b", "u:¤@tcp(h)/db",
		"jdbc:postgresql://h/db?user=u&password=¤", "Host=h;Password=¤", "host=h;password=¤", "host=h sslmode= password=¤",
		"host=h user=u;Password=¤", "host=h dbname=d;PWD=¤", "postgres://h/d;user=u;Password=¤", "postgres://u%3A¤@h/d", "host=h user=u:¤", "host=h PWD=¤",
		"postgresql+psycopg2://u:¤@h/db?ssl=require", "postgres://u:¤@h/db?schema=app&connection_limit=5", "DATABASE_URL=postgres://u:¤@h/db",
		"jdbc:postgresql://h/db?password=¤&ssl=true&currentSchema=app", `"postgres://u:¤@h/db"`,
	}
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOfN(rapid.SampledFrom([]string{"canary", "canary", "12", "@", ":", "/", "?", "#", "%", "&", "=", " ", "'", `\`, ",", "["}), 1, 6)
		dsn := strings.Replace(rapid.SampledFrom(forms).Draw(t, "form"), "¤", strings.Join(parts.Draw(t, "password"), ""), 1)
		if text := shown(dsn); strings.Contains(text, "canary") {
			t.Fatalf("%s shows %s", dsn, text)
		}
	})
}

func TestOrdinaryDSNsAreAccepted(t *testing.T) {
	for dsn, want := range map[string]string{
		"postgres://u%40srv:p%40%2F@127.0.0.1/d%40b":                     "127.0.0.1 u@srv d@b",
		"postgresql://127.0.0.1/db?user=u@srv&password=a@b&keepalives=1": "127.0.0.1 u@srv db",
		"\ufeffhost=/run/pg user=u dbname=db password='a b@c' \r\n":      "/run/pg u db",
		"postgres://u@/db?host=/cloudsql/p:r:i&options=-c%20jit%3Doff":   "/cloudsql/p:r:i u db",
	} {
		if got := shown(dsn); !strings.HasPrefix(got, want+" ") || strings.Contains(got, "keepalives") {
			t.Errorf("%s: got %q, want %q", dsn, got, want)
		}
	}
}

func TestPasswordFileAsPeopleSaveIt(t *testing.T) {
	for content, want := range map[string]string{
		"p w": "p w", "p w\n": "p w", "\ufeffp w\r\n": "p w", "p w \t\n\n": "p w", "\n": "", "one\ntwo\n": "", "\xff\xfep\x00w\x00": "",
	} {
		if got, err := readPassword(writeFile(t, t.TempDir(), "password", content)); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", content, got, err, want)
		}
	}
}

func TestADSNInPlaceOfAPasswordFileIsNotQuoted(t *testing.T) {
	for _, dsn := range []string{"/etc/postgres:/app:hunter2@db/shop", "host=db password=hunter2"} {
		err := Credentials{DSN: "host=127.0.0.1", PasswordFile: dsn}.Validate()
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "no such file") {
			t.Errorf("%s: %v", dsn, err)
		}
	}
}
