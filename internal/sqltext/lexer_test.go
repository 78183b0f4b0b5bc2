package sqltext

import (
	"strings"
	"testing"
)

func TestLexerReadsEachFormAsOneToken(t *testing.T) {
	forms := map[TokenType][]string{
		Space:      {" \t\r\n\f\v", "\uFEFF"},
		Comment:    {"-- a 'b", "/* a /* b */ c */", "/*/ open", "/* a /* b */"},
		Word:       {"größe", "a$1", "_x9", "e", "a$$b"},
		QuotedName: {`"a""b"`, `U&"d!0061t" UESCAPE '!'`, `"open`},
		String: {
			`'a''b'`, `'C:\'`, `E'a\'b'`, `e'\\'`, `B'01'`, `x'1F'`, `N'a'`, `U&'a' /* c */ uescape '!'`,
			"'a' -- c\r\n 'b'", "E'a'\n'\\''", `$$a'b$$`, `$x$a $$ $y$ b$x$`, `'open`, `E'open\`, `$x$open$$`,
		},
		Number:      {"1", "1.", ".5", "1.5e-3", "1E+9", "0x1F", "0o17", "0b1", "1_000.000_1"},
		Placeholder: {"$12", "?", "%s", "%(a_1)s", ":name", "@p0", "$?", "E?", "N$1"},
		Operator:    {"->>", "<>", "@>", "@?", "@-", "%%", "!~*"},
		Punctuation: {"::", ":=", "..", "(", ";"},
		Stray:       {"\\", "\x00", "{", "$"},
	}
	for tokenType, texts := range forms {
		for _, text := range texts {
			lexer := NewLexer(text)
			if got, _ := lexer.Next(); got != (Token{Type: tokenType, Text: text}) {
				t.Errorf("%q starts with %+v, want all of it as type %d", text, got, tokenType)
			}
		}
	}
}

func TestTokensEndWherePostgreSQLEndsThem(t *testing.T) {
	for sql, want := range map[string]string{
		"\uFEFFSELECT/* c */1--d": "SELECT 1",
		"a>=-7":                   "a >= - 7",
		"a*/* c */b":              "a * b",
		"a>=? and b=%s or c=@p0":  "a >= ? and b = %s or c = @p0",
		"a<@b and c@@d":           "a <@ b and c @@ d",
		"a%s, a%size":             "a % s , a % size",
		"a[lo:hi], :n::int":       "a [ lo : hi ] , :n :: int",
		"a like ?||'%'":           "a like ? || '%'",
		"j ?| k, j ?? ?":          "j ?| k , j ?? ?",
		"1..10":                   "1 .. 10",
		"interval$1":              "interval $1",
		"u&x":                     "u & x",
	} {
		var texts []string
		for _, token := range Tokens(sql) {
			texts = append(texts, token.Text)
		}
		if got := strings.Join(texts, " "); got != want {
			t.Errorf("Tokens(%q) = %s, want %s", sql, got, want)
		}
	}
}

func TestQuestionMarkIsAnOperatorBetweenOperands(t *testing.T) {
	for sql, want := range map[string]TokenType{
		"payload ? 'k'": Operator, "payload ? $1": Operator, "LIMIT ?": Placeholder, "interval ? day": Placeholder,
	} {
		if got := Tokens(sql)[1].Type; got != want {
			t.Errorf("the ? in %q has type %d, want %d", sql, got, want)
		}
	}
}

func TestName(t *testing.T) {
	for text, want := range map[string]string{
		`OrDers`: "orders", `ÄB`: "Äb", `"A""b"`: `A"b`, `"open`: "open", `"`: "", `'a'`: "",
		`U&"d\0061t\+000061\\"`: `data\`, `u&"d!0061t" UESCAPE '!'`: "dat", `U&"\D83D\DE00"`: "😀", `U&"\zz"`: `\zz`,
	} {
		if got := Tokens(text)[0].Name(); got != want {
			t.Errorf("the name of %s is %q, want %q", text, got, want)
		}
	}
}
