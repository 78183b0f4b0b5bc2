package detect_test

import (
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
)

func TestEachCeilingAcceptsOnlyItsOwnKind(t *testing.T) {
	subject := detect.Subject{Table: "jobs", PagesPerSecond: 500}
	for _, c := range []struct {
		perSecond, perCall float64
		live, rehearsal    bool
	}{{0, 0, true, false}, {500, 0, true, false}, {0, 200, false, true}, {500, 200, true, true}, {499, 199, false, false}} {
		entries := []detect.Acceptance{{Table: "jobs", MaxPagesPerSecond: c.perSecond, MaxPagesPerCall: c.perCall}}
		live, _ := detect.Accept(entries, subject, time.Now())
		rehearsal, _ := detect.AcceptRehearsal(entries, subject, 200, time.Now())
		if (live != nil) != c.live || (rehearsal != nil) != c.rehearsal {
			t.Errorf("%+v: got %v and %v", c, live, rehearsal)
		}
	}
}
