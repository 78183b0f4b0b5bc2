package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

func queues1(t testing.TB) string {
	content, err := os.ReadFile("testdata/queues1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestTheFirstQueuesFileOpensHoweverItWasSaved(t *testing.T) {
	at := func(line, sql string) queue.Expression { return queue.Expression{SQL: sql, At: "q.yaml: line " + line} }
	want := []queue.Declaration{
		{
			Table: sqltext.Name{Schema: "public", Name: "outbox"}, Database: "shop",
			Waiting: at("4: waiting", "status <> 'published'"), Finished: at("5: finished", "status = 'published'"),
			Due: at("6: due", "next_attempt_at"), Lanes: []queue.Expression{at("7: lane", "topic")},
			MaxAge: 10 * time.Minute, Backlogs: []queue.Backlog{queue.FutureBacklog, queue.OtherLaneBacklog},
		},
		{
			Table: sqltext.Name{Name: "Jobs"}, Waiting: at("11: waiting", queue.EveryRow), Finished: at("12: finished", queue.Deleted),
			Lanes: []queue.Expression{at("13: lane", "tenant"), at("13: lane", "kind")}, Backlogs: []queue.Backlog{},
		},
		{Table: sqltext.Name{Schema: "public", Name: "sessions"}, NotQueue: true},
	}
	for _, content := range []string{queues1(t), "\ufeff" + strings.ReplaceAll(queues1(t), "\n", " \t\r\n") + "\t\n"} {
		if got, err := parseQueues([]byte(content), "q.yaml"); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%q: %v\n%s", content, err, cmp.Diff(want, got))
		}
	}
	for _, content := range []string{"", "\ufeff", "# none yet\n", "[]"} {
		if got, err := parseQueues([]byte(content), "q.yaml"); err != nil || len(got) > 0 {
			t.Errorf("%q: %v, %v", content, got, err)
		}
	}
}

func TestBadQueuesFiles(t *testing.T) {
	const entry, waiting = "- table: t\n", "- table: t\n  waiting: "
	for content, want := range map[string]string{
		"table: t":                                   "line 1: the file must be a list",
		entry + "- due: at":                          "line 2: a queue needs a table",
		entry + "- table: a.b.c":                     "line 2: table must be a name",
		entry + entry:                                "line 2: a second entry for t",
		entry + "  lanes: a":                         `line 2: unknown key "lanes"`,
		entry + "  max_age: 10":                      "line 2: max_age must be a duration",
		entry + "  max_age: 0s":                      "line 2: max_age must be a duration",
		entry + "  backlogs: [soon]":                 "line 2: a backlog must be future",
		entry + "  queue: false\n  due: at":          "line 1: queue: false goes only with",
		entry + "  finished: true":                   "line 2: finished: it names no column",
		entry + "  due: now()":                       "line 2: due: it has a function",
		entry + "  lane: [a, lower(b)]":              "line 2: lane: it has a function",
		entry + "  lane: [a,a,a,a,a,a,a,a,a]":        "line 2: more than the limit of 8 lanes",
		waiting:                                      "line 2: waiting must be text",
		waiting + "a = ":                             "line 2: waiting: syntax error",
		waiting + "a = 1 OR pg_sleep(1) IS NULL":     "line 2: waiting: it has a function",
		waiting + "at < current_timestamp":           "line 2: waiting: it has a function",
		waiting + "a IN (SELECT 1)":                  "line 2: waiting: it has a subquery",
		waiting + "a = $1":                           "line 2: waiting: it has a parameter",
		waiting + "a = 'x'::app.text":                "line 2: waiting: it has a cast to app.text",
		waiting + "a::email = 'x'":                   "line 2: waiting: it has a cast to email",
		waiting + "a OPERATOR(app.=) 1":              "line 2: waiting: it has the operator app.=",
		waiting + "a === 1":                          "line 2: waiting: it has the operator ===",
		waiting + "t.f":                              "line 2: waiting: it has a qualified name",
		waiting + "(t).f":                            "line 2: waiting: it has an expression of another kind",
		waiting + "a; DELETE FROM t":                 "line 2: waiting: the text has 2 statements",
		waiting + "a UNION SELECT":                   "line 2: waiting: the text is not one expression",
		waiting + "a ORDER BY f()":                   "line 2: waiting: the text is not one expression",
		waiting + "a) OR (b":                         "line 2: waiting: syntax error",
		waiting + strings.Repeat("a OR ", 500) + "a": "line 2: waiting is longer than the limit",
		strings.Repeat(entry, maxQueues+1):           "line 1: more than the limit of 2000 queues",
		strings.Repeat("#", maxQueuesBytes+1):        "larger than the limit of 1 MiB",
	} {
		path := filepath.Join(t.TempDir(), "queues.yml")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := LoadQueues(path); err == nil || !strings.Contains(err.Error(), path+": "+want) {
			t.Errorf("%.60q: got %v, want %s", content, err, want)
		}
	}
}

func TestATargetHasItsQueuesInAListOrAFile(t *testing.T) {
	const target = "targets:\n- name: a\n  dsn: host=127.0.0.1\n  queues: "
	stored, _ := filepath.Abs("testdata/queues1.yaml")
	for queues, want := range map[string][2]int{stored: {3, 2}, "[{table: t, database: shop}]": {1, 0}} {
		targets, err := load(t, target+queues)
		if err != nil {
			t.Fatal(err)
		}
		if o := targets[0].Options; [2]int{len(o.QueuesIn("shop")), len(o.QueuesIn("other"))} != want {
			t.Errorf("%s: %v in shop, and %v in another database", queues, o.QueuesIn("shop"), o.QueuesIn("other"))
		}
	}
	// The first is there, beside the config file, but is no list.
	for queues, want := range map[string]string{"orders.password": "line 1: the file must be a list", "[{table: t, due: f(a)}]": "line 4: due: it has a function"} {
		if _, err := load(t, target+queues); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", queues, err, want)
		}
	}
}

func FuzzQueuesFile(f *testing.F) {
	f.Add([]byte(queues1(f)))
	f.Add([]byte("- &a {table: t, waiting: \"a IN (1, 2) AND b ->> 'c' = 'd'::text\"}\n- <<: *a\n  table: u"))
	f.Fuzz(func(t *testing.T, content []byte) {
		declarations, err := parseQueues(content, "q.yaml")
		for _, d := range declarations {
			if relations, _ := sqltext.References("SELECT WHERE " + d.Waiting.SQL); err == nil && (d.Table.Name == "" || len(relations) > 0) {
				t.Errorf("%+v has no table, or reads another", d)
			}
		}
	})
}
