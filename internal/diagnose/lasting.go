package diagnose

import (
	"context"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// maxLastingIndexes bounds the indexes that are tried for each form of the query.
const maxLastingIndexes = 2

// A lastingTrial is a candidate for the lasting fix. Its conclusion has a result once it has been tried.
type lastingTrial struct {
	conclusion
	candidate fix.Candidate
}

// lastingCandidates are indexes that have the rows in the poll's order: for the query as it is, and then sorted by its due time.
// needsChange leaves the first kind out if there is a second.
func (c conclusion) lastingCandidates(e advise.Evidence, queues []queue.Queue, needsChange bool) (lasting []lastingTrial) {
	changed := c.byDueTime(e, queues[0])
	if len(changed) == 0 || !needsChange {
		for _, candidate := range inOrder(c.diagnosis.Candidates, c.reading.Scan) {
			if c.Best == nil || len(c.Best.With(candidate).Indexes) > len(c.Best.Indexes) {
				candidate.Advice = append(slices.Clip(candidate.Advice), "The query stays as it is.")
				lasting = append(lasting, lastingTrial{c, candidate})
			}
		}
	}
	return append(lasting[:min(len(lasting), maxLastingIndexes)], changed...)
}

func inOrder(candidates []fix.Candidate, scan *query.Scan) []fix.Candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c fix.Candidate) bool {
		return len(c.Rewrites) > 0 || len(c.Indexes) != 1 || c.Indexes[0].Table != scan.Table || !c.Indexes[0].NeedsNoSort(scan)
	})
}

// byDueTime takes the changed statement along the path, for its candidates.
func (c conclusion) byDueTime(e advise.Evidence, q queue.Queue) (lasting []lastingTrial) {
	predicates := c.reading.Scan.Where.Predicates()
	at := slices.IndexFunc(predicates, func(p *query.Predicate) bool { return q.Role(p) == queue.Due && p.Column != nil })
	// In another order, a poll that goes on from its last row would skip some.
	if at < 0 || slices.ContainsFunc(predicates, func(p *query.Predicate) bool { return q.Role(p) == queue.Cursor }) {
		return nil
	}
	change := c.reading.Scan.ByDueTime(predicates[at])
	// The $n of pg_stat_statements' text are not in the client's.
	if change == nil || (e.Statement.Source.Normalized && strings.Contains(change.To, "$")) {
		return nil
	}
	statement, err := e.Statement.Rewritten([]*query.Rewrite{change.Rewrite})
	if err != nil || len(statement.Scans()) != len(e.Statement.Scans()) {
		return nil
	}
	scan := statement.Scans()[slices.Index(e.Statement.Scans(), c.reading.Scan)]
	if e.Statement = statement; e.Copy != nil {
		e.Copy = new(*e.Copy)
		e.Copy.Query = scan.Query
	}
	queues, err := queue.OfEach(statement, e.Declarations)
	if err != nil {
		return nil
	}
	candidates := inOrder(advise.Diagnose(advise.Read(e), queues).Candidates, scan)
	candidates = candidates[:min(len(candidates), maxLastingIndexes)]
	if slices.ContainsFunc(query.IndexesOf(scan.Table, statement.Catalog()), func(i query.TableIndex) bool { return i.Valid && i.NeedsNoSort(scan) }) {
		candidates = slices.Insert(candidates, 0, fix.Candidate{})
	}
	for _, candidate := range candidates {
		candidate.Rewrites, candidate.Advice = []*query.Rewrite{change.Rewrite}, c.whatChanges(change, predicates[at].Column.Name)
		lasting = append(lasting, lastingTrial{c, candidate})
	}
	return lasting
}

func (c conclusion) whatChanges(change *query.DueOrder, column string) []string {
	due := sqltext.QuoteName(column)
	sentences := []string{"This changes what the poll returns."}
	switch {
	case change.Reorders && len(c.reading.Scan.Order) > 0:
		sentences = append(sentences, "Rows are delivered in the order of "+due+", and the old ORDER BY only breaks ties.")
	case change.Reorders:
		sentences = append(sentences, "Rows are delivered in the order of "+due+".")
	}
	if change.NullIsDue {
		sentences = append(sentences, "Those with no "+due+" come first.")
	}
	if change.Delays {
		sentences = append(sentences, "Every row with a later "+due+" now waits for that time, whatever its state.")
	}
	if !c.diagnosis.Target.Values.MayShow(change.To) {
		sentences = append(sentences, "Each <value> stands for the query's own literal.")
	}
	return []string{strings.Join(sentences, " ")}
}

// write gives the lasting fix names that are free even if the first fix has been applied.
func (l lastingTrial) write(first *fix.Fix) *fix.Fix {
	var result Result
	l.diagnosis.Target.OtherSteps = slices.Concat(l.diagnosis.Target.OtherSteps, first.Steps)
	l.addTo(&result)
	return result.Fix
}

// addRehearsedLasting looks for a change to the query that passes every rehearsal, where no index alone does.
func (c conclusion) addRehearsedLasting(ctx context.Context, e advise.Evidence, q queue.Queue, result *Result) {
	for _, l := range c.byDueTime(e, q) {
		found, err := c.Copy.Search(ctx, c.Statement, c.Situations, []fix.Candidate{l.candidate}, nil)
		if err != nil {
			result.Note("Not every lasting fix was tried: %s", Sentence(err))
			return
		}
		if l.Result = found; l.Best != nil && l.proof().Status == fix.Proved {
			result.Fix.Lasting = l.write(result.Fix)
			return
		}
	}
}

// tryBacklogs goes on from the conclusion to the days on which many rows wait.
func (c conclusion) tryBacklogs(ctx context.Context, e advise.Evidence, queues []queue.Queue, result *Result) {
	if result.Fix == nil || result.Fix.Proof == nil || len(queues) == 0 || c.Doubt != nil {
		return
	}
	switch status := result.Fix.Proof.Status; {
	case c.Generated && (status == fix.ProvedInPart || status == fix.NothingHelped): // a rehearsal has had its backlogs
		c.addRehearsedLasting(ctx, e, queues[0], result)
	case !c.Generated && status == fix.Proved:
		(&backlogProof{conclusion: c, evidence: e, result: result}).run(ctx, queues)
	}
}
