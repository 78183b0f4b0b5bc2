package web

import (
	"slices"
	"strings"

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
