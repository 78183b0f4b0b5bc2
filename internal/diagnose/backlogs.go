package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sandbox"
)

// A backlogProof tries a fix that is proved on today's rows with many more waiting. Whatever goes wrong here leaves that proof as it is.
type backlogProof struct {
	conclusion
	evidence advise.Evidence
	result   *Result
	// made are the backlogs in which the fix was measured.
	made []*sandbox.Backlog
}

func (p *backlogProof) run(ctx context.Context, queues []queue.Queue) {
	if queues[0].NotQueue || (queues[0].Due == nil && !p.reading.Scan.Limited) {
		return
	}
	// A cost that the fix has on any day is not the backlog's.
	maxPages := float64(DefaultMaxPages)
	if today := p.result.Fix.Proof.PagesAfter; today > maxPages {
		maxPages += today
	}
	backlogs, err := p.Copy.Backlogs(ctx, p.Situations[0], maxPages)
	if err != nil {
		p.result.Note("The fix was not tried with a backlog: %s", Sentence(err))
	}
	var lasting []lastingTrial
	searched := false
	for _, b := range backlogs {
		// Without a LIMIT, the poll wants all the due rows, and may read them as it likes.
		if occur := queues[0].Backlogs; b.Kind == rowgen.Due && (!p.reading.Scan.Limited || (occur != nil && !slices.Contains(occur, queue.DueBacklog))) {
			continue
		}
		if err := p.Copy.TryIn(ctx, p.Statement, b, append(trialsOf(lasting), p.Best)...); err != nil || math.IsInf(p.Best.Worst(&b.Situation), 1) {
			p.result.Note("The fix was not tried with %s: %s", describeBacklog(b), Sentence(cmp.Or(err, errors.New("the server refused it"))))
			continue
		}
		if p.made = append(p.made, b); !p.Best.Passes(&b.Situation) && !searched {
			lasting, searched = p.lastingTrials(ctx, queues, b.Kind), true
		}
	}
	p.report(p.result.Fix, p.Best)
	if searched {
		p.addLasting(ctx, lasting)
	}
}

func describeBacklog(b *sandbox.Backlog) string {
	rows := human.Count(float64(b.Waiting), "row")
	if b.Kind == rowgen.Future {
		return rows + " that are not yet due"
	}
	return rows + " that are due"
}

// report gives a fix its figures for each backlog, and a warning for each that it fails.
func (p *backlogProof) report(f *fix.Fix, t *sandbox.Trial) {
	for _, b := range p.made {
		pages := t.Worst(&b.Situation)
		f.Proof.Backlogs = append(f.Proof.Backlogs, fix.Backlog{Name: b.Name, Rows: b.Waiting, PagesBefore: b.Pages(), PagesAfter: pages})
		if !t.Passes(&b.Situation) {
			f.Proof.StillFails = append(f.Proof.StillFails, b.Name)
			f.Conditions = append(f.Conditions, fmt.Sprintf("It does not hold with a backlog. With %s, the poll costs %s with this fix and %s without, against a limit of %s.",
				describeBacklog(b), human.Count(pages, "page"), human.Number(b.Pages()), human.Number(b.Calls[0].Limit)))
		}
	}
}

// lastingTrials are the candidates that cure today's rows and spare the table's other statements.
func (p *backlogProof) lastingTrials(ctx context.Context, queues []queue.Queue, failed rowgen.Kind) (trials []lastingTrial) {
	for _, l := range p.lastingCandidates(p.evidence, queues, failed == rowgen.Future) {
		found, err := p.Copy.Search(ctx, p.Statement, p.Situations, []fix.Candidate{l.candidate}, nil)
		if err != nil || found.Unfinished {
			p.result.Note("Not every lasting fix was tried: %s", Sentence(cmp.Or(err, errors.New("the time ran out: raise --timeout"))))
			break
		}
		if l.Result = found; l.Best != nil && l.proof().Status == fix.Proved {
			trials = append(trials, l)
		}
	}
	return trials
}

func trialsOf(lasting []lastingTrial) (trials []*sandbox.Trial) {
	for _, l := range lasting {
		trials = append(trials, l.Best)
	}
	return trials
}

// addLasting takes the first of the trials that holds in every backlog.
func (p *backlogProof) addLasting(ctx context.Context, lasting []lastingTrial) {
	for _, b := range slices.Backward(p.made) { // they have had the last one already, unless it was the first to fail
		if err := p.Copy.TryIn(ctx, p.Statement, b, trialsOf(lasting)...); err != nil {
			p.result.Note("No lasting fix was tried with %s: %s", describeBacklog(b), Sentence(err))
			return
		}
		lasting = slices.DeleteFunc(lasting, func(l lastingTrial) bool { return !l.Best.Passes(&b.Situation) })
	}
	if len(lasting) == 0 {
		p.result.Note("No index or change to the query's order was found that holds with every backlog.")
		return
	}
	p.result.Fix.Lasting = lasting[0].write(p.result.Fix)
	p.report(p.result.Fix.Lasting, lasting[0].Best)
}
