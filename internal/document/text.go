package document

import (
	"strings"
	"unicode/utf8"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const width = 80

var toneCodes = map[Tone]string{Plain: "\x1b[1m", Good: "\x1b[1;32m", Caution: "\x1b[1;33m", Bad: "\x1b[1;31m"}

// Text lays the document out in 80 columns.
func (d *Document) Text(colour bool) string {
	paint := func(tone Tone, text string) string {
		if !colour || text == "" {
			return text
		}
		return toneCodes[tone] + text + "\x1b[0m"
	}
	var out strings.Builder
	indent, hanging := "", ""
	for i, b := range d.blocks {
		text := sqltext.Printable(b.text)
		if i > 0 && (b.kind == heading || b.kind == subheading) {
			out.WriteString("\n")
		}
		switch b.kind {
		case heading:
			indent, hanging = "  ", "  "
			out.WriteString(paint(b.tone, human.Wrap(text, "", width)))
		case subheading:
			indent, hanging = "    ", "    "
			out.WriteString(paint(Plain, human.Wrap(text, "  ", width)))
		case paragraph:
			out.WriteString(human.Wrap(text, hanging, width))
		case item:
			marker := "- "
			if b.label != "" {
				marker = b.label + strings.Repeat(" ", max(6-len(b.label), 1))
			}
			hanging = indent + strings.Repeat(" ", len(marker))
			if b.label != "" {
				marker = paint(b.tone, marker)
			}
			out.WriteString(indent + marker + strings.TrimPrefix(human.Wrap(text, hanging, width), hanging))
		case yaml:
			out.WriteString(b.text)
		case code:
			out.WriteString(wrapSQL(text, hanging+"  "))
		}
		out.WriteString("\n")
	}
	return out.String()
}

// wrapSQL breaks lines only between tokens, so that the statement means the same when pasted.
func wrapSQL(sql, indent string) string {
	var words []string
	word := ""
	for token := range sqltext.AllTokens(sql) {
		if token.Type != sqltext.Space {
			word += token.Text
		} else if word != "" {
			words, word = append(words, word), ""
		}
	}
	var out strings.Builder
	line := indent
	for i, word := range append(words, word) {
		switch {
		case i == 0:
			line += word
		case utf8.RuneCountInString(line+" "+word) > width:
			out.WriteString(line + "\n")
			line = indent + "  " + word
		default:
			line += " " + word
		}
	}
	return out.String() + strings.TrimRight(line, " ")
}
