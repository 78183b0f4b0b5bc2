// Package diagnose has the one path from a statement to its advice: statement, queue, reading, causes, candidates, trials, steps.
// The commands and the exporter differ only in where the statement comes from, and in which rows the trials run on.
package diagnose

import (
	"context"
	"strings"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// Trials are rows on which candidates can be tried: a copy of the real ones, or generated ones.
type Trials struct {
	Copy *sandbox.Copy
	// Statement is as the copy's server reads it.
	Statement  *query.Statement
	Situations []*sandbox.Situation
	// Doubt, if not nil, is why a gain on these rows is no proof.
	Doubt error
	// NeedsAnalyze is set if the real table may get the copy's plans only with statistics as fresh.
	NeedsAnalyze       bool
	Guessed, Generated bool
	// Assumes says in words what was guessed.
	Assumes []string
	// Unmeasured are the table's other statements that are in no situation.
	Unmeasured []fix.OtherStatement
}

// A Result is the advice, with the trial that it rests on.
type Result struct {
	advise.Advice
	// Best is nil if no candidate was tried, or none helped.
	Best *sandbox.Trial
	// HasCandidates is set if there is anything for a trial to measure.
	HasCandidates bool
	// forDeadRows is the part of the fix that holds whatever the planner does. It may be nil.
	forDeadRows *fix.Fix
}

// Advise takes the path once. Without trials, the fix is unproved. If the trials fail, it is returned as such with their error.
func Advise(ctx context.Context, e advise.Evidence, trials *Trials) (result Result, err error) {
	queues, err := queue.OfEach(e.Statement, e.Declarations)
	if err != nil {
		return Result{Advice: advise.NoAdvice(Sentence(err))}, nil
	}
	reading := advise.Read(e)
	d := advise.Diagnose(reading, queues)

	result = Result{Advice: advise.Advice{Causes: d.Causes, Notes: d.Notes}, HasCandidates: len(d.Candidates)+len(d.Additions) > 0}
	if reading.Table != nil {
		result.Table = reading.Table.SQLName()
	}
	if reading.Scan != nil && !e.HideText {
		result.InnerQuery = sqltext.Redact(reading.Scan.InnerText(), advise.MaxQueryBytes)
	}
	if d.Unproved != nil {
		result.Fix = new(fix.Write(*d.Unproved, d.Target, nil))
		result.Fix.SetOthers(reading.Attracted(*d.Unproved))
	}
	if d.Target.DeadRows != nil {
		result.forDeadRows = new(fix.Write(*d.Target.DeadRows, d.Target, nil))
	}
	defer func() { result.Introduce(d) }()
	if trials == nil || !result.HasCandidates {
		return result, nil
	}
	found, err := trials.Copy.Search(ctx, trials.Statement, trials.Situations, d.Candidates, d.Additions)
	if err == nil {
		c := conclusion{trials, reading, d, found}
		c.addTo(&result)
		c.tryBacklogs(ctx, e, queues[reading.Scan], &result)
		result.offerUntried(d, found, trials.Assumes)
	}
	return result, err
}

// Sentence ends an error with a full stop, unless it ends in SQL.
func Sentence(err error) string {
	if text := err.Error(); !strings.HasSuffix(text, ";") {
		return text + "."
	}
	return err.Error()
}
