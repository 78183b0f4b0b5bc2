package postgres

import (
	"net/url"
	"strings"
	"testing"
)

func TestPublicDSN(t *testing.T) {
	for dsn, want := range map[string]string{
		"postgres://mon:canary@db:6432/app?sslmode=require":                        "host=db port=6432 user=mon dbname=app sslmode=require",
		"postgresql://mon@db/app?password=canary&sslpassword=canary":               "host=db port=5432 user=mon dbname=app",
		"postgres://mon:canary@a:1,b:2/my%20db?target_session_attrs=read-write":    "host=a,b port=1,2 user=mon dbname='my db' target_session_attrs=read-write",
		`host=/run/db user=o\'neil password='canary \' sslmode=canary' dbname=app`: `host=/run/db port=5432 user='o\'neil' dbname=app`,
		"\ufeffhost=db user=mon password = canary options='-c jit=off'\r\n":        "host=db port=5432 user=mon options='-c jit=off'",
	} {
		got, lacksPassword, err := Credentials{DSN: dsn}.PublicDSN()
		if got != want || !lacksPassword || err != nil {
			t.Errorf("%q gives %q, %t, %v; want %q", dsn, got, lacksPassword, err, want)
		}
		if again, lacksPassword, err := (Credentials{DSN: got}).PublicDSN(); again != want || lacksPassword || err != nil {
			t.Errorf("%q is read back as %q, %t, %v", got, again, lacksPassword, err)
		}
	}
}

func FuzzPublicDSNHoldsNoPassword(f *testing.F) {
	for _, seed := range []string{"", "' sslmode=", `\`, " options=", "@/?sslkey=", "\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, start string) {
		password := start + "canary"
		for _, dsn := range []string{
			"host=db password='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(password) + "' user=mon",
			(&url.URL{Scheme: "postgres", Host: "db", User: url.UserPassword("mon", password)}).String(),
			"postgres://db?password=" + url.QueryEscape(password),
		} {
			if public, _, _ := (Credentials{DSN: dsn}).PublicDSN(); strings.Contains(public, "canary") {
				t.Errorf("%q gives %q", dsn, public)
			}
		}
	})
}
