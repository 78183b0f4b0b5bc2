package web

import (
	"html"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/fleet"
	"github.com/pgflatline/pgflatline/internal/report"
)

const proxyPrefix = "/behind/a/proxy"

var reference = regexp.MustCompile(`<(?:a|img) [^>]*(?:href|src)="([^"]*)"`)

func get(manual fs.FS, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	http.StripPrefix(proxyPrefix, Site{Servers: &fleet.Fleet{}, Manual: manual}.Handler()).ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response
}

// crawl follows every relative link from a page, checks its anchor, and returns what is at each path.
func crawl(t *testing.T, manual fs.FS, start string) map[string]string {
	t.Helper()
	pages := map[string]string{}
	var visit func(from *url.URL, body string)
	visit = func(from *url.URL, body string) {
		for _, match := range reference.FindAllStringSubmatch(body, -1) {
			to, err := from.Parse(html.UnescapeString(match[1]))
			if err != nil {
				t.Fatal(err)
			} else if to.Scheme != "" || to.RawQuery != "" {
				continue
			}
			if _, seen := pages[to.Path]; !seen {
				response := get(manual, to.Path)
				if pages[to.Path] = response.Body.String(); response.Code != http.StatusOK {
					t.Errorf("%s links to %s, which answers %d", from.Path, match[1], response.Code)
				}
				visit(to, pages[to.Path])
			}
			if to.Fragment != "" && !strings.Contains(pages[to.Path], ` id="`+to.Fragment+`"`) {
				t.Errorf("%s links to %s, which has no such heading", from.Path, match[1])
			}
		}
	}
	visit(&url.URL{Path: proxyPrefix + "/"}, start)
	return pages
}

func TestEveryLinkOfThePageAndTheManualLeadsSomewhere(t *testing.T) {
	server := serverSection{
		Server:      report.Server{Blind: []detect.BlindCondition{{Reason: detect.Unreachable}, {Reason: detect.NotPreloaded}}},
		Unexplained: []report.Unexplained{{}},
		Queues:      []report.Queue{{State: "stalled", Stall: &report.Stall{}}, {State: "late", OldestAgeSeconds: new(9.0)}, {IdlePolling: &report.IdlePolling{}}},
		Changes:     []report.IndexChange{{Hurting: true}},
	}
	for _, class := range []detect.Class{detect.Empty, detect.OneRow, detect.Sparse} {
		server.Findings = append(server.Findings, report.Finding{Class: class, BusyCores: new(0.1)})
	}
	page := show(t, statusPage{Detail: &server})
	for _, alert := range strings.Fields("emptypoll onerowpoll sparsepoll unexplainedreads queuestalled queuelate idlepolling indexchangehurt serverdown blind") {
		if !strings.Contains(page, `href="docs/runbooks.md#pgflatline`+alert+`"`) {
			t.Errorf("no link to the runbook of %s", alert)
		}
	}
	source := os.DirFS("../..")
	reached := crawl(t, source, page)
	err := fs.WalkDir(source, "docs", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".md") && name != "docs/"+contents && reached[proxyPrefix+"/"+name] == "" {
			t.Errorf("no link leads to %s", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheManualLinksOnlyToWhatItServes(t *testing.T) {
	manual := fstest.MapFS{
		"docs/README.md":   {Data: []byte("[a](jobs/a.md#pg_monitor-and---dsn), [b](jobs/a.md#again-1), [the *chart*](../deploy/<helm>), [go.mod](../go.mod) ![](p.png)")},
		"docs/jobs/a.md":   {Data: []byte("# pg_monitor, and `--dsn`\n# Again\n# Again\n[up](../README.md) [out](../../README.md#limits) [self](#again)")},
		"docs/p.png":       {Data: []byte("picture")},
		"deploy/secret.md": {},
	}
	pages := crawl(t, manual, `<a href="docs/">`)
	for path, want := range map[string]string{
		"/docs/":          "the <em>chart</em> (deploy/&lt;helm&gt; in the source), go.mod (in the source)",
		"/docs/jobs/a.md": "out (README.md in the source)", "/docs/p.png": "picture",
	} {
		if got := pages[proxyPrefix+path]; !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%s", path, want, got)
		}
	}
	if moved := get(manual, proxyPrefix+"/docs").Header().Get("Location"); moved != "docs/" {
		t.Errorf("/docs leads to %q", moved)
	}
	for _, path := range []string{"/docs/none.md", "/docs/jobs/", "/docs/..%2Fdeploy%2Fsecret.md"} {
		if code := get(manual, proxyPrefix+path).Code; code != http.StatusNotFound {
			t.Errorf("%s answers %d", path, code)
		}
	}
}
