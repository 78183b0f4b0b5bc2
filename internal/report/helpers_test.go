package report_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/document"
	"github.com/pgflatline/pgflatline/internal/live"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// poll makes 4 calls a second, of 750 pages each.
func poll() monitor.Finding {
	return monitor.Finding{
		Statement: monitor.Statement{
			StatementKey: stats.StatementKey{QueryID: -9007199254740993}, DatabaseName: "shop", RoleName: "worker", Class: detect.Empty,
			Text:          monitor.Text{Fingerprint: 7, Redacted: "SELECT id FROM jobs WHERE stand = $1"},
			Window:        stats.Usage{Seconds: 10, Calls: 40, BlocksHit: 20000, BlocksRead: 10000, ExecSeconds: 2.5},
			Relations:     []monitor.RelationLoad{{Schema: "app", Table: "jobs", Index: "jobs_pkey", Work: stats.Usage{Seconds: 10, BlocksHit: 8000, BlocksRead: 2000}}},
			RelationsWork: stats.Usage{Seconds: 10, BlocksHit: 30000},
		},
		Fingerprint: 7, Entries: 1, Source: monitor.TableSource{Table: "jobs", Schemas: []string{"app"}},
	}
}

func advised(advice advise.Advice) monitor.Finding {
	f := poll()
	f.Advice = &monitor.Advice{Advice: advice}
	return f
}

func watched(findings ...monitor.Finding) *live.Result {
	r := &live.Result{Window: live.Window{First: &monitor.Snapshot{At: time.Unix(0, 0)}, Last: &monitor.Snapshot{At: time.Unix(10, 0)}}}
	for _, f := range findings {
		r.Findings = append(r.Findings, live.Finding{Finding: f})
	}
	return r
}

func diagnosis(findings ...monitor.Finding) *report.Diagnosis {
	return report.Watched("", watched(findings...), nil)
}

// fields has the JSON at each path, or "" for one that must be left out.
type fields map[string]string

func wantJSON(t *testing.T, value any, want fields) {
	t.Helper()
	encoded, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	for path, raw := range want {
		if got := gjson.GetBytes(encoded, path).Raw; got != raw {
			t.Errorf("%s is %q, want %q in %s", path, got, raw, encoded)
		}
	}
}

// wantShown looks for parts in both layouts, however they are wrapped or escaped. A part after "!" must not be there.
func wantShown(t *testing.T, d *document.Document, parts ...string) {
	t.Helper()
	for _, layout := range []string{d.Text(false), strings.ReplaceAll(d.Markdown(), `\`, "")} {
		line := strings.Join(strings.Fields(layout), " ")
		for _, part := range append(parts, "!%!", "!NaN", "!<nil>") {
			if text, unwanted := strings.CutPrefix(part, "!"); strings.Contains(line, text) == unwanted {
				t.Errorf("want %q in\n%s", part, layout)
			}
		}
	}
}
