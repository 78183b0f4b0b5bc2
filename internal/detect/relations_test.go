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
		names          []candidates
		chosen, tables oids
	}{
		"the only candidate, even if idle":  {[]candidates{{relation(1)}}, oids{1}, oids{1}},
		"the closest, with its partitions":  {[]candidates{{relation(20), relation(10, 12, 11), relation(30)}}, oids{10}, oids{10, 11, 12}},
		"none of several idle candidates":   {[]candidates{{relation(1), relation(2)}, {relation(30)}}, oids{30}, oids{30}},
		"a table under two names only once": {[]candidates{{relation(40, 20)}, {relation(20)}}, oids{40, 20}, oids{20, 40}},
	} {
		if chosen, tables := ChooseRelations(c.names, 1000, pages); !slices.Equal(chosen, c.chosen) || !slices.Equal(tables, c.tables) {
			t.Errorf("%s: chose %v with tables %v, want %v with %v", name, chosen, tables, c.chosen, c.tables)
		}
	}
}
