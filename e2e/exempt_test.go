package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestWhatIsExemptIsListed(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "enable_seqscan=off")
	pg.Exec(t, "postgres", "CREATE TABLE items AS SELECT n AS id, md5(n::text) FROM generate_series(1, 100000) n", "ALTER TABLE items ADD PRIMARY KEY (id)", "VACUUM ANALYZE")
	dsn := pg.MonitorDSN(t)
	exporter := testenv.StartExporter(t, "--dsn", dsn, "--collect.min-interval=3s")
	keepRunning(t, pg.Connect(t, "postgres"), "SELECT json_agg(i) FROM items i WHERE id = ANY (ARRAY(SELECT generate_series(1, 100000, 500)))", 50*time.Millisecond)
	testenv.Eventually(t, "the API to list it", func() error {
		var list report.FindingList
		testenv.Scrape(t, exporter.URL+"/metrics")
		if getJSON(t, exporter.URL+"/api/v1/findings", &list); len(list.Findings) > 0 || len(list.Exempt) != 1 || list.Exempt[0].Reason != detect.ExemptProbes {
			return fmt.Errorf("%+v", list)
		}
		return nil
	})
	for format, want := range map[string]string{"text": "Exempt: many pages", "markdown": "Exempt: many pages", "json": `"reason": "probes"`} {
		output, code := run(t, nil, "diagnose", "--dsn", dsn, "--window=5s", "--format", format)
		if code != 0 || !strings.Contains(output, want) || !strings.Contains(output, "json_agg") {
			t.Errorf("%s: exit %d:\n%s", format, code, output)
		}
	}
}
