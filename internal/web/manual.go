package web

import (
	"bytes"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"

	"github.com/pgflatline/pgflatline/internal/metrics"
)

const manualCSS = `:root { color-scheme: light dark }
body { font: 1rem/1.5 system-ui, sans-serif; max-width: 50rem; margin: auto; padding: 1rem 1rem 80vh; overflow-wrap: break-word }
pre, table { display: block; overflow-x: auto }
td, th { text-align: left; vertical-align: top; padding: .2rem .6rem; border-bottom: 1px solid #8885 }
:target { background: #fc04 }`

var (
	markdown   = goldmark.New(goldmark.WithExtensions(extension.Table), goldmark.WithParserOptions(parser.WithAutoHeadingID()))
	manualPage = template.Must(template.New("").Parse(`<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">` +
		`<title>pgflatline: {{.Title}}</title><style>{{.Style}}</style><a href="../">Status page</a>{{.Body}}`))
)

// manual serves one page of docs/. All are there, since the runbooks link to the others.
func (site Site) manual(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("page")
	source, err := fs.ReadFile(site.Manual, "docs/"+name)
	var body bytes.Buffer
	if err != nil || markdown.Convert(source, &body) != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src "+hashOf(manualCSS))
	// The source is our own, and the converter drops raw HTML.
	_ = manualPage.Execute(w, map[string]any{"Title": strings.TrimSuffix(name, ".md"), "Style": template.CSS(manualCSS), "Body": template.HTML(body.String())})
}

// ExternalURLInfo returns the series by which the alerts find the runbooks.
func ExternalURLInfo(external string) (prometheus.Collector, error) {
	u, err := url.Parse(external)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || strings.ContainsAny(external, "?#") || len(u.String()) > metrics.MaxLabelBytes {
		return nil, fmt.Errorf("want an address such as http://db1:10187, without a user, a query or a fragment, and of at most %d bytes", metrics.MaxLabelBytes)
	}
	labels := prometheus.Labels{metrics.Web.Labels[0]: strings.TrimRight(u.String(), "/")}
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: metrics.Web.Name, Help: metrics.Web.Help, ConstLabels: labels}, func() float64 { return 1 }), nil
}
