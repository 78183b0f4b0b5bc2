package rehearse

import (
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// FailingPages returns the cost of the poll's worst failure.
func (p *Poll) FailingPages() (pages float64) {
	for _, r := range p.Rehearsals {
		if r.Outcome == Failed && r.Pages != nil {
			pages = max(pages, *r.Pages)
		}
	}
	return pages
}

// accept gives each failure its standing with the accept file. It returns the entries for rehearsals that name no failure.
func accept(polls []*Poll, entries []detect.Acceptance, target string, now time.Time) (unused []detect.Acceptance) {
	unused = slices.DeleteFunc(slices.Clone(entries), func(a detect.Acceptance) bool { return a.MaxPagesPerCall == 0 })
	for _, p := range polls {
		subject := detect.Subject{
			Target: target, Database: p.Database, Fingerprint: sqltext.FingerprintOf(p.SQL), Table: p.TableName.Name, Schemas: []string{p.TableName.Schema},
		}
		outcome := p.Outcome()
		if outcome == Failed {
			p.Accepted, p.Lapsed = detect.AcceptRehearsal(entries, subject, p.FailingPages(), now)
		}
		if outcome != Passed {
			unused = slices.DeleteFunc(unused, func(a detect.Acceptance) bool { return a.Names(subject) })
		}
	}
	return unused
}
