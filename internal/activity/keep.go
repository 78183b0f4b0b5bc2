package activity

import (
	"cmp"
	"slices"
)

// To displace an active exported entry of its own tier, another needs this
// multiple of its share of the load, plus this margin. That keeps series from churning.
const (
	incumbentFactor = 2
	incumbentMargin = 0.002
)

// A Candidate is an entry that could be exported.
type Candidate[V any] struct {
	*Entry[V]
	// Tier puts some entries before all others, whatever their load. Higher is first.
	Tier int
	// Load is the recent work by which entries of one tier are ranked.
	Load Usage
	// Order breaks ties, so that the choice is repeatable. Higher is first.
	Order float64
	// Nested work is also counted by another entry, so it is never added to a total.
	Nested bool

	score float64
}

// Contends reports whether the candidate has any claim beyond spare room.
func (c Candidate[V]) Contends() bool {
	return c.Tier > 0 || c.Exported || c.Load.Calls+c.Load.Pages() > 0
}

// Rank reorders candidates so that the best come first, and returns how many
// of them fit in limit. Those are sorted. A limit of 0 is no limit.
func Rank[V any](candidates []Candidate[V], limit int) int {
	var total Usage
	contenders := 0
	for i, candidate := range candidates {
		if candidate.Contends() {
			if !candidate.Nested {
				total = total.Beside(candidate.Load)
			}
			candidates[contenders], candidates[i] = candidate, candidates[contenders]
			contenders++
		}
	}
	for i := range candidates[:contenders] {
		c := &candidates[i]
		c.score = max(ratio(c.Load.Pages(), total.Pages()), ratio(c.Load.ExecSeconds, total.ExecSeconds))
		if c.Exported && c.score > 0 {
			c.score = c.score*incumbentFactor + incumbentMargin
		}
	}
	if limit == 0 || limit > len(candidates) {
		limit = len(candidates)
	}
	// Most entries of a large server are idle, and need no sorting unless there is room for them.
	if contenders >= limit {
		candidates = candidates[:contenders]
	}
	slices.SortFunc(candidates, compareCandidates)
	return limit
}

func compareCandidates[V any](a, b Candidate[V]) int {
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

// Keep marks the first n candidates as exported and the rest as not. It returns
// the latest work that no series shows as an increase, which includes a newcomer's.
func Keep[V any](ranked []Candidate[V], n int) (omitted Usage) {
	for i, candidate := range ranked {
		if (i >= n || !candidate.Exported) && !candidate.Nested {
			omitted = omitted.Beside(candidate.Latest)
		}
		candidate.Exported = i < n
	}
	return omitted
}
