package advise_test

import (
	"fmt"
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestPartitionsUnindexed(t *testing.T) {
	partitioned := func(indexed ...bool) *fixture {
		f := given(t, poll)
		for n, has := range indexed {
			if child := f.partition(fmt.Sprint("jobs_", n)); has {
				f.indexOn(child, child.Name.Name+"_status", "(status)")
			}
		}
		return f
	}
	partitioned(false, true).gives(advise.PartitionsUnindexed, "2 partitions", "on 1 of them")

	partitioned(true, true).lacks(advise.PartitionsUnindexed)
	partitioned().lacks(advise.PartitionsUnindexed)
}
