package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sandbox"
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
	if err := p.run(ctx, d, options); err != nil && f.Fix != nil && f.Fix.Status == report.Proved {
		f.Note("After the proof, %s", sentence(err))
	} else if err != nil {
		f.Note("Not proved: %s", sentence(err))
	}
}

func (p *proof) run(ctx context.Context, d advise.Diagnosis, options ProofOptions) (err error) {
	if at := slices.IndexFunc(p.subject.Catalog.Relations, func(r *stats.Relation) bool { return r.Restricted }); at >= 0 {
		return fmt.Errorf("row security on %s applies to the poller, which changes its plans in ways that a copy cannot show", p.subject.Catalog.Relations[at].Name)
	}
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
	observed := sandbox.Observed{Pages: p.subject.Pages, Rows: p.subject.Rows}
	if p.subject.countersAgree {
		observed.Scan, observed.Outdated = d.Reading, d.Outdated
	}
	return sandbox.Open(ctx, p.site.sandbox(options.Limits), func(ctx context.Context, box *sandbox.Sandbox) (err error) {
		if p.copied, err = box.Copy(ctx); err != nil {
			return err
		}
		return p.onCopy(ctx, queries, observed)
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
	p.finding.SetAdvice(d.Advice())
	if !baseline.Reproduced() && baseline.Pages < DefaultMaxPages {
		return p.notReproduced(baseline)
	}
	if len(d.Candidates)+len(d.Additions) == 0 {
		return nil
	}
	if p.doubt(d, baseline) != nil { // only a proof can show that an index is in the way
		d.Additions = slices.DeleteFunc(d.Additions, func(fix advise.Fix) bool { return fix.Drop != nil })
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
		b, failure := p.reproduceQuery(ctx, i, observed)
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

// reproduceQuery first takes a LIMIT in pg_stat_statements' text for a constant. That is the worse case: it makes a generic plan look cheap.
func (p *proof) reproduceQuery(ctx context.Context, i int, observed sandbox.Observed) (*sandbox.Baseline, error) {
	s := p.site.Statement
	for _, limit := range sandbox.LimitOptions(observed.Rows)[:2] {
		constants := map[*query.Param]string{}
		for _, param := range s.Queries[i].Params {
			if param.Limit && param.Value == nil {
				constants[param] = limit
			}
		}
		if len(constants) == 0 || !s.Source.Normalized || s.Queries[i].Inner {
			break
		}
		constant, err := s.WithConstants(constants)
		if err != nil {
			break
		}
		if b, err := p.copied.Reproduce(ctx, constant.Queries[i], observed); err == nil && b.Reproduced() {
			b.Guessed = true
			return b, nil
		}
	}
	return p.copied.Reproduce(ctx, s.Queries[i], observed)
}

func (p *proof) notReproduced(b *sandbox.Baseline) error {
	costs := fmt.Sprintf("costs %s, against %s on the real tables", human.Count(b.Pages, "page"), human.Number(p.subject.Pages))
	switch {
	case b.Guessed:
		return fmt.Errorf("no values were found that reproduce the cost. With the nearest, a fresh copy %s. "+
			"If dead rows or stale statistics are not the cause, give --queryid and a --param for each parameter", costs)
	case p.copied.Share < 1:
		return fmt.Errorf("a sample of %s %s: raise --prove.max-rows and --prove.max-size", human.Percent(p.copied.Share), costs)
	}
	return fmt.Errorf("a fresh copy %s. The copy has no dead rows, fresh statistics and no cached plan, so one of those makes the difference", costs)
}
