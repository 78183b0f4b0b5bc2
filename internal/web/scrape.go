package web

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/monitor"
)

const (
	timeoutHeader = "X-Prometheus-Scrape-Timeout-Seconds"
	// answerTime is kept back from the scrape's timeout, to write the answer in.
	answerTime = 500 * time.Millisecond
	// longestScrape caps what a request can ask for, since other scrapes wait for its collection.
	longestScrape = 2 * time.Minute
)

// collectionTime is how long a request's collection may take.
func collectionTime(r *http.Request) time.Duration {
	seconds, err := strconv.ParseFloat(r.Header.Get(timeoutHeader), 64)
	if err != nil || !(seconds > 0) {
		return monitor.DefaultTimeout
	}
	timeout := time.Duration(min(seconds, longestScrape.Seconds()) * float64(time.Second))
	return timeout - min(answerTime, timeout/4)
}

// scrape answers with a server's series, if there is a server, and then with own's, if that is not nil.
func scrape(w http.ResponseWriter, r *http.Request, server *monitor.Monitor, own prometheus.Gatherer) {
	var families []*dto.MetricFamily
	if server != nil {
		if r.Header.Get(timeoutHeader) != "" {
			server.NoteScrape()
		}
		ctx, cancel := context.WithTimeout(r.Context(), collectionTime(r))
		defer cancel()
		view := server.Collect(ctx)
		if view.Interrupted {
			// Not "up 0": nothing is known to be wrong with the server.
			http.Error(w, "The exporter is stopping.", http.StatusServiceUnavailable)
			return
		}
		families = metrics.Render(view)
	}
	gather := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		if own == nil {
			return families, nil
		}
		more, err := own.Gather()
		return append(families, more...), err
	})
	// A client that stops reading must not hold its answer in memory for ever.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(longestScrape))
	promhttp.HandlerFor(gather, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
}
