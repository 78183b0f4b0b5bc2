package web

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/report"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// maxRows bounds each table. The API has the rest.
const maxRows = 200

// A serverSection is all that is shown of one server.
type serverSection struct {
	report.Server
	// Link is the value of ?target= that shows it alone.
	Link, Version               string
	Findings, Accepted, Cleared []report.Finding
	Unexplained, AcceptedReads  []report.Unexplained
	Queries                     []report.Query
	Indexes                     []report.Index
	// Statements is how many were examined.
	Statements int
}

// A statusPage shows Detail if that is not nil, and else an overview of Servers.
type statusPage struct {
	Servers []serverSection
	Detail  *serverSection
	// HasOverview is set if there are other servers to go back to.
	HasOverview bool
	HasSpans    bool
	// Truncated is set if a table has more rows than are shown.
	Truncated bool
}

// The style and script are inline so that the page works under any path prefix; the policy allows just those two.
var contentSecurityPolicy = fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
	hashOf(pageCSS), hashOf(pageJS))

func hashOf(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
	"style": func() template.CSS { return template.CSS(pageCSS) }, "script": func() template.JS { return template.JS(pageJS) },
	"number": human.Number, "seconds": human.Seconds, "percent": human.Percent, "count": human.Count,
	"bytes": func(n int64) string { return human.Bytes(float64(n)) }, "float": func(n int) float64 { return float64(n) },
	"ago": func(t time.Time) string {
		return human.Seconds(max(time.Since(t).Round(time.Second).Seconds(), 1)) + " ago"
	},
	"positive": func(n *float64) bool { return n != nil && *n > 0 },
	"sql":      layOutSQL, "chart": chartOf, "command": diagnoseCommand,
}).Parse(pageHTML))

// write answers with the page.
func (p statusPage) write(w http.ResponseWriter) {
	slices.SortStableFunc(p.Servers, func(a, b serverSection) int {
		return cmp.Or(slices.Index(report.Verdicts, a.Verdict)-slices.Index(report.Verdicts, b.Verdict), cmp.Compare(b.BusyCores(), a.BusyCores()))
	})
	if d := p.Detail; d != nil {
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
	_, _ = out.WriteTo(w)
}

// BusyCores is what the findings cost together.
func (s serverSection) BusyCores() (cores float64) {
	for _, f := range s.Findings {
		cores += *f.BusyCores
	}
	return cores
}

// Headline is the verdict in a few words.
func (s serverSection) Headline() string {
	if s.Verdict == report.HasFindings {
		return human.Count(float64(len(s.Findings)+len(s.Unexplained)), "flat line") + " found"
	}
	return map[report.Verdict]string{report.Blind: "Cannot see", report.Measuring: "Still measuring", report.Clear: "All clear", "": "No server to watch"}[s.Verdict]
}

// Worst is the server whose verdict heads the page.
func (p statusPage) Worst() serverSection {
	if p.Detail != nil {
		return *p.Detail
	}
	return p.Servers[0]
}

// CountWithVerdict counts the servers that have a verdict.
func (p statusPage) CountWithVerdict(verdict report.Verdict) (n int) {
	for _, s := range p.Servers {
		if s.Verdict == verdict {
			n++
		}
	}
	return n
}

func diagnoseCommand(f report.Finding) string {
	command := "pgflatline diagnose"
	if f.Target != "" {
		command += " --target=" + f.Target
	}
	// One of many entries may be gone by the time the command is run.
	if f.Entries > 1 {
		return command + " --fingerprint=" + f.Fingerprint
	}
	return command + " --queryid=" + f.QueryID
}
