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
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

var errAnalysisFailed = errors.New("the analysis failed on this statement, which is a fault in pgflatline")

// A liveDiagnosis looks into the statements that a window found, for diagnose and for the exporter alike.
type liveDiagnosis struct {
	WatchOptions
	window
	// connect runs use on a connection of its own, within catalogTime. An empty name is the DSN's database.
	connect  func(ctx context.Context, database string, use func(context.Context, *postgres.Session) error) error
	hideText bool
	sent     *sentTexts
	// stored has pg_stat_statements' whole texts.
	stored map[stats.StatementKey]string
	// otherFixes is as in advise.Evidence.
	otherFixes []string
}

// readStored also returns how long the server took.
func (l *liveDiagnosis) readStored(ctx context.Context, findings []monitor.Finding) (took time.Duration, err error) {
	l.stored = map[stats.StatementKey]string{}
	var ids []int64
	for _, f := range findings {
		ids = append(ids, f.QueryID)
		if inner := l.nestedIn(f.Statement); inner != nil {
			ids = append(ids, inner.QueryID)
		}
	}
	err = l.connect(ctx, l.last.ExtensionDatabase, func(ctx context.Context, session *postgres.Session) error {
		defer func(started time.Time) { took += time.Since(started) }(time.Now())
		return session.StatementTexts(ctx, l.last.Extension, ids, func(key stats.StatementKey, text string) { l.stored[key] = text })
	})
	return took, err
}

// sampleTexts watches what clients send until done reports true, or for longest. It keeps what it has if a reading fails.
func (l *liveDiagnosis) sampleTexts(ctx context.Context, longest time.Duration, done func() bool) {
	if done() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	_ = l.connect(ctx, "", func(ctx context.Context, session *postgres.Session) error { return l.sent.sample(ctx, session, done) })
}

func (l *liveDiagnosis) clientsOf(f monitor.Finding) (clients monitor.Clients) {
	for _, call := range l.callsOf(f) {
		clients = clients.With(call.Application)
	}
	return clients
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
	return calls[:min(len(calls), 3*maxCalls)]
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

// withInner gives a finding that names no table those of the statement that runs inside it.
func (l *liveDiagnosis) withInner(s monitor.Finding) monitor.Finding {
	if inner := l.nestedIn(s.Statement); inner != nil && len(s.Relations) == 0 {
		s.Tables, s.Relations, s.RelationsWork = inner.Tables, inner.Relations, inner.RelationsWork
	}
	return s
}

// analyze finds the causes from the catalogs and the counters. It runs no statement but our own.
func (l *liveDiagnosis) analyze(ctx context.Context, s monitor.Finding) (*subject, advise.Diagnosis, error) {
	subject, err := l.read(ctx, l.inSchema(s, 0))
	if err != nil {
		return nil, advise.Diagnosis{}, err
	}
	subject.countersAgree = l.countersDescribe(s, l.Server.Thresholds)
	d := advise.Diagnose(subject.Evidence)
	if constants := d.ImpliedConstants(); len(constants) > 0 && subject.countersAgree {
		if restored, err := subject.Statement.WithConstants(constants); err == nil {
			subject.Statement = restored
			d = advise.Diagnose(subject.Evidence)
		}
	}
	return subject, d, nil
}

// advice withholds the cause and the fix if they were read from counters that other statements add to.
func (s *subject) advice(d advise.Diagnosis) advise.Advice {
	advice := d.Advice()
	if !s.countersAgree && d.Table != nil {
		advice.Fix = nil
		advice.Causes = []advise.Cause{advise.UnknownCause("The table's counters do not agree with the statement's own, so they cannot show how it reads the table.")}
	}
	return advice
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
	result := &subject{serverStartedAt: in.StartedAt, Evidence: advise.Evidence{
		Accesses: l.accessesPerCall(s), Pages: s.Window.PerCall(s.Window.Pages()), Rows: s.Window.PerCall(s.Window.Rows),
		Holders: l.holders(s.Database), Roles: in.Roles, Role: in.Roles[role], Database: s.DatabaseName, Now: l.last.At, HideText: l.hideText,
		OtherFixes: l.otherFixes, OnlyStatementOfRole: role == s.Role && l.onlyStatementOfRole(s),
	}}
	for _, other := range l.others(s) {
		result.OtherStatements = append(result.OtherStatements, advise.OtherStatement{
			Name: fmt.Sprint("queryid ", other.QueryID), Text: other.Text.Redacted, CallsPerSecond: other.Window.PerSecond(other.Window.Calls),
		})
	}
	pages := l.pagesWithIndexes(s.Database)
	err := l.connect(ctx, s.DatabaseName, func(ctx context.Context, session *postgres.Session) (err error) {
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
