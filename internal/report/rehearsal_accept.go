package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/rehearse"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// An UnusedEntry is an entry of the accept file that names no failure.
type UnusedEntry struct {
	Fingerprint string `json:"fingerprint,omitempty"`
	Table       string `json:"table,omitempty"`
	Reason      string `json:"reason"`
}

func unusedEntry(a detect.Acceptance) UnusedEntry {
	return UnusedEntry{a.Fingerprint.Label(), sqltext.Printable(a.Table), sqltext.Printable(a.Reason)}
}

func (e UnusedEntry) line() string {
	return strings.TrimSpace(e.Fingerprint+" "+e.Table) + ": " + e.Reason
}

// pollAcceptance names no database in its entry, since a test's has another name in each place.
func pollAcceptance(p *rehearse.Poll) (r Acceptance) {
	// headroom allows for ANALYZE's sample, and for a new column.
	const headroom = 1.5
	if e := p.Accepted; e != nil {
		return Acceptance{Accepted: &AcceptedEntry{Reason: sqltext.Printable(e.Reason), Expires: e.Expires, MaxPagesPerCall: e.MaxPagesPerCall}}
	}
	if p.Outcome() != rehearse.Failed {
		return r
	}
	pages := p.FailingPages()
	switch e := p.Lapsed; {
	case e == nil:
	case e.MaxPagesPerCall == 0:
		r.Lapsed = "An entry names this poll, but has no max_pages_per_call, so it accepts no rehearsal."
	case pages > e.MaxPagesPerCall:
		r.Lapsed = fmt.Sprintf("It was accepted only up to %s per call, and now takes %s.", human.Count(e.MaxPagesPerCall, "page"), human.Number(pages))
	default:
		r.Lapsed = "It was accepted until " + timeOf(e.Expires) + "."
	}
	r.AcceptEntry = fmt.Sprintf("- fingerprint: %q\n", sqltext.FingerprintOf(p.SQL).Label())
	if table := p.TableName.Name; table != "" {
		r.AcceptEntry += "  table: " + strconv.Quote(table) + "\n"
	}
	r.AcceptEntry += fmt.Sprintf("  max_pages_per_call: %.0f\n  reason: Say here why this cost is acceptable\n", 10*math.Ceil(max(headroom*pages/10, 1)))
	return r
}
