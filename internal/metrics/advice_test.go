package metrics

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

func TestAFixIsInItsLabelWholeOrNotAtAll(t *testing.T) {
	analyzing := func(table string, times int) fix.Fix {
		return fix.Fix{Steps: slices.Repeat([]fix.Step{{Kind: fix.Analyze, Table: sqltext.Name{Name: table}}}, times), Conditions: []string{"Reconnect."}}
	}
	if sql, advice := fixLabels(analyzing("jobs", 2)); sql != "ANALYZE jobs;  ANALYZE jobs;" || advice != "Reconnect." {
		t.Errorf("fix %q, advice %q", sql, advice)
	}
	withLineBreak := fix.Fix{Steps: []fix.Step{{Kind: fix.CreateIndex, Keys: "((a || 'x\ny'))"}}}
	for _, f := range []fix.Fix{analyzing("jobs", 100), analyzing("a;  b", 1), withLineBreak} {
		if sql, advice := fixLabels(f); sql != "" || !strings.Contains(advice, "status page") {
			t.Errorf("%q: fix %q, advice %q", f.SQL(), sql, advice)
		}
	}
	if _, advice := fixLabels(fix.Fix{Remarks: slices.Repeat([]string{"One sentence."}, 100)}); len(advice) > MaxLabelBytes || !strings.HasSuffix(advice, "sentence. The status page has more.") {
		t.Errorf("advice %q", advice)
	}
}
