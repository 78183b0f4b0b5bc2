package diagnose

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/input"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
)

// FromStored is FromFile for a text of pg_stat_statements, in which a $n may stand for a constant. The text must have no literal left.
func FromStored(ctx context.Context, server *postgres.Server, options monitor.Options, stored input.SQLFile, values []query.Value, ownSQL ...string) (*Subject, error) {
	s, err := FromFile(ctx, server, options, stored, values, ownSQL...)
	if err != nil {
		return s, err
	}
	source := s.Statement.Source
	source.Normalized = true
	s.Statement, err = query.Read(source, s.Catalog())
	return s, err
}
