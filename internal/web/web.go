// Package web is the exporter's HTTP interface.
package web

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/collectors/version"

	"github.com/pgflatline/pgflatline/internal/fleet"
	"github.com/pgflatline/pgflatline/internal/spans"
)

// A Site is what there is to show.
type Site struct {
	Servers *fleet.Fleet
	// Spans is nil unless spans are being received.
	Spans *spans.Ranker
	// Collectors join the process's own metrics at /metrics.
	Collectors []prometheus.Collector
	// ExternalURL, if not nil, is also in every probe, so that a target's alerts find the exporter that watches it.
	ExternalURL prometheus.Collector
	// Manual has docs/.
	Manual fs.FS
	// Files is nil if nothing can be reloaded.
	Files func() Files
}

// Handler serves every route.
func (site Site) Handler() http.Handler {
	own := prometheus.NewRegistry()
	own.MustRegister(version.NewCollector("pgflatline"), collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	own.MustRegister(site.Collectors...)
	if site.Spans != nil {
		own.MustRegister(site.Spans)
	}
	probed := prometheus.NewRegistry()
	if site.ExternalURL != nil {
		own.MustRegister(site.ExternalURL)
		probed.MustRegister(site.ExternalURL)
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) { scrape(w, r, site.Servers.Get(""), own) })
	mux.HandleFunc("GET /probe", func(w http.ResponseWriter, r *http.Request) { site.probe(w, r, probed) })
	mux.HandleFunc("GET /api/v1/targets", site.discovery)
	mux.HandleFunc("GET /api/v1/findings", site.findings)
	mux.HandleFunc("GET /api/v1/queries", site.queries)
	mux.HandleFunc("GET /api/v1/indexes", site.indexes)
	mux.HandleFunc("GET /api/v1/queues", site.queues)
	mux.HandleFunc("GET /docs/{page...}", site.manual)
	mux.HandleFunc("GET /docs", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "docs/") // http.Redirect would lose a proxy's path prefix
		w.WriteHeader(http.StatusMovedPermanently)
	})
	// Neither depends on the database: an exporter that is taken out of service cannot report that it is down.
	mux.HandleFunc("GET /-/healthy", plainText("Healthy"))
	mux.HandleFunc("GET /-/ready", plainText("Ready"))
	mux.HandleFunc("GET /{$}", site.status)
	return mux
}

func plainText(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, text) }
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}
