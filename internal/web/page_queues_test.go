package web

import (
	"html"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/report"
)

func TestQueuesAreInTheHeadlineAndTheirNamesStayText(t *testing.T) {
	const markup = "<img src=x>"
	now := time.Now()
	late := report.Queue{
		Table: "late " + markup, State: detect.Late, Depth: new(int64(10000)), DepthCapped: new(true), OldestAgeSeconds: new(600.0), OldestLane: markup, MaxAgeSeconds: 60,
		MeasuredAt: now, Depths: []monitor.Depth{{At: now.Add(-time.Minute), Rows: 5}, {At: now, Rows: 10000, Capped: true}},
	}
	stalled := report.Queue{Table: "stalled " + markup, State: detect.Stalled, NotMeasured: markup, Stall: &report.Stall{Reason: detect.PollsFail, Since: now, LastClient: markup}}
	accepted := stalled
	accepted.Accepted = &report.AcceptedEntry{Reason: "nightly " + markup}
	idle := report.Queue{Table: "idle", State: detect.Idle, IdlePolling: &report.IdlePolling{CallsPerSecond: 800, Pollers: 40}, PurgeCommand: "pgflatline purge " + markup}
	behind := serverSection{Server: report.Server{Verdict: detect.HasFindings}, Queues: []report.Queue{stalled, late, idle}, OmittedQueues: 2}
	costly := serverSection{Server: report.Server{Verdict: detect.HasFindings}, Findings: []report.Finding{{Class: detect.Empty, BusyCores: new(0.1)}}}
	both := costly
	both.Queues = []report.Queue{late}
	calm := serverSection{Server: report.Server{Verdict: detect.AllClear}, Queues: []report.Queue{accepted}}

	for headline, c := range map[string]struct {
		page statusPage
		want []string
	}{
		"1 queue stalled and 1 queue late": {statusPage{Detail: &behind}, []string{
			"the polls fail", "last client to poll was " + markup, "10,000 or more", "in lane " + markup, "Rows due, at least", "Not measured: " + markup, "800 polls per second find nothing", "2 more queues", "pgflatline purge " + markup,
		}},
		"1 queue late and 1 flat line found":                            {statusPage{Detail: &both}, []string{"A query keeps touching", "late " + markup}},
		"All clear":                                                     {statusPage{Detail: &calm}, []string{"but for what is accepted", "nightly " + markup}},
		"Queues stalled or late on 1 of 2 servers":                      {statusPage{Servers: []serverSection{calm, behind}}, []string{"stalled " + markup, "the polls fail"}},
		"Queues stalled or late on 1 of 2 servers, and flat lines on 1": {statusPage{Servers: []serverSection{costly, behind}}, nil},
	} {
		response := httptest.NewRecorder()
		c.page.write(response)
		body := response.Body.String()
		if strings.Contains(body, "<img") || !strings.Contains(body, "<h1>"+headline+"</h1>") {
			t.Fatalf("want the headline %q, and no markup, in %s", headline, body)
		}
		for _, want := range c.want {
			if !strings.Contains(html.UnescapeString(body), want) {
				t.Errorf("%s lacks %q", headline, want)
			}
		}
	}
}

func TestAQueuesChartHasAGapWhereReadingsWereMissed(t *testing.T) {
	var samples []sample
	for _, second := range []int64{0, 15, 30, 35, 400, 415} {
		samples = append(samples, sample{end: time.Unix(second, 0), value: 1})
	}
	if c := draw("", withIntervals(samples), time.Unix(415, 0)); len(c.Runs) != 2 {
		t.Errorf("runs: %+v", c.Runs)
	}
}
