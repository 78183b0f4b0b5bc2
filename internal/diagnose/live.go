package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// extraSampling is how long after the window we still wait for a client's text.
const extraSampling = 2 * time.Second

// A liveDiagnosis looks into the statements that a window found.
type liveDiagnosis struct {
	WatchOptions
	window
	server *postgres.Server
	sent   *sentTexts
	// stored has pg_stat_statements' whole texts.
	stored map[stats.StatementKey]string
}

// readTexts gets what it can. A statement without a text is reported as such.
func (l *liveDiagnosis) readTexts(ctx context.Context, findings []monitor.Finding) {
	l.stored = map[stats.StatementKey]string{}
	var ids []int64
	for _, f := range findings {
		ids = append(ids, f.QueryID)
		if inner := l.nestedIn(f.Statement); inner != nil {
			ids = append(ids, inner.QueryID)
		}
	}
	l.Progress("Reading the statements and their tables")
	_ = withDatabase(ctx, l.server, l.last.ExtensionDatabase, func(ctx context.Context, session *postgres.Session) error {
		return session.StatementTexts(ctx, l.last.Extension, ids, func(key stats.StatementKey, text string) { l.stored[key] = text })
	})
	ctx, cancel := context.WithTimeout(ctx, extraSampling)
	defer cancel()
	l.sent.sample(ctx, l.server, func() bool {
		return !slices.ContainsFunc(findings, func(f monitor.Finding) bool {
			params, err := query.ParamCount(l.stored[f.StatementKey])
			return len(l.callsOf(f)) == 0 && (err != nil || params > 0)
		})
	})
	l.server.Disconnect()
}

// callsOf returns the calls that clients were seen to send for a finding, the latest first.
func (l *liveDiagnosis) callsOf(f monitor.Finding) []postgres.SentText {
	var calls []postgres.SentText
	if f.Entries == 1 && !f.Source.OtherText {
		calls = l.sent.of(f.Statement)
	} else {
		for key, sent := range l.sent.calls {
			for _, call := range sent {
				isMember := func(m stats.StatementKey) bool { return m.QueryID == call.QueryID }
				if key.database == f.Database && (key.fingerprint == f.Text.Fingerprint || slices.ContainsFunc(f.Members, isMember)) {
					calls = append(calls, call)
				}
			}
		}
		slices.SortFunc(calls, func(a, b postgres.SentText) int { return b.StartedAt.Compare(a.StartedAt) })
	}
	for i := range calls {
		calls[i].Text = retarget(calls[i].Text, f.Source)
	}
	calls = slices.DeleteFunc(calls, func(call postgres.SentText) bool { return f.Source.OtherText && !namesTable(call.Text, f.Source) })
	return calls[:min(len(calls), maxCalls)]
}

func namesTable(sql string, source monitor.TableSource) bool {
	relations, _ := sqltext.References(sql)
	return slices.ContainsFunc(relations, func(name sqltext.Name) bool { return name.Name == source.Table })
}

// sourceOf prefers the client's own text, and returns the role that the client logs in as.
// The stored text has lost its literals, and does not tell them from parameters.
func (l *liveDiagnosis) sourceOf(s monitor.Finding) (query.Source, stats.OID) {
	source, role := query.Source{SQL: retarget(l.stored[s.StatementKey], s.Source), Normalized: true, Values: l.Params}, s.Role
	if calls := l.callsOf(s); len(calls) > 0 {
		// More values than the client binds must be meant for the stored text.
		if bound, err := query.ParamCount(calls[0].Text); err == nil && bound >= len(l.Params) {
			source.SQL, source.Normalized = calls[0].Text, false
			for _, call := range calls[1:] {
				source.OtherCalls = append(source.OtherCalls, call.Text)
			}
		}
		role = calls[0].Role
	}
	if inner := l.nestedIn(s.Statement); inner != nil {
		source.Nested = []string{l.stored[inner.StatementKey]}
	}
	return source, role
}

func (l *liveDiagnosis) diagnose(ctx context.Context, s monitor.Finding, queries []report.Query) report.Finding {
	if inner := l.nestedIn(s.Statement); inner != nil && len(s.Relations) == 0 {
		s.Tables, s.Relations, s.RelationsWork = inner.Tables, inner.Relations, inner.RelationsWork
	}
	f := report.Describe(l.Server.Target, s, queries)
	f.OtherReaders = l.otherReaders(s)
	subject, err := l.read(ctx, l.inSchema(s, 0))
	if err != nil {
		f.SetCauses(advise.UnknownCause(err.Error()))
		return f
	}
	subject.countersAgree = l.countersDescribe(s, l.Server.Thresholds)
	d := advise.Diagnose(subject.Evidence)
	if constants := d.ImpliedConstants(); len(constants) > 0 && subject.countersAgree {
		if restored, err := subject.Statement.WithConstants(constants); err == nil {
			subject.Statement = restored
			d = advise.Diagnose(subject.Evidence)
		}
	}
	if l.Elsewhere == nil && d.Scan != nil && sandbox.Grants(subject.Catalog, "") == "" {
		d = l.withPlan(ctx, subject, d)
	}
	if f.SetDiagnosis(d); !subject.countersAgree && d.Table != nil {
		withhold(&f)
	}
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
	l.coverSchemas(ctx, &f, s)
	return f
}

// withhold takes the cause and the fix away, since they were read from counters that other statements add to.
func withhold(f *report.Finding) {
	f.SetCauses(advise.UnknownCause("The table's counters do not agree with the statement's own, so they cannot show how it reads the table."))
	f.Fix, f.Upkeep = nil, nil
}

func (l *liveDiagnosis) read(ctx context.Context, s monitor.Finding) (*subject, error) {
	source, role := l.sourceOf(s)
	if source.SQL == "" {
		return nil, errors.New("the server has no text for the statement: if you know the query, put it in a file and run pgflatline explain on that")
	}
	if s.Source.OtherText && !namesTable(source.SQL, s.Source) {
		return nil, errors.New("the server's text is not that of the statement which reads this table, and no client was seen to send that one: " +
			"if you know the query, put it in a file and run pgflatline explain on that")
	}
	in := l.last.Instance
	result := &subject{server: l.server, serverStartedAt: in.StartedAt, Evidence: advise.Evidence{
		Accesses: l.accesses(s.Database, s.Window.Calls), Pages: s.Window.PerCall(s.Window.Pages()), Rows: s.Window.PerCall(s.Window.Rows),
		Holders: l.holders(s.Database), Roles: in.Roles, Role: in.Roles[role], Database: s.DatabaseName, Now: l.last.At,
	}}
	pages := l.pagesWithIndexes(s.Database)
	err := withDatabase(ctx, l.server, s.DatabaseName, func(ctx context.Context, session *postgres.Session) (err error) {
		if result.Catalog, err = clientCatalog(ctx, session, role, s.Role, result.Role); err != nil {
			return err
		}
		result.Statement, err = readStatement(ctx, session, result.Catalog, source, func(names [][]stats.RelationCandidate) []stats.OID {
			return detect.ChooseRelations(inSourceSchema(names, s), s.Window.Pages(), pages)
		})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the statement, or its tables' definitions, could not be read: %w", err)
	}
	return result, nil
}

// withPlan diagnoses again with the server's plan. The counters are enough without it, so a failure is not reported.
func (l *liveDiagnosis) withPlan(ctx context.Context, s *subject, d advise.Diagnosis) advise.Diagnosis {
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
