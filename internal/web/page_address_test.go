package web

import (
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/report"
)

func show(t *testing.T, p statusPage) string {
	t.Helper()
	response := httptest.NewRecorder()
	if p.write(response); response.Code != http.StatusOK {
		t.Fatal(response.Body)
	}
	return response.Body.String()
}

func TestAnAddressOpensItsRowOrSaysThatItIsGone(t *testing.T) {
	finding := func(user, fingerprint, queryID string, pooled bool) report.Finding {
		return report.Finding{Database: "a&b", User: user, Fingerprint: fingerprint, QueryID: queryID, Pooled: pooled, Class: detect.Empty, BusyCores: new(0.1)}
	}
	server := serverSection{
		Server: report.Server{Verdict: detect.HasFindings}, Link: "main",
		Findings:    []report.Finding{finding("x", "f1", "1", false), finding("y", "f1", "1", false), finding("x", "f2", "2", true), finding("x", "", "3", false)},
		Unexplained: []report.Unexplained{{Name: monitor.TableName{DatabaseName: "a&b", Schema: "s", Table: "T 1"}}},
		Queues:      []report.Queue{{Name: monitor.TableName{DatabaseName: "a&b", Schema: "s", Table: "q"}}},
	}
	const gone, queue = -1, -2
	cases := map[string]int{
		"user=y&fingerprint=f1&queryid=9": 1, "fingerprint=f2": 2, "user=z&fingerprint=f2": 2, "user=x&queryid=2": 2, "user=x&queryid=3": 3,
		"schemaname=s&relname=T+1": 4, "schemaname=s&relname=q": queue,
		"user=z&fingerprint=f1": gone, "fingerprint=<img>": gone, "schemaname=other&relname=q": gone,
	}
	for i, row := range server.Rows() {
		cases[row.Address[1:]] = i
	}
	for link, want := range cases {
		query, _ := url.ParseQuery(link + "&datname=a%26b")
		page := show(t, statusPage{Detail: &server, Linked: addressIn(query)})
		for i, row := range server.Rows() {
			if row.Open != (i == want) {
				t.Errorf("%s: row %d is open: %v", link, i, row.Open)
			}
		}
		if strings.Contains(page, "That finding is gone") != (want == gone) || server.QueueRows()[0].Linked != (want == queue) || strings.Contains(page, "<img") {
			t.Errorf("%s: %s", link, page)
		}
	}

	server.Blind = []detect.BlindCondition{{Reason: detect.TrackingOff}}
	linked := address{database: "app", fingerprint: "f9"}
	if page := show(t, statusPage{Detail: &server, Linked: linked}); !strings.Contains(page, "cannot tell now whether it is gone") {
		t.Errorf("a blind server: %s", page)
	}
	if page := show(t, statusPage{Servers: []serverSection{server}, Linked: linked}); !strings.Contains(html.UnescapeString(page), `href="?datname=app&fingerprint=f9&target=main"`) {
		t.Errorf("the overview loses the address: %s", page)
	}
}

func TestFindingsAreCostliestFirstAcrossTargets(t *testing.T) {
	var list report.FindingList
	for i, target := range []string{"a", "a", "b"} {
		cost := []float64{2, 1, 3}[i]
		list.Findings = append(list.Findings, report.Finding{Target: target, BusyCores: &cost})
		list.Unexplained = append(list.Unexplained, report.Unexplained{Target: target, PagesPerSecond: cost})
	}
	list.Accepted, list.AcceptedReads = slices.Clone(list.Findings), slices.Clone(list.Unexplained)
	list.Sort()
	for i, want := range []float64{3, 2, 1} {
		if *list.Findings[i].BusyCores != want || *list.Accepted[i].BusyCores != want || list.Unexplained[i].PagesPerSecond != want || list.AcceptedReads[i].PagesPerSecond != want {
			t.Errorf("place %d: %+v", i, list)
		}
	}
}
