package postgres

import (
	"strings"
	"testing"
)

func TestOtherDriversURLsMeanTheSame(t *testing.T) {
	for dsn, want := range map[string]string{
		"jdbc:postgresql://h:1,g:2/d?user=u&password=a+b&targetServerType=master&prepareThreshold=0": "h:1,g:2/d?user=u&password=a%20b&target_session_attrs=primary",
		"jdbc:postgresql://h/d?currentSchema=a,b&connectTimeout=3":                                   "h/d?search_path=a,b&connect_timeout=3",
		"jdbc:otel:postgresql://h/d?ssl=true":                                                        "h/d?sslmode=verify-full",
		"jdbc:postgresql://h/d?ssl":                                                                  "h/d?sslmode=verify-full",
		"jdbc:postgresql://h/d?sslmode=require&ssl=true":                                             "h/d?sslmode=require",
		"jdbc:postgresql://h/d?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory":          "h/d?sslmode=require",
		"postgresql+asyncpg://u:p+?@h/d?ssl=verify-ca":                                               "u:p+?@h/d?sslmode=verify-ca",
		"postgres://u@h/d?schema=My%20App&connection_limit=5&pool_timeout=0":                         "u@h/d?search_path=%22My%20App%22&pool_timeout=0",
		"postgres://u@h/d?schema=public":                                                             "u@h/d",
		"postgres://u@h/d?schema=app&pgbouncer=true":                                                 "u@h/d?pgbouncer=true",
		"postgres://u@h/d?sslaccept=strict&sslmode=require":                                          "u@h/d?sslmode=require&sslmode=verify-full",
		"jdbc:postgresql://h/d?options=-c%20search_path=a&sendBufferSize=1":                          "h/d?options=-c%20search_path%3Da",
		"postgres://h/d?password=a+b?":                                                               "h/d?password=a+b?",
	} {
		credentials := Credentials{DSN: dsn}
		public, _, err := credentials.PublicDSN()
		if got := credentials.libpqDSN(); got != "postgresql://"+want || err != nil || strings.Contains(public, "verify") != strings.Contains(want, "verify") {
			t.Errorf("%s: got %s, and in commands %s: %v", dsn, got, public, err)
		}
	}
}

func TestAMistakenFormIsNamed(t *testing.T) {
	for dsn, want := range map[string]string{
		"Host=h;Port=5432;Username=u;Password=canary;Database=d":   ".NET",
		"User ID=u;Password=canary;Server=h":                       ".NET",
		"host=h;database=d;password=canary":                        ".NET",
		"DATABASE_URL=postgres://u:canary@h/d":                     "variable's name",
		`export DATABASE_URL="postgres://u:canary@h/d?schema=app"`: "variable's name",
		"spring.datasource.url=jdbc:postgresql://h/d":              "variable's name",
		`"postgres://u:canary@h/d"`:                                "in quotes",
		"mysql://u:canary@h/d":                                     "must start with",
		"jdbc:postgresql://h/d?socketFactory=x":                    `unknown setting "socketFactory"`,
	} {
		if err := (Credentials{DSN: dsn}).Validate(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s: %v", dsn, err)
		}
	}
}

func FuzzInLibpqForm(f *testing.F) {
	f.Add("jdbc:postgresql://h/d?ssl=true&currentSchema=a+b")
	f.Add("postgres://u:p?@h/d?schema=x&sslaccept=strict")
	f.Fuzz(func(t *testing.T, dsn string) {
		if once := inLibpqForm(dsn); inLibpqForm(once) != once {
			t.Errorf("%q became %q, and then %q", dsn, once, inLibpqForm(once))
		}
	})
}

func TestOnlyAPasswordInTheDSNItselfCounts(t *testing.T) {
	t.Setenv("PGPASSWORD", "p")
	for dsn, want := range map[string]bool{
		"postgres://u:p@h/d": true, "jdbc:postgresql://h/d?password=p": true, "host=h password=p": true,
		"postgres://u@h:1/d": false, "postgres://h:1/d?user=a@b": false, "host=h": false, "": false,
	} {
		if got := (Credentials{DSN: dsn}).DSNHasPassword(); got != want {
			t.Errorf("%q: %v", dsn, got)
		}
	}
}
