package document

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

func TestTextFitsAndSQLMeansTheSame(t *testing.T) {
	sql := `CREATE INDEX ON "two  spaces" (a) WHERE ` + strings.Repeat(`état <> 'a  long   value' AND `, 9) + "true;"
	var d Document
	d.Heading(Bad, "%s", strings.Repeat("heading ", 20))
	d.Status(Good, "ok", "%s", strings.Repeat("prose ", 40))
	d.SQL(sql)
	text := d.Text(false)
	for line := range strings.Lines(text) {
		if utf8.RuneCountInString(line) > width+1 {
			t.Errorf("too wide: %q", line)
		}
	}
	same := func(a, b sqltext.Token) bool { return a.Text == b.Text }
	if _, wrapped, _ := strings.Cut(text, "CREATE"); !slices.EqualFunc(sqltext.Tokens("CREATE"+wrapped), sqltext.Tokens(sql), same) {
		t.Errorf("the statement changed:\n%s", wrapped)
	}
	if strings.Contains(text, "\x1b") || !strings.Contains(d.Text(true), "\x1b[1;31m") {
		t.Error("colour does not follow the argument")
	}
}

func TestForeignTextStaysText(t *testing.T) {
	var d Document
	d.Paragraph("%s", "a_b _c_ <b>[x](http://y) \x1b[2J\n# h")
	d.SQL("SELECT \"```\"")
	const want = "a_b \\_c\\_ \\<b\\>\\[x\\](http\\:\\/\\/y) \\\\x1b\\[2J\\\\x0a\\# h\n\n````sql\nSELECT \"```\"\n````\n"
	if got := d.Markdown(); got != want {
		t.Errorf("got %q\nwant %q", got, want)
	}
	if text := d.Text(false); strings.Contains(text, "\x1b") || strings.Count(text, "\n") != 2 {
		t.Errorf("got %q", text)
	}
}
