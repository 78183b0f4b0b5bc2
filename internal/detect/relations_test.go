package detect

import (
	"slices"
	"testing"

	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestChooseRelations(t *testing.T) {
	type oids = []stats.OID
	type candidates = []stats.RelationCandidate
	relation := func(oid stats.OID, below ...stats.OID) stats.RelationCandidate {
		return stats.RelationCandidate{Relation: oid, Tables: append(below, oid)}
	}
	touched := map[stats.OID]float64{11: 400, 12: 500, 20: 1e6, 30: 3}
	pages := func(tables oids) (sum float64) {
		for _, oid := range tables {
			sum += touched[oid]
		}
		return sum
	}
	for name, c := range map[string]struct {
		names []candidates
		want  oids
	}{
		"the only candidate, even if idle":  {[]candidates{{relation(1)}}, oids{1}},
		"the closest, with its partitions":  {[]candidates{{relation(20), relation(10, 12, 11), relation(30)}}, oids{10, 12, 11}},
		"none of several idle candidates":   {[]candidates{{relation(1), relation(2)}, {relation(30)}}, oids{30}},
		"a table under two names only once": {[]candidates{{relation(40, 20)}, {relation(20)}}, oids{40, 20}},
	} {
		if got := ChooseRelations(c.names, 1000, pages); !slices.Equal(got, c.want) {
			t.Errorf("%s: chose %v, want %v", name, got, c.want)
		}
	}
}
