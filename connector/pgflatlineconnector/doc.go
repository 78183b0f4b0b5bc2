//go:generate go tool -modfile=../tools/go.mod mdatagen metadata.yaml

// Package pgflatlineconnector is an OpenTelemetry Collector connector from traces to metrics. List it in a
// builder manifest, and then as an exporter of a traces pipeline and a receiver of a metrics pipeline.
//
// It ranks database calls by total span time, and emits the same pgflatline_span_* series as pgflatline's own receiver.
package pgflatlineconnector
