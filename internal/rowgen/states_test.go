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

// plansOf writes the SQL of every batch in every reading, with the words put back in braces.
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
	for states := 1; options.State < states; options.State++ {
		plan := d.plan(t, options)
		states, text = plan.PossibleStates, text+fmt.Sprintln(plan.PossibleStates, plan.UnorderedDue)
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
		{"stand = 'fertig' AND ende IS NOT NULL", nil, []Kind{Future, OtherQueue, Due}},
		{"stand IN ('fertig', 'verworfen')", []queue.Backlog{queue.OtherLaneBacklog}, []Kind{OtherQueue, Due}},
		{queue.Deleted, []queue.Backlog{queue.FutureBacklog}, []Kind{Future, Due}},
		{queue.Deleted, nil, []Kind{Future, OtherQueue, OtherQueue, Due}},
	} {
		declaration := queue.Declaration{Table: sqltext.Name{Name: "q"}, Finished: queue.Expression{SQL: c.finished}, Backlogs: c.backlogs}
		plan := d.plan(t, d.load(t, setup, poll, Options{Declarations: []queue.Declaration{declaration}}))
		var kinds []Kind
		for _, b := range plan.Backlogs {
			kinds = append(kinds, b.Kind)
		}
		if !slices.Equal(kinds, c.want) || plan.PossibleStates > 1 || (plan.History == nil) != (c.finished == queue.Deleted) {
			t.Fatalf("%+v: backlogs %v, %d states, history %v", c, kinds, plan.PossibleStates, plan.History)
		}
		if plan.History != nil {
			d.insert(t, plan.History.Inserts(1, finishedRows))
			if finished := d.count(t, "SELECT FROM q WHERE fach = 'post' AND "+c.finished); finished != finishedRows {
				t.Errorf("%d rows have %s: %s", finished, c.finished, plan.History.Assumed)
			}
		}
	}
}
