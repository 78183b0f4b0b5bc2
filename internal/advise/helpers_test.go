package advise_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	liveRows, tablePages = 100_000, 2000

	// poll asks for the rows of app.jobs that have the default status.
	poll = "SELECT id FROM jobs WHERE status = 'pending'"
)

// A fixture is a statement that reads app.jobs sequentially and returns nothing, until it is told otherwise.
type fixture struct {
	advise.Evidence
	Catalog *stats.Catalog
	t       *testing.T
	source  query.Source
	jobs    *stats.Relation
	oid     stats.OID
}

func given(t *testing.T, sql string) *fixture {
	f := &fixture{t: t, source: query.Source{SQL: sql}, Catalog: &stats.Catalog{SearchPath: []string{"app"}}, Evidence: advise.Evidence{
		Accesses: map[stats.OID]stats.Access{}, Pages: tablePages,
		Client: fix.Client{Role: "worker", Database: "shop"}, Now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
	}}
	column := func(name, baseType, category string, maxBytes int) *stats.Column {
		return &stats.Column{Name: name, Type: baseType, BaseType: baseType, Category: category, MaxBytes: maxBytes}
	}
	number := func(name string) *stats.Column { return column(name, "int4", stats.CategoryNumber, 4) }
	text := func(name string) *stats.Column { return column(name, "text", stats.CategoryString, 0) }
	f.table("owners", []*stats.Column{number("id"), text("name")})
	f.jobs = f.table("jobs", []*stats.Column{
		number("id"), number("owner_id"), number("priority"), text("status"), text("queue"), text("worker"), text("consent_token"),
		column("done", "bool", stats.CategoryBoolean, 1), column("phase", "phase", stats.CategoryEnum, 4), column("due", "timestamptz", stats.CategoryTime, 8),
	})
	f.jobs.Column("status").Default, f.jobs.Column("phase").Labels = "'pending'::text", []string{"new", "retry", "sent"}
	f.index("jobs_pkey", "(id)", primary)
	f.Accesses[f.jobs.OID] = stats.Access{Scans: 1, Pages: tablePages, Tuples: liveRows}
	for name, volatility := range map[string]string{"now": "s", "clock_timestamp": "v", "lower": "i"} {
		f.Catalog.Functions = append(f.Catalog.Functions, &stats.Function{
			Name: sqltext.Name{Schema: "pg_catalog", Name: name}, Builtin: true, Volatility: volatility, Variadic: true,
		})
	}
	f.Catalog.Functions = append(f.Catalog.Functions, &stats.Function{
		Name: sqltext.Name{Schema: "pg_catalog", Name: "count"}, Builtin: true, Volatility: "i", Variadic: true, Aggregate: true,
	})
	return f
}

func (f *fixture) table(name string, columns []*stats.Column) *stats.Relation {
	f.oid++
	r := &stats.Relation{OID: f.oid, Name: sqltext.Name{Schema: "app", Name: name}, Kind: "r", Pages: tablePages, LiveRows: liveRows, Columns: columns}
	f.Catalog.Relations = append(f.Catalog.Relations, r)
	return r
}

// partition moves the reading of app.jobs to a new partition of it.
func (f *fixture) partition(name string) *stats.Relation {
	f.jobs.Kind, f.jobs.PartitionKey, f.jobs.Pages, f.jobs.LiveRows, f.jobs.Indexes = "p", "RANGE (id)", 0, 0, nil
	child := f.table(name, f.jobs.Columns)
	child.Parent = f.jobs.OID
	delete(f.Accesses, f.jobs.OID)
	f.Accesses[child.OID] = stats.Access{Scans: 1, Pages: tablePages, Tuples: liveRows}
	f.Pages = float64(tablePages * len(f.Catalog.Children(f.jobs)))
	return child
}

func primary(i *stats.IndexDefinition) { i.Primary, i.Unique, i.Constraint = true, true, true }
func invalid(i *stats.IndexDefinition) { i.Valid = false }

func (f *fixture) index(name, definition string, changes ...func(*stats.IndexDefinition)) *fixture {
	return f.indexOn(f.jobs, name, definition, changes...)
}

func (f *fixture) indexOn(table *stats.Relation, name, definition string, changes ...func(*stats.IndexDefinition)) *fixture {
	f.oid++
	i := &stats.IndexDefinition{OID: f.oid, Name: name, SQL: "CREATE INDEX " + name + " ON " + table.SQLName() + " " + definition, Valid: true, Pages: 500, Rows: liveRows}
	for _, change := range changes {
		change(i)
	}
	table.Indexes = append(table.Indexes, i)
	return f
}

// through has the statement read app.jobs by one of its indexes.
func (f *fixture) through(index string, access stats.Access, heapPages float64) *fixture {
	at := slices.IndexFunc(f.jobs.Indexes, func(i *stats.IndexDefinition) bool { return i.Name == index })
	f.Accesses[f.jobs.Indexes[at].OID], f.Accesses[f.jobs.OID], f.Pages = access, stats.Access{Pages: heapPages}, access.Pages+heapPages
	return f
}

// walking fetches every row through an index.
func (f *fixture) walking(index string) *fixture {
	return f.through(index, stats.Access{Scans: 1, Pages: 500, Tuples: liveRows, Fetched: liveRows}, tablePages)
}

// searching reads an index end to end, and finds no row to fetch.
func (f *fixture) searching(index string, scans float64) *fixture {
	return f.through(index, stats.Access{Scans: scans, Pages: 500 * scans}, 0)
}

func (f *fixture) returning(rows float64) *fixture {
	f.Rows = rows
	return f
}

func (f *fixture) with(change func(*fixture)) *fixture {
	change(f)
	return f
}

// shares gives a column statistics.
func shares(column string, distinct float64, common map[string]float64) func(*fixture) {
	return func(f *fixture) {
		f.jobs.Column(column).Stats = &stats.ColumnStats{Distinct: distinct, MeanBytes: 8, Common: common}
	}
}

func values(texts ...string) func(*fixture) {
	return func(f *fixture) {
		for _, text := range texts {
			f.source.Values = append(f.source.Values, query.Value{Text: text})
		}
	}
}

func holder(kind stats.XminHolderKind, database stats.OID) func(*fixture) {
	return func(f *fixture) {
		f.Roles = map[stats.OID]string{10: "analyst"}
		f.Holders = []stats.XminHolder{{Kind: kind, Name: "4242", Role: 10, Database: database, Transactions: 50_000, Seconds: 3600}}
	}
}

// deadRows leaves few live rows for a sequential scan to return.
func deadRows(f *fixture) {
	f.jobs.DeadRows, f.jobs.LiveRows = liveRows, 100
	f.Accesses[f.jobs.OID] = stats.Access{Scans: 1, Pages: tablePages, Tuples: 100}
}

func oldStatistics(f *fixture) { f.jobs.ChangedSinceAnalyze = liveRows / 2 }
func normalized(f *fixture)    { f.source.Normalized = true }

// An outcome is a diagnosis, and the text of the fix that it advises.
type outcome struct {
	advise.Diagnosis
	reading *advise.Reading
	t       *testing.T
	sql     string
	script  script
}

type script struct {
	SQL, Undo, Advice, Warnings []string
	Changes                     []fix.Change
}

// write renders a candidate. An empty status is no trial.
func (o outcome) write(c fix.Candidate, status fix.Status) script {
	var proof *fix.Proof
	if status != "" {
		proof = &fix.Proof{Status: status}
	}
	f := fix.Write(c, o.Target, proof)
	return script{f.SQL(), f.Undo(), f.Advice(), slices.Concat(f.Conditions, f.Costs), f.Changes}
}

func (f *fixture) diagnose() outcome {
	f.t.Helper()
	var err error
	if f.Statement, err = query.Read(f.source, f.Catalog); err != nil {
		f.t.Fatal(err)
	}
	queues, err := queue.OfEach(f.Statement, f.Declarations)
	if err != nil {
		f.t.Fatal(err)
	}
	o := outcome{reading: advise.Read(f.Evidence), t: f.t, sql: f.source.SQL}
	if o.Diagnosis = advise.Diagnose(o.reading, queues); o.Unproved != nil {
		o.script = o.write(*o.Unproved, "")
	}
	return o
}

// gives wants a cause whose evidence has all the phrases.
func (f *fixture) gives(code advise.Code, phrases ...string) outcome {
	f.t.Helper()
	o := f.diagnose()
	at := slices.IndexFunc(o.Causes, func(c advise.Cause) bool { return c.Code == code })
	if at < 0 {
		f.t.Errorf("%s: no %s in %v", o.sql, code, o.Causes)
		return o
	}
	mentions(f.t, []string{o.Causes[at].Evidence}, phrases...)
	return o
}

func (f *fixture) leadsWith(code advise.Code) outcome {
	f.t.Helper()
	o := f.diagnose()
	if o.Causes[0].Code != code {
		f.t.Errorf("%s: %s is not the first of %v", o.sql, code, o.Causes)
	}
	return o
}

func (f *fixture) lacks(code advise.Code) {
	f.t.Helper()
	if o := f.diagnose(); slices.ContainsFunc(o.Causes, func(c advise.Cause) bool { return c.Code == code }) {
		f.t.Errorf("%s: %s in %v", o.sql, code, o.Causes)
	}
}

// runs wants exactly this SQL, which may be none.
func (o outcome) runs(sql ...string) outcome {
	o.t.Helper()
	same(o.t, o.script.SQL, sql...)
	return o
}

// builds wants one index on app.jobs, and nothing else.
func (o outcome) builds(definition string) outcome {
	o.t.Helper()
	name := map[bool]string{true: "jobs_pending", false: "jobs_poll"}[strings.Contains(definition, "WHERE")]
	return o.runs("CREATE INDEX CONCURRENTLY " + name + " ON app.jobs " + definition + ";")
}

func (o outcome) advises(phrase string) outcome {
	o.t.Helper()
	mentions(o.t, o.script.Advice, phrase)
	return o
}

func (o outcome) triesNothing() {
	o.t.Helper()
	if len(o.Candidates) > 0 {
		o.t.Errorf("%s: tries %s", o.sql, o.Target.Values.Describe(o.Candidates[0]))
	}
}

// indexes has every index that would be advised or tried.
func (o outcome) indexes() (all []fix.NewIndex) {
	for _, c := range o.Candidates {
		all = append(all, c.Indexes...)
	}
	if o.Unproved != nil {
		all = append(all, o.Unproved.Indexes...)
	}
	return all
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
}

func mentions(t *testing.T, texts []string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(texts, "\n"), phrase) {
			t.Errorf("no %q in %q", phrase, texts)
		}
	}
}

func omits(t *testing.T, texts []string, phrase string) {
	t.Helper()
	if strings.Contains(strings.Join(texts, "\n"), phrase) {
		t.Errorf("%q in %q", phrase, texts)
	}
}
