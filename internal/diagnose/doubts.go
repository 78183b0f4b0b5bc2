package diagnose

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A graveDoubt is an explanation that no copy can show, and under which what helps the copy would be useless. No such SQL is then given.
type graveDoubt struct{ error }

// restsOnThePlanner reports whether a fix works only if the planner makes use of it.
func restsOnThePlanner(f *fix.Fix) bool {
	return slices.ContainsFunc(f.Steps, func(s fix.Step) bool { return s.Kind != fix.Vacuum && s.Kind != fix.SetStorageParameter })
}

const giveValues = "Give --queryid and a --param for each parameter"

// doubt returns why a gain on the copy would be no proof, or nil.
func (p *proof) doubt(b *sandbox.Baseline, q *query.Query) error {
	guessedKeys := map[string]bool{}
	for _, param := range q.Params {
		if param.Value == nil && param.Predicate != nil {
			guessedKeys[param.Predicate.Key] = true
		}
	}
	dead := p.deadShare(b)
	deadEntries := fmt.Errorf("%s of the index entries that a call reads lead to dead rows. A copy has none, and a new index may hold them too", human.Percent(dead))
	switch {
	case p.pinnedBy != "":
		return graveDoubt{fmt.Errorf("%s is set for the poller, and a plan that it pins stays whatever is built. "+
			"Remove the advice for this statement, and prove again without the setting", p.pinnedBy)}
	case !b.Reproduced():
		return p.notReproduced(b)
	case dead >= 0.5:
		return graveDoubt{deadEntries}
	case b.OtherPlan:
		return graveDoubt{errors.New("for the same values the real table gets another plan than its copy, so a plan that is cheap on the copy may not be the client's. " +
			"Run ANALYZE on the table, and prove again")}
	case b.Fit == sandbox.FitsCost && b.Guessed:
		return graveDoubt{errors.New("with the guessed values the copy costs about as much as the real table, but is read in another way. " + giveValues)}
	case b.Fit == sandbox.FitsCost:
		return errors.New("the copy costs about as much as the real table, but is read in another way, so the planner may also choose differently after the fix")
	case b.Fit == sandbox.FitsCounters:
		return errors.New("the copy is read as the counters show, but the real table gets another plan for the same values, so the client's values or settings differ")
	case p.elsewhere && !p.CountersAgree:
		return errors.New("the table's counters include other statements' scans, and the watched server is not asked for a plan, so the copy may be read in another way")
	case dead >= 0.1:
		return deadEntries
	case p.FromFile && slices.ContainsFunc(p.Catalog().Relations, func(r *stats.Relation) bool { return r.RowSecurity }):
		return errors.New("the table has row security, which the copy lacks, and which may apply to the poller")
	case b.Ambiguous:
		return errors.New("the statement returns its row however many match, so the guessed values assume that few do. Give --queryid and --param to be sure")
	case p.Statement.Source.Normalized && len(guessedKeys) > 1:
		return errors.New("the client's own text was not seen, so the values of several conditions were guessed, and the planner may treat " +
			"the real ones differently. Give --queryid and a --param for each $n of the query above, or raise track_activity_query_size")
	}
	return nil
}

// deadShare is the part of the entries read that lead to dead rows. Bitmap and index-only scans fetch none either, so the copy must show a plain scan.
func (p *proof) deadShare(b *sandbox.Baseline) float64 {
	r := p.reading
	unfetched := r.Entries - r.Fetched
	if !p.CountersAgree || r.Index == nil || unfetched < advise.ManyDeadRows || float64(r.Partition.DeadRows) < unfetched/2 {
		return 0
	}
	if onCopy := b.Accesses(p.Catalog())[r.Index.OID]; onCopy.Fetched <= onCopy.Tuples/2 {
		return 0
	}
	return unfetched / r.Entries
}

// assumptions says what was guessed. It names columns, and never a value.
func assumptions(b *sandbox.Baseline, q *query.Query) (sentences []string) {
	var columns []string
	var limit, others bool
	for _, param := range q.Params {
		switch {
		case param.Value != nil:
		case param.Limit:
			limit = true
		case param.Predicate != nil:
			for _, column := range param.Predicate.Columns {
				if name := sqltext.QuoteName(column.Name); !slices.Contains(columns, name) {
					columns = append(columns, name)
				}
			}
		case !param.Offset:
			others = true
		}
	}
	if len(columns) > 0 {
		sentences = append(sentences, fmt.Sprintf("The values compared with %s were guessed from the table's rows. Each fix was tried with %s.",
			strings.Join(columns, ", "), human.Count(float64(max(b.Cases(), 1)), "set")+" of values"))
	}
	uncounted := b.PlanCalls.Generic+b.PlanCalls.Custom == 0
	for _, a := range []struct {
		holds    bool
		sentence string
	}{
		{b.Substring, "The LIKE pattern may start with a wildcard, so each fix was tried with such a pattern too."},
		{limit, "The LIMIT was guessed."},
		{others, "The parameters outside the conditions were given ordinary values of their types."},
		{b.PlanCalls.Generic > 0, "The client prepares the statement: pg_stat_statements counted generic plans. Each fix was tried on a prepared statement too."},
		{b.PlanCalls.OnlyCustom(), "pg_stat_statements counted only custom plans, so a generic plan is not the cause."},
		{uncounted && b.Custom && b.Generic, "The client may or may not prepare the statement, so each fix was tried under both plans."},
		{uncounted && b.Generic && !b.Custom, "The client prepares the statement: only the plan that a prepared statement settles on was found to cost this much."},
		{b.NeedsAnalyze, "The table's statistics may be out of date. The copy's are fresh, so ANALYZE is part of the fix."},
	} {
		if a.holds {
			sentences = append(sentences, a.sentence)
		}
	}
	return sentences
}
