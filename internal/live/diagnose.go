package live

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// extraSampling is how long after the window we still wait for a client's text.
const extraSampling = 2 * time.Second

// diagnose gives each finding its advice, with what only the command may do: ask for the statement's plan, and prove a fix.
func (o Options) diagnose(ctx context.Context, r *Reader, server *postgres.Server, findings []monitor.Finding) (advised []Finding) {
	o.Progress("Reading the statements and their tables")
	_, _ = r.readStored(ctx, findings) // a statement without a text is reported as such
	r.sampleTexts(ctx, extraSampling, func() bool {
		return !slices.ContainsFunc(findings, func(f monitor.Finding) bool {
			params, err := query.ParamCount(r.stored[f.StatementKey])
			return len(r.callsOf(f)) == 0 && (err != nil || params > 0)
		})
	})
	for _, f := range findings {
		f = r.withInner(f)
		advice, err := r.advise(ctx, f, func(s *diagnose.Subject) advise.Advice {
			s.Server = server
			return o.adviseOn(ctx, s, f, r.Last.Instance)
		})
		if err != nil {
			advice = advise.NoAdvice(err.Error())
		}
		if f.Advice = (&monitor.Advice{Advice: advice, Clients: r.ClientsOf(f)}); advice.Fix != nil {
			r.OtherSteps = append(r.OtherSteps, advice.Fix.Steps...)
		}
		advised = append(advised, Finding{f, r.others(f)})
	}
	return advised
}

func (o Options) adviseOn(ctx context.Context, s *diagnose.Subject, f monitor.Finding, in *stats.Instance) advise.Advice {
	if o.OtherServer == nil {
		s = s.WithPlan(ctx)
	}
	if o.Prove {
		o.Progress(fmt.Sprintf("Trying fixes for queryid %d on a temporary copy", f.QueryID))
		return s.Prove(ctx, o.ProofOptions).Advice
	}
	return unproved(ctx, s, f, in)
}
