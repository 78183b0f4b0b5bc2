package live

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxMisses is how many entries of one fingerprint are explained.
const maxMisses = 5

// Narrowed reports whether only one statement is asked about.
func (o Options) Narrowed() bool { return o.QueryID != 0 || o.Fingerprint != 0 }

// narrow returns the findings that the query ID or the fingerprint is a part of. If there are none, it says what the statements miss.
func (o Options) narrow(r *Result) ([]monitor.Finding, error) {
	snapshot := r.Last
	var named []monitor.Statement
	keys := map[stats.StatementKey]bool{}
	for _, s := range r.statements() {
		if o.asksAbout(s) {
			named, keys[s.StatementKey] = append(named, s), true
		}
	}
	findings := slices.DeleteFunc(slices.Clone(snapshot.Found), func(f monitor.Finding) bool {
		return !slices.ContainsFunc(f.Members, func(key stats.StatementKey) bool { return keys[key] })
	})
	switch {
	case len(findings) > 0 || snapshot.Statements == nil:
		return findings, nil
	case len(named) > 0 || len(snapshot.Blind) > 0:
	case o.QueryID != 0:
		return nil, fmt.Errorf("no watched statement has queryid %d: is this the server that the alert named?", o.QueryID)
	default:
		return nil, fmt.Errorf("no watched statement has fingerprint %s: is this the server that the alert named?", o.Fingerprint)
	}
	for _, s := range named[:min(len(named), maxMisses)] {
		u := s.Window
		r.warn("Queryid %d in database %s does not meet the rule now: %s. It made %s, at %s and %s each.", s.QueryID, sqltext.QuoteName(s.DatabaseName),
			whyNoFinding(s, o.Server.Thresholds), human.Count(u.Calls, "call"), human.Count(u.PerCall(u.Pages()), "page"), human.Count(u.PerCall(u.Rows), "row"))
	}
	if len(named) > maxMisses {
		r.warn("Nor do %d more entries, alone or together.", len(named)-maxMisses)
	}
	return nil, nil
}

func whyNoFinding(s monitor.Statement, t detect.Thresholds) string {
	switch {
	case s.Exemption != "":
		return s.WhyExempt()
	case !s.TopLevel:
		return "it runs inside another statement, which is judged in its place"
	}
	return strings.Join(t.Misses(s.Text.Kind, s.Window), "; ")
}
