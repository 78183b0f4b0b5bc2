package web

import (
	"cmp"
	"net/http"

	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/spans"
)

func (site Site) status(w http.ResponseWriter, r *http.Request) {
	sights, ok := site.look(w, r)
	if !ok {
		return
	}
	p := statusPage{HasSpans: site.Spans != nil}
	switch len(sights) {
	case 0:
		p.Detail = &serverSection{Queries: report.Queries("", nil, site.recentSpans())}
	case 1:
		p.Detail, p.HasOverview = new(sights[0].describe(site.recentSpans())), len(site.Servers.Members()) > 1
		p.Detail.Indexes = report.Indexes(sights[0].Name, sights[0].view)
	default:
		for _, s := range sights {
			p.Servers = append(p.Servers, s.describe(nil))
		}
	}
	p.write(w)
}

func (s sight) describe(ranking *spans.Ranking) serverSection {
	server := serverSection{
		Server: report.Judge(s.Name, s.view), Link: cmp.Or(s.Name, unnamedTarget),
		Queries: report.Queries(s.Name, s.view, ranking),
	}
	server.Findings, server.Cleared = report.Findings(s.Name, s.view, server.Queries)
	if s.view == nil || !s.view.Up() {
		return server
	}
	server.Version = s.view.Instance.Version()
	if statements := s.view.Statements; statements != nil {
		server.Statements = len(statements.Exported) + statements.Omitted.Count
	}
	return server
}
