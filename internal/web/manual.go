package web

import (
	"bytes"
	"cmp"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// contents is the page that /docs/ shows.
const contents = "README.md"

const manualCSS = `:root { color-scheme: light dark }
body { font: 1rem/1.5 system-ui, sans-serif; max-width: 50rem; margin: auto; padding: 1rem 1rem 80vh; overflow-wrap: break-word }
nav a { display: inline-block; padding: 10px 1rem 10px 0 }
img { max-width: 100% }
pre, table { display: block; overflow-x: auto }
td, th { text-align: left; vertical-align: top; padding: .2rem .6rem; border-bottom: 1px solid #8885 }
:target { background: #fc04 }`

var (
	markdown   = goldmark.New(goldmark.WithExtensions(extension.Table), goldmark.WithParserOptions(parser.WithAutoHeadingID()))
	manualPage = template.Must(template.New("").Parse(`<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">` +
		`<title>pgflatline: {{.Title}}</title><link rel="icon" href="data:,"><style>{{.Style}}</style>` +
		`<nav><a href="{{.Top}}../">Status page</a><a href="{{.Top}}./">Manual</a></nav>{{.Body}}`))
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// manual serves one file of docs/, and lays it out if it is Markdown.
func (site Site) manual(w http.ResponseWriter, r *http.Request) {
	name := cmp.Or(r.PathValue("page"), contents)
	source, err := fs.ReadFile(site.Manual, "docs/"+name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Security-Policy", "default-src 'none'; img-src 'self' data:; style-src "+hashOf(manualCSS))
	if path.Ext(name) != ".md" {
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(source))
		return
	}
	page := markdown.Parser().Parse(text.NewReader(source), parser.WithContext(parser.NewContext(parser.WithIDs(anchors{}))))
	unlinkOutsiders(page, source, path.Dir("docs/"+name))
	var body bytes.Buffer
	_ = markdown.Renderer().Render(&body, source, page) // a buffer takes every write
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	// The source is our own, and the converter drops raw HTML.
	_ = manualPage.Execute(w, map[string]any{
		"Title": strings.TrimSuffix(cmp.Or(r.PathValue("page"), "manual"), ".md"), "Top": strings.Repeat("../", strings.Count(name, "/")),
		"Style": template.CSS(manualCSS), "Body": template.HTML(body.String()),
	})
}

// unlinkOutsiders turns each link to a file outside docs/, which the binary does not have, into its text and the file's path.
func unlinkOutsiders(parent ast.Node, source []byte, dir string) {
	for node := parent.FirstChild(); node != nil; {
		unlinkOutsiders(node, source, dir)
		next := node.NextSibling()
		if file := outsider(node, dir); file != "" {
			note := " (" + file + " in the source)"
			if label, plain := node.FirstChild().(*ast.Text); plain && node.ChildCount() == 1 && string(label.Value(source)) == file {
				note = " (in the source)"
			}
			for node.HasChildren() {
				parent.InsertBefore(parent, node, node.FirstChild())
			}
			parent.ReplaceChild(parent, node, ast.NewString([]byte(note)))
		}
		node = next
	}
}

// outsider returns the path that a link or an image names, if that is in the source but outside docs/.
func outsider(node ast.Node, dir string) string {
	var destination []byte
	switch node := node.(type) {
	case *ast.Link:
		destination = node.Destination
	case *ast.Image:
		destination = node.Destination
	}
	u, err := url.Parse(string(destination))
	if err != nil || u.Scheme != "" || u.Host != "" {
		return ""
	}
	if file := path.Join(dir, u.Path); !strings.HasPrefix(file+"/", "docs/") {
		return file
	}
	return ""
}

// anchors names headings as GitHub does, since the pages' links are written for it. It counts the uses of each name.
type anchors map[string]int

func (a anchors) Generate(heading []byte, _ ast.NodeKind) []byte {
	name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(string(heading)), ""), " ", "-")
	if a[name]++; a[name] > 1 {
		return fmt.Appendf(nil, "%s-%d", name, a[name]-1)
	}
	return []byte(name)
}

func (a anchors) Put(name []byte) { a[string(name)]++ }
