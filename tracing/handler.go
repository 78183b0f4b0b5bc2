package tracing

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// textRows is how many queries of each ranking the text form shows.
const textRows = 20

// ServeHTTP shows both rankings as text, or in full as JSON for ?format=json or
// an Accept header that asks for it. It has no authentication of its own.
func (p *Processor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	recent, sinceStart := p.ranker.Recent(), p.ranker.SinceStart()
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch format := r.URL.Query().Get("format"); {
	case format == "json", format == "" && strings.Contains(r.Header.Get("Accept"), "application/json"):
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"recent": recent, "since_start": sinceStart})
	case format == "text", format == "":
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintf(w, "Recent: %s\nSince the start: %s", recent.Text(textRows), sinceStart.Text(textRows))
	default:
		http.Error(w, "format must be text or json", http.StatusBadRequest)
	}
}
