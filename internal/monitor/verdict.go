package monitor

import "github.com/pgflatline/pgflatline/internal/detect"

// Verdict is the one that the page, the API and the gauges all show. The snapshot is nil before the first collection.
func (s *Snapshot) Verdict() detect.ServerVerdict {
	switch {
	case s == nil:
		return detect.Measuring
	case s.NeedsAttention():
		return detect.HasFindings
	case len(s.Blind) > 0 || s.Statements == nil:
		return detect.CannotSee
	case s.Statements.Watched < detect.LeastWatch || s.Pending:
		return detect.Measuring
	}
	return detect.AllClear
}
