package monitor

import (
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/stats"
)

type relation interface{ oid() stats.OID }

// A candidateList is one database's tables, or its indexes, that could be exported. The best
// of the whole server are among the best of their own database, so only those need details.
type candidateList[V relation] struct {
	candidates []detect.ExportCandidate[V]
	examined   int
	// omitted is the latest work of those that were cut.
	omitted stats.Usage
}

// reset starts from the relations that are not tracked, and so are no candidates.
func (s *candidateList[V]) reset(others Omitted) {
	*s = candidateList[V]{candidates: s.candidates[:0], examined: others.Count, omitted: others.Work}
}

func (s *candidateList[V]) add(c detect.ExportCandidate[V]) {
	s.candidates = append(s.candidates, c)
	s.examined++
}

// truncate keeps the best limit candidates and those now exported. Idle ones stay only if the last collection left slots unused.
func (s *candidateList[V]) truncate(limit int, serverFull bool) {
	fit := detect.Rank(s.candidates, limit, 0)
	s.retain(func(i int, c detect.ExportCandidate[V]) bool {
		return c.Exported || (i < fit && (c.Competes() || !serverFull))
	})
}

// attachDetails drops the candidates for which attach finds no details.
func (s *candidateList[V]) attachDetails(attach func(*V) bool) {
	s.retain(func(_ int, c detect.ExportCandidate[V]) bool { return attach(&c.Value) })
}

func (s *candidateList[V]) retain(keep func(int, detect.ExportCandidate[V]) bool) {
	kept := s.candidates[:0]
	for i, c := range s.candidates {
		if keep(i, c) {
			kept = append(kept, c)
		} else {
			s.omitted = s.omitted.Add(c.Latest)
			c.Exported, c.History = false, nil
		}
	}
	s.candidates = kept
}

func (s *candidateList[V]) oids(onlyExported bool) (oids []stats.OID) {
	for _, c := range s.candidates {
		if c.Exported || !onlyExported {
			oids = append(oids, c.Value.oid())
		}
	}
	return oids
}

// An exportSelection chooses the server's exported tables, or indexes, from its databases' candidates.
type exportSelection[V relation] struct {
	full    bool
	omitted Omitted
}

func (r *exportSelection[V]) choose(lists []*candidateList[V], limit int, now time.Time, span time.Duration) []detect.ExportCandidate[V] {
	var candidates []detect.ExportCandidate[V]
	examined := 0
	for _, list := range lists {
		candidates = append(candidates, list.candidates...)
		examined += list.examined
		r.omitted.Work = r.omitted.Work.Add(list.omitted)
	}
	fit := detect.Rank(candidates, limit, 0)
	r.omitted = Omitted{Count: examined - fit, Work: r.omitted.Work.Add(detect.MarkExported(candidates, fit))}
	r.full = limit > 0 && fit == limit
	for i, c := range candidates {
		if i < min(fit, maxHistories) && (c.History != nil || c.Recent.Pages() > 0) {
			c.StartHistory(now, span)
		} else {
			c.History = nil
		}
	}
	return candidates[:fit]
}
