package detect

import (
	"cmp"
	"slices"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// To displace an active exported entry of its own tier, another needs this
// multiple of its share of the load, plus this margin. That keeps series from churning.
const (
	exportedFactor = 2
	exportedMargin = 0.002
)

// A Load is as much of an entry's recent work as ranking needs. Every entry of every server has one, so it is small.
type Load struct{ calls, pages, execSeconds float32 }

// LoadOf keeps what ranking needs.
func LoadOf(u stats.Usage) Load {
	return Load{float32(u.Calls), float32(u.Pages()), float32(u.ExecSeconds)}
}

// An ExportCandidate is an entry that could be exported.
type ExportCandidate[V any] struct {
	*stats.Entry[V]
	// Tier puts some entries before all others, whatever their load. Higher is first.
	Tier int
	// Load is the recent work by which entries of one tier are ranked.
	Load Load
	// Nested work is also counted by another entry, so it is never added to a total.
	Nested bool
	// Order breaks ties, so that the choice is repeatable. Higher is first.
	Order float64

	score float64
}

// Competes reports whether the candidate is prioritised, exported or active. The others only fill unused slots.
func (c ExportCandidate[V]) Competes() bool {
	return c.Tier > 0 || c.Exported || c.Load.calls+c.Load.pages > 0
}

// Rank reorders candidates so that the best come first, and returns how many
// of them fit in limit. Those and the next runnersUp are sorted. A limit of 0 is no limit.
func Rank[V any](candidates []ExportCandidate[V], limit, runnersUp int) int {
	var pages, execSeconds float64
	competing := 0
	for i, candidate := range candidates {
		if candidate.Competes() {
			if !candidate.Nested {
				pages, execSeconds = pages+float64(candidate.Load.pages), execSeconds+float64(candidate.Load.execSeconds)
			}
			candidates[competing], candidates[i] = candidate, candidates[competing]
			competing++
		}
	}
	for i := range candidates[:competing] {
		c := &candidates[i]
		c.score = max(share(float64(c.Load.pages), pages), share(float64(c.Load.execSeconds), execSeconds))
		if c.Exported && c.score > 0 {
			c.score = c.score*exportedFactor + exportedMargin
		}
	}
	if limit == 0 || limit > len(candidates) {
		limit = len(candidates)
	}
	// Most entries of a large server are idle, and need no sorting unless there are slots left for them.
	if competing >= limit {
		candidates = candidates[:competing]
	}
	sortBest(candidates, min(limit+runnersUp, len(candidates)))
	return limit
}

// sortBest puts the best n first, in order. Sorting all of a large server's entries would cost a quarter of a collection.
func sortBest[V any](candidates []ExportCandidate[V], n int) {
	for low, high := 0, len(candidates); low < n && n < high; {
		pivot := candidates[(low+high)/2]
		better, worse := low, high
		for i := low; i < worse; {
			switch order := compareCandidates(&candidates[i], &pivot); {
			case order < 0:
				candidates[better], candidates[i] = candidates[i], candidates[better]
				better, i = better+1, i+1
			case order > 0:
				worse--
				candidates[worse], candidates[i] = candidates[i], candidates[worse]
			default:
				i++
			}
		}
		if n <= better {
			high = better
		} else {
			low = worse
		}
	}
	slices.SortFunc(candidates[:n], func(a, b ExportCandidate[V]) int { return compareCandidates(&a, &b) })
}

func compareCandidates[V any](a, b *ExportCandidate[V]) int {
	switch {
	case a.Tier != b.Tier:
		return b.Tier - a.Tier
	case a.score != b.score:
		return cmp.Compare(b.score, a.score)
	case a.Exported && !b.Exported:
		return -1
	case b.Exported && !a.Exported:
		return 1
	}
	return cmp.Compare(b.Order, a.Order)
}

// MarkExported marks the first n candidates as exported and the rest as not. It returns
// the latest work that no series shows as an increase, which includes that of a newly exported entry.
func MarkExported[V any](ranked []ExportCandidate[V], n int) (omitted stats.Usage) {
	for i, candidate := range ranked {
		if (i >= n || !candidate.Exported) && !candidate.Nested {
			omitted = omitted.Add(candidate.Latest)
		}
		candidate.Exported = i < n
	}
	return omitted
}

func share(part, total float64) float64 {
	if total <= 0 {
		return 0
	}
	return part / total
}
