// Package web is the exporter's HTTP interface.
package web

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/collectors/version"

	"github.com/pgflatline/pgflatline/internal/monitor"
)

// Handler serves every route for one server.
func Handler(server *monitor.Monitor) http.Handler {
	own := prometheus.NewRegistry()
	own.MustRegister(version.NewCollector("pgflatline"), collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) { scrape(w, r, server, own) })
	// Neither depends on the database: an exporter that is taken out of service cannot report that it is down.
	mux.HandleFunc("GET /-/healthy", say("Healthy"))
	mux.HandleFunc("GET /-/ready", say("Ready"))
	mux.HandleFunc("GET /{$}", say("pgflatline: the metrics are at /metrics"))
	return mux
}

func say(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, text) }
}
