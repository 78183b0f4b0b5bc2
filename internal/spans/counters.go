package spans

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxEvicted bounds the evicted series whose values are remembered in case they return.
const maxEvicted = 5000

// counters add each call, once, to its query's series or to "other". That
// is why no series decreases, and why their sum is every call.
type counters struct {
	limit   int
	other   Totals
	evicted map[groupKey]byServer
}

func (c *counters) addOther(_ server, t Totals) { c.other.Add(t) }

func (c *counters) saveEvicted(g *group) {
	g.unreported.drain(c.addOther)
	if len(g.exported) > 0 {
		if len(c.evicted) >= maxEvicted {
			clear(c.evicted)
		}
		c.evicted[g.groupKey] = g.exported
	}
}

func (c *counters) restoreEvicted(g *group) {
	g.exported = c.evicted[g.groupKey]
	delete(c.evicted, g.groupKey)
}

type series struct {
	groupKey
	query, address string
	Totals
}

// export chooses the exported groups by recent time, and brings the counters up to date.
func (c *counters) export(groups map[groupKey]*group, now slot) []series {
	candidates := make([]detect.ExportCandidate[*group], 0, len(groups))
	for _, g := range groups {
		if g.lifetime.Calls > 0 {
			recent := g.recentTotals(now)
			load := stats.Usage{Calls: recent.Calls, ExecSeconds: recent.Seconds}
			candidates = append(candidates, detect.ExportCandidate[*group]{Entry: &g.exportState, Load: detect.LoadOf(load), Order: g.lifetime.Seconds})
		}
	}
	fit := detect.Rank(candidates, c.limit, 0)
	detect.MarkExported(candidates, fit)
	exported := make([]series, 0, fit)
	for _, candidate := range candidates {
		g := candidate.Value
		if g.reported = true; !candidate.Exported {
			g.unreported.drain(c.addOther)
			continue
		}
		g.unreported.drain(g.exported.add)
		for address, totals := range g.exported.byAddress() {
			exported = append(exported, series{g.groupKey, g.query, address, totals})
		}
	}
	return exported
}

// A Metric describes one of the ranking's metrics.
type Metric struct {
	Name, Help string
	Type       prometheus.ValueType
	Labels     []string
}

var queryLabels = []string{"service", "datname", "fingerprint", "server_address"}

// Metrics lists them: calls, errors, duration and info.
var Metrics = [...]Metric{
	{"pgflatline_span_calls_total", `Database calls seen in spans. Those of queries without a series are under fingerprint="other".`, prometheus.CounterValue, queryLabels},
	{"pgflatline_span_errors_total", "Database calls seen in spans that failed.", prometheus.CounterValue, queryLabels},
	{"pgflatline_span_duration_seconds_total", "Duration of database calls as the client saw it, including network and lock waits.", prometheus.CounterValue, queryLabels},
	{"pgflatline_span_info", "The redacted text of a fingerprint seen in spans.", prometheus.GaugeValue, []string{"fingerprint", "query"}},
}

var descs = func() (descs [len(Metrics)]*prometheus.Desc) {
	for i, m := range Metrics {
		descs[i] = prometheus.NewDesc(m.Name, m.Help, m.Labels, nil)
	}
	return descs
}()

// Describe implements prometheus.Collector.
func (r *Ranker) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range descs {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (r *Ranker) Collect(out chan<- prometheus.Metric) {
	var exported []series
	var other Totals
	r.locked(func() {
		exported = r.table.counters.export(r.table.groups, slotAt(r.options.Now()))
		other = r.table.counters.other
	})
	emit := func(t Totals, labels ...string) {
		for i, value := range []float64{t.Calls, t.Errors, t.Seconds} {
			out <- prometheus.MustNewConstMetric(descs[i], prometheus.CounterValue, value, labels...)
		}
	}
	emit(other, "", "", "other", "")
	texts := map[string]string{}
	for _, s := range exported {
		fingerprint := s.fingerprintLabel()
		emit(s.Totals, s.service, s.database, fingerprint, s.address)
		// Services spell one query differently; the same spelling must win every time.
		if text, seen := texts[fingerprint]; !seen || s.query < text {
			texts[fingerprint] = s.query
		}
	}
	for fingerprint, text := range texts {
		out <- prometheus.MustNewConstMetric(descs[3], prometheus.GaugeValue, 1, fingerprint, text)
	}
}
