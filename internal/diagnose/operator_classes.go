package diagnose

import (
	"context"
	"errors"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// readOperatorClasses reads those of the types that a statement compares. It looks for pg_trgm only if a pattern needs that.
func readOperatorClasses(ctx context.Context, session *postgres.Session, s *query.Statement) (err error) {
	var types, matched []string
	var schema string
	for _, scan := range s.Scans() {
		for _, t := range scan.Where.Predicates() {
			for _, column := range t.Columns {
				types = append(types, column.BaseType)
			}
			for _, key := range t.Keys {
				if types = append(types, key.Type); key.IsText() && slices.Contains(stats.Trigrams("").Operators, t.Symbol) {
					matched, schema = append(matched, key.Type), scan.Table.Name.Schema
				}
			}
		}
	}
	if len(types) == 0 {
		return nil
	}
	slices.Sort(types)
	classes, err := session.OperatorClasses(ctx, slices.Compact(types))
	if s.Catalog().Classes = classes; err != nil || len(matched) == 0 || classes.Serving(matched[0], "~~*", "gin") != nil {
		return err
	}
	trigrams, err := session.AvailableTrigrams(ctx, schema)
	slices.Sort(matched)
	for _, name := range slices.Compact(matched) {
		classes[name] = append(classes[name], trigrams...)
	}
	return err
}

// offerUntried says so if an index could not be tried for want of its extension, and advises it unmeasured if nothing else helped.
func (r *Result) offerUntried(d advise.Diagnosis, found sandbox.Result, assumes []string) {
	at := slices.IndexFunc(found.Tried, func(t *sandbox.Trial) bool { return errors.Is(t.Err, sandbox.ErrNoExtension) })
	if at < 0 || (r.Fix != nil && r.Fix.Proof != nil && r.Fix.Proof.Status == fix.Proved) {
		return
	}
	untried := found.Tried[at]
	r.Note("Not measured: %s, because %s", d.Target.Values.Describe(untried.Candidate), Sentence(untried.Err))
	if candidate := untried.Candidate; found.Best == nil {
		if d.Target.MayPrepare { // only a plan that knows the pattern can tell that few rows match
			candidate = candidate.With(fix.Candidate{Settings: []fix.Setting{fix.CustomPlans}})
		}
		r.Fix = new(fix.Write(candidate, d.Target, nil))
		r.Fix.Assumes = slices.Concat(r.Fix.Assumes, assumes, []string{"The pattern has three letters or digits in a row. Without those it has no trigram, and the index does not help."})
	}
}
