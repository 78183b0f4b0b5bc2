// Package deploy holds what operators install. It has no Go API.
package deploy

//go:generate go run .. generate rules --for=1m --grafana-url=http://localhost:3000 --output compose/rules.yaml
//go:generate go run .. generate rules --output helm/pgflatline/files/pgflatline.rules.yaml
//go:generate go run .. generate dashboards --output helm/pgflatline/files
