package sqltext

import (
	"cmp"
	"strings"
)

// Literals returns the strings, numbers and booleans of an expression, less a string's plain or dollar quotes.
func Literals(sql string) (literals []string) {
	ReplaceLiterals(sql, func(literal, _ string) string {
		literals = append(literals, literal)
		return ""
	})
	return literals
}

// ReplaceLiterals returns sql without its comments, and with what replace returns in the place of each literal, unless that is "".
// replace is given the literal as in Literals, and the token before it.
func ReplaceLiterals(sql string, replace func(literal, before string) string) string {
	var out strings.Builder
	var m masker
	for m.start(sql); !m.done(); m.advance() {
		if out.Len() > 0 && m.previous.End() < m.token.Start {
			out.WriteByte(' ')
		}
		text := m.token.Text
		if m.role == hidden || m.role == hiddenToEnd {
			text = cmp.Or(replace(unquoted(text), m.previous.Text), text)
		}
		out.WriteString(text)
	}
	return out.String()
}

func unquoted(literal string) string {
	if len(literal) > 1 && literal[0] == '\'' {
		return strings.ReplaceAll(strings.TrimSuffix(literal[1:], "'"), "''", "'")
	}
	if dollarTag(literal) != "" {
		return unquoteBody(literal)
	}
	return literal
}
