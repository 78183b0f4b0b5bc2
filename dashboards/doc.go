// Package dashboards holds the Grafana dashboards with their default settings.
// It has no Go API: for other settings, run "pgflatline generate dashboards".
package dashboards

//go:generate go run .. generate dashboards --output .
