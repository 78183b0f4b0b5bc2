package pgflatlineconnector

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/pgflatline/pgflatline/connector/pgflatlineconnector/internal/metadata"
	"github.com/pgflatline/pgflatline/internal/spans"
)

// A seriesSet is what one scrape of the ranking would show, by metric name and then by label values.
type seriesSet map[string]map[string]*dto.Metric

func seriesOf(families []*dto.MetricFamily) seriesSet {
	set := seriesSet{}
	for _, family := range families {
		byLabels := make(map[string]*dto.Metric, len(family.GetMetric()))
		for _, series := range family.GetMetric() {
			var key strings.Builder
			for _, label := range series.GetLabel() {
				key.WriteString(label.GetValue())
				key.WriteByte(0xff) // is in no valid label
			}
			byLabels[key.String()] = series
		}
		set[family.GetName()] = byLabels
	}
	return set
}

// toMetrics converts the current series, and marks the previous ones that have gone as stale: the Prometheus
// exporter would otherwise show them for minutes. All start when the connector did, because a series that returns
// resumes from its old value, which a later start would pass off as new calls.
func toMetrics(current, previous seriesSet, started, now time.Time) pmetric.Metrics {
	metrics := pmetric.NewMetrics()
	// The resource stays empty: a service's name there would become a job label.
	scope := metrics.ResourceMetrics().AppendEmpty().ScopeMetrics().AppendEmpty()
	scope.Scope().SetName(metadata.ScopeName)
	for _, definition := range spans.Metrics {
		present, former := current[definition.Name], previous[definition.Name]
		if len(present)+len(former) == 0 {
			continue // some backends refuse a metric without points
		}
		points := appendMetric(scope.Metrics(), definition)
		for _, series := range present {
			value := series.GetGauge().GetValue()
			if definition.Type == prometheus.CounterValue {
				value = series.GetCounter().GetValue()
			}
			appendPoint(points, series, started, now).SetDoubleValue(value)
		}
		for key, series := range former {
			if present[key] == nil {
				appendPoint(points, series, started, now).SetFlags(pmetric.DefaultDataPointFlags.WithNoRecordedValue(true))
			}
		}
	}
	return metrics
}

// appendMetric gives the whole Prometheus name and no unit, so that no translation strategy changes the name.
func appendMetric(metrics pmetric.MetricSlice, definition spans.Metric) pmetric.NumberDataPointSlice {
	metric := metrics.AppendEmpty()
	metric.SetName(definition.Name)
	metric.SetDescription(definition.Help)
	if definition.Type != prometheus.CounterValue {
		return metric.SetEmptyGauge().DataPoints()
	}
	sum := metric.SetEmptySum()
	sum.SetIsMonotonic(true)
	sum.SetAggregationTemporality(pmetric.AggregationTemporalityCumulative)
	return sum.DataPoints()
}

func appendPoint(points pmetric.NumberDataPointSlice, series *dto.Metric, started, now time.Time) pmetric.NumberDataPoint {
	point := points.AppendEmpty()
	point.SetStartTimestamp(pcommon.NewTimestampFromTime(started))
	point.SetTimestamp(pcommon.NewTimestampFromTime(now))
	for _, label := range series.GetLabel() {
		point.Attributes().PutStr(label.GetName(), label.GetValue())
	}
	return point
}
