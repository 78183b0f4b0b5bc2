package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sandbox"
)

// maxQueriesTried bounds the queries of one function that are measured in search of the costly one.
const maxQueriesTried = 4

// ProofOptions say whether fixes are measured, and where.
type ProofOptions struct {
	Prove bool
	// OtherServer, if not nil, is another server with the same tables. Everything is then measured there.
	OtherServer *postgres.Credentials
	Limits      sandbox.Limits
}

// A proof measures fixes for a subject, on a copy at site. The site is the subject itself unless --prove.dsn is given.
type proof struct {
	*Subject
	site    *Subject
	reading *advise.Reading
	copied  *sandbox.Copy
	// elsewhere is set if the site is on another server.
	elsewhere bool
	// pinnedBy is the setting that may pin the client's plan, or "".
	pinnedBy string
	// result is nil until the path has been taken.
	result *Result
	notes  []string
}

// Prove gives the advice with trials on a copy. If there can be none, it gives it without, and a note says why.
func (s *Subject) Prove(ctx context.Context, options ProofOptions) Result {
	p := &proof{Subject: s, site: s, elsewhere: options.OtherServer != nil, reading: advise.Read(s.Evidence)}
	if err := p.run(ctx, options); err != nil {
		p.notes = append(p.notes, "Not proved: "+Sentence(err))
	}
	if p.result == nil {
		p.result = new(s.Advise(ctx))
	}
	p.result.Notes = append(p.result.Notes, p.notes...)
	return *p.result
}

func (p *proof) run(ctx context.Context, options ProofOptions) (err error) {
	if table := p.RowSecurity(); table != nil {
		return fmt.Errorf("row security on %s applies to the poller, which changes its plans in ways that a copy cannot show", table.Name)
	}
	if options.OtherServer != nil {
		if p.site, err = p.onOtherServer(ctx, *options.OtherServer); err != nil {
			return err
		}
		defer p.site.Server.Close()
		p.noteOtherIndexes()
	}
	p.site = p.site.WithNeighbours(ctx)
	if err := WithDatabase(ctx, p.Server, p.Database, func(ctx context.Context, session *postgres.Session) (err error) {
		p.pinnedBy, err = session.PlanPin(ctx, p.Catalog().Client)
		return err
	}); err != nil {
		return err
	}
	queries, err := p.runnable()
	if err != nil {
		return err
	}
	return p.site.Sandbox(ctx, options.Limits, func(ctx context.Context, box *sandbox.Sandbox) (err error) {
		if p.copied, err = box.Copy(ctx); err != nil {
			return err
		}
		p.notes = append(p.notes, p.copied.Notes...)
		return p.onCopy(ctx, queries)
	})
}

// runnable returns the positions of the queries that may be run, the likeliest to be costly first.
func (p *proof) runnable() (positions []int, err error) {
	if err := sandbox.CheckOwners(p.site.Statement, p.site.Catalog()); err != nil {
		return nil, err
	}
	for i, q := range p.Statement.Queries {
		if len(q.Scans) == 0 || i >= len(p.site.Statement.Queries) {
			continue
		}
		likeliest := p.reading.Scan != nil && q == p.reading.Scan.Query
		switch refusal := sandbox.Check(p.site.Statement.Queries[i], p.site.Catalog()); {
		case refusal != nil && likeliest:
			return nil, refusal
		case refusal != nil:
			err = cmp.Or(err, refusal)
		case likeliest:
			positions = slices.Insert(positions, 0, i)
		default:
			positions = append(positions, i)
		}
	}
	if len(positions) > 0 {
		return positions[:min(len(positions), maxQueriesTried)], nil
	}
	if gaps := p.Statement.Gaps; err == nil && len(gaps) > 0 {
		err = errors.New(gaps[0])
	}
	return nil, cmp.Or(err, errors.New("the statement reads no table that can be copied"))
}

// onCopy adds what the copy shows to the evidence, and takes the path.
func (p *proof) onCopy(ctx context.Context, queries []int) error {
	b, at, err := p.reproduce(ctx, queries)
	if err != nil {
		return err
	}
	if !b.Reproduced() && p.pinnedBy == "" && (!p.CountersAgree || (b.Guessed && b.Pages >= DefaultMaxPages)) {
		return p.notReproduced(b)
	}
	e := p.Evidence
	if e.Statement, err = p.copied.Profile(ctx, p.Statement); err != nil {
		return err
	}
	e.Copy = &advise.CopyEvidence{Custom: b.Custom || b.CustomIsCostly, Generic: b.Generic, PlanForced: b.PlanForced, FreshPages: p.copied.FreshPages(p.Catalog())}
	if b.Reproduced() {
		if e.Copy.Query = e.Statement.Queries[at]; !b.PlanForced {
			e.Plan = &b.Plan
		}
		if !p.CountersAgree {
			e.Accesses, e.Pages = b.Accesses(p.Catalog()), b.Pages
		}
	}
	doubt := p.doubt(b, p.Statement.Queries[at])
	trials := &Trials{
		Copy: p.copied, Statement: p.site.Statement, Situations: []*sandbox.Situation{p.copied.Situation(b)},
		Doubt: doubt, NeedsAnalyze: b.NeedsAnalyze || b.Fit < sandbox.FitsPlan, Guessed: b.Guessed, Assumes: assumptions(b, p.Statement.Queries[at]),
	}
	var noTrials error
	_, grave := errors.AsType[graveDoubt](doubt)
	if grave || (!b.Reproduced() && b.Pages < DefaultMaxPages) {
		trials, noTrials = nil, doubt
	}
	if trials != nil && p.reading.Table != nil {
		p.measureNeighbours(ctx, e, trials)
	}
	result, err := Advise(ctx, e, trials)
	if grave && result.Fix != nil && restsOnThePlanner(result.Fix) {
		result.Fix = result.forDeadRows
	}
	p.result = &result
	return cmp.Or(err, noTrials)
}

// reproduce returns the first query that costs on the copy what the statement does, or else the likeliest that ran.
func (p *proof) reproduce(ctx context.Context, positions []int) (baseline *sandbox.Baseline, position int, err error) {
	observed := sandbox.Observed{Pages: p.Pages, Rows: p.Rows, AskPlanner: !p.elsewhere}
	if p.reading.Table != nil {
		observed.MayHaveOldPlan = p.reading.MayHaveOldPlan()
		if p.CountersAgree {
			observed.Scan, observed.TablePages = p.reading.AccessPath(), sandbox.PagesByTable(p.Catalog(), p.Accesses)
		}
	}
	for _, i := range positions {
		observed.PlanCalls = p.PlanCallsOf(p.Statement.Queries[i])
		b, failure := p.reproduceQuery(ctx, i, observed)
		switch {
		case failure != nil:
			err = cmp.Or(err, failure)
		case b.Reproduced():
			return b, i, nil
		case baseline == nil && err == nil:
			baseline, position = b, i
		}
	}
	if baseline != nil {
		err = nil
	}
	return baseline, position, err
}

// reproduceQuery first takes a LIMIT in pg_stat_statements' text for a constant. That is the worse case: it makes a generic plan look cheap.
func (p *proof) reproduceQuery(ctx context.Context, i int, observed sandbox.Observed) (*sandbox.Baseline, error) {
	s := p.site.Statement
	for _, limit := range sandbox.LimitOptions(observed.Rows)[:2] {
		constants := map[*query.Param]string{}
		for n, param := range s.Queries[i].Params {
			if param.Limit && param.Value == nil && n >= sandbox.LeastBound(s.Source.SQL) {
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
		observed.Stored = constant
		if b, err := p.copied.Reproduce(ctx, constant.Queries[i], observed); err == nil && b.Reproduced() {
			b.Guessed = true
			return b, nil
		}
	}
	if s.Source.Normalized {
		observed.Stored = s
	}
	return p.copied.Reproduce(ctx, s.Queries[i], observed)
}

func (p *proof) notReproduced(b *sandbox.Baseline) error {
	costs := fmt.Sprintf("costs %s, against %s on the real tables", human.Count(b.Pages, "page"), human.Number(p.Pages))
	switch {
	case b.Guessed:
		return fmt.Errorf("no values were found that reproduce the cost. With the nearest, a fresh copy %s. "+
			"If dead rows or stale statistics are not the cause, give --queryid and a --param for each parameter", costs)
	case p.copied.Share < 1:
		return fmt.Errorf("a sample of %s %s: raise --prove.max-rows", human.Percent(p.copied.Share), costs)
	}
	return fmt.Errorf("a fresh copy %s. The copy has no dead rows, fresh statistics and no cached plan, so one of those makes the difference", costs)
}
