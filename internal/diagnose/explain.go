package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// DefaultMaxPages is the rule's own threshold for a call that returns nothing.
	DefaultMaxPages = 100
	// oldHolder is the age at which a snapshot counts as held, when there is no window to watch it over.
	oldHolder = 10 * time.Second
)

// ExplainOptions say what to run, and what is too much.
type ExplainOptions struct {
	Credentials postgres.Credentials
	SQL         string
	Params      []query.Value
	MaxPages    float64
	ProofOptions
}

type explanation struct {
	ExplainOptions
	subject
	report report.Diagnosis
	// unmeasured is why a part of the statement could not be measured, or nil.
	unmeasured error
}

// Explain measures one statement, and diagnoses it if it touches more than MaxPages.
func Explain(ctx context.Context, options ExplainOptions) (*report.Diagnosis, error) {
	if needed, err := query.ParamCount(options.SQL); err != nil {
		return nil, err
	} else if needed != len(options.Params) {
		return nil, fmt.Errorf("the statement has %s, but --param was given %s",
			human.Count(float64(needed), "parameter"), human.Count(float64(len(options.Params)), "time"))
	}
	if options.Elsewhere != nil {
		options.Credentials, options.Elsewhere = *options.Elsewhere, nil
	}
	server, err := postgres.NewServer(options.Credentials)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	e := &explanation{ExplainOptions: options, subject: subject{server: server, countersAgree: true, clientUnknown: true}}
	e.report.Findings, e.report.Explained = []report.Finding{}, &report.Explained{MaxPages: options.MaxPages}
	if err := withDatabase(ctx, server, "", e.readCatalogs); err != nil {
		return nil, err
	}
	if err := e.measure(ctx); err != nil {
		return nil, err
	}
	switch {
	case e.Pages > e.MaxPages:
		e.diagnose(ctx)
	case e.unmeasured != nil:
		return nil, fmt.Errorf("cannot tell, because %w", e.unmeasured)
	default:
		e.warnIfSmall()
	}
	return &e.report, nil
}

func (e *explanation) readCatalogs(ctx context.Context, session *postgres.Session) error {
	in, err := session.Instance(ctx)
	if err != nil {
		return err
	}
	holders, err := session.XminHolders(ctx)
	if err != nil {
		return err
	}
	e.Roles, e.Role, e.Database, e.Now = in.Roles, in.Roles[in.Role], in.Databases[in.Database].Name, time.Now()
	e.Holders = slices.DeleteFunc(holders, func(h stats.XminHolder) bool {
		return cmp.Or(h.Database, in.Database) != in.Database || (h.Seconds > 0 && h.Seconds < oldHolder.Seconds())
	})
	if e.Catalog, err = clientCatalog(ctx, session, 0, in.Role, e.Role); err != nil {
		return err
	}
	if e.Statement, err = readStatement(ctx, session, e.Catalog, query.Source{SQL: e.SQL, Values: e.Params}, onSearchPath(e.Catalog.SearchPath)); err != nil {
		return err
	}
	// A function may have a search_path of its own, but the statement has this one.
	uses, _ := query.UsesOf(e.SQL)
	for _, name := range uses.Relations {
		r := e.Catalog.Relation(name)
		offPath := r != nil && name.Schema == "" && !slices.Contains(e.Catalog.SearchPath, r.Name.Schema)
		if offPath || (r == nil && !slices.ContainsFunc(e.Catalog.PublicCatalogs, name.Matches)) {
			return fmt.Errorf(`relation "%s" does not exist in database %s (search_path is %s)`, name, sqltext.QuoteName(e.Database), strings.Join(e.Catalog.SearchPath, ", "))
		}
	}
	return nil
}

// runnable returns the queries to measure: the statement, or the queries inside the functions that it calls.
func (e *explanation) runnable() (queries []*query.Query) {
	if err := sandbox.CheckOwners(e.Statement, e.Catalog); err != nil {
		e.unmeasured = fmt.Errorf("it is not safe to run: %w", err)
		return nil
	}
	if gaps := e.Statement.Gaps; len(gaps) > 0 {
		e.unmeasured = errors.New(gaps[0])
	}
	for _, q := range e.Statement.Queries {
		if q.CallsQueries && len(q.Scans) == 0 {
			continue
		}
		if err := sandbox.Check(q, e.Catalog); err != nil {
			e.unmeasured = cmp.Or(e.unmeasured, fmt.Errorf("it is not safe to run: %w", err))
			continue
		}
		if queries = append(queries, q); q.Inner {
			e.warnOnce("A function that reads tables is not run. Each query inside it was measured once instead, whatever its branches.")
		}
		if q.UnknownValues() > 0 {
			e.warnOnce("The values of the function's variables are not known, so ordinary ones of their types were used.")
		}
	}
	return queries
}

func (e *explanation) warnOnce(warning string) {
	if !slices.Contains(e.report.Warnings, warning) {
		e.report.Warn("%s", warning)
	}
}

// measure reads the real tables, since a copy can get another plan. A write's own pages are then measured on a copy.
func (e *explanation) measure(ctx context.Context) error {
	queries := e.runnable()
	if len(queries) == 0 {
		return nil
	}
	measured := make([]sandbox.Measurement, len(queries))
	err := sandbox.Open(ctx, e.sandbox(e.Limits), func(ctx context.Context, box *sandbox.Sandbox) (err error) {
		for i, q := range queries {
			if measured[i], err = box.Measure(ctx, q); err != nil {
				return fmt.Errorf("running the statement: %w", err)
			}
		}
		if !slices.ContainsFunc(queries, (*query.Query).Writes) {
			return nil
		}
		copied, err := box.Copy(ctx)
		if err != nil {
			// The reading alone may be over the limit.
			e.unmeasured = cmp.Or(e.unmeasured, fmt.Errorf("a write is measured only on a copy, and %w", err))
			return ctx.Err()
		}
		return e.measureWrites(ctx, copied, queries, measured)
	})
	if slices.ContainsFunc(queries, (*query.Query).WritesOrLocks) && !e.report.Explained.OnCopy {
		e.warnOnce("The statement was measured on the real tables without its writes and row locks.")
	}
	e.sum(measured)
	e.noteWhatWasLeftOut(queries, measured)
	return err
}

func (e *explanation) measureWrites(ctx context.Context, copied *sandbox.Copy, queries []*query.Query, measured []sandbox.Measurement) error {
	e.report.Explained.OnCopy = true
	e.warnOnce("The statement was measured on the real tables without its writes, and with them on a copy. The larger figure counts.")
	for i, q := range queries {
		if !q.Writes() {
			continue
		}
		m, err := copied.Measure(ctx, q)
		if err != nil {
			return fmt.Errorf("running the statement on a copy: %w", err)
		}
		if m.Pages > measured[i].Pages {
			measured[i] = m
		}
	}
	return nil
}

// noteWhatWasLeftOut names the costs that a measurement of each query by itself does not have.
func (e *explanation) noteWhatWasLeftOut(queries []*query.Query, measured []sandbox.Measurement) {
	foundRows := false
	for i, q := range queries {
		foundRows = foundRows || (q.Loop == query.Once && measured[i].Rows > 0)
	}
	for _, q := range queries {
		if q.Loop == query.Unbound || (q.Loop == query.PerRow && foundRows) {
			e.unmeasured = cmp.Or(e.unmeasured, errors.New("a function runs a query in a loop, and that query was measured only once"))
		}
	}
	writes := e.Rows > 0 && slices.ContainsFunc(queries, (*query.Query).Writes)
	for _, table := range e.Catalog.Roots() {
		if table.Triggers && writes {
			e.report.Warn("%s has triggers, or foreign keys that refer to it. They were not run, so their pages are not counted.", table.Name)
		}
		if table.RowSecurity && !table.Restricted {
			e.report.Warn("%s has row security, which does not apply to role %s. If it applies to the poller, connect as the poller's role: its plan may differ.",
				table.Name, sqltext.QuoteName(e.Role))
		}
	}
}

func (e *explanation) sum(measured []sandbox.Measurement) {
	result := e.report.Explained
	e.Accesses = map[stats.OID]stats.Access{}
	for _, m := range measured {
		result.Pages, result.Rows, result.Seconds = result.Pages+m.Pages, max(result.Rows, m.Rows), result.Seconds+m.Seconds
		for oid, access := range m.Accesses(e.Catalog) {
			e.Accesses[oid] = e.Accesses[oid].Add(access)
		}
	}
	e.Pages, e.Rows = result.Pages, result.Rows
	e.Plan = new(slices.MaxFunc(measured, func(a, b sandbox.Measurement) int { return cmp.Compare(a.Pages, b.Pages) }).Plan)
}

func (e *explanation) warnIfSmall() {
	var pages float64
	for _, table := range e.Catalog.Relations {
		pages += float64(table.Pages)
	}
	if len(e.Catalog.Relations) > 0 && pages <= e.MaxPages {
		e.report.Warn("Too small to tell: the statement's tables have %s in all, so even reading them whole would pass. Load a realistic number of rows first.",
			human.Count(pages, "page"))
	}
}

func (e *explanation) diagnose(ctx context.Context) {
	f := report.Finding{
		Database: sqltext.Printable(e.Database), User: sqltext.Printable(e.Role),
		Fingerprint: sqltext.FingerprintOf(e.SQL).Label(), Query: sqltext.Redact(e.SQL, report.MaxQueryBytes),
		RowsPerCall: &e.Rows, PagesPerCall: &e.Pages, Relations: report.RelationsRead(e.Catalog, e.Accesses),
	}
	d := advise.Diagnose(e.Evidence)
	if f.SetAdvice(d.Advice()); e.unmeasured != nil {
		f.Note("A part of the statement was not measured, because %v.", e.unmeasured)
	}
	if e.Prove && d.Table != nil {
		prove(ctx, &f, &e.subject, d, e.ProofOptions)
	}
	if f.Fix != nil && slices.ContainsFunc(f.Fix.SQL, func(sql string) bool { return strings.HasPrefix(sql, "ALTER ROLE") }) {
		f.Note("The fix names the role that explain connected as. Put the poller's role in its place.")
	}
	e.report.Findings = append(e.report.Findings, f)
}
