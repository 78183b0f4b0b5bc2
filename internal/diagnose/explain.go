package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/diagnose/cause"
	"github.com/pgflatline/pgflatline/internal/diagnose/shape"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// DefaultMaxPages is the rule's own threshold for a call that returns nothing.
	DefaultMaxPages = 100
	lookUpPages     = 10
	// oldHolder is the age at which a snapshot counts as held, when there is no window to watch it over.
	oldHolder = 10 * time.Second
)

// ExplainOptions say what to run, and what is too much.
type ExplainOptions struct {
	Credentials postgres.Credentials
	SQL         string
	Params      []string
	MaxPages    float64
	Prove       bool
	Limits      Limits
}

// Explain runs one statement, and diagnoses it if it touches more than MaxPages.
func Explain(ctx context.Context, options ExplainOptions) (*Report, error) {
	if needed := shape.ParameterCount(options.SQL); needed != len(options.Params) {
		return nil, fmt.Errorf("the statement has %s, but --param was given %s",
			human.Count(float64(needed), "parameter"), human.Count(float64(len(options.Params)), "time"))
	}
	server, err := postgres.NewServer(options.Credentials)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	e := &explanation{ExplainOptions: options, subject: subject{source: sourceOf(options.SQL, options.Params, false)}}
	connect, cancel := context.WithTimeout(ctx, catalogTime)
	defer cancel()
	err = server.WithConn(connect, func(session *postgres.Session) error {
		e.session = session
		if err := e.readCatalogs(connect); err != nil {
			return err
		}
		return e.run(ctx)
	})
	return &e.report, err
}

type explanation struct {
	ExplainOptions
	subject
	session  *postgres.Session
	instance *stats.Instance
	holders  []stats.XminHolder
	// tablePages is the present size of all its tables.
	tablePages float64
	report     Report
}

func (e *explanation) readCatalogs(ctx context.Context) (err error) {
	if e.instance, err = e.session.Instance(ctx); err != nil {
		return err
	}
	if e.holders, err = e.session.XminHolders(ctx); err != nil {
		return err
	}
	if err := e.readFunctions(ctx, e.session); err != nil {
		return err
	}
	named, _ := sqltext.References(e.SQL)
	names, err := e.session.Resolve(ctx, named, e.functions)
	if err != nil {
		return err
	}
	var tables []stats.OID
	err = e.session.Sandbox(ctx, false, func(box *postgres.Sandbox) error {
		for _, meanings := range names {
			for _, meaning := range meanings {
				err := box.Run(ctx, postgres.Query{SQL: "SELECT pg_catalog.pg_table_is_visible($1)", Args: []string{fmt.Sprint(meaning.Relation)}, Each: func(r *postgres.Row) {
					if r.Bool() || len(meanings) == 1 {
						tables = append(tables, meaning.Tables...)
					}
				}})
				if err != nil {
					return err
				}
			}
		}
		const sizeSQL = `SELECT (pg_catalog.sum(pg_catalog.pg_relation_size(t)) / pg_catalog.current_setting('block_size')::int)::int8
			FROM (SELECT DISTINCT pg_catalog.unnest($1::oid[])) tables (t)`
		return box.Run(ctx, postgres.Query{SQL: sizeSQL, Args: []string{postgres.IntArray(tables)}, Each: func(r *postgres.Row) { e.tablePages = float64(r.Int()) }})
	})
	if err == nil {
		err = e.readRelations(ctx, e.session, tables)
	}
	return err
}

func (e *explanation) run(ctx context.Context) error {
	if !shape.WritesOrLocks(e.SQL) {
		// A function that writes shows itself only by being refused.
		if err := e.runInPlace(ctx); postgres.SQLState(err) != postgres.ReadOnlyTransaction {
			return err
		}
	}
	err := onCopy(ctx, e.session, e.instance, &e.subject, e.Limits, func(ctx context.Context, c *scratch) error {
		m, err := c.measure(ctx, &e.subject, e.source)
		if err != nil {
			return err
		}
		e.report.warn("It writes or locks rows, so it ran on a fresh copy, which has no dead rows and no stale statistics.")
		// A look-up costs the same on the whole table, but anything more may grow with it.
		if c.share < 1 && m.pages <= e.MaxPages && m.pages > lookUpPages && m.pages/c.share > e.MaxPages {
			return fmt.Errorf("it touches %s of a %s sample, which cannot tell about the whole: raise --prove.max-rows", human.Count(m.pages, "page"), human.Percent(c.share))
		}
		if c.share < 1 {
			e.report.warn("The copy is a sample of %s, so the real table may cost more. Raise --prove.max-rows for more.", human.Count(float64(c.rows), "row"))
		}
		if f, d := e.conclude(m, true); f != nil && e.Prove {
			if err := f.tryFixes(ctx, c, &e.subject, d, m); err != nil {
				f.note("Not proved: " + explainTimeout(err, e.Limits, "").Error())
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("a statement that writes or locks runs only on a copy, and %w", err)
	}
	return nil
}

func (e *explanation) runInPlace(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, e.Limits.Timeout)
	defer cancel()
	var m measurement
	err := e.session.Sandbox(limited, false, func(box *postgres.Sandbox) (err error) {
		m, err = runner{box: box, watched: e.oids(), warmUp: len(e.functions) > 0}.measure(limited, e.source)
		return err
	})
	if grants := e.grants(e.instance.Roles[e.instance.Role]); postgres.SQLState(err) == postgres.InsufficientPrivilege && grants != "" {
		return fmt.Errorf("%w. It takes: %s", err, grants)
	} else if err != nil {
		return fmt.Errorf("running the statement: %w", explainTimeout(err, e.Limits, ""))
	}
	if f, d := e.conclude(m, false); f != nil && e.Prove {
		f.prove(ctx, e.session, e.instance, &e.subject, d, e.Limits)
	}
	return nil
}

// conclude fills the report in, and returns its finding if there is one.
func (e *explanation) conclude(m measurement, onCopy bool) (*Finding, cause.Diagnosis) {
	e.report.Findings = []Finding{}
	e.report.Explained = &Explained{Pages: m.pages, MaxPages: e.MaxPages, Rows: m.rows, Seconds: m.seconds, OnCopy: onCopy}
	if m.pages <= e.MaxPages {
		if len(e.relations) > 0 && e.tablePages <= e.MaxPages {
			e.report.warn("Too small to tell: its tables have %s in all, so even reading them whole would pass. Load a realistic number of rows first.",
				human.Count(e.tablePages, "page"))
		}
		return nil, cause.Diagnosis{}
	}
	in := e.instance
	d := cause.Diagnose(cause.Facts{
		Sources: e.sources(), Relations: e.relations, TakenNames: e.takenNames, Accesses: m.accesses, Pages: m.pages, Rows: m.rows, OnCopy: onCopy, Now: time.Now(), Roles: in.Roles,
		Holders: slices.DeleteFunc(e.holders, func(h stats.XminHolder) bool {
			return cmp.Or(h.Database, in.Database) != in.Database || (h.Seconds > 0 && h.Seconds < oldHolder.Seconds())
		}),
	})
	f := Finding{Finding: report.Finding{
		Database: sqltext.Printable(in.Databases[in.Database].Name), User: sqltext.Printable(in.Roles[in.Role]),
		Fingerprint: sqltext.FingerprintOf(e.SQL).Label(), Query: sqltext.Redact(e.SQL, maxQueryBytes),
		RowsPerCall: &m.rows, PagesPerCall: &m.pages, Relations: e.relationsRead(m),
	}}
	f.take(d)
	e.report.Findings = append(e.report.Findings, f)
	return &e.report.Findings[0], d
}

func (e *explanation) relationsRead(m measurement) []report.Relation {
	var read []report.Relation
	add := func(table *postgres.Relation, oid stats.OID, index string) {
		if pages := m.accesses[oid].Pages; pages > 0 {
			read = append(read, report.Relation{
				Schema: sqltext.Printable(table.Name.Schema), Table: sqltext.Printable(table.Name.Name), Index: sqltext.Printable(index), PagesPerCall: pages,
			})
		}
	}
	for _, table := range e.relations {
		add(table, table.OID, "")
		for _, index := range table.Indexes {
			add(table, index.OID, index.Name)
		}
	}
	slices.SortStableFunc(read, func(a, b report.Relation) int { return cmp.Compare(b.PagesPerCall, a.PagesPerCall) })
	return read[:min(len(read), report.MaxRelations)]
}
