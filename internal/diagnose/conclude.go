package diagnose

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A conclusion says what a search has shown.
type conclusion struct {
	*Trials
	reading   *advise.Reading
	diagnosis advise.Diagnosis
	sandbox.Result
}

func (c conclusion) addTo(result *Result) {
	if c.Unfinished {
		result.Note("The time ran out before every candidate was tried: raise --timeout.")
	}
	// Trials that were cut short do not show that nothing helps.
	if len(c.Tried) == 0 || (c.Best == nil && c.Unfinished) {
		return
	}
	if c.Best != nil && c.Best.CloseCall && c.Doubt == nil {
		c.Doubt = errors.New("the planner only just prefers the new index, so any ANALYZE may bring the old plan back")
	}
	proof := c.proof()
	var candidate fix.Candidate
	if c.Best != nil {
		candidate, result.Best = c.Best.Candidate, c.Best
		if c.NeedsAnalyze {
			candidate = candidate.With(fix.Candidate{Analyze: []*stats.Relation{c.reading.Table}})
		}
		if c.Doubt != nil {
			result.Note("Not proved: %s", Sentence(c.Doubt))
		}
	}
	if t := c.IfDropped; t != nil && c.Doubt == nil && proof.Status != fix.Proved {
		advice := c.reading.DropAdvice(c.diagnosis.Target.Values.Describe(t.Candidate), t.FoundIn.Pages(), t.Worst(t.FoundIn))
		candidate.Advice = slices.Concat(candidate.Advice, advice)
	} else if c.Best == nil {
		candidate.Advice = c.nextSteps()
	}
	result.Fix = new(fix.Write(candidate, c.diagnosis.Target, proof))
	if c.Best != nil {
		result.Fix.SetOthers(slices.Concat(c.Best.Others, c.Unmeasured))
	}
	result.Fix.Assumes = append(result.Fix.Assumes, c.Assumes...)
}

func (c conclusion) proof() *fix.Proof {
	proof := &fix.Proof{Status: fix.NothingHelped, Sampled: c.Copy.Share < 1, Generated: c.Generated, Guessed: c.Guessed}
	shown := c.Tried[len(c.Tried)-1].FoundIn
	if t := c.Best; t == nil {
		proof.PagesBefore, proof.Rows = shown.Pages(), shown.Rows
	} else {
		// The figures are for the rows as they are, if those needed the fix and it cures them.
		before := t.PagesBefore
		shown = t.FoundIn
		for _, s := range c.Situations {
			if !t.Passes(s) && len(c.Situations) > 1 {
				proof.StillFails = append(proof.StillFails, s.Name)
			} else if s != shown && s.Enter == nil && s.Failing() >= 0 {
				shown, before = s, s.Pages()
			}
		}
		proof.PagesBefore, proof.PagesAfter, proof.Rows, proof.SameResults, proof.IndexBytes = before, t.Worst(shown), shown.Rows, t.SameResults, t.IndexBytes
		switch {
		case c.Doubt != nil:
			proof.Status = fix.Unproved
		case len(proof.StillFails) > 0:
			proof.Status = fix.ProvedInPart
		case sandbox.CutsToATenth(before, proof.PagesAfter):
			proof.Status = fix.Proved
		default:
			proof.Status = fix.Helps
		}
	}
	if proof.Status == fix.Helps || proof.Status == fix.NothingHelped {
		for _, t := range c.Tried {
			tried := fix.Trial{Change: c.diagnosis.Target.Values.Describe(t.Candidate), Pages: t.Worst(t.FoundIn)}
			if t.Err != nil {
				tried.Error = t.Err.Error()
			}
			for _, other := range t.Others {
				if slices.ContainsFunc(t.Harmed, func(n *sandbox.Neighbour) bool { return n.QueryID == other.QueryID && n.Text == other.Text }) {
					name := "another statement"
					if other.QueryID != 0 {
						name = fmt.Sprint("queryid ", other.QueryID)
					}
					tried.Error = fmt.Sprintf("%s, but %s goes from %s to %s", human.Count(tried.Pages, "page"), name, human.Count(other.PagesBefore, "page"), human.Number(other.PagesAfter))
					tried.HarmedQuery = other.Text
				}
			}
			if t.FoundIn == shown && !slices.ContainsFunc(proof.Tried, func(have fix.Trial) bool { return have.Change == tried.Change }) {
				proof.Tried = append(proof.Tried, tried)
			}
		}
	}
	return proof
}

// nextSteps keeps the advice of a cause that only a change to the query cures.
func (c conclusion) nextSteps() []string {
	if own := c.diagnosis.Unproved; own != nil && !own.CanBeTried() && len(own.Advice) > 0 {
		return own.Advice
	}
	steps := []string{"No index or setting that was tried helps, without making another case worse. Poll less often when there is no work, " +
		"or change the query so that a condition on its own table excludes the rows that it does not want."}
	if c.Guessed {
		steps = append(steps, "A fix had to work for every set of values that reproduces the cost. Give --queryid and a --param for each parameter to narrow that.")
	}
	return steps
}
