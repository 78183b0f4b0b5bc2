package live

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// unproved gives the advice without trials, as the exporter and the command both do, with what a proof would take.
func unproved(ctx context.Context, s *diagnose.Subject, f monitor.Finding, in *stats.Instance) advise.Advice {
	result := s.Advise(ctx)
	if result.HasCandidates {
		result.Note("%s", howToProve(s.Catalog(), f, in.Roles[in.Role]))
	}
	return result.Advice
}

func howToProve(catalog *stats.Catalog, f monitor.Finding, role string) string {
	if at := slices.IndexFunc(catalog.Relations, func(r *stats.Relation) bool { return r.Restricted }); at >= 0 {
		return fmt.Sprintf("--prove cannot measure a fix, because row security on %s applies to the poller and a copy has no policies. "+
			"Try a fix on a restored backup, with EXPLAIN (ANALYZE, BUFFERS) as the poller's role.", catalog.Relations[at].SQLName())
	}
	which := fmt.Sprint("--queryid=", f.QueryID)
	if f.Spread && f.Fingerprint != 0 {
		which = "--fingerprint=" + f.Fingerprint.Label()
	}
	note := "pgflatline diagnose " + which + " --prove would search for a fix, and measure it, on a temporary copy."
	grants := sandbox.Grants(catalog, role)
	if slices.ContainsFunc(catalog.Relations, func(r *stats.Relation) bool { return r.RowSecurity }) {
		note += " The table has row security, which the role must bypass to copy every row."
		grants = strings.TrimSpace(grants + " ALTER ROLE " + sqltext.QuoteName(role) + " BYPASSRLS;")
	}
	if grants != "" {
		note += " It needs --prove.dsn, or: " + grants
	}
	return note
}
