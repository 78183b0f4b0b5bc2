package document

import (
	"regexp"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// markup also matches what would become a link or a mention, and an underscore unless it is inside a word.
var markup = regexp.MustCompile("[\\\\`*\\[\\]<>&#|~$@!]|://|www\\.|\\b_+|_+\\b|^[-+=]")

func escape(text string) string {
	return markup.ReplaceAllStringFunc(sqltext.Printable(text), func(found string) string {
		if found == "www." {
			return `www\.`
		}
		return `\` + strings.Join(strings.Split(found, ""), `\`)
	})
}

// Markdown lays the document out for a ticket.
func (d *Document) Markdown() string {
	var out strings.Builder
	for i := 0; i < len(d.blocks); i++ {
		b := d.blocks[i]
		if i > 0 && (b.kind != item || d.blocks[i-1].kind != item) {
			out.WriteString("\n")
		}
		switch b.kind {
		case heading:
			out.WriteString("## " + escape(b.text))
		case subheading:
			out.WriteString("### " + escape(b.text))
		case paragraph:
			out.WriteString(escape(b.text))
		case item:
			out.WriteString("- ")
			if b.label != "" {
				out.WriteString("**" + escape(b.label) + "** ")
			}
			out.WriteString(escape(b.text))
		case code:
			body := wrapSQL(sqltext.Printable(b.text), "")
			for ; i+1 < len(d.blocks) && d.blocks[i+1].kind == code; i++ {
				body += "\n" + wrapSQL(sqltext.Printable(d.blocks[i+1].text), "")
			}
			out.WriteString(fenced("sql", body))
		case yaml:
			out.WriteString(fenced("yaml", b.text))
		}
		out.WriteString("\n")
	}
	return out.String()
}

func fenced(language, body string) string {
	fence := "```"
	for strings.Contains(body, fence) {
		fence += "`"
	}
	return fence + language + "\n" + body + "\n" + fence
}
