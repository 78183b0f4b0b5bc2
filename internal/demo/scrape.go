package demo

import (
	"context"
	"fmt"
	"net/http"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// A scrape is one reading of /metrics. The demo knows only what Prometheus would.
type scrape struct {
	at       time.Time
	families map[string]*dto.MetricFamily
}

func takeScrape(ctx context.Context, url string) (scrape, error) {
	s := scrape{at: time.Now()}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return s, err
	}
	// No proxy, whatever the environment says, and no connection left open.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return s, fmt.Errorf("scraping the exporter: %w", err)
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	s.families, err = parser.TextToMetricFamilies(response.Body)
	return s, err
}

type labels map[string]string

// series returns the labels of each of a metric's series.
func (s scrape) series(name string) []labels {
	var all []labels
	for _, metric := range s.families["pgflatline_"+name].GetMetric() {
		l := labels{}
		for _, pair := range metric.Label {
			l[pair.GetName()] = pair.GetValue()
		}
		all = append(all, l)
	}
	return all
}

// counter returns the value of the series whose labels are all in within.
func (s scrape) counter(name string, within labels) (float64, bool) {
next:
	for _, metric := range s.families["pgflatline_"+name].GetMetric() {
		for _, pair := range metric.Label {
			if within[pair.GetName()] != pair.GetValue() {
				continue next
			}
		}
		return metric.Counter.GetValue(), true
	}
	return 0, false
}

// An interval is the time between two scrapes.
type interval struct{ before, after scrape }

func (i interval) increase(name string, of labels) float64 {
	before, had := i.before.counter(name, of)
	after, has := i.after.counter(name, of)
	if !had || !has {
		return 0
	}
	return after - before
}

func (i interval) seconds() float64 { return i.after.at.Sub(i.before.at).Seconds() }

func (i interval) statement(of labels) stats.Usage {
	return stats.Usage{
		Seconds: i.seconds(), Calls: i.increase("statement_calls_total", of), Rows: i.increase("statement_rows_total", of),
		BlocksHit: i.increase("statement_shared_blocks_hit_total", of), BlocksRead: i.increase("statement_shared_blocks_read_total", of),
		WALRecords: i.increase("statement_wal_records_total", of), ExecSeconds: i.increase("statement_exec_seconds_total", of),
	}
}

// busiestIndex returns the index with the most pages touched.
func (i interval) busiestIndex() (index labels, work stats.Usage) {
	for _, of := range i.after.series("index_blocks_hit_total") {
		u := stats.Usage{Seconds: i.seconds(), BlocksHit: i.increase("index_blocks_hit_total", of), BlocksRead: i.increase("index_blocks_read_total", of)}
		if u.Pages() > work.Pages() {
			index, work = of, u
		}
	}
	return index, work
}
