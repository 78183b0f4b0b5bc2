package monitor

import (
	"time"

	"github.com/pgflatline/pgflatline/internal/activity"
	"github.com/pgflatline/pgflatline/internal/postgres"
)

// A shortlist is one database's candidates of one sort. The best of the whole
// server are among the best of their own database, so only those need details.
type shortlist[V any] struct {
	candidates []activity.Candidate[V]
	examined   int
	// omitted is the latest work of those that were cut.
	omitted activity.Usage
}

func (s *shortlist[V]) reset() { *s = shortlist[V]{candidates: s.candidates[:0]} }

func (s *shortlist[V]) consider(c activity.Candidate[V]) {
	s.candidates = append(s.candidates, c)
	s.examined++
}

// cut keeps the best limit candidates and those now exported. Idle ones stay only if the server had room.
func (s *shortlist[V]) cut(limit int, serverFull bool) {
	fit := activity.Rank(s.candidates, limit)
	s.retain(func(i int, c activity.Candidate[V]) bool {
		return c.Exported || (i < fit && (c.Contends() || !serverFull))
	})
}

// complete drops the candidates for which attach finds no details.
func (s *shortlist[V]) complete(attach func(*V) bool) {
	s.retain(func(_ int, c activity.Candidate[V]) bool { return attach(&c.Value) })
}

func (s *shortlist[V]) retain(keep func(int, activity.Candidate[V]) bool) {
	kept := s.candidates[:0]
	for i, c := range s.candidates {
		if keep(i, c) {
			kept = append(kept, c)
		} else {
			s.omitted = s.omitted.Beside(c.Latest)
			c.Exported, c.History = false, nil
		}
	}
	s.candidates = kept
}

func listed[V any](s shortlist[V], oid func(*V) postgres.OID) []postgres.OID {
	oids := make([]postgres.OID, len(s.candidates))
	for i, c := range s.candidates {
		oids[i] = oid(&c.Value)
	}
	return oids
}

// A roster chooses the server's exported relations of one sort from its databases' shortlists.
type roster[V any] struct {
	full    bool
	omitted Omitted
}

func (r *roster[V]) choose(lists []*shortlist[V], limit int, now time.Time, span time.Duration) []activity.Candidate[V] {
	var candidates []activity.Candidate[V]
	examined := 0
	for _, list := range lists {
		candidates = append(candidates, list.candidates...)
		examined += list.examined
		r.omitted.Work = r.omitted.Work.Beside(list.omitted)
	}
	fit := activity.Rank(candidates, limit)
	r.omitted = Omitted{Count: examined - fit, Work: r.omitted.Work.Beside(activity.Keep(candidates, fit))}
	r.full = limit > 0 && fit == limit
	for i, c := range candidates {
		if i < min(fit, maxHistories) && (c.History != nil || c.Recent.Pages() > 0) {
			c.Watch(now, span)
		} else {
			c.History = nil
		}
	}
	return candidates[:fit]
}
