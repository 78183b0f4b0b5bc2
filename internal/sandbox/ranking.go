package sandbox

import (
	"math"
	"slices"

	"github.com/pgflatline/pgflatline/internal/fix"
)

const (
	// A fix helps if it halves the pages, is proved at a tenth, and cures at a twentieth or at a look-up's pages.
	leastCut    = 2
	provedCut   = 10
	curedCut    = 20
	lookUpPages = 10
)

// A Trial is a candidate as it was measured.
type Trial struct {
	fix.Candidate
	// Pages has the cost of each call, in each situation that it was tried in. It stops at a call that the candidate does not help.
	Pages map[*Situation][]float64
	// Err is set if the server refused the candidate.
	Err error
	// Others are the neighbours with their pages, if the candidate helped. Harmed are those that it made worse.
	Others []fix.OtherStatement
	Harmed []*Neighbour
	// CloseCall is set if the planner only just prefers its index.
	CloseCall bool
	// FoundIn is the situation for which it was tried first. The rest was measured there, if the candidate helped.
	FoundIn     *Situation
	PagesBefore float64
	SameResults bool
	IndexBytes  int64

	// rank rises with how much the candidate changes besides adding an index.
	rank int
}

// Worst is the cost of a situation's costliest call.
func (t *Trial) Worst(s *Situation) float64 {
	if len(t.Pages[s]) == 0 {
		return math.Inf(1)
	}
	return slices.Max(t.Pages[s])
}

// Passes reports whether every call of a situation was measured, and is within its limit.
func (t *Trial) Passes(s *Situation) bool {
	return slices.EqualFunc(t.Pages[s], s.Calls, func(pages float64, call Call) bool { return pages <= call.Limit })
}

// CutsToATenth reports whether a gain is enough for a proof.
func CutsToATenth(before, after float64) bool { return after*provedCut <= before }

func (t *Trial) helps(s *Situation) bool { return t.Worst(s)*leastCut <= s.Pages() }

// wasted leaves out the pages for the rows that are found.
func (t *Trial) wasted(s *Situation) (most float64) {
	for n, pages := range t.Pages[s] {
		most = max(most, pages-s.Calls[n].RowPages)
	}
	return most
}

// cures reports whether no fix is worth looking for but a simpler one.
func (t *Trial) cures(s *Situation) bool {
	return t != nil && t.Passes(s) && len(t.Harmed) == 0 && !t.CloseCall && (t.wasted(s) <= lookUpPages || (t.wasted(s) <= 3*lookUpPages && t.wasted(s)*curedCut <= s.Pages()))
}

// grade is 0 for a trial that is no fix. One that leaves the statement a finding comes after one that does not.
func (t *Trial) grade(s *Situation) int {
	const findingPages = 100
	switch {
	case !t.helps(s) || t.Drop != nil || len(t.Harmed) > 0:
		return 0
	case !t.Passes(s):
		return 1
	}
	grade := 2
	if t.wasted(s) <= lookUpPages || t.wasted(s)*curedCut <= s.Pages() {
		grade += 2
	}
	if t.wasted(s) < findingPages {
		grade++
	}
	return grade
}

// betterThan prefers the simpler of two trials of one grade, and of two as simple, the earlier unless this one halves its pages.
func (t *Trial) betterThan(earlier *Trial, s *Situation) bool {
	if earlier == nil {
		return true
	}
	switch mine, theirs := t.grade(s), earlier.grade(s); {
	case mine != theirs:
		return mine > theirs
	case t.rank != earlier.rank && mine > 0:
		return t.rank < earlier.rank
	}
	return t.Worst(s)*leastCut <= earlier.Worst(s) && !earlier.cures(s)
}

// score counts the situations that a trial passes, the rows as they are before all others. It is negative if the trial
// fails one that passed without it, unless the worst of them all is cut to a tenth.
func (t *Trial) score(situations []*Situation) (score int) {
	var before, after float64
	spoils := false
	for _, s := range situations {
		before, after = max(before, s.Pages()), max(after, t.Worst(s))
		if !t.Passes(s) {
			spoils = spoils || s.Failing() < 0
		} else if score++; s.Enter == nil && s.Failing() >= 0 {
			score += len(situations)
		}
	}
	if spoils && score < len(situations) && !CutsToATenth(before, after) {
		return -1
	}
	return score
}
