package web

import (
	"maps"
	"net/http"

	"github.com/pgflatline/pgflatline/internal/fleet"
)

// unknownTarget does not repeat the request, which may be a DSN meant for another exporter.
const unknownTarget = "Unknown target. Give ?target=NAME with a name from the config file; /api/v1/targets lists them."

// probe only ever looks a name up, so a request cannot make us connect anywhere new.
func probe(servers *fleet.Fleet) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := r.URL.Query().Get("target")
		switch server := servers.Get(name); {
		case name == "":
			http.Error(w, unknownTarget, http.StatusBadRequest)
		case server == nil:
			http.Error(w, unknownTarget, http.StatusNotFound)
		default:
			scrape(w, r, server, nil)
		}
	}
}

// discovery answers Prometheus's HTTP service discovery, pointing it back at the address that it asked.
func discovery(servers *fleet.Fleet) http.HandlerFunc {
	type group struct {
		Targets []string          `json:"targets"`
		Labels  map[string]string `json:"labels"`
	}
	return func(w http.ResponseWriter, r *http.Request) {
		groups := []group{}
		for _, member := range servers.Members() {
			if member.Name != "" {
				labels := map[string]string{"__metrics_path__": "/probe", "__param_target": member.Name, "instance": member.Name}
				maps.Copy(labels, member.Labels)
				groups = append(groups, group{Targets: []string{r.Host}, Labels: labels})
			}
		}
		writeJSON(w, groups)
	}
}
