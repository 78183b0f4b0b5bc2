package rowgen

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A word in braces is a name or a value that can be changed.
var (
	inBraces = regexp.MustCompile(`\{[a-z]{2,}\}`)
	polls    = [][2]string{
		{`CREATE TABLE q ({key} bigserial PRIMARY KEY, {status} text NOT NULL DEFAULT '{pending}', {lane} text NOT NULL, {due} timestamptz NOT NULL);
			CREATE INDEX ON q ({lane}, {due}) WHERE {status} <> '{done}'`, "{status} <> '{done}' AND {lane} = '{mail}' AND {due} <= now() ORDER BY {key}"},
		{`CREATE TYPE stage AS ENUM ('{pending}', '{done}', '{failed}'); CREATE TABLE q ({status} stage NOT NULL, {tries} int NOT NULL, {deleted} timestamptz)`,
			"{status} = $1 AND {tries} < $2 AND {deleted} IS NULL"},
		{`CREATE TABLE q ({status} text NOT NULL CHECK ({status} IN ('{done}', '{pending}', '{failed}')), {enabled} bool NOT NULL, {sent} timestamptz)`,
			"{status} = '{pending}' AND {enabled} AND {sent} IS NULL"},
		{`CREATE TABLE q ({lane} text NOT NULL, {locked} timestamptz, {due} bigint NOT NULL)`,
			"{lane} = $1 AND ({locked} IS NULL OR {locked} < now() - interval '1 hour') AND {due} <= $2 ORDER BY {due}"},
		{`CREATE TABLE q ({key} bigint PRIMARY KEY, {status} int NOT NULL DEFAULT 0)`, "{key} > $1 AND {status} = 0"},
	}
	// A time that a lease is compared with moves on between two plans.
	clockReading = regexp.MustCompile(`'\d{4}-\d\d-\d\d [^']*'`)
)

// plansOf writes the SQL of every batch in every interpretation, with the words put back in braces.
func (d *database) plansOf(t *testing.T, poll [2]string, words []string) string {
	seen := []string{}
	fill := func(sql string) string {
		return inBraces.ReplaceAllStringFunc(sql, func(name string) string {
			seen = appendNew(seen, name)
			return words[slices.Index(seen, name)]
		})
	}
	options := d.load(t, fill(poll[0]), "SELECT FROM q WHERE "+fill(poll[1]), Options{})
	text := fmt.Sprintln(options.Calls[0].Values)
	for states := 1; options.Reading < states; options.Reading++ {
		plan := d.plan(t, options)
		states, text = len(plan.Readings), text+fmt.Sprintln(len(plan.Readings), plan.UnorderedDue)
		for _, b := range filter(append(plan.Backlogs, plan.History), func(b *Batch) bool { return b != nil }) {
			text += fmt.Sprintln(b.Kind, b.Column, b.Impossible, b.Inserts(1, 2)[0].SQL)
		}
	}
	return regexp.MustCompile(`\w+`).ReplaceAllStringFunc(clockReading.ReplaceAllString(text, "a time"), func(word string) string {
		if at := slices.Index(words[:len(seen)], word); at >= 0 {
			return seen[at]
		}
		return word
	})
}

func TestRenamingChangesNoPlan(t *testing.T) {
	t.Parallel()
	d := startDatabase(t)
	misleading := strings.Fields("done pending published failed active deleted_at enabled paused status queue gesendet wartend erledigt stand")
	word := rapid.OneOf(rapid.SampledFrom(misleading), rapid.StringMatching(`zq[a-z]{1,8}`))
	for n, poll := range polls {
		want := d.plansOf(t, poll, strings.Fields("zqa zqb zqc zqd zqe zqf zqg zqh"))
		// A plan takes a hundred queries, so there are fewer examples than rapid.Check would draw.
		for seed := range 6 {
			words := rapid.SliceOfNDistinct(word, 8, 8, rapid.ID).Example(100*n + seed)
			if got := d.plansOf(t, poll, words); got != want {
				t.Fatalf("with %v:\n%s\nwant:\n%s", words, got, want)
			}
		}
	}
}

func TestRowsFollowADeclaration(t *testing.T) {
	t.Parallel()
	d := startDatabase(t)
	const setup = "CREATE TABLE q (stand text NOT NULL, fach text NOT NULL, ende timestamptz, frist timestamptz NOT NULL)"
	const poll = "SELECT FROM q WHERE fach = 'post' AND stand = 'neu' AND frist <= now()"
	for _, c := range []struct {
		finished string
		backlogs []queue.Backlog
		want     []Kind
	}{
		{"stand = 'fertig' AND ende IS NOT NULL", nil, []Kind{Future, OtherLane, Due}},
		{"stand IN ('fertig', 'verworfen')", []queue.Backlog{queue.OtherLaneBacklog}, []Kind{OtherLane, Due}},
		{queue.Deleted, []queue.Backlog{queue.FutureBacklog}, []Kind{Future, Due}},
		{queue.Deleted, nil, []Kind{Future, OtherLane, OtherLane, Due}},
	} {
		declaration := queue.Declaration{Table: sqltext.Name{Name: "q"}, Finished: queue.Expression{SQL: c.finished}, Backlogs: c.backlogs}
		plan := d.plan(t, d.load(t, setup, poll, Options{Declarations: []queue.Declaration{declaration}}))
		var kinds []Kind
		for _, b := range plan.Backlogs {
			kinds = append(kinds, b.Kind)
		}
		if !slices.Equal(kinds, c.want) || len(plan.Readings) > 1 || (plan.History == nil) != (c.finished == queue.Deleted) {
			t.Fatalf("%+v: backlogs %v, %d states, history %v", c, kinds, len(plan.Readings), plan.History)
		}
		if plan.History != nil {
			d.insert(t, plan.History.Inserts(1, finishedRows))
			if finished := d.count(t, "SELECT FROM q WHERE fach = 'post' AND "+c.finished); finished != finishedRows {
				t.Errorf("%d rows have %s: %s", finished, c.finished, plan.History.Assumed)
			}
		}
	}
}

// declare has no entry if both conditions are empty.
func declare(waiting, finished string) (options Options) {
	if waiting+finished != "" {
		options.Declarations = []queue.Declaration{{Table: sqltext.Name{Name: "q"},
			Waiting: queue.Expression{SQL: waiting, At: "line 2"}, Finished: queue.Expression{SQL: finished, At: "line 3"}}}
	}
	return options
}

func TestFinishedRowsAreNotMadeToSuitTheIndex(t *testing.T) {
	t.Parallel()
	d := startDatabase(t)
	const (
		times   = "CREATE TABLE q (gesendet timestamptz, geloescht timestamptz); CREATE INDEX ON q ((1)) WHERE geloescht IS NULL"
		both    = "gesendet IS NULL AND geloescht IS NULL"
		stand   = "CREATE TABLE q (id bigserial, stand int NOT NULL); CREATE INDEX ON q (id) WHERE stand <> 9;"
		laravel = `CREATE TABLE q (id bigserial, queue text, payload text, attempts int2, reserved_at int, available_at int, created_at int, status text DEFAULT 'pending');`
		own     = "status = 'pending' AND queue = 'default'"
		delayed = `CREATE TABLE delayed_jobs (id bigserial, priority int, attempts int, handler text, last_error text, queue text,
			run_at timestamp, locked_at timestamp, locked_by text, failed_at timestamp);`
		reserve = "run_at <= now() AND (locked_at IS NULL OR locked_at < now() - interval '4 hours') AND failed_at IS NULL"
	)
	// In the first interpretation, so many finished rows meet the condition in has. Without one, there is no history.
	for _, c := range []struct {
		setup, poll, waiting, finished, has string
		rows, states                        int
		basis                               string
	}{
		{times, both, both, "", "geloescht IS NULL", finishedRows, 2, "queues file"},
		{times, both, both, "gesendet IS NOT NULL", "geloescht IS NULL", finishedRows, 1, "queues file"},
		{stand, "stand = 0", "", "stand IN (9, 2)", "stand = 2", finishedRows / 2, 1, "queues file"},
		{stand, "stand = 0", "", "stand > 5", "stand > 5 AND stand <> 9", finishedRows, 1, "queues file"},
		{stand + "INSERT INTO q (stand) SELECT 2 FROM generate_series(1, 1000)", "stand = 0", "", "", "stand = 2", finishedRows, 1, "catalogs"},
		{stand + "INSERT INTO q (stand) VALUES (2)", "stand = 0", "", "", "stand = 9", finishedRows, 1, "catalogs"},
		{laravel, own, "", "", "status <> 'pending' AND queue = 'default'", finishedRows, 1, "catalogs"},
		{laravel, own, "status = 'pending'", "", "status <> 'pending' AND queue = 'default'", finishedRows, 1, "queues file"},
		{laravel, own, "", queue.Deleted, "", 0, 0, "queues file"},
		{laravel, "reserved_at IS NULL AND queue = 'default'", "", "", "", 0, 0, "laravel's"},
		{delayed, reserve, "", "", "", 0, 0, "delayed_job's"},
		{delayed + "INSERT INTO delayed_jobs (failed_at) SELECT now() FROM generate_series(1, 1200); ANALYZE delayed_jobs", reserve, "", "", "failed_at IS NOT NULL", finishedRows, 1, "catalogs"},
	} {
		table := strings.Fields(c.setup)[2]
		plan := d.plan(t, d.load(t, c.setup, "SELECT FROM "+table+" WHERE "+c.poll, declare(c.waiting, c.finished)))
		if len(filter(plan.Readings, func(r Reading) bool { return !r.Deleted })) != c.states || (plan.History == nil) != (c.has == "") || !strings.Contains(plan.Assumed[0], c.basis) {
			t.Errorf("%+v: %d states, history %v, %s", c, len(plan.Readings), plan.History, plan.Assumed[0])
		} else if c.has != "" {
			d.exec(t, "TRUNCATE "+table)
			d.insert(t, plan.History.Inserts(1, finishedRows))
			if rows := d.count(t, "SELECT FROM "+table+" WHERE "+c.has); rows != c.rows || plan.History.Impossible != "" {
				t.Errorf("%+v: %d rows: %+v", c, rows, plan.History)
			}
		}
	}
}

func TestADeclarationThatNoRowMeetsIsRefused(t *testing.T) {
	t.Parallel()
	d := startDatabase(t)
	for _, c := range [][3]string{
		{"stand = 'abc'", "", "line 2: the server does not take"},
		{"stand + 1", "", "line 2: the server does not take"},
		{"stand IS NULL", "", "line 2: no row was found"},
		{"", "stand = 'x'", "line 3: the server does not take"},
		{"stand = 0", "stand = 0", "line 3: no row was found that meets stand = 0 and is not waiting"},
	} {
		_, err := New(d, d.load(t, "CREATE TABLE q (stand int NOT NULL)", "SELECT FROM q WHERE stand = 0", declare(c[0], c[1])))
		if err == nil || !strings.HasPrefix(err.Error(), c[2]) {
			t.Errorf("%q: %v", c, err)
		}
	}
	if plan := d.plan(t, d.load(t, "CREATE TABLE q (stand int NOT NULL)", "SELECT FROM q WHERE stand = 0", declare("", "stand = 0"))); plan.History.Impossible == "" {
		t.Error("rows that the poll returns were taken for finished:", plan.History.Assumed)
	}
}
