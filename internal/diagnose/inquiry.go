package diagnose

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/diagnose/cause"
	"github.com/pgflatline/pgflatline/internal/diagnose/shape"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A poller inside a transaction shows its query in pg_stat_activity only while it runs, so we look several times.
const (
	glimpses     = 100
	glimpseEvery = 20 * time.Millisecond
)

// An inquiry looks into the statements that a window found.
type inquiry struct {
	WatchOptions
	window
	server *postgres.Server
	// stored has pg_stat_statements' whole texts, and sent has clients' own, literals included.
	stored, sent map[stats.StatementKey]string
}

func (q *inquiry) visit(ctx context.Context, database string, use func(context.Context, *postgres.Session) error) error {
	ctx, cancel := context.WithTimeout(ctx, catalogTime)
	defer cancel()
	return q.server.WithDatabase(ctx, database, func(session *postgres.Session) error { return use(ctx, session) })
}

// readTexts gets what it can. A statement without a text is reported as such.
func (q *inquiry) readTexts(ctx context.Context, statements []monitor.Statement) {
	q.stored, q.sent = map[stats.StatementKey]string{}, map[stats.StatementKey]string{}
	var ids []int64
	for _, s := range statements {
		if ids = append(ids, s.QueryID); q.nestedIn(s) != nil {
			ids = append(ids, q.nestedIn(s).QueryID)
		}
	}
	q.Progress("Reading the statements and their tables")
	_ = q.visit(ctx, q.last.ExtensionDatabase, func(ctx context.Context, session *postgres.Session) error {
		_ = session.StatementTexts(ctx, q.last.Extension, ids, func(key stats.StatementKey, text string) { q.stored[key] = text })
		for range glimpses {
			missing := slices.DeleteFunc(slices.Clone(statements), func(s monitor.Statement) bool {
				stored := q.stored[s.StatementKey]
				return q.sent[s.StatementKey] != "" || (stored != "" && shape.ParameterCount(stored) == 0)
			})
			if len(missing) == 0 {
				break
			}
			if err := q.glimpse(ctx, session, missing); err != nil {
				return err
			}
			time.Sleep(glimpseEvery)
		}
		return nil
	})
}

func (q *inquiry) glimpse(ctx context.Context, session *postgres.Session, statements []monitor.Statement) error {
	return session.SentTexts(ctx, func(database, role stats.OID, text string) {
		for _, sql := range sqltext.Split(text) {
			fingerprint := sqltext.FingerprintOf(sql)
			for _, s := range statements {
				if s.Text.Fingerprint == fingerprint && s.Database == database && (q.sent[s.StatementKey] == "" || s.Role == role) {
					q.sent[s.StatementKey] = sql
				}
			}
		}
	})
}

// subjectOf prefers the client's own text. The stored one has lost its literals, and does not tell them from parameters.
func (q *inquiry) subjectOf(s monitor.Statement) *subject {
	if sent := q.sent[s.StatementKey]; sent != "" {
		return &subject{source: sourceOf(sent, q.Params[:min(len(q.Params), shape.ParameterCount(sent))], false)}
	}
	return &subject{source: sourceOf(q.stored[s.StatementKey], q.Params, true)}
}

func (q *inquiry) diagnose(ctx context.Context, s monitor.Statement, queries []report.Query) Finding {
	subject := q.subjectOf(s)
	if inner := q.nestedIn(s); inner != nil {
		subject.nested = []string{q.stored[inner.StatementKey]}
		if len(s.Relations) == 0 {
			s.Tables, s.Relations, s.RelationsWork = inner.Tables, inner.Relations, inner.RelationsWork
		}
	}
	f := Finding{Finding: report.Describe(s, queries), OtherReaders: q.otherReaders(s)}
	if subject.source.SQL == "" {
		f.Causes = []cause.Cause{{Code: cause.Unknown, Evidence: "The server has no text for it. If you know the query, put it in a file and run pgflatline explain on that."}}
		return f
	}
	err := q.visit(ctx, s.DatabaseName, func(catalogs context.Context, session *postgres.Session) error {
		if err := subject.readFunctions(catalogs, session); err != nil {
			return err
		}
		if err := subject.readRelations(catalogs, session, s.Tables); err != nil {
			return err
		}
		in := q.last.Instance
		d := cause.Diagnose(cause.Facts{
			Sources: subject.sources(), Relations: subject.relations, TakenNames: subject.takenNames, Accesses: q.accesses(s.Database, s.Window.Calls),
			Pages: *f.PagesPerCall, Rows: *f.RowsPerCall, Holders: q.holders(s.Database), Roles: in.Roles, Now: q.last.At,
		})
		f.take(d)
		if q.Prove {
			q.Progress("Trying fixes for queryid " + f.QueryID + " on a temporary copy")
			f.prove(ctx, session, in, subject, d, q.Limits)
		} else if slices.ContainsFunc(d.Fixes, func(fix cause.Fix) bool { return !fix.Trial.IsEmpty() }) {
			f.offerProof(subject.grants(in.Roles[in.Role]))
		}
		if subject.missingValues() > 0 && (d.NeedsValues || q.Prove) {
			f.note(fmt.Sprintf("Its values are not in pg_stat_activity. Run again with --queryid=%s and a --param for each of $1 to $%d, "+
				"or put the query in a file and run pgflatline explain.", f.QueryID, shape.ParameterCount(subject.source.SQL)))
		}
		return nil
	})
	if err != nil {
		f.Causes = []cause.Cause{{Code: cause.Unknown, Evidence: "Its tables' definitions could not be read: " + sqltext.Printable(err.Error())}}
	}
	return f
}

func (f *Finding) offerProof(grants string) {
	if grants == "" {
		f.note("--prove would measure this on a temporary copy.")
	} else {
		f.note("With one more grant, --prove would measure this on a temporary copy: " + grants)
	}
}
