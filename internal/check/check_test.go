package check_test

import (
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/check"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestAnUnknownMajorVersionIsNoted(t *testing.T) {
	for version, want := range map[int]string{130000: "", 180006: "", 190000: "does not know PostgreSQL 19", 200001: "does not know PostgreSQL 20"} {
		s := check.Assess("", &monitor.Snapshot{Instance: &stats.Instance{VersionNumber: version}})
		if notes := strings.Join(s.Notes, " "); !s.Ready || !strings.Contains(notes, want) || (want == "") != (notes == "") {
			t.Errorf("%d: %+v", version, s)
		}
	}
}
