package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/input"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// oldHolder is the age at which a snapshot counts as held, when there is no window to watch it over.
const oldHolder = 10 * time.Second

// MeasuredInside says how a statement that calls such a function is measured.
const MeasuredInside = "A function that reads tables is not run. Each query inside it was measured once instead, whatever its branches."

// FromFile reads the catalogs for a file's statement. Our own role stands in for the poller's.
// ownSQL is what else will run under the file's search_path.
func FromFile(ctx context.Context, server *postgres.Server, options monitor.Options, file input.SQLFile, values []query.Value, ownSQL ...string) (*Subject, error) {
	s := &Subject{Server: server, Evidence: advise.Evidence{FromFile: true}}
	return s, WithDatabase(ctx, server, "", func(ctx context.Context, session *postgres.Session) error {
		in, err := session.Instance(ctx)
		if err != nil {
			return err
		}
		holders, err := session.XminHolders(ctx)
		if err != nil {
			return err
		}
		s.Roles, s.Role, s.Database, s.Now = in.Roles, in.Roles[in.Role], in.Databases[in.Database].Name, time.Now()
		s.Declarations, s.CountersAgree = options.QueuesIn(s.Database), !in.Zero.Any()
		s.Holders = slices.DeleteFunc(holders, func(h stats.XminHolder) bool {
			return cmp.Or(h.Database, in.Database) != in.Database || (h.Seconds > 0 && h.Seconds < oldHolder.Seconds())
		})
		catalog, err := ClientCatalog(ctx, session, 0, in.Role, s.Role)
		if err != nil {
			return err
		}
		catalog.SetInSession(file.Settings, s.Role)
		if s.Statement, err = ReadStatement(ctx, session, catalog, query.Source{SQL: file.SQL, Values: values, Private: file.Private, Deep: true}, onSearchPath(catalog.SearchPath), ownSQL...); err != nil {
			return query.OnServer(err, in.Major())
		}
		_, err = queue.OfEach(s.Statement, s.Declarations)
		return cmp.Or(s.missingRelation(), err)
	})
}

// missingRelation goes by the statement's own search_path, though a function may have another.
func (s *Subject) missingRelation() error {
	uses, _ := query.UsesOf(s.Statement.Source.SQL)
	for _, name := range uses.Relations {
		r := s.Catalog().Relation(name)
		offPath := r != nil && name.Schema == "" && !slices.Contains(s.Catalog().SearchPath, r.Name.Schema)
		if offPath || (r == nil && !slices.ContainsFunc(s.Catalog().PublicCatalogs, name.Matches)) {
			return fmt.Errorf(`relation "%s" does not exist in database %s (search_path is %s)`, name, sqltext.QuoteName(s.Database), s.Catalog().QuotedSearchPath())
		}
	}
	return nil
}

// Runnable returns the statement, or the queries inside the functions that it calls, and those that its writes set off.
// unmeasured is why they leave a part of it out, or nil.
func (s *Subject) Runnable() (queries []*query.Query, unmeasured error) {
	if err := sandbox.CheckOwners(s.Statement, s.Catalog()); err != nil {
		return nil, fmt.Errorf("it is not safe to run: %w", err)
	}
	if gaps := s.Statement.Gaps; len(gaps) > 0 {
		unmeasured = errors.New(gaps[0])
	}
	unmeasured = cmp.Or(unmeasured, s.unmeasuredPolicy())
	for _, q := range s.Statement.Queries {
		if q.CallsQueries && len(q.Scans) == 0 {
			continue
		}
		if err := sandbox.Check(q, s.Catalog()); err != nil {
			unmeasured = cmp.Or(unmeasured, fmt.Errorf("%s is not safe to run: %w", cmp.Or(q.FiredBy, "it"), err))
			continue
		}
		queries = append(queries, q)
	}
	return queries, unmeasured
}

// FiredNotes name the triggers, rules and foreign keys whose queries are measured with the statement.
func (s *Subject) FiredNotes() (notes []string) {
	for _, q := range s.Statement.Queries {
		if q.FiredBy != "" {
			when := map[bool]string{true: " for each row that is written", false: ""}[q.PerRow]
			notes = append(notes, fmt.Sprintf("The %s runs a query%s, whose reading is counted: %s", q.FiredBy, when, sqltext.Redact(q.Text, advise.MaxQueryBytes)))
		}
	}
	return slices.Compact(notes)
}
