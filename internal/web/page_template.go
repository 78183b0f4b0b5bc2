package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

//go:embed page
var pageFiles embed.FS

var (
	pageCSS = concatenate("page.css", "finding.css", "tables.css", "queues.css")
	pageJS  = `"use strict";` + "\n" + concatenate("copy.js", "tables.js", "patch.js", "place.js", "return.js", "refresh.js")
)

// The style and script are inline so that the page works under any path prefix; the policy allows just those two.
var contentSecurityPolicy = fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
	hashOf(pageCSS), hashOf(pageJS))

var pageTemplate = template.Must(template.New("page.html").Funcs(template.FuncMap{
	"style": func() template.CSS { return template.CSS(pageCSS) }, "script": func() template.JS { return template.JS(pageJS) },
	"staleAfter": staleAfter.Seconds,

	"number": human.Number, "seconds": human.Seconds, "percent": human.Percent, "count": human.Count,
	"bytes": func(n int64) string { return human.Bytes(float64(n)) }, "float": func(n int) float64 { return float64(n) },
	"ago": func(t time.Time) string {
		return human.Seconds(max(time.Since(t).Round(time.Second).Seconds(), 1)) + " ago"
	},
	// Counters are read a moment apart, so a ratio can pass 1.
	"share":    func(ratio float64) string { return fmt.Sprintf("about %.0f%%", 100*min(ratio, 1)) },
	"positive": func(n *float64) bool { return n != nil && *n > 0 },

	"join": strings.Join, "lines": func(lines []string) string { return strings.Join(lines, "\n") },
	"first": func(n int, findings []report.Finding) []report.Finding { return findings[:min(n, len(findings))] },
	"sql":   layOutSQL, "shorten": sqltext.Shorten, "chart": chartOf, "senders": sendersOf, "queryTime": timeOf,
	"runbook": runbook, "blindRunbook": blindRunbook,
}).ParseFS(pageFiles, "page/*.html"))

func concatenate(names ...string) string {
	var all strings.Builder
	for _, name := range names {
		content, err := pageFiles.ReadFile("page/" + name)
		if err != nil {
			panic(err)
		}
		all.Write(content)
	}
	return all.String()
}

func hashOf(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// sendersOf lists the services and the clients, which often have the same name.
func sendersOf(f report.Finding) []string {
	return slices.Concat(f.Services, slices.DeleteFunc(slices.Clone(f.Clients), func(client string) bool { return slices.Contains(f.Services, client) }))
}

// timeOf is what the queries are sorted by.
func timeOf(q report.Query) (secondsPerSecond float64) {
	if q.Server != nil {
		secondsPerSecond = q.Server.BusyCores
	}
	if q.Spans != nil {
		secondsPerSecond = max(secondsPerSecond, q.Spans.SecondsPerSecond)
	}
	return secondsPerSecond
}

// A sqlPart is a part of a statement as the page lays it out.
type sqlPart struct {
	Text    string
	Keyword bool
}

var (
	clauses  = strings.Fields("from where group order limit returning set join for having values")
	keywords = append(strings.Fields("select update delete insert merge with by and or not in is null on as exists skip locked into"), clauses...)
)

// layOutSQL starts a line at each clause, indented by its depth in subqueries.
func layOutSQL(sql string) []sqlPart {
	var parts []sqlPart
	var subqueries []bool // for each open bracket
	var previous sqltext.Token
	lexer := sqltext.NewLexer(sql)
	for token, more := lexer.Next(); more; token, more = lexer.Next() {
		depth := len(subqueries)
		switch {
		case token.Is("("):
			subqueries = append(subqueries, false)
		case token.Is(")") && depth > 0:
			subqueries = subqueries[:depth-1]
		case depth > 0 && previous.Is("(") && slices.ContainsFunc([]string{"select", "update", "delete"}, token.Is):
			subqueries[depth-1] = true
		case len(parts) > 0 && parts[len(parts)-1].Text == " " && slices.ContainsFunc(clauses, token.Is) && (depth == 0 || subqueries[depth-1]) &&
			!slices.ContainsFunc([]string{"left", "right", "inner", "outer", "cross", "full", "delete", "distinct"}, previous.Is):
			parts[len(parts)-1].Text = "\n" + strings.Repeat("  ", depth)
		}
		if parts = append(parts, sqlPart{token.Text, slices.ContainsFunc(keywords, token.Is)}); token.Type != sqltext.Space {
			previous = token
		}
	}
	return parts
}
