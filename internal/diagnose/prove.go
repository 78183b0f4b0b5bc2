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
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxQueriesTried bounds the queries of one function that are measured in search of the costly one.
const maxQueriesTried = 4

// A proof measures fixes for a subject, on a copy at site. The site is the subject itself unless --prove.dsn is given.
type proof struct {
	finding       *report.Finding
	subject, site *subject
	copied        *sandbox.Copy
}

// prove puts the outcome in the finding. Failing to is a note, not an error.
func prove(ctx context.Context, f *report.Finding, s *subject, d advise.Diagnosis, options ProofOptions) {
	p := &proof{finding: f, subject: s, site: s}
	if err := p.run(ctx, d, options); err != nil {
		f.Note("Not proved: %s", sentence(err))
	}
}

func (p *proof) run(ctx context.Context, d advise.Diagnosis, options ProofOptions) (err error) {
	if options.Elsewhere != nil {
		if p.site, err = sameElsewhere(ctx, p.subject, *options.Elsewhere); err != nil {
			return err
		}
		defer p.site.server.Close()
		p.noteOtherIndexes()
	}
	queries, err := p.runnable(d)
	if err != nil {
		return err
	}
	return sandbox.Open(ctx, p.site.sandbox(options.Limits), func(ctx context.Context, box *sandbox.Sandbox) (err error) {
		if p.copied, err = box.Copy(ctx); err != nil {
			return err
		}
		return p.onCopy(ctx, queries, sandbox.Observed{Pages: p.subject.Pages, Rows: p.subject.Rows, Outdated: d.Outdated})
	})
}

// runnable returns the positions of the queries that may be run, the likeliest to be costly first.
func (p *proof) runnable(d advise.Diagnosis) (positions []int, err error) {
	if err := sandbox.CheckOwners(p.site.Statement, p.site.Catalog); err != nil {
		return nil, err
	}
	for i, q := range p.subject.Statement.Queries {
		if len(q.Scans) == 0 || i >= len(p.site.Statement.Queries) {
			continue
		}
		likeliest := d.Scan != nil && q == d.Scan.Query
		switch refusal := sandbox.Check(p.site.Statement.Queries[i], p.site.Catalog); {
		case refusal != nil && (likeliest || err == nil):
			err = refusal
		case refusal != nil:
		case likeliest:
			positions = slices.Insert(positions, 0, i)
		default:
			positions = append(positions, i)
		}
		if likeliest && err != nil && !slices.Contains(positions, i) {
			return nil, err
		}
	}
	if len(positions) > 0 {
		return positions[:min(len(positions), maxQueriesTried)], nil
	}
	if gaps := p.subject.Statement.Gaps; err == nil && len(gaps) > 0 {
		err = errors.New(gaps[0])
	}
	return nil, cmp.Or(err, errors.New("the statement reads no table that can be copied"))
}

func (p *proof) onCopy(ctx context.Context, queries []int, observed sandbox.Observed) error {
	for _, note := range p.copied.Notes {
		p.finding.Note("%s", note)
	}
	if err := p.copied.Profile(ctx, p.subject.Statement); err != nil {
		return err
	}
	baseline, q, err := p.reproduce(ctx, queries, observed)
	if err != nil {
		return err
	}
	e := p.subject.Evidence
	e.Copy = &advise.CopyEvidence{Custom: baseline.Custom, Generic: baseline.Generic, Steered: baseline.Steered, FreshPages: p.copied.FreshPages(e.Catalog)}
	if baseline.Reproduced() {
		if e.Copy.Query = q; !baseline.Steered {
			e.Plan = &baseline.Plan
		}
		if !p.subject.countersAgree {
			e.Accesses, e.Pages = baseline.Accesses(e.Catalog), baseline.Pages
		}
	} else if !p.subject.countersAgree || (baseline.Guessed && baseline.Pages >= DefaultMaxPages) {
		return p.notReproduced(baseline)
	}
	d := advise.Diagnose(e)
	p.finding.SetDiagnosis(d)
	if !baseline.Reproduced() && baseline.Pages < DefaultMaxPages {
		return p.notReproduced(baseline)
	}
	if len(d.Candidates)+len(d.Additions) == 0 {
		return nil
	}
	result, err := p.copied.Search(ctx, p.site.Statement, baseline, d)
	if err == nil {
		p.conclude(d, baseline, result)
	}
	return err
}

// reproduce returns the first query that costs on the copy what the statement does, or else the likeliest that ran.
func (p *proof) reproduce(ctx context.Context, positions []int, observed sandbox.Observed) (baseline *sandbox.Baseline, q *query.Query, err error) {
	for _, i := range positions {
		b, failure := p.copied.Reproduce(ctx, p.site.Statement.Queries[i], observed)
		switch {
		case failure != nil:
			err = cmp.Or(err, failure)
		case b.Reproduced():
			return b, p.subject.Statement.Queries[i], nil
		case baseline == nil && err == nil:
			baseline, q = b, p.subject.Statement.Queries[i]
		}
	}
	if baseline != nil {
		return baseline, q, nil
	}
	return nil, nil, err
}

func (p *proof) notReproduced(b *sandbox.Baseline) error {
	costs := fmt.Sprintf("costs %s, against %s on the real tables", human.Count(b.Pages, "page"), human.Number(p.subject.Pages))
	switch {
	case b.Guessed:
		return fmt.Errorf("no values were found that reproduce the cost. With the nearest, a fresh copy %s. "+
			"If dead rows or stale statistics are not the cause, give --queryid and a --param for each parameter", costs)
	case p.copied.Share < 1:
		return fmt.Errorf("a sample of %s %s: raise --prove.max-rows", human.Percent(p.copied.Share), costs)
	}
	return fmt.Errorf("a fresh copy %s. The copy has no dead rows, fresh statistics and no cached plan, so one of those makes the difference", costs)
}

func (p *proof) conclude(d advise.Diagnosis, b *sandbox.Baseline, result sandbox.Result) {
	f := p.finding
	if result.Unfinished {
		f.Note("The time ran out before every candidate was tried: raise --timeout.")
	}
	switch best := result.Best; {
	case best != nil:
		if b.Steered || !b.Reproduced() { // the trial had fresh statistics
			best.Fix = best.Fix.With(advise.Fix{Analyze: []*stats.Relation{d.Table}})
		}
		f.SetFix(d, best.Fix, true)
		f.Fix.PagesAfter, f.Fix.SameResults, f.Fix.IndexBytes = &best.Pages, &result.SameResults, best.IndexBytes
		switch {
		case !b.Reproduced():
			f.Note("Not proved: %v.", p.notReproduced(b))
		case b.Ambiguous:
			f.Note("Not proved: the statement returns its row however many match, so the guessed values assume that few do. Give --queryid and --param to be sure.")
		case best.CutsToATenth(result.Before):
			f.Fix.Status = report.Proved
		default:
			f.Fix.Status = report.Helps
		}
	case len(result.Tried) == 0:
		return
	default:
		f.Fix, f.Upkeep = &report.Fix{Status: report.NothingHelped, Advice: nextSteps(d, b)}, nil
	}
	f.Fix.Proved, f.Fix.PagesBefore, f.Fix.GuessedValues = new(f.Fix.Status == report.Proved), &result.Before, b.Guessed
	f.Fix.CopiedRows, f.Fix.Sampled = &p.copied.Rows, p.copied.Share < 1
	if f.Fix.Status == report.Helps || f.Fix.Status == report.NothingHelped {
		f.Fix.Tried = trialsOf(result)
	}
}

// nextSteps keeps the advice of a cause that only a change to the query cures.
func nextSteps(d advise.Diagnosis, b *sandbox.Baseline) []string {
	if d.Fix != nil && d.Fix.Summary() == "" && len(d.Fix.Advice) > 0 {
		return d.Fix.Advice
	}
	steps := []string{"No index or setting that was tried helps. Purge finished rows, poll less often when there is no work, " +
		"or change the query so that a condition on its own table excludes the rows that it does not want."}
	if b.Guessed {
		steps = append(steps, "A fix had to work for every set of values that reproduces the cost. Give --queryid and a --param for each parameter to narrow that.")
	}
	return steps
}

func trialsOf(result sandbox.Result) (trials []report.Trial) {
	for _, t := range result.Tried {
		trial := report.Trial{Change: sqltext.Printable(t.Fix.Summary()), Pages: &t.Pages}
		if t.Err != nil {
			trial.Pages, trial.Error = nil, sqltext.Printable(t.Err.Error())
		}
		trials = append(trials, trial)
	}
	return trials
}

// sentence ends an error with a full stop, unless it ends in SQL.
func sentence(err error) string {
	if text := err.Error(); !strings.HasSuffix(text, ";") {
		return text + "."
	}
	return err.Error()
}
