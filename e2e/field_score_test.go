package e2e

import "fmt"

// A fieldScore sums the results of one mode. Cures are counted among the curable cases, and the rest among all.
type fieldScore struct {
	curable, cured, neededSetLocal, falseProofs, wrongCauses int
	outcomes                                                 map[fieldOutcome]int
}

func (s *fieldScore) add(r fieldResult) {
	s.outcomes[r.outcome]++
	if curable(r.FieldCase) && r.outcome != outcomeCheap {
		s.curable++
		if r.outcome == outcomeCured {
			s.cured++
			if r.neededSetLocal {
				s.neededSetLocal++
			}
		}
	}
	if r.falseProof {
		s.falseProofs++
	}
	if r.wrongCause {
		s.wrongCauses++
	}
}

func (s *fieldScore) String() string {
	return fmt.Sprintf("cured %d of %d curable cases (%d needed SET LOCAL); useless %d, false proofs %d, harmful %d, wrong causes %d; all outcomes: %v",
		s.cured, s.curable, s.neededSetLocal, s.outcomes[outcomeUseless], s.falseProofs, s.outcomes[outcomeHarmful], s.wrongCauses, s.outcomes)
}
