// Package web is the exporter's HTTP interface.
package web

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/collectors/version"

	"github.com/pgflatline/pgflatline/internal/fleet"
)

// Handler serves every route. The collectors join the process's own metrics at /metrics.
func Handler(servers *fleet.Fleet, more ...prometheus.Collector) http.Handler {
	own := prometheus.NewRegistry()
	own.MustRegister(version.NewCollector("pgflatline"), collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	own.MustRegister(more...)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) { scrape(w, r, servers.Get(""), own) })
	mux.HandleFunc("GET /probe", probe(servers))
	mux.HandleFunc("GET /api/v1/targets", discovery(servers))
	// Neither depends on the database: an exporter that is taken out of service cannot report that it is down.
	mux.HandleFunc("GET /-/healthy", say("Healthy"))
	mux.HandleFunc("GET /-/ready", say("Ready"))
	mux.HandleFunc("GET /{$}", say("pgflatline: the metrics are at /metrics"))
	return mux
}

func say(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, text) }
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}
