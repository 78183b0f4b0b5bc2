package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// DefaultMaxPages is the rule's own threshold for a call that returns nothing.
const DefaultMaxPages = 100

// ExplainOptions say what to run, and what is too much.
type ExplainOptions struct {
	Credentials postgres.Credentials
	SQLFile
	// Params are the texts of --param.
	Params   []string
	MaxPages float64
	// FailIfSmall makes it an error if the tables are too small to tell.
	FailIfSmall bool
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
	values, err := options.values()
	if err != nil {
		return nil, err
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
	for n, value := range values {
		if len(value.Text) > 1 && strings.HasPrefix(value.Text, `"`) && strings.HasSuffix(value.Text, `"`) {
			e.report.Warn("The value of $%d was used with its double quotes. SQL's quotes are single.", n+1)
		}
	}
	if err := e.readCatalogs(ctx, e.SQLFile, values); err != nil {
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
		if err := e.checkSize(); err != nil {
			return nil, err
		}
	}
	return &e.report, nil
}

// values requires one for every parameter.
func (o ExplainOptions) values() ([]query.Value, error) {
	needed, err := query.ParamCount(o.SQL)
	if err != nil {
		return nil, err
	}
	values := slices.Repeat([]query.Value{{Unknown: true}}, needed)
	params, err := readParams(o.Params, o.ParamNames)
	if err != nil {
		return nil, err
	}
	place(values, params, o.ParamNames)
	parameters := human.Count(float64(needed), "parameter")
	if len(o.ParamNames) > 0 && !slices.Contains(o.ParamNames, "") {
		parameters += " (" + strings.Join(o.ParamNames, ", ") + ")"
	}
	switch {
	case needed != len(o.Params):
		return nil, fmt.Errorf("the statement has %s, but --param was given %s", parameters, human.Count(float64(len(o.Params)), "time"))
	case slices.ContainsFunc(values, func(v query.Value) bool { return v.Unknown }):
		return nil, fmt.Errorf("the statement has %s, but --param leaves one of them without a value", parameters)
	}
	return values, nil
}

// runnable returns the queries to measure, and warns of what they leave out.
func (e *explanation) runnable() (queries []*query.Query) {
	queries, e.unmeasured = e.subject.runnable()
	for _, q := range queries {
		if q.Inner {
			e.warnOnce(measuredInside)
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
	}
	for _, warning := range e.rowSecurityWarnings() {
		e.report.Warn("%s", warning)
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

func (e *explanation) checkSize() error {
	var pages float64
	for _, table := range e.Catalog.Relations {
		pages += float64(table.Pages)
	}
	if len(e.Catalog.Relations) == 0 || pages > e.MaxPages {
		return nil
	}
	why := fmt.Sprintf("the statement's tables have %s in all, so even reading them whole would pass. Load a realistic number of rows first, or use pgflatline rehearse", human.Count(pages, "page"))
	if e.FailIfSmall {
		return errors.New("too small to tell: " + why)
	}
	e.report.Warn("Too small to tell: %s.", why)
	return nil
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
	e.report.Findings = append(e.report.Findings, f)
}
