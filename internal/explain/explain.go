// Package explain is the explain command: it measures one statement from a file on the real tables, and advises on it if it is too costly.
package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/input"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Options say what to run, and what is too much.
type Options struct {
	Server monitor.Options
	input.SQLFile
	// Params are the texts of --param.
	Params   []string
	MaxPages float64
	// FailIfSmall makes it an error if the tables are too small to tell.
	FailIfSmall bool
	diagnose.ProofOptions
}

// A Result is one run of the statement. The subject has its pages, its rows and its accesses.
type Result struct {
	*diagnose.Subject
	Seconds  float64
	OnCopy   bool
	Warnings []string
	// Advice is nil if the statement is within MaxPages.
	Advice *advise.Advice
}

type explanation struct {
	Options
	Result
	// unmeasured is why a part of the statement could not be measured, or nil.
	unmeasured error
}

// Run measures the statement.
func Run(ctx context.Context, options Options) (*Result, error) {
	values, err := options.Values(options.Params)
	if err != nil {
		return nil, err
	}
	if options.OtherServer != nil {
		options.Server.Credentials, options.OtherServer = *options.OtherServer, nil
	}
	server, err := postgres.NewServer(options.Server.Credentials)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	e := &explanation{Options: options}
	for n, value := range values {
		if len(value.Text) > 1 && strings.HasPrefix(value.Text, `"`) && strings.HasSuffix(value.Text, `"`) {
			e.warn("The value of $%d was used with its double quotes. SQL's quotes are single.", n+1)
		}
	}
	if e.Subject, err = diagnose.FromFile(ctx, server, options.Server, options.SQLFile, values); err != nil {
		return nil, err
	}
	switch err = e.measure(ctx); {
	case err != nil:
	case e.Pages > e.MaxPages:
		e.advise(ctx)
	case e.unmeasured != nil:
		err = fmt.Errorf("cannot tell, because %w", e.unmeasured)
	default:
		err = e.checkSize()
	}
	return &e.Result, err
}

// runnable returns the queries to measure, and warns of what they leave out.
func (e *explanation) runnable() (queries []*query.Query) {
	queries, e.unmeasured = e.Runnable()
	for _, q := range queries {
		if q.Inner && q.FiredBy == "" {
			e.warn(diagnose.MeasuredInside)
		}
		if q.UnknownValues() > 0 {
			e.warn("The values of %s are not known, so ordinary ones of their types were used.", map[bool]string{true: "the function's variables", false: "the written rows"}[q.FiredBy == ""])
		}
	}
	for _, note := range e.FiredNotes() {
		e.warn("%s", note)
	}
	return queries
}

func (e *explanation) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(e.Warnings, warning) {
		e.Warnings = append(e.Warnings, warning)
	}
}

// measure reads the real tables, since a copy can get another plan. A write's own pages are then measured on a copy.
func (e *explanation) measure(ctx context.Context) error {
	queries := e.runnable()
	if len(queries) == 0 {
		return nil
	}
	measured := make([]sandbox.Measurement, len(queries))
	err := e.Sandbox(ctx, e.Limits, func(ctx context.Context, box *sandbox.Sandbox) (err error) {
		for i, q := range queries {
			if measured[i], err = box.Measure(ctx, q.WithTypicalRow()); err != nil {
				return fmt.Errorf("running %s: %w", cmp.Or(q.FiredBy, "the statement"), err)
			}
		}
		e.countFirings(queries, measured)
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
	if slices.ContainsFunc(queries, (*query.Query).WritesOrLocks) && !e.OnCopy {
		e.warn("The statement was measured on the real tables without its writes and row locks.")
	}
	e.sum(queries, measured)
	e.noteWhatWasLeftOut(queries, measured)
	return err
}

func (e *explanation) measureWrites(ctx context.Context, copied *sandbox.Copy, queries []*query.Query, measured []sandbox.Measurement) error {
	e.OnCopy = true
	e.warn("The statement was measured on the real tables without its writes, and with them on a copy. The larger figure counts.")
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
	for _, warning := range e.RowSecurityWarnings() {
		e.warn("%s", warning)
	}
}

func (e *explanation) sum(queries []*query.Query, measured []sandbox.Measurement) {
	e.Accesses = map[stats.OID]stats.Access{}
	for i, m := range measured {
		if e.Pages, e.Seconds = e.Pages+m.Pages, e.Seconds+m.Seconds; queries[i].FiredBy == "" {
			e.Rows = max(e.Rows, m.Rows)
		}
		for oid, access := range m.Accesses(e.Catalog()) {
			e.Accesses[oid] = e.Accesses[oid].Add(access)
		}
	}
	e.Plan = new(slices.MaxFunc(measured, func(a, b sandbox.Measurement) int { return cmp.Compare(a.Pages, b.Pages) }).Plan)
}

func (e *explanation) checkSize() error {
	var pages float64
	for _, table := range e.Catalog().Relations {
		pages += float64(table.Pages)
	}
	if len(e.Catalog().Relations) == 0 || pages > e.MaxPages {
		return nil
	}
	why := fmt.Sprintf("the statement's tables have %s in all, so even reading them whole would pass. Load a realistic number of rows first, or use pgflatline rehearse", human.Count(pages, "page"))
	if e.FailIfSmall {
		return errors.New("too small to tell: " + why)
	}
	e.warn("Too small to tell: %s.", why)
	return nil
}

func (e *explanation) advise(ctx context.Context) {
	if e.Options.Prove {
		e.Advice = new(e.Subject.Prove(ctx, e.ProofOptions).Advice)
	} else {
		e.Advice = new(e.Advise(ctx).Advice)
	}
	if e.unmeasured != nil {
		e.Advice.Note("A part of the statement was not measured, because %v.", e.unmeasured)
	}
}
