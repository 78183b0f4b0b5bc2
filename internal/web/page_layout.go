package web

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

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

// A chart is drawn in a box of 100 by 100, with zero at the bottom.
type chart struct {
	Line, Area    string
	Peak, Now     float64
	CoversSeconds float64
}

// chartOf returns nil for too short a history.
func chartOf(history []report.Moment) *chart {
	if len(history) == 0 {
		return nil
	}
	first, last := history[0], history[len(history)-1]
	start := first.End.Add(-time.Duration(first.Seconds * float64(time.Second)))
	c := &chart{Now: last.PagesPerSecond, CoversSeconds: last.End.Sub(start).Round(time.Second).Seconds()}
	for _, m := range history {
		c.Peak = max(c.Peak, m.PagesPerSecond)
	}
	var points strings.Builder
	left := 0.0
	for _, m := range history {
		right, y := 100*float64(m.End.Sub(start))/float64(max(last.End.Sub(start), 1)), 98-88*m.PagesPerSecond/max(c.Peak, 1)
		fmt.Fprintf(&points, "%.2f,%.2f %.2f,%.2f ", left, y, right, y)
		left = right
	}
	c.Line, c.Area = points.String(), "0,100 "+points.String()+"100,100"
	return c
}
