package web

import (
	"net/url"
	"slices"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// An address names a finding or a table by its alert's labels, so it outlasts a restart, and a rule can write it.
type address struct {
	database, user, fingerprint, queryID string
	schema, table                        string
}

func (a *address) labels() map[string]*string {
	return map[string]*string{
		"datname": &a.database, "user": &a.user, "fingerprint": &a.fingerprint, "queryid": &a.queryID, "schemaname": &a.schema, "relname": &a.table,
	}
}

// addressIn reads a request's address, which is zero if the request is for the whole page.
func addressIn(query url.Values) (a address) {
	for name, value := range a.labels() {
		*value = sqltext.Printable(query.Get(name))
	}
	return a
}

// findingAddress leaves out what can change: the query ID where there is a fingerprint, and a pool's role.
func findingAddress(f report.Finding) address {
	a := address{database: f.Database, fingerprint: f.Fingerprint}
	if !f.Pooled {
		a.user = f.User
	}
	if f.Fingerprint == "" {
		a.queryID = f.QueryID
	}
	return a
}

func tableAddress(n monitor.TableName) address {
	return address{database: sqltext.Printable(n.DatabaseName), schema: sqltext.Printable(n.Schema), table: sqltext.Printable(n.Table)}
}

// names reports whether a is f's address, or was before f had a fingerprint, or before its roles were pooled or parted.
func (a address) names(f report.Finding) bool {
	sameQuery := a.fingerprint == f.Fingerprint
	if a.fingerprint == "" {
		sameQuery = a.queryID == f.QueryID
	}
	return sameQuery && a.database == f.Database && (a.user == "" || f.Pooled || a.user == f.User)
}

// On is the link to the address on a server.
func (a address) On(target string) string {
	query := url.Values{"target": {target}}
	for name, value := range a.labels() {
		if *value != "" {
			query.Set(name, *value)
		}
	}
	return "?" + query.Encode()
}

// Given reports whether the address names anything.
func (a address) Given() bool { return a != address{} }

// Subject says what the address names.
func (a address) Subject() string {
	subject := "the query with queryid " + a.queryID
	if a.table != "" {
		subject = "table " + sqltext.QuoteName(a.schema) + "." + sqltext.QuoteName(a.table)
	} else if a.fingerprint != "" {
		subject = "the query with fingerprint " + a.fingerprint
	}
	return subject + " in database " + a.database
}

// LinkedIsMissing reports whether the request's address names nothing that is listed.
func (s serverSection) LinkedIsMissing() bool {
	return s.Linked.Given() && !slices.ContainsFunc(s.Rows(), func(r findingRow) bool { return r.Linked }) &&
		!slices.ContainsFunc(s.QueueRows(), func(r queueRow) bool { return r.Linked })
}

// targetOf returns the name of the server that a request for the page is about, or "" for all.
// An alert knows its instance, which is a target's name, or else the address at which the --dsn server is scraped.
func (site Site) targetOf(query url.Values) string {
	instance := query.Get("instance")
	switch {
	case query.Has("target") || instance == "":
		return query.Get("target")
	case site.Servers.Get(instance) != nil:
		return instance
	case site.Servers.Get("") != nil:
		return unnamedTarget
	}
	return ""
}
