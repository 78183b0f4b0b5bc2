package adviser

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/queue"
)

func TestAdviceIsWorkedOutAgainAfterTheQueuesAreReloaded(t *testing.T) {
	before := inputs{pagesPerCall: 900, queues: &[]queue.Declaration{}}
	if before.changedFrom(before, nil) {
		t.Error("nothing has changed")
	}
	if after := (inputs{pagesPerCall: 900, queues: &[]queue.Declaration{{}}}); !after.changedFrom(before, nil) {
		t.Error("a reload is no change")
	}
}

func TestAdviceIsWorkedOutAgainOnceASnapshotKeepsDeadRows(t *testing.T) {
	held := inputs{countersAgree: true, pagesPerCall: 900, holder: "4242", manyDead: true}
	for _, before := range []inputs{{countersAgree: true, pagesPerCall: 900, manyDead: true}, {countersAgree: true, pagesPerCall: 900, holder: "4242"}} {
		if !held.changedFrom(before, nil) {
			t.Errorf("no change from %+v", before)
		}
	}
	if held.changedFrom(held, nil) {
		t.Error("nothing has changed")
	}
}
