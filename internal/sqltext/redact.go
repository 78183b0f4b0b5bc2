package sqltext

import "strings"

// lookAheadBytes is how far a long statement is read, to find what follows its select list.
const lookAheadBytes = 128 << 10

// Redact returns sql as one printable line of at most maxBytes, without comments
// and with ? for each literal and each value of a SET. Placeholders, ordinals, type
// modifiers, NULL and IS TRUE stay. A "…" says that text is left out: [Shorten]
// had to make it fit, or it follows a password or a string whose end is in doubt.
func Redact(sql string, maxBytes int) string {
	var (
		line strings.Builder
		m    masker
		last Token // the last one written, with "?" as its text if it was hidden
		gap  bool
	)
	line.Grow(max(0, min(len(sql), maxBytes)))
	for m.start(sql); !m.done(); m.advance() {
		if line.Len() > max(maxBytes, lookAheadBytes) {
			line.WriteString(ellipsis)
			break
		}
		gap = gap || m.previous.End() < m.token.Start
		if m.role == sign && m.next.Type == Number {
			continue
		}
		shown := m.token
		if m.role == hidden || m.role == hiddenToEnd {
			shown = Token{Type: Placeholder, Text: "?"}
			gap = gap || absorbsQuestionMark(last)
		} else if last.Text == "?" && last.Type == Placeholder {
			gap = gap || extendsQuestionMark(shown)
		}
		if gap && line.Len() > 0 {
			line.WriteByte(' ')
		}
		line.WriteString(Printable(shown.Text))
		last, gap = shown, false
		if m.role == hiddenToEnd || hasEscapedQuote(m.token) {
			if m.next.Text != "" {
				line.WriteString(" " + ellipsis)
			}
			break
		}
	}
	return Shorten(line.String(), maxBytes)
}

// absorbsQuestionMark reports whether a ? written right after t would read as part of it.
func absorbsQuestionMark(t Token) bool {
	return t.Type == Word || t.endsOperand() || t.Text == "$" || t.Text == "@" || t.Text == "?"
}

// extendsQuestionMark reports whether t, written right after a ?, would read as part of it.
func extendsQuestionMark(t Token) bool {
	return t.Type != Punctuation && t.Type != Operator || strings.IndexByte("|&#?", t.Text[0]) >= 0
}
