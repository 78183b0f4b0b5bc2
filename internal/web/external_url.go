package web

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgflatline/pgflatline/internal/metrics"
)

// ExternalURLInfo returns the series by which the alerts find the status page and the runbooks.
func ExternalURLInfo(external string) (prometheus.Collector, error) {
	u, err := url.Parse(external)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || strings.ContainsAny(external, "?#") || len(u.String()) > metrics.MaxLabelBytes {
		return nil, fmt.Errorf("want an address such as http://db1:10187, without a user, a query or a fragment, and of at most %d bytes", metrics.MaxLabelBytes)
	}
	labels := prometheus.Labels{metrics.Web.Labels[0]: strings.TrimRight(u.String(), "/")}
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: metrics.Web.Name, Help: metrics.Web.Help, ConstLabels: labels}, func() float64 { return 1 }), nil
}
