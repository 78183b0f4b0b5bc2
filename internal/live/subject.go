package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const costlyCallsAdvice = "only some of the statement's calls are costly, and the statistics do not say with which values. " +
	"Find a slow call with log_min_duration_statement, put it in a file with its values, and run pgflatline explain on that"

// A Reader gets the texts and the catalogs of the statements that a window found.
type Reader struct {
	Window
	// OtherSteps were given to other findings.
	OtherSteps []fix.Step

	options monitor.Options
	connect Connect
	// params are the values of $1, $2 and so on.
	params []query.Value
	sent   *sentTexts
	// stored has pg_stat_statements' whole texts.
	stored map[stats.StatementKey]string
}

// Connect runs use on a connection of its own, within diagnose.CatalogTime. An empty name is the DSN's database.
type Connect func(ctx context.Context, database string, use func(context.Context, *postgres.Session) error) error

// NewReader returns one that has yet to be given its window.
func NewReader(options monitor.Options, connect Connect) *Reader {
	return &Reader{options: options, connect: connect, sent: newSentTexts()}
}

// ReadTexts samples what clients send, for least and then up to most, until each finding has been seen. It asks pg_stat_statements
// only for the rest, since the server then loads every text, and returns how long that took.
func (r *Reader) ReadTexts(ctx context.Context, findings []monitor.Finding, least, most time.Duration) (time.Duration, error) {
	started := time.Now()
	unseen := func(f monitor.Finding) bool { return len(r.callsOf(f)) == 0 }
	r.sampleTexts(ctx, most, func() bool { return time.Since(started) > least && !slices.ContainsFunc(findings, unseen) })
	wanted := slices.DeleteFunc(slices.Clone(findings), func(f monitor.Finding) bool {
		source, _ := r.sourceOf(f)
		return !source.Normalized && r.nestedIn(f.Statement) == nil
	})
	if len(wanted) == 0 {
		return 0, nil
	}
	return r.readStored(ctx, wanted)
}

// readStored also returns how long the server took.
func (r *Reader) readStored(ctx context.Context, findings []monitor.Finding) (took time.Duration, err error) {
	r.stored = map[stats.StatementKey]string{}
	var ids []int64
	for _, f := range findings {
		ids = append(ids, f.QueryID)
		if inner := r.nestedIn(f.Statement); inner != nil {
			ids = append(ids, inner.QueryID)
		}
		others := r.others(f)
		for _, other := range others[:min(len(others), diagnose.MaxNeighbours)] {
			ids = append(ids, other.QueryID)
		}
	}
	err = r.connect(ctx, r.Last.ExtensionDatabase, func(ctx context.Context, session *postgres.Session) error {
		defer func(started time.Time) { took += time.Since(started) }(time.Now())
		return session.StatementTexts(ctx, r.Last.Extension, ids, func(key stats.StatementKey, text string) { r.stored[key] = text })
	})
	return took, err
}

// sampleTexts watches what clients send until done reports true, or for longest. It keeps what it has if a reading fails.
func (r *Reader) sampleTexts(ctx context.Context, longest time.Duration, done func() bool) {
	if done() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	_ = r.connect(ctx, "", func(ctx context.Context, session *postgres.Session) error { return r.sent.sample(ctx, session, done) })
}

// ClientsOf returns the applications that were seen to send a finding.
func (r *Reader) ClientsOf(f monitor.Finding) (clients monitor.Clients) {
	for _, call := range r.callsOf(f) {
		clients = clients.With(call.Application)
	}
	return clients
}

// callsOf returns the calls that clients were seen to send for a finding, the latest first.
func (r *Reader) callsOf(f monitor.Finding) []postgres.SentText {
	var calls []postgres.SentText
	if f.Entries == 1 && !f.Source.OtherText {
		calls = r.sent.of(f.Statement)
	} else {
		for key, sent := range r.sent.calls {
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
func (r *Reader) sourceOf(s monitor.Finding) (query.Source, stats.OID) {
	source, role := query.Source{SQL: retarget(r.stored[s.StatementKey], s.Source), Normalized: true, Values: r.params}, s.Role
	if calls := r.callsOf(s); len(calls) > 0 {
		// More values than the client binds must be meant for the stored text.
		if bound, err := query.ParamCount(calls[0].Text); err == nil && bound >= len(r.params) {
			source.SQL, source.Normalized = calls[0].Text, false
			for _, call := range calls[1:] {
				source.OtherCalls = append(source.OtherCalls, call.Text)
			}
		}
		role = calls[0].Role
	}
	if inner := r.nestedIn(s.Statement); inner != nil {
		source.Nested = []string{r.stored[inner.StatementKey]}
	}
	return source, role
}

// sourceOfOther takes the client's text only if its constants do not vary: one call would not stand for the rest.
// It falls back on the redacted text, which needs no reading of pg_stat_statements.
func (r *Reader) sourceOfOther(other monitor.Statement, f monitor.Finding) query.Source {
	if calls := r.sent.of(other); len(calls) > 0 && !slices.ContainsFunc(calls, func(call postgres.SentText) bool {
		return !slices.Equal(sqltext.Literals(call.Text), sqltext.Literals(calls[0].Text))
	}) {
		return query.Source{SQL: retarget(calls[0].Text, f.Source)}
	}
	return query.Source{SQL: retarget(cmp.Or(r.stored[other.StatementKey], other.Text.Redacted), f.Source), Normalized: true}
}

// withInner gives a finding that names no table those of the statement that runs inside it.
func (r *Reader) withInner(s monitor.Finding) monitor.Finding {
	if inner := r.nestedIn(s.Statement); inner != nil && len(s.Relations) == 0 {
		s.Tables, s.Relations, s.RelationsWork = inner.Tables, inner.Relations, inner.RelationsWork
	}
	return s
}

// Advise gives a finding its advice from the catalogs and the counters. It runs no statement but our own.
func (r *Reader) Advise(ctx context.Context, f monitor.Finding) (advise.Advice, error) {
	return r.advise(ctx, r.withInner(f), func(s *diagnose.Subject) advise.Advice { return unproved(ctx, s, f, r.Last.Instance) })
}

// advise takes the path for the costliest schema, and extends the fix to the others.
func (r *Reader) advise(ctx context.Context, f monitor.Finding, path func(*diagnose.Subject) advise.Advice) (advise.Advice, error) {
	if f.CostlyCallsOnly {
		// A sampled call, its plan and the counters per call would mostly describe the cheap ones.
		return advise.NoAdvice(costlyCallsAdvice), nil
	}
	subject, err := r.read(ctx, r.inSchema(f, 0))
	if err != nil {
		return advise.Advice{}, err
	}
	if subject.CountersAgree = !r.Last.Instance.Zero.Any() && r.CountersDescribe(f, r.options.Thresholds); subject.CountersAgree {
		subject.Statement = advise.Read(subject.Evidence).WithImpliedConstants()
	}
	return r.forAllSchemas(ctx, path(subject), f), nil
}

func (r *Reader) read(ctx context.Context, s monitor.Finding) (*diagnose.Subject, error) {
	source, role := r.sourceOf(s)
	if source.SQL == "" {
		return nil, errors.New("the server has no text for the statement: if you know the query, put it in a file and run pgflatline explain on that")
	}
	if s.Source.OtherText && !namesTable(source.SQL, s.Source) {
		return nil, errors.New("the server's text is not that of the statement which reads this table, and no client was seen to send that one: " +
			"if you know the query, put it in a file and run pgflatline explain on that")
	}
	in := r.Last.Instance
	result := &diagnose.Subject{ServerStartedAt: in.StartedAt, CountersAgree: true, Evidence: advise.Evidence{
		Accesses: r.AccessesPerCall(s), Pages: s.Window.PerCall(s.Window.Pages()), Rows: s.Window.PerCall(s.Window.Rows),
		PlanCalls: r.planCalls(s), Holders: r.Holders(s.Database), Roles: in.Roles, Now: r.Last.At, HideText: !r.options.QueryText,
		Client:       fix.Client{Role: in.Roles[role], Database: s.DatabaseName, SendsNothingElse: role == s.Role && r.onlyStatementOfRole(s)},
		Declarations: r.options.QueuesIn(s.DatabaseName), OtherSteps: r.OtherSteps,
	}}
	for _, other := range r.others(s) {
		result.OtherStatements = append(result.OtherStatements, advise.OtherStatement{
			Name: fmt.Sprint("queryid ", other.QueryID), QueryID: other.QueryID, Text: other.Text.Redacted, Source: r.sourceOfOther(other, s),
			CallsPerSecond: other.Window.PerSecond(other.Window.Calls), Pages: other.Window.PerCall(other.Window.Pages()), Rows: other.Window.PerCall(other.Window.Rows),
		})
	}
	pages := r.PagesWithIndexes(s.Database)
	err := r.connect(ctx, s.DatabaseName, func(ctx context.Context, session *postgres.Session) error {
		catalog, err := diagnose.ClientCatalog(ctx, session, role, s.Role, result.Role)
		if err != nil {
			return err
		}
		result.Statement, err = diagnose.ReadStatement(ctx, session, catalog, source, func(names [][]stats.RelationCandidate) []stats.OID {
			return detect.ChooseRelations(inSourceSchema(names, s), s.Window.Pages(), pages)
		})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the statement, or its tables' definitions, could not be read: %w", query.OnServer(err, in.Major()))
	}
	return result, nil
}
