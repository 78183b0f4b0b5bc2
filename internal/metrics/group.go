package metrics

import (
	"cmp"
	"slices"

	dto "github.com/prometheus/client_model/go"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A metric has one series for each item of its group. A false from value leaves that item's series out.
type metric[T any] struct {
	name, help string
	kind       dto.MetricType
	value      func(*T) (float64, bool)
}

func counter[T any](name, help string, value func(*T) float64) metric[T] {
	return metric[T]{prefix + name, help, dto.MetricType_COUNTER, func(item *T) (float64, bool) { return value(item), true }}
}

func gauge[T any](name, help string, value func(*T) float64) metric[T] {
	c := counter(name, help, value)
	c.kind = dto.MetricType_GAUGE
	return c
}

// when leaves out the series of items for which the value is not known.
func (c metric[T]) when(known func(*T) bool) metric[T] {
	value := c.value
	c.value = func(item *T) (float64, bool) {
		if !known(item) {
			return 0, false
		}
		return value(item)
	}
	return c
}

// A metricGroup is the metrics that share a set of items and labels.
type metricGroup[T any] struct {
	items       func(*monitor.Snapshot) []T
	labels      []string
	labelValues func(*T) []string
	metrics     []metric[T]
}

// infoGroup is one gauge that is 1 for each item, and says what it has to say in its labels.
func infoGroup[T any](name, help string, items func(*monitor.Snapshot) []T, labels []string, labelValues func(*T) []string) metricGroup[T] {
	return metricGroup[T]{items, labels, labelValues, []metric[T]{gauge(name, help, one[T])}}
}

// where narrows a group's items.
func where[T any](items func(*monitor.Snapshot) []T, keep func(*T) bool) func(*monitor.Snapshot) []T {
	return func(v *monitor.Snapshot) []T {
		return slices.DeleteFunc(slices.Clone(items(v)), func(item T) bool { return !keep(&item) })
	}
}

type anyMetricGroup interface {
	describe() []Family
	render(*monitor.Snapshot, func(*dto.MetricFamily) bool) bool
}

func (s metricGroup[T]) describe() []Family {
	families := make([]Family, len(s.metrics))
	for i, c := range s.metrics {
		families[i] = Family{Name: c.name, Help: c.help, Type: c.kind, Labels: s.labels}
	}
	return families
}

// A seriesBuffer is the memory of one row's series.
type seriesBuffer struct {
	series  dto.Metric
	counter dto.Counter
	gauge   dto.Gauge
	value   float64
}

func (s metricGroup[T]) render(snapshot *monitor.Snapshot, yield func(*dto.MetricFamily) bool) bool {
	rows := s.rows(s.items(snapshot))
	buffers, series := make([]seriesBuffer, len(rows)), make([]*dto.Metric, 0, len(rows))
	for i := range s.metrics {
		c := &s.metrics[i]
		series = series[:0]
		for n, r := range rows {
			buffer, known := &buffers[n], false
			if buffer.value, known = c.value(r.item); !known {
				continue
			}
			buffer.series.Label, buffer.counter.Value, buffer.gauge.Value = r.pairs, &buffer.value, &buffer.value
			if buffer.series.Counter, buffer.series.Gauge = nil, &buffer.gauge; c.kind == dto.MetricType_COUNTER {
				buffer.series.Counter, buffer.series.Gauge = &buffer.counter, nil
			}
			series = append(series, &buffer.series)
		}
		if len(series) > 0 && !yield(&dto.MetricFamily{Name: &c.name, Help: &c.help, Type: &c.kind, Metric: series}) {
			return false
		}
	}
	return true
}

type row[T any] struct {
	item   *T
	values []string
	pairs  []*dto.LabelPair
}

// rows labels and sorts the items. Two names can look alike once made
// printable, and a repeated series would fail the scrape, so one is dropped.
func (s metricGroup[T]) rows(items []T) []row[T] {
	rows := make([]row[T], len(items))
	for i := range items {
		r := &rows[i]
		r.item = &items[i]
		if s.labelValues == nil {
			continue
		}
		r.values = s.labelValues(r.item)
		pairs := make([]dto.LabelPair, len(r.values))
		r.pairs = make([]*dto.LabelPair, 0, len(r.values))
		for n := range r.values {
			if r.values[n] = sqltext.Shorten(sqltext.Printable(r.values[n]), MaxLabelBytes); r.values[n] != "" {
				pairs[n].Name, pairs[n].Value = &s.labels[n], &r.values[n]
				r.pairs = append(r.pairs, &pairs[n])
			}
		}
		slices.SortFunc(r.pairs, func(a, b *dto.LabelPair) int { return cmp.Compare(*a.Name, *b.Name) })
	}
	slices.SortFunc(rows, func(a, b row[T]) int { return slices.Compare(a.values, b.values) })
	return slices.CompactFunc(rows, func(a, b row[T]) bool { return slices.Equal(a.values, b.values) })
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func one[T any](*T) float64 { return 1 }
