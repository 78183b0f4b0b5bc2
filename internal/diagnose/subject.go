package diagnose

import (
	"context"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// CatalogTime bounds each reading of the statistics or the catalogs.
const CatalogTime = 30 * time.Second

// DefaultMaxPages is the rule's own threshold for a call that returns nothing.
const DefaultMaxPages = 100

// A Subject is one statement on one server, with what is known of it.
type Subject struct {
	advise.Evidence
	Server          *postgres.Server
	ServerStartedAt time.Time
	// CountersAgree is false if the accesses include other statements' scans.
	CountersAgree bool
}

// Catalog is the part of the catalogs that the statement depends on.
func (s *Subject) Catalog() *stats.Catalog { return s.Statement.Catalog() }

// Sandbox runs use where the statement may be run.
func (s *Subject) Sandbox(ctx context.Context, limits sandbox.Limits, use func(context.Context, *sandbox.Sandbox) error) error {
	return sandbox.Open(ctx, sandbox.Options{Server: s.Server, Database: s.Database, Catalog: s.Catalog(), Limits: limits, Declarations: s.Declarations}, use)
}

// Advise gives the advice without trials. It withholds the cause and the fix if other statements add to the counters.
func (s *Subject) Advise(ctx context.Context) Result {
	result, _ := Advise(ctx, s.Evidence, nil)
	if !s.CountersAgree && result.Table != "" {
		result.Fix, result.HasCandidates = nil, true
		result.Causes = advise.NoAdvice("The table's counters do not agree with the statement's own, so they cannot show how it reads the table.").Causes
	}
	return result
}

// WithPlan adds the server's plan for the costly query, if the role may ask for it. The counters are enough without it.
func (s Subject) WithPlan(ctx context.Context) *Subject {
	const planTime = 5 * time.Second
	scan := advise.Read(s.Evidence).Scan
	if scan == nil || sandbox.Grants(s.Catalog(), "") != "" || sandbox.Check(scan.Query, s.Catalog()) != nil || sandbox.CheckOwners(s.Statement, s.Catalog()) != nil {
		return &s
	}
	_ = s.Sandbox(ctx, sandbox.Limits{Timeout: planTime}, func(ctx context.Context, box *sandbox.Sandbox) error {
		plan, err := box.Plan(ctx, scan.Query)
		if err == nil {
			s.Plan = &plan
		}
		return err
	})
	return &s
}

// RowSecurity returns a table on which row security applies to the client, or nil. No copy shows how that changes the plans.
func (s *Subject) RowSecurity() *stats.Relation {
	if at := slices.IndexFunc(s.Catalog().Relations, func(r *stats.Relation) bool { return r.Restricted }); at >= 0 {
		return s.Catalog().Relations[at]
	}
	return nil
}

// WithDatabase runs use on a connection of its own, within CatalogTime. An empty name is the DSN's database.
func WithDatabase(ctx context.Context, server *postgres.Server, database string, use func(context.Context, *postgres.Session) error) error {
	ctx, cancel := context.WithTimeout(ctx, CatalogTime)
	defer cancel()
	return server.WithDatabase(ctx, database, func(session *postgres.Session) error { return use(ctx, session) })
}
