package sandbox

import "github.com/pgflatline/pgflatline/internal/advise"

const (
	// A fix helps if it halves the pages, is proved at a tenth, and cures at a twentieth or at a look-up's pages.
	leastCut    = 2
	provedCut   = 10
	curedCut    = 20
	lookUpPages = 10
)

// A Trial is a fix as it was measured.
type Trial struct {
	Fix advise.Fix
	// Pages is the most of any case and plan. Err is set instead if the server refused the fix.
	Pages      float64
	Err        error
	IndexBytes int64
	// rank rises with how much the fix changes besides adding an index.
	rank int
}

func (t *Trial) helps(before float64) bool { return t.Err == nil && t.Pages*leastCut <= before }

// CutsToATenth reports whether the trial's gain is enough for a proof.
func (t *Trial) CutsToATenth(before float64) bool { return t.Err == nil && t.Pages*provedCut <= before }

// cures reports whether no fix is worth looking for but a simpler one.
func (t *Trial) cures(before float64) bool {
	return t != nil && t.CutsToATenth(before) && (t.Pages <= lookUpPages || (t.Pages <= 3*lookUpPages && t.Pages*curedCut <= before))
}

func (t *Trial) endsSearch(before float64) bool { return t.cures(before) && t.rank == 0 }

// grade is 0 for a trial that is no fix. A fix that leaves the statement a finding comes after one that does not.
func (t *Trial) grade(before float64) int {
	const findingPages = 100
	grade := 0
	switch {
	case !t.helps(before) || t.Fix.Drop != nil:
		return 0
	case !t.CutsToATenth(before):
		return 1
	case t.Pages > lookUpPages && t.Pages*curedCut > before:
		grade = 4
	default:
		grade = 6
	}
	if t.Pages < findingPages {
		grade++
	}
	return grade
}

// betterThan prefers the simpler of two fixes of one grade, and of two as simple, the earlier unless this one halves its pages.
func (t *Trial) betterThan(earlier *Trial, before float64) bool {
	switch mine, theirs := t.grade(before), earlier.grade(before); {
	case mine != theirs:
		return mine > theirs
	case t.rank != earlier.rank && mine > 0:
		return t.rank < earlier.rank
	}
	return t.Pages*leastCut <= earlier.Pages && !earlier.cures(before)
}
