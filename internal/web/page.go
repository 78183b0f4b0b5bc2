package web

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/report"
)

const (
	// maxRows bounds each table. The API has the rest.
	maxRows = 200
	// staleAfter is an age that a snapshot does not reach while the page is open and the server answers in time.
	staleAfter = 30 * time.Second
)

// A statusPage shows Detail if that is not nil, and else an overview of Servers, unless the target is unknown.
type statusPage struct {
	Servers       []serverSection
	Detail        *serverSection
	UnknownTarget bool
	// HasOverview is set if there are other servers to go back to.
	HasOverview bool
	HasSpans    bool
	// Window is the time that the server's figures cover, and SpanPeriod that of the spans'.
	Window, SpanPeriod time.Duration
	// Truncated is set if a table has more rows than are shown.
	Truncated bool
	// Linked is the address in the request.
	Linked address
	Files  Files
}

// write answers with the page.
func (p statusPage) write(w http.ResponseWriter) {
	slices.SortStableFunc(p.Servers, func(a, b serverSection) int {
		return cmp.Or(slices.Index(detect.ServerVerdicts, a.Verdict)-slices.Index(detect.ServerVerdicts, b.Verdict),
			cmp.Compare(len(b.UrgentQueues()), len(a.UrgentQueues())), cmp.Compare(b.BusyCores(), a.BusyCores()))
	})
	if d := p.Detail; d != nil {
		d.Linked, d.Files = p.Linked, p.Files
		p.Truncated = max(len(d.Queries), len(d.Indexes)) > maxRows
		d.Queries, d.Indexes = d.Queries[:min(len(d.Queries), maxRows)], d.Indexes[:min(len(d.Indexes), maxRows)]
	}
	var out bytes.Buffer
	if err := pageTemplate.Execute(&out, p); err != nil {
		http.Error(w, "The page could not be made: "+err.Error(), http.StatusInternalServerError)
		return
	}
	for name, value := range map[string]string{
		"Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": contentSecurityPolicy,
		"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer",
	} {
		w.Header().Set(name, value)
	}
	if p.UnknownTarget {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = out.WriteTo(w)
}

// Verdict is the worst on the page.
func (p statusPage) Verdict() detect.ServerVerdict {
	switch {
	case p.UnknownTarget:
		return detect.CannotSee
	case p.Detail != nil:
		return p.Detail.Verdict
	}
	return p.Servers[0].Verdict
}

// Headline sums the page up. Findings on one server do not hide that another cannot be seen.
func (p statusPage) Headline() string {
	switch {
	case p.UnknownTarget:
		return "Unknown target"
	case p.Detail != nil:
		return p.Detail.Headline()
	}
	servers := map[detect.ServerVerdict]int{}
	var withQueues, withFlatLines int
	for _, s := range p.Servers {
		servers[s.Verdict]++
		withQueues, withFlatLines = withQueues+min(len(s.UrgentQueues()), 1), withFlatLines+min(s.flatLines(), 1)
	}
	share := func(n int) string { return fmt.Sprintf(" on %d of %d servers", n, len(p.Servers)) }
	headline := "Flat lines" + share(withFlatLines)
	switch worst := p.Servers[0]; {
	case worst.Verdict != detect.HasFindings:
		return worst.Headline() + share(servers[worst.Verdict])
	case withQueues > 0:
		if headline = "Queues stalled or late" + share(withQueues); withFlatLines > 0 {
			headline += fmt.Sprintf(", and flat lines on %d", withFlatLines)
		}
	}
	if blind := servers[detect.CannotSee]; blind > 0 {
		headline += fmt.Sprintf(", and %d cannot be seen", blind)
	}
	return headline
}

// ReadAt is the time of the oldest collection on the page, or zero if there is none.
func (p statusPage) ReadAt() (oldest time.Time) {
	if p.Detail != nil {
		return p.Detail.CollectedAt
	}
	for _, s := range p.Servers {
		if !s.CollectedAt.IsZero() && (oldest.IsZero() || s.CollectedAt.Before(oldest)) {
			oldest = s.CollectedAt
		}
	}
	return oldest
}

// AgeSeconds lets the script count on from ReadAt without trusting the browser's clock to agree with ours.
func (p statusPage) AgeSeconds() float64 {
	if p.ReadAt().IsZero() {
		return 0
	}
	return time.Since(p.ReadAt()).Round(time.Millisecond).Seconds()
}

// Stale reports whether the page is too old to be trusted.
func (p statusPage) Stale() bool { return p.AgeSeconds() > staleAfter.Seconds() }

func (site Site) status(w http.ResponseWriter, r *http.Request) {
	targets, known := site.findSnapshots(r.Context(), site.targetOf(r.URL.Query()))
	p, ranking := statusPage{UnknownTarget: !known, Linked: addressIn(r.URL.Query())}, site.recentSpans()
	if site.Files != nil {
		p.Files = site.Files()
	}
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
