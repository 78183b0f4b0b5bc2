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
