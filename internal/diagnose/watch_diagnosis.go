package diagnose

import (
	"context"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sandbox"
)

// extraSampling is how long after the window we still wait for a client's text.
const extraSampling = 2 * time.Second

// A watchDiagnosis adds what only the diagnose command may do: ask for the statement's plan, and prove a fix.
type watchDiagnosis struct {
	*liveDiagnosis
	server *postgres.Server
}

func newWatchDiagnosis(l *liveDiagnosis, server *postgres.Server) watchDiagnosis {
	l.connect = func(ctx context.Context, database string, use func(context.Context, *postgres.Session) error) error {
		return withDatabase(ctx, server, database, use)
	}
	return watchDiagnosis{l, server}
}

// readTexts gets what it can. A statement without a text is reported as such.
func (l watchDiagnosis) readTexts(ctx context.Context, findings []monitor.Finding) {
	l.Progress("Reading the statements and their tables")
	_, _ = l.readStored(ctx, findings)
	l.sampleTexts(ctx, extraSampling, func() bool {
		return !slices.ContainsFunc(findings, func(f monitor.Finding) bool {
			params, err := query.ParamCount(l.stored[f.StatementKey])
			return len(l.callsOf(f)) == 0 && (err != nil || params > 0)
		})
	})
}

func (l watchDiagnosis) diagnose(ctx context.Context, s monitor.Finding, queries []report.Query) report.Finding {
	s = l.withInner(s)
	s.Advice = &monitor.Advice{Clients: l.clientsOf(s)}
	f := report.Describe(l.Server.Target, s, queries)
	f.OtherReaders = l.otherReaders(s)
	subject, d, err := l.analyze(ctx, s)
	if err != nil {
		f.SetAdvice(advise.NoAdvice(err.Error()))
		return f
	}
	if subject.server = l.server; l.Elsewhere == nil && d.Scan != nil && sandbox.Grants(subject.Catalog, "") == "" {
		d = withPlan(ctx, subject, d)
	}
	f.SetAdvice(subject.advice(d))
	switch grants := sandbox.Grants(subject.Catalog, l.last.Instance.Roles[l.last.Instance.Role]); {
	case l.Prove:
		l.Progress("Trying fixes for queryid " + f.QueryID + " on a temporary copy")
		prove(ctx, &f, subject, d, l.ProofOptions)
	case len(d.Candidates) == 0 && subject.countersAgree:
	case grants == "":
		f.Note("--prove would search for a fix, and measure it, on a temporary copy.")
	default:
		f.Note("--prove would search for a fix, and measure it, on a temporary copy. It needs --prove.dsn, or: %s", grants)
	}
	if f.Fix != nil {
		for _, note := range l.coverSchemas(ctx, &f.Fix.SQL, &f.Fix.Undo, s) {
			f.Note("%s", note)
		}
		l.otherFixes = append(l.otherFixes, f.Fix.SQL...)
	}
	return f
}

// withPlan diagnoses again with the server's plan. The counters are enough without it, so a failure is not reported.
func withPlan(ctx context.Context, s *subject, d advise.Diagnosis) advise.Diagnosis {
	const planTime = 5 * time.Second
	if sandbox.Check(d.Scan.Query, s.Catalog) != nil || sandbox.CheckOwners(s.Statement, s.Catalog) != nil {
		return d
	}
	err := sandbox.Open(ctx, s.sandbox(sandbox.Limits{Timeout: planTime}), func(ctx context.Context, box *sandbox.Sandbox) error {
		plan, err := box.Plan(ctx, d.Scan.Query)
		s.Plan = &plan
		return err
	})
	if err != nil {
		s.Plan = nil
		return d
	}
	return advise.Diagnose(s.Evidence)
}
