package web

import (
	"cmp"
	"net/http"
	"slices"
	"sync"

	"github.com/pgflatline/pgflatline/internal/fleet"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/spans"
)

// unnamedTarget picks the --dsn server out from among named ones. No name starts with a dash.
const unnamedTarget = "-"

// A sight is one server as a request finds it.
type sight struct {
	fleet.Member
	view *monitor.Snapshot
}

// look returns the servers that a request is about: the one in ?target=, or all. It answers for an unknown one.
func (site Site) look(w http.ResponseWriter, r *http.Request) ([]sight, bool) {
	var sights []sight
	name := r.URL.Query().Get("target")
	for _, member := range site.Servers.Members() {
		if name == "" || cmp.Or(member.Name, unnamedTarget) == name {
			sights = append(sights, sight{Member: member})
		}
	}
	if name != "" && len(sights) == 0 {
		http.Error(w, unknownTarget, http.StatusNotFound)
		return nil, false
	}
	var looking sync.WaitGroup
	for i := range sights {
		looking.Go(func() { sights[i].view = sights[i].Monitor.FreshSnapshot(r.Context()) })
	}
	looking.Wait()
	return sights, true
}

// recentSpans is nil without a receiver.
func (site Site) recentSpans() *spans.Ranking {
	if site.Spans == nil {
		return nil
	}
	return new(site.Spans.Recent())
}

func (site Site) findings(w http.ResponseWriter, r *http.Request) {
	sights, ok := site.look(w, r)
	if !ok {
		return
	}
	answer := struct {
		Verdict  report.Verdict   `json:"verdict,omitempty"`
		Findings []report.Finding `json:"findings"`
		Cleared  []report.Finding `json:"cleared,omitempty"`
		Servers  []report.Server  `json:"servers"`
	}{Findings: []report.Finding{}, Servers: []report.Server{}}
	ranking := site.recentSpans()
	for _, s := range sights {
		server := s.describe(ranking)
		answer.Servers = append(answer.Servers, server.Server)
		answer.Findings, answer.Cleared = append(answer.Findings, server.Findings...), append(answer.Cleared, server.Cleared...)
	}
	for _, verdict := range slices.Backward(report.Verdicts) {
		if slices.ContainsFunc(answer.Servers, func(s report.Server) bool { return s.Verdict == verdict }) {
			answer.Verdict = verdict
		}
	}
	writeJSON(w, answer)
}

func (site Site) indexes(w http.ResponseWriter, r *http.Request) {
	if sights, ok := site.look(w, r); ok {
		indexes := []report.Index{}
		for _, s := range sights {
			indexes = append(indexes, report.Indexes(s.Name, s.view)...)
		}
		report.SortIndexes(indexes)
		writeJSON(w, map[string]any{"indexes": indexes})
	}
}

func (site Site) queries(w http.ResponseWriter, r *http.Request) {
	sights, ok := site.look(w, r)
	if !ok {
		return
	}
	answer := struct {
		Queries []report.Query `json:"queries"`
		// Spans is absent without a receiver.
		Spans map[string]float64 `json:"spans,omitempty"`
	}{Queries: []report.Query{}}
	ranking := site.recentSpans()
	if ranking != nil {
		answer.Spans = map[string]float64{
			"period_seconds": ranking.Period.Seconds(), "max_error_seconds": ranking.MaxError,
			"other_calls": ranking.Other.Calls, "other_seconds": ranking.Other.Seconds,
		}
	}
	if len(sights) <= 1 {
		only := append(sights, sight{})[0]
		answer.Queries = report.Queries(only.Name, only.view, ranking)
	} else {
		answer.Queries = acrossServers(sights, ranking)
	}
	writeJSON(w, answer)
}

// acrossServers lists each server's queries, and then once those that only spans know.
func acrossServers(sights []sight, ranking *spans.Ranking) []report.Query {
	type key struct{ database, fingerprint string }
	queries, joined := []report.Query{}, map[key]bool{}
	for _, s := range sights {
		for _, q := range report.Queries(s.Name, s.view, ranking) {
			if q.Server != nil {
				queries = append(queries, q)
				joined[key{q.Database, q.Fingerprint}], joined[key{"", q.Fingerprint}] = true, true
			}
		}
	}
	queries = append(queries, slices.DeleteFunc(report.Queries("", nil, ranking), func(q report.Query) bool {
		return joined[key{q.Database, q.Fingerprint}]
	})...)
	report.SortQueries(queries)
	return queries
}
