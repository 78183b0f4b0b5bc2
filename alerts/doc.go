// Package alerts holds pgflatline.rules.yaml, the Prometheus rules with their
// default settings, and the tests of their behaviour. It has no Go API: for
// other settings, run "pgflatline generate rules".
package alerts

//go:generate go run .. generate rules --output pgflatline.rules.yaml
