package diagnose

import (
	"errors"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// conclude puts the outcome of a search in the finding.
func (p *proof) conclude(d advise.Diagnosis, b *sandbox.Baseline, result sandbox.Result) {
	f := p.finding
	if result.Unfinished {
		f.Note("The time ran out before every candidate was tried: raise --timeout.")
	}
	switch best := result.Best; {
	case best != nil:
		if b.Steered || !b.SamePlan { // the trial had fresh statistics
			best.Fix = best.Fix.With(advise.Fix{Analyze: []*stats.Relation{d.Table}})
		}
		basis, status := advise.Measured, report.Unproved
		switch doubt := p.doubt(d, b); {
		case doubt != nil:
			f.Note("Not proved: %s", sentence(doubt))
		case best.CutsToATenth(result.Before):
			basis, status = advise.Proved, report.Proved
		default:
			status = report.Helps
		}
		f.SetFix(d.Script(best.Fix, basis))
		f.Fix.Status, f.Fix.PagesAfter, f.Fix.SameResults, f.Fix.IndexBytes = status, &best.Pages, &result.SameResults, best.IndexBytes
		f.Fix.Advice = append(f.Fix.Advice, dropAdvice(d, result)...)
	case len(result.Tried) == 0:
		return
	case result.CasesCured > 0:
		f.Note("Not proved: %d sets of values reproduce the cost, and this fix cures %d of them. No fix cures all. Give --queryid and a --param for each parameter to be sure.",
			result.Cases, result.CasesCured)
		return
	default:
		f.Fix, f.Upkeep = &report.Fix{Status: report.NothingHelped, Advice: nextSteps(d, b, result)}, nil
	}
	f.Fix.Proved, f.Fix.PagesBefore, f.Fix.GuessedValues = new(f.Fix.Status == report.Proved), &result.Before, b.Guessed
	f.Fix.CopiedRows, f.Fix.Sampled = &p.copied.Rows, p.copied.Share < 1
	if f.Fix.Status == report.Helps || f.Fix.Status == report.NothingHelped {
		f.Fix.Tried = trialsOf(d, result)
	}
}

// doubt returns why a gain on the copy would be no proof, or nil.
func (p *proof) doubt(d advise.Diagnosis, b *sandbox.Baseline) error {
	switch {
	case !b.Reproduced():
		return p.notReproduced(b)
	case !b.SamePlan:
		return errors.New("the copy costs about as much as the real table, but is read in another way, so the planner may also choose differently after the fix")
	case p.subject.clientUnknown && slices.ContainsFunc(p.subject.Catalog.Relations, func(r *stats.Relation) bool { return r.RowSecurity }):
		return errors.New("the table has row security, which the copy lacks, and which may apply to the poller")
	case b.Ambiguous:
		return errors.New("the statement returns its row however many match, so the guessed values assume that few do. Give --queryid and --param to be sure")
	case p.subject.Statement.Source.Normalized && d.Scan != nil && guessedKeys(d.Scan) > 1:
		return errors.New("the client's own text was not seen, so the values of several conditions were guessed, and the planner may treat " +
			"the real ones differently. Give --queryid and a --param for each $n of the query above, or raise track_activity_query_size")
	}
	return nil
}

// guessedKeys counts the keys in a scan's query that are compared with parameters of unknown value.
func guessedKeys(s *query.Scan) int {
	keys := map[string]bool{}
	for _, p := range s.Query.Params {
		if p.Value == nil && p.Predicate != nil {
			keys[p.Predicate.Key] = true
		}
	}
	return len(keys)
}

// nextSteps keeps the advice of a cause that only a change to the query cures.
func nextSteps(d advise.Diagnosis, b *sandbox.Baseline, result sandbox.Result) []string {
	if advice := dropAdvice(d, result); advice != nil {
		return advice
	}
	if d.Fix != nil && d.Fix.Summary() == "" && len(d.Fix.Advice) > 0 {
		return d.Fix.Advice
	}
	steps := []string{"No index or setting that was tried helps. Poll less often when there is no work, " +
		"or change the query so that a condition on its own table excludes the rows that it does not want."}
	if b.Guessed {
		steps = append(steps, "A fix had to work for every set of values that reproduces the cost. Give --queryid and a --param for each parameter to narrow that.")
	}
	return steps
}

func dropAdvice(d advise.Diagnosis, result sandbox.Result) []string {
	if result.IfDropped == nil {
		return nil
	}
	return d.DropAdvice(result.IfDropped.Fix, result.Before, result.IfDropped.Pages)
}

func trialsOf(d advise.Diagnosis, result sandbox.Result) (trials []report.Trial) {
	for _, t := range result.Tried {
		trial := report.Trial{Change: sqltext.Printable(d.Describe(t.Fix)), Pages: &t.Pages}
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
