package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

var errSameDatabase = errors.New("that is the watched database itself")

// onOtherServer reads the statement on another server. The caller closes that server.
// It tries the DSN's database, and then the one of the subject's name.
func (s *Subject) onOtherServer(ctx context.Context, credentials postgres.Credentials) (*Subject, error) {
	server, err := postgres.NewServer(credentials)
	if err != nil {
		return nil, fmt.Errorf("--prove.dsn: %w", err)
	}
	site, err := s.readOn(ctx, server, "")
	if err != nil {
		named, otherErr := s.readOn(ctx, server, s.Database)
		if otherErr == nil {
			return named, nil
		} else if !errors.Is(otherErr, errSameDatabase) && !errors.Is(otherErr, postgres.ErrUnreachable) {
			err = otherErr
		}
		server.Close()
		return nil, fmt.Errorf("--prove.dsn: %w", err)
	}
	return site, nil
}

func (s *Subject) readOn(ctx context.Context, server *postgres.Server, database string) (*Subject, error) {
	site := &Subject{Server: server, Evidence: advise.Evidence{OtherStatements: s.OtherStatements, Declarations: s.Declarations}}
	err := WithDatabase(ctx, server, database, func(ctx context.Context, session *postgres.Session) error {
		in, err := session.Instance(ctx)
		if err != nil {
			return err
		}
		if site.Database = in.Databases[in.Database].Name; database != "" && in.StartedAt.Equal(s.ServerStartedAt) {
			return errSameDatabase
		}
		site.Statement, err = s.readAgain(ctx, session)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, table := range s.Catalog().Roots() {
		if site.Catalog().Relation(table.Name) == nil {
			return nil, fmt.Errorf("database %s there has no table %s", sqltext.QuoteName(site.Database), table.Name)
		}
	}
	return site, nil
}

// readAgain reads the statement with a new catalog, in which its names stand for the same tables.
func (s *Subject) readAgain(ctx context.Context, session *postgres.Session, otherSQL ...string) (*query.Statement, error) {
	var schemas []string
	for _, r := range s.Catalog().Relations {
		schemas = append(schemas, r.Name.Schema)
	}
	catalog := &stats.Catalog{Settings: s.Catalog().Settings, SearchPath: s.Catalog().SearchPath}
	return ReadStatement(ctx, session, catalog, s.Statement.Source, onSearchPath(append(schemas, catalog.SearchPath...)), otherSQL...)
}

// onSearchPath chooses relations for a statement whose search_path is known.
func onSearchPath(path []string) func([][]stats.RelationCandidate) []stats.OID {
	return func(names [][]stats.RelationCandidate) []stats.OID {
		return detect.ChooseRelations(detect.OnSearchPath(names, path), 0, func([]stats.OID) float64 { return 0 })
	}
}

// noteOtherIndexes says so if the other server's table is not indexed as the real one is.
func (p *proof) noteOtherIndexes() {
	definitions := func(table *stats.Relation) (all []string) {
		for _, i := range table.Indexes {
			if i.Valid {
				all = append(all, i.SQL)
			}
		}
		return slices.Sorted(slices.Values(all))
	}
	for _, table := range p.Catalog().Roots() {
		if !slices.Equal(definitions(table), definitions(p.site.Catalog().Relation(table.Name))) {
			p.notes = append(p.notes, fmt.Sprintf("On the server of --prove.dsn, %s has other indexes than here, so the planner may choose differently there.", table.Name))
		}
	}
}
