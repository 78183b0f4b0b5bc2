package web

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/fleet"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/spans"
)

// unnamedTarget picks the --dsn server out from among named ones. No name starts with a dash.
const unnamedTarget = "-"

// unknownTarget does not repeat the request, which may be a DSN meant for another exporter.
const unknownTarget = "Unknown target. Give ?target=NAME with a name from the config file; /api/v1/targets lists them."

// A targetSnapshot is a target and its snapshot, which is nil before the first collection.
type targetSnapshot struct {
	fleet.Member
	snapshot *monitor.Snapshot
}

// snapshots is findSnapshots for the API. For an unknown target it writes a 404.
func (site Site) snapshots(w http.ResponseWriter, r *http.Request) ([]targetSnapshot, bool) {
	targets, known := site.findSnapshots(r.Context(), r.URL.Query().Get("target"))
	if !known {
		http.Error(w, unknownTarget, http.StatusNotFound)
	}
	return targets, known
}

// findSnapshots returns the named server, or all if name is empty.
func (site Site) findSnapshots(ctx context.Context, name string) (targets []targetSnapshot, known bool) {
	for _, member := range site.Servers.Members() {
		if name == "" || cmp.Or(member.Name, unnamedTarget) == name {
			targets = append(targets, targetSnapshot{Member: member})
		}
	}
	var collecting sync.WaitGroup
	for i := range targets {
		collecting.Go(func() { targets[i].snapshot = targets[i].Monitor.FreshSnapshot(ctx) })
	}
	collecting.Wait()
	return targets, name == "" || len(targets) > 0
}

// recentSpans is nil without a receiver.
func (site Site) recentSpans() *spans.Ranking {
	if site.Spans == nil {
		return nil
	}
	return new(site.Spans.Recent())
}

func (site Site) findings(w http.ResponseWriter, r *http.Request) {
	targets, ok := site.snapshots(w, r)
	if !ok {
		return
	}
	response := report.FindingList{Findings: []report.Finding{}, Changes: []report.IndexChange{}, Servers: []report.Server{}}
	ranking := site.recentSpans()
	for _, s := range targets {
		server := s.describe(ranking)
		response.Servers = append(response.Servers, server.Server)
		response.Findings, response.Cleared = append(response.Findings, server.Findings...), append(response.Cleared, server.Cleared...)
		response.Accepted, response.AcceptedReads = append(response.Accepted, server.Accepted...), append(response.AcceptedReads, server.AcceptedReads...)
		response.Unexplained, response.Exempt = append(response.Unexplained, server.Unexplained...), append(response.Exempt, server.Exempt...)
		response.Queues, response.Changes = append(response.Queues, report.QueuesBehind(server.Queues)...), append(response.Changes, server.Changes...)
	}
	for _, verdict := range slices.Backward(detect.ServerVerdicts) {
		if slices.ContainsFunc(response.Servers, func(s report.Server) bool { return s.Verdict == verdict }) {
			response.Verdict = verdict
		}
	}
	response.Sort()
	writeJSON(w, response)
}

func (site Site) indexes(w http.ResponseWriter, r *http.Request) {
	if targets, ok := site.snapshots(w, r); ok {
		indexes := []report.Index{}
		for _, s := range targets {
			indexes = append(indexes, report.Indexes(s.Name, s.snapshot)...)
		}
		report.SortIndexes(indexes)
		writeJSON(w, map[string]any{"indexes": indexes})
	}
}

func (site Site) queues(w http.ResponseWriter, r *http.Request) {
	if targets, ok := site.snapshots(w, r); ok {
		list := report.QueueList{Queues: []report.Queue{}, Servers: []report.Server{}}
		for _, s := range targets {
			list.Add(s.Name, s.snapshot)
		}
		writeJSON(w, list)
	}
}

func (site Site) queries(w http.ResponseWriter, r *http.Request) {
	targets, ok := site.snapshots(w, r)
	if !ok {
		return
	}
	response := struct {
		Queries []report.Query `json:"queries"`
		// Spans is absent without a receiver.
		Spans map[string]float64 `json:"spans,omitempty"`
	}{Queries: []report.Query{}}
	ranking := site.recentSpans()
	if ranking != nil {
		response.Spans = map[string]float64{
			"period_seconds": ranking.Period.Seconds(), "max_error_seconds": ranking.MaxError,
			"other_calls": ranking.Other.Calls, "other_seconds": ranking.Other.Seconds,
		}
	}
	if len(targets) <= 1 {
		only := append(targets, targetSnapshot{})[0]
		response.Queries = report.Queries(only.Name, only.snapshot, ranking)
	} else {
		response.Queries = acrossServers(targets, ranking)
	}
	writeJSON(w, response)
}

// acrossServers lists each server's queries, and then once those that only spans know.
func acrossServers(targets []targetSnapshot, ranking *spans.Ranking) []report.Query {
	type key struct{ database, fingerprint string }
	queries, joined := []report.Query{}, map[key]bool{}
	for _, s := range targets {
		for _, q := range report.Queries(s.Name, s.snapshot, ranking) {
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

// discovery answers Prometheus's HTTP service discovery, pointing it back at the address that it asked.
func (site Site) discovery(w http.ResponseWriter, r *http.Request) {
	type group struct {
		Targets []string          `json:"targets"`
		Labels  map[string]string `json:"labels"`
	}
	groups := []group{}
	for _, member := range site.Servers.Members() {
		if member.Name != "" {
			labels := map[string]string{"__metrics_path__": "/probe", "__param_target": member.Name, "instance": member.Name}
			maps.Copy(labels, member.Labels)
			groups = append(groups, group{Targets: []string{r.Host}, Labels: labels})
		}
	}
	writeJSON(w, groups)
}
