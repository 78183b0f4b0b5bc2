package live

import (
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestTheNoteHasAllThatAProofTakes(t *testing.T) {
	var f monitor.Finding
	f.QueryID = -42
	for ending, table := range map[string]stats.Relation{
		"--queryid=-42 --prove would search for a fix, and measure it, on a temporary copy.": {CanSelect: true},
		"or: GRANT SELECT ON public.jobs TO watcher;":                                        {},
		"or: GRANT SELECT ON public.jobs TO watcher; ALTER ROLE watcher BYPASSRLS;":          {RowSecurity: true},
		"as the poller's role.": {RowSecurity: true, Restricted: true},
	} {
		table.OID, table.Name = 1, sqltext.Name{Schema: "public", Name: "jobs"}
		if got := howToProve(&stats.Catalog{Relations: []*stats.Relation{&table}}, f, "watcher"); !strings.HasSuffix(got, ending) {
			t.Errorf("%q does not end in %q", got, ending)
		}
	}
}
