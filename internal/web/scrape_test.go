package web

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

func TestAScrapeIsCompressedOnlyForThoseWhoAcceptIt(t *testing.T) {
	for header, want := range map[string]bool{"": false, "gzip": true, "gzip;q=0.9": true, "br, gzip ; q=0.5": true, "gzip; q=0": false, "identity": false} {
		request, response := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		request.Header.Set("Accept-Encoding", header)
		scrape(response, request, nil, prometheus.DefaultGatherer)
		var body io.Reader = response.Body
		if got := response.Header().Get("Content-Encoding") == "gzip"; got != want {
			t.Fatalf("%q: compressed is %v", header, got)
		} else if got {
			body, _ = gzip.NewReader(body)
		}
		if text, err := io.ReadAll(body); err != nil || !strings.Contains(string(text), "\ngo_goroutines ") {
			t.Errorf("%q: %v: %.100s", header, err, text)
		}
	}
}
