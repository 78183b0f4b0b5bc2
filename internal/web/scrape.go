package web

import (
	"bufio"
	"context"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/monitor"
)

const (
	timeoutHeader = "X-Prometheus-Scrape-Timeout-Seconds"
	// responseTime is kept back from the scrape's timeout, to write the answer in.
	responseTime = 500 * time.Millisecond
	// maxScrapeTime caps what a request can ask for, since other scrapes wait for its collection.
	maxScrapeTime = 2 * time.Minute
	// compressedBytes is how much is compressed at a time.
	compressedBytes = 31 << 10
)

// collectionTime is how long a request's collection may take.
func collectionTime(r *http.Request) time.Duration {
	seconds, err := strconv.ParseFloat(r.Header.Get(timeoutHeader), 64)
	if err != nil || !(seconds > 0) {
		return monitor.DefaultTimeout
	}
	timeout := time.Duration(min(seconds, maxScrapeTime.Seconds()) * float64(time.Second))
	return timeout - min(responseTime, timeout/4)
}

// A scrape is thrown away at once, so CPU and memory matter more than size. This level keeps no tables between writes.
var compressed, _ = gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.StatelessCompression), gzhttp.EnableZstd(false))

// scrape answers with a server's series, if there is a server, and then with own's.
// promhttp would need every series in memory at once, so they are encoded here as they are made.
func scrape(w http.ResponseWriter, r *http.Request, server *monitor.Monitor, own prometheus.Gatherer) {
	var sources []iter.Seq[*dto.MetricFamily]
	if server != nil {
		if r.Header.Get(timeoutHeader) != "" {
			server.NoteScrape()
		}
		ctx, cancel := context.WithTimeout(r.Context(), collectionTime(r))
		defer cancel()
		snapshot := server.Collect(ctx)
		if snapshot.Interrupted {
			// Not "up 0": nothing is known to be wrong with the server.
			http.Error(w, "The exporter is stopping.", http.StatusServiceUnavailable)
			return
		}
		sources = append(sources, metrics.Render(snapshot))
	}
	gathered, _ := own.Gather() // what could be gathered is still worth sending
	sources = append(sources, slices.Values(gathered))

	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	compressed(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		body := bufio.NewWriterSize(w, compressedBytes)
		defer body.Flush()
		for _, families := range sources {
			for family := range families {
				if _, err := expfmt.MetricFamilyToText(body, family); err != nil {
					return // the client has gone
				}
			}
		}
	})).ServeHTTP(w, r)
}

// probe only ever looks a name up, so a request cannot make us connect anywhere new.
func (site Site) probe(w http.ResponseWriter, r *http.Request, own prometheus.Gatherer) {
	name := r.URL.Query().Get("target")
	switch server := site.Servers.Get(name); {
	case name == "":
		http.Error(w, unknownTarget, http.StatusBadRequest)
	case server == nil:
		http.Error(w, unknownTarget, http.StatusNotFound)
	default:
		scrape(w, r, server, own)
	}
}
