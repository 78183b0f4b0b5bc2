package web

import (
	"cmp"
	"net/http"
	"time"

	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/spans"
)

func (site Site) status(w http.ResponseWriter, r *http.Request) {
	targets, known := site.findSnapshots(r)
	p, ranking := statusPage{UnknownTarget: !known}, site.recentSpans()
	if ranking != nil {
		p.HasSpans, p.SpanPeriod = true, ranking.Period.Round(time.Second)
	}
	switch {
	case !known:
	case len(targets) == 0:
		p.Detail = &serverSection{Queries: report.Queries("", nil, ranking)}
	case len(targets) == 1:
		p.Detail, p.HasOverview = new(targets[0].describe(ranking)), len(site.Servers.Members()) > 1
		p.Detail.Indexes, p.Window = report.Indexes(targets[0].Name, targets[0].snapshot), targets[0].Options.Window
	default:
		for _, s := range targets {
			p.Servers = append(p.Servers, s.describe(nil))
		}
	}
	p.write(w)
}

func (s targetSnapshot) describe(ranking *spans.Ranking) serverSection {
	server := serverSection{
		Server: report.ServerOf(s.Name, s.snapshot), Link: cmp.Or(s.Name, unnamedTarget),
		Queries: report.Queries(s.Name, s.snapshot, ranking),
	}
	server.Findings, server.Accepted, server.Cleared = report.Findings(s.Name, s.snapshot, server.Queries)
	server.Unexplained, server.AcceptedReads = report.UnexplainedReads(s.Name, s.snapshot)
	if s.snapshot == nil || !s.snapshot.Up() {
		return server
	}
	server.Version = s.snapshot.Instance.Version()
	if statements := s.snapshot.Statements; statements != nil {
		server.Statements = len(statements.Exported) + statements.Omitted.Count
	}
	return server
}
