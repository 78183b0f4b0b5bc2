package sqltext

import "strings"

// Literals returns the strings, numbers and booleans of an expression as they are written, less a string's plain quotes.
func Literals(sql string) (literals []string) {
	var m masker
	for m.start(sql); !m.done(); m.advance() {
		if m.role == hidden || m.role == hiddenOn {
			literals = append(literals, strings.Trim(m.token.Text, "'"))
		}
	}
	return literals
}
