// Package diagnose has the order of steps of the diagnose, explain and rehearse commands: read the
// catalogs, parse the statement, find the causes, and prove a fix. It writes no SQL and no output.
package diagnose

import (
	"context"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sandbox"
)

// catalogTime bounds each reading of the statistics or the catalogs.
const catalogTime = 30 * time.Second

// ProofOptions say whether fixes are measured, and where.
type ProofOptions struct {
	Prove bool
	// Elsewhere, if not nil, is another server with the same tables. Everything is then measured there.
	Elsewhere *postgres.Credentials
	Limits    sandbox.Limits
}

// A subject is one statement on one server, with what is known of it.
type subject struct {
	advise.Evidence
	server          *postgres.Server
	serverStartedAt time.Time
	// countersAgree is false if the accesses include other statements' scans.
	countersAgree bool
	// clientUnknown is set if our own role stands in for the poller's.
	clientUnknown bool
}

func (s *subject) sandbox(limits sandbox.Limits) sandbox.Options {
	return sandbox.Options{Server: s.server, Database: s.Database, Catalog: s.Catalog, Limits: limits}
}

// withDatabase runs use on a connection of its own, within catalogTime. An empty name is the DSN's database.
func withDatabase(ctx context.Context, server *postgres.Server, database string, use func(context.Context, *postgres.Session) error) error {
	ctx, cancel := context.WithTimeout(ctx, catalogTime)
	defer cancel()
	return server.WithDatabase(ctx, database, func(session *postgres.Session) error { return use(ctx, session) })
}
