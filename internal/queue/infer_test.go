package queue

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// An inference is a statement on the table q, and its interpretations. A word in braces is a name or a value that can be changed.
type inference struct {
	// poll is a statement, or what follows WHERE. index is the predicate of a partial index.
	poll, index, check string
	// measured gives the table rows and statistics.
	measured bool
	want     string
}

var inferences = []inference{
	{poll: "{stand} = 0 AND {due} <= now() AND {tenant} = $1", want: "catalog: State! Due Selector"},
	{poll: "{sent} IS NULL AND {lane} = $1", want: "poll: State! Selector"},
	{poll: "{status} = $1 AND {due} <= $2", want: "poll: State Due"},
	{poll: "{due} <= now()", want: "poll: Due"},
	{poll: "{token} = '00000000-0000-4000-8000-000000000001' AND {id} = 7", want: "poll: Selector Selector"},

	// An index cannot rule out an interpretation by itself, but it can with a default.
	{poll: "{sent} IS NULL AND {deleted} IS NULL", index: "{deleted} IS NULL", want: "poll: State! Flag! | catalog: Flag! State!"},
	{poll: "{lane} = '{mail}' AND {sent} IS NULL", want: "poll: Selector State! | poll: State Flag!"},
	{poll: "{status} = '{pending}' AND {deleted} IS NULL", want: "catalog: State! Flag! | poll: Flag! State!"},
	{poll: "{status} = '{pending}' AND {deleted} IS NULL", index: "{status} = '{pending}'", want: "catalog: State! Flag!"},
	{poll: "{status} = '{pending}' AND {deleted} IS NULL", check: "{status} IN ('{pending}', '{done}')", want: "catalog: State! Flag!"},
	{poll: "{status} <> '{done}' AND {lane} = '{mail}'", index: "{status} <> '{done}'", want: "catalog: State! Selector"},
	{poll: "{phase} < '{done}' AND {enabled}", want: "catalog: State! Flag!"},
	{poll: "{phase} <> '{done}' AND {enabled}", want: "catalog: State! Flag!"},
	{poll: "{sent} IS NULL AND {deleted} IS NULL", measured: true, want: "catalog: State! Flag!"},
	{poll: "{lane} = '{mail}' AND {tenant} = 7", measured: true, want: "poll: State Selector"},
	{poll: "UPDATE q SET {sent} = now() WHERE {deleted} IS NULL AND {sent} IS NULL", want: "poll: Flag! State!"},
	{poll: "UPDATE q SET {tries} = {tries} + 1 WHERE {tries} < 5 AND {sent} IS NULL", want: "poll: Flag! State!"},
	{poll: "{status} = '{pending}' OR ({status} = '{failed}' AND {due} <= now())", want: "catalog: State! State! Due"},
	{poll: "{sent} IS NULL OR {enabled}", want: "poll: State! State!"},

	{poll: "{sent} IS NULL OR {sent} <= now()", want: "poll: Flag! Due"},
	{poll: "{lane} = $1 AND ({sent} IS NULL OR {sent} < now() - $2)", want: "poll: Selector Flag! Lease"},
	{poll: "UPDATE q SET {sent} = $1 WHERE {sent} IS NULL OR {sent} < $2", want: "poll: Flag! Lease"},
	{poll: "{millis} <= extract(epoch FROM now()) * 1000", want: "poll: Due"},
	{poll: "{millis} <= 1800000000000", want: "poll: Due"},
	{poll: "{millis} <= $1 ORDER BY {millis}", want: "poll: Due"},
	{poll: "{millis} = 0 OR {millis} < extract(epoch FROM now()) - $1", want: "poll: Flag! Lease"},
	{poll: "{tries} < $1 ORDER BY {tries}", want: "poll: State"},
	{poll: "{id} > $1 AND {lane} = $2", want: "poll: Cursor Selector"},
	{poll: "{millis} > 1800000000000", want: "poll: Cursor"},
	{poll: "{due} > $1", want: "poll: Cursor"},
	{poll: "{tries} >= 0 AND {sent} IS NULL", want: "poll: Flag! State!"},
}

var inBraces = regexp.MustCompile(`\{\w+\}`)

func asWritten(word string) string { return word }

func (c inference) read(t rapid.TB, rename func(string) string) (*query.Scan, *stats.Catalog) {
	fill := func(sql string) string {
		return inBraces.ReplaceAllStringFunc(sql, func(word string) string { return rename(strings.Trim(word, "{}")) })
	}
	table := &stats.Relation{OID: 1, Name: sqltext.Name{Schema: "public", Name: "q"}, Kind: "r"}
	for _, definition := range []string{"id int8 N", "tenant int8 N", "stand int4 N 0", "tries int4 N 0", "millis int8 N 0", "status text S '{pending}'", "lane text S",
		"token uuid U", "phase phase E", "enabled bool B true", "due timestamptz D", "sent timestamptz D", "deleted timestamptz D"} {
		fields := append(strings.Fields(definition), "")
		table.Columns = append(table.Columns, &stats.Column{Name: rename(fields[0]), Type: fields[1], BaseType: fields[1], Category: fields[2], Default: fill(fields[3])})
	}
	column := func(name string) *stats.Column { return table.Column(rename(name)) }
	column("id").Identity, column("phase").Labels = true, []string{rename("pending"), rename("done")}
	if c.index != "" {
		table.Indexes = []*stats.IndexDefinition{{Valid: true, SQL: fill("CREATE INDEX i ON q ({due}) WHERE " + c.index)}}
	}
	if c.check != "" {
		table.Checks = []string{fill(c.check)}
	}
	if c.measured {
		table.LiveRows = 1e6
		column("sent").Stats, column("deleted").Stats, column("tenant").Stats = &stats.ColumnStats{NullShare: 0.01}, &stats.ColumnStats{NullShare: 0.99}, &stats.ColumnStats{Distinct: 500}
	}
	catalog := &stats.Catalog{SearchPath: []string{"public"}, Relations: []*stats.Relation{table}}
	if !strings.HasPrefix(c.poll, "UPDATE") {
		c.poll = "SELECT FROM q WHERE " + c.poll
	}
	statement, err := query.Read(query.Source{SQL: fill(c.poll)}, catalog)
	if err != nil {
		t.Fatalf("%s: %v", fill(c.poll), err)
	}
	return statement.Scans()[0], catalog
}

// describeInterpretations writes each interpretation's basis and its predicates' roles, with ! after those that are fixed.
func describeInterpretations(scan *query.Scan, queues []Queue) string {
	var interpretations []string
	for _, q := range queues {
		text := string(q.Basis) + ":"
		for _, p := range scan.Where.Predicates() {
			text += " " + strings.Fields("Other State Flag Due Lease Cursor Selector")[q.Role(p)] + map[bool]string{true: "!"}[IsFixed(queues, p)]
		}
		interpretations = append(interpretations, text)
	}
	return strings.Join(interpretations, " | ")
}

func (c inference) interpretations(t rapid.TB, rename func(string) string) string {
	scan, catalog := c.read(t, rename)
	queues, err := Of(scan, catalog, nil)
	if err != nil {
		t.Fatal(err)
	}
	return describeInterpretations(scan, queues)
}

func TestInterpretationsFollowFromStructure(t *testing.T) {
	for _, c := range inferences {
		if got := c.interpretations(t, asWritten); got != c.want {
			t.Errorf("%+v\n got %s", c, got)
		}
	}
}

func TestRenamingChangesNoInterpretation(t *testing.T) {
	misleading := strings.Fields("done pending published deleted_at enabled status queue epoch interval_at gesendet wartend erledigt état 状態")
	word := rapid.OneOf(rapid.SampledFrom(misleading), rapid.StringMatching(`zq[a-z]{1,8}`))
	rapid.Check(t, func(t *rapid.T) {
		c := rapid.SampledFrom(inferences).Draw(t, "inference")
		words, seen := rapid.SliceOfNDistinct(word, 20, 20, rapid.ID).Draw(t, "words"), []string{}
		got := c.interpretations(t, func(name string) string {
			if !slices.Contains(seen, name) {
				seen = append(seen, name)
			}
			return words[slices.Index(seen, name)]
		})
		if got != c.want {
			t.Errorf("%v as %v: got %s", seen, words, got)
		}
	})
}

func TestWhatIsKnownOverridesInference(t *testing.T) {
	for _, c := range []struct {
		poll, waiting, finished, due, lane string
		notQueue                           bool
		want                               string
	}{
		{poll: "lane = 'new' AND sent IS NULL", waiting: "lane <> 'old'", want: "declared: State! Flag!, waiting lane <> 'old'"},
		{poll: "sent IS NULL AND deleted IS NULL", finished: "sent IS NOT NULL", want: "poll: State! Flag!, waiting sent IS NULL"},
		{poll: "tenant = 17", waiting: "tenant = 0", want: "declared: State, waiting tenant = 0"},
		{poll: "enabled", waiting: "sent IS NULL", want: "declared: State!, waiting sent IS NULL"},
		{poll: "sent IS NULL AND tries <= $1", due: "tries", want: "poll: State! Due, waiting sent IS NULL"},
		{poll: "status = 'pending' AND sent IS NULL", lane: "status", want: "poll: Selector State!, waiting sent IS NULL"},
		{poll: "sent IS NULL", notQueue: true, want: "declared: Flag!, waiting "},
	} {
		scan, catalog := inference{poll: c.poll}.read(t, asWritten)
		known := Queue{Basis: Declared, NotQueue: c.notQueue, Waiting: query.ReadCheck(c.waiting, scan.Table, catalog)}
		if c.finished != "" {
			known.Finished = new(query.ReadCheck(c.finished, scan.Table, catalog))
		}
		if c.due != "" {
			known.Due = new(query.ColumnKey(scan.Table.Column(c.due)))
		}
		if c.lane != "" {
			known.Lanes = []query.Key{query.ColumnKey(scan.Table.Column(c.lane))}
		}
		queues := Best(infer(scan, catalog, &known))
		if got := describeInterpretations(scan, queues) + ", waiting " + queues[0].Waiting.SQL(); got != c.want {
			t.Errorf("%+v\n got %s", c, got)
		}
	}
}

func TestValuesComeFromTheCatalogsAndNotFromThePoll(t *testing.T) {
	scan, catalog := inference{poll: "status = 'secret'", index: "status <> 'sent'", check: "status IN ('held', 'sent', 'pending')"}.read(t, asWritten)
	if got := fmt.Sprint(infer(scan, catalog, nil)[0].Values(scan.Table.Column("status"))); got != "[pending held] [sent]" {
		t.Error(got)
	}
}
