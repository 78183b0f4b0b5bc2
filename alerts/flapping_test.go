package alerts_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/pgflatline/pgflatline/internal/rules"
)

// An interval expects these alerts at every half minute from first to last.
type interval struct {
	first, last time.Duration
	alerts      string
}

func TestAlertsDoNotFlap(t *testing.T) {
	const (
		warning = "PgflatlineEmptyPoll/warning"
		both    = warning + " PgflatlineEmptyPoll/critical"
	)
	for name, c := range map[string]struct {
		scrapes string
		want    []interval
	}{
		"one scrape in four fails":        {times(10, "eee."), []interval{{0, 9, ""}, {10, 39, warning}}},
		"the exporter restarts":           {times(15, "e") + "...." + times(15, "e"), []interval{{10, 33, warning}}},
		"a class passed through at first": {"ss" + times(25, "e"), []interval{{0, 11, ""}, {12, 26, warning}}},
		"a change of class for good":      {times(15, "e") + times(20, "s"), []interval{{10, 21, warning}, {25, 34, "PgflatlineSparsePoll/info"}}},
		"a wavering load":                 {times(5, "eeeeeeEEEE"), []interval{{10, 49, warning}}},
		"a spike at the start":            {"EE" + times(25, "e"), []interval{{0, 9, ""}, {10, 26, warning}}},
		"a busy poll with a lull":         {times(15, "E") + "ee" + times(10, "E"), []interval{{10, 26, both}}},
		"a poll that calms down":          {times(15, "E") + times(10, "e"), []interval{{10, 17, both}, {18, 24, warning}}},
		"a poll that is fixed":            {times(15, "e") + ".", []interval{{10, 15, warning}, {20, 25, ""}}},
		"a poll that is accepted":         {times(15, "e") + times(20, "a"), []interval{{10, 15, warning}, {23, 34, ""}}},
		"one burst":                       {times(6, "E") + ".", []interval{{0, 20, ""}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test := unitTest{Scrape: minute, Series: verdicts(finding, c.scrapes, nil)}
			for _, s := range c.want {
				for at := s.first * time.Minute; at <= s.last*time.Minute; at += 30 * time.Second {
					test.Exprs = append(test.Exprs, firingAt(at, server, strings.Fields(s.alerts)...))
				}
			}
			evaluate(t, rules.DefaultOptions(), 30*time.Second, test)
		})
	}
}

// The exporter holds the class empty for five minutes once it has seen it.
func TestAPollThatKeepsChangingClassAlwaysHasAnAlert(t *testing.T) {
	for _, minutes := range []int{1, 3, 4, 6} {
		t.Run(fmt.Sprint(minutes), func(t *testing.T) {
			t.Parallel()
			test := unitTest{Scrape: minute, Series: verdicts(finding, times(9, times(6, "e")+times(minutes, "s")), nil)}
			for at := model.Duration(10); at <= 60; at++ {
				test.Exprs = append(test.Exprs, exprTest{`group(ALERTS{alertstate="firing"})`, at * minute, []sample{{"{}", 1}}})
			}
			evaluate(t, rules.DefaultOptions(), time.Minute, test)
		})
	}
}
