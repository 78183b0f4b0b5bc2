package sqltext

import (
	"strings"
	"unicode/utf8"
)

const ellipsis = "…"

// Redact returns sql as one printable line of at most maxBytes, without comments
// and with ? for each literal and each value of a SET. Placeholders, ordinals, type
// modifiers, NULL and IS TRUE stay. A closing "…" says that text is left out:
// it did not fit, or it follows a password or a string whose end is in doubt.
func Redact(sql string, maxBytes int) string {
	var (
		line strings.Builder
		m    masker
		last Token // the last one written, with "?" as its text if it was hidden
		gap  bool
	)
	line.Grow(max(0, min(len(sql), maxBytes)))
	for m.start(sql); !m.done() && line.Len() <= maxBytes; m.advance() {
		gap = gap || m.previous.End() < m.token.Start
		if m.role == sign && m.next.Type == Number {
			continue
		}
		shown := m.token
		if m.role == hidden || m.role == hiddenOn {
			shown = Token{Type: Placeholder, Text: "?"}
			gap = gap || swallowsMark(last)
		} else if last.Text == "?" && last.Type == Placeholder {
			gap = gap || extendsMark(shown)
		}
		if gap && line.Len() > 0 {
			line.WriteByte(' ')
		}
		line.WriteString(Printable(shown.Text))
		last, gap = shown, false
		if m.role == hiddenOn || hasEscapedQuote(m.token) {
			if m.next.Text != "" {
				line.WriteString(" " + ellipsis)
			}
			break
		}
	}
	return shorten(line.String(), maxBytes)
}

// swallowsMark reports whether a ? written right after t would read as part of it.
func swallowsMark(t Token) bool {
	return t.Type == Word || t.endsOperand() || t.Text == "$" || t.Text == "@" || t.Text == "?"
}

// extendsMark reports whether t, written right after a ?, would read as part of it.
func extendsMark(t Token) bool {
	return t.Type != Punctuation && t.Type != Operator || strings.IndexByte("|&#?", t.Text[0]) >= 0
}

func shorten(line string, maxBytes int) string {
	if len(line) <= maxBytes {
		return line
	}
	if maxBytes < len(ellipsis) {
		return ""
	}
	end := maxBytes - len(ellipsis)
	for !utf8.RuneStart(line[end]) {
		end--
	}
	return line[:end] + ellipsis
}
