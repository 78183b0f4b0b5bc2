package alerts_test

import (
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/rules"
)

const changeHurt = "PgflatlineIndexChangeHurt"

func TestAnIndexChangeThatHurtsFiresWithItsUndo(t *testing.T) {
	for reason, c := range map[string]struct {
		verb, text string
		info       []string
	}{
		"dropped": {"dropped", "Query: SELECT 1\nTo undo the change:\nCREATE INDEX a;\nCREATE INDEX b;", []string{"query", "SELECT 1", "undo", "CREATE INDEX a;  CREATE INDEX b;"}},
		"invalid": {"left invalid", "Query: not known\nAdvice: See the page.", []string{"advice", "See the page."}},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			change := table.with("indexrelname", "cure", "reason", reason, "user", "relay", "queryid", "-42")
			o := outcome{
				"warning", "relations", "A change to an index has made a statement much costlier.",
				onTable + ".\nIndex cure was " + c.verb + ".\nStatement: role relay, queryid -42\nPages per call: 3 before, 1433 after\n" + c.text +
					"\nThe status page has the table's other statements, which the change may have helped.",
				change, []series{
					whileIll("index_change_hurt_pages_per_call", change, "1433"), whileIll("index_change_hurt_earlier_pages_per_call", change, "3"),
					whileIll("index_change_hurt_info", change.with(c.info...), "1"),
				},
			}
			test := o.test(changeHurt, 10*minute, 25*minute, 46*minute)
			test.Exprs = append(test.Exprs, firingAt(12*time.Minute, change, changeHurt+"/warning"))
			evaluate(t, rules.DefaultOptions(), time.Minute, test)
		})
	}
}
