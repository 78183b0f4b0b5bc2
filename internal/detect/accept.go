package detect

import (
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// An Acceptance is one entry of the accept file. A field that is not set matches anything.
type Acceptance struct {
	Fingerprint sqltext.Fingerprint
	// Table is a name, or a schema, a dot and a name, without quotes.
	Table            string
	Target, Database string

	Reason  string
	Expires time.Time
	// MaxPagesPerSecond bounds a live finding, and MaxPagesPerCall a rehearsal. An entry with only the second is for rehearsals alone.
	MaxPagesPerSecond, MaxPagesPerCall float64
}

// A Subject is a finding as the accept file sees it.
type Subject struct {
	Target, Database string
	Fingerprint      sqltext.Fingerprint
	// Table is in each of Schemas, or in one of them that cannot be told.
	Table          string
	Schemas        []string
	PagesPerSecond float64
}

// Accept returns the first entry that names a finding and holds. Without one, lapsed is the first that names it.
func Accept(entries []Acceptance, s Subject, now time.Time) (accepted, lapsed *Acceptance) {
	for i := range entries {
		switch a := &entries[i]; {
		case !a.Names(s) || (a.MaxPagesPerCall > 0 && a.MaxPagesPerSecond == 0):
		case !a.Expired(now) && (a.MaxPagesPerSecond == 0 || s.PagesPerSecond <= a.MaxPagesPerSecond):
			return a, nil
		case lapsed == nil:
			lapsed = a
		}
	}
	return nil, lapsed
}

// AcceptRehearsal is Accept for a poll that failed a rehearsal with so many pages. Only an entry with a ceiling for a call holds.
func AcceptRehearsal(entries []Acceptance, s Subject, pages float64, now time.Time) (accepted, lapsed *Acceptance) {
	for i := range entries {
		switch a := &entries[i]; {
		case !a.Names(s):
		case !a.Expired(now) && a.MaxPagesPerCall > 0 && pages <= a.MaxPagesPerCall:
			return a, nil
		case lapsed == nil || lapsed.MaxPagesPerCall == 0:
			lapsed = a
		}
	}
	return nil, lapsed
}

// Expired reports whether the entry's time is up.
func (a *Acceptance) Expired(now time.Time) bool {
	return !a.Expires.IsZero() && !now.Before(a.Expires)
}

// Names reports whether the entry is about the subject, whatever its terms.
func (a *Acceptance) Names(s Subject) bool {
	inOtherSchema := func(schema string) bool { return a.Table != schema+"."+s.Table }
	return (a.Fingerprint == 0 || a.Fingerprint == s.Fingerprint) &&
		(a.Target == "" || a.Target == s.Target) && (a.Database == "" || a.Database == s.Database) &&
		(a.Table == "" || a.Table == s.Table || (len(s.Schemas) > 0 && !slices.ContainsFunc(s.Schemas, inOtherSchema)))
}
