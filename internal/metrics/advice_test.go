package metrics

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestAFixIsInItsLabelWholeOrNotAtAll(t *testing.T) {
	const statement = "ANALYZE app.jobs;"
	if fix, advice := fixLabels(advise.Script{SQL: []string{statement, statement}, Conditions: []string{"Reconnect."}}); fix != statement+"  "+statement || advice != "Reconnect." {
		t.Errorf("fix %q, advice %q", fix, advice)
	}
	for _, sql := range [][]string{slices.Repeat([]string{statement}, 100), {`ANALYZE "a;  b";`}, {"ANALYZE \"a\nb\";"}} {
		if fix, advice := fixLabels(advise.Script{SQL: sql}); fix != "" || !strings.Contains(advice, "status page") {
			t.Errorf("%q: fix %q, advice %q", sql, fix, advice)
		}
	}
	if _, advice := fixLabels(advise.Script{Advice: slices.Repeat([]string{"One sentence."}, 100)}); len(advice) > MaxLabelBytes || !strings.HasSuffix(advice, "sentence. The status page has more.") {
		t.Errorf("advice %q", advice)
	}
}
