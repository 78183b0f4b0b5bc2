// Package sqltext reads PostgreSQL text without a server: [Redact] makes it safe
// to show, [FingerprintOf] identifies it, [KindOf] tells what it does and
// [References] what it names. All accept any bytes and take linear time.
package sqltext

import (
	"iter"
	"strconv"
	"strings"
	"unicode/utf16"
)

// TokenType is a token's lexical class.
type TokenType uint8

// The token types. A string, quoted name or comment left open runs to the end of the text.
const (
	Space       TokenType = iota + 1 // includes a byte order mark
	Comment                          // -- or /* */
	Word                             // a keyword or a bare identifier
	QuotedName                       // "name" or U&"name"
	String                           // any quoting, with its prefix, continuations and UESCAPE
	Number                           // without its sign
	Placeholder                      // $1 ? %s %(name)s :name @name $?
	Operator                         // = <> ->> and the like
	Punctuation                      // ( ) [ ] , ; . : :: :=
	Stray                            // one byte that starts no token
)

// A Token is a piece of SQL text. The zero Token stands for the end.
type Token struct {
	Type TokenType
	// Text is the token as written. It shares the memory of the whole text.
	Text string
	// Start is the offset of Text, in bytes.
	Start int
}

// AllTokens yields every token of sql, space and comments too.
func AllTokens(sql string) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		lexer := NewLexer(sql)
		for token, more := lexer.Next(); more; token, more = lexer.Next() {
			if !yield(token) {
				return
			}
		}
	}
}

// Tokens returns the tokens of sql, without space and comments.
func Tokens(sql string) []Token {
	var tokens []Token
	for c := newCursor(sql); !c.done(); c.advance() {
		tokens = append(tokens, c.token)
	}
	return tokens
}

// Is reports whether t is the given keyword, operator or punctuation.
// Give a keyword in lower case.
func (t Token) Is(text string) bool {
	if len(t.Text) != len(text) || t.Type != Word && t.Type != Operator && t.Type != Punctuation {
		return false
	}
	for i := range len(text) {
		if lower(t.Text[i]) != text[i] {
			return false
		}
	}
	return true
}

// Name returns the identifier that t stands for: a Word with its ASCII letters in
// lower case, or a QuotedName without quotes and escapes. Other tokens give "".
func (t Token) Name() string {
	switch t.Type {
	case Word:
		return foldCase(t.Text)
	case QuotedName:
		open := strings.IndexByte(t.Text, '"')
		end, closed := quoteEnd(t.Text, open, false)
		name := t.Text[open+1 : end]
		if closed {
			name = name[:len(name)-1]
		}
		name = strings.ReplaceAll(name, `""`, `"`)
		if open == 0 {
			return name
		}
		escape := byte('\\')
		if end < len(t.Text) {
			escape = t.Text[len(t.Text)-2] // UESCAPE 'c'
		}
		return decodeUnicode(name, escape)
	default:
		return ""
	}
}

// End is the offset just after t.
func (t Token) End() int { return t.Start + len(t.Text) }

// IsName reports whether t is a word or a quoted name.
func (t Token) IsName() bool { return t.Type == Word || t.Type == QuotedName }

func (t Token) isSign() bool { return t.Text == "-" || t.Text == "+" }

func (t Token) opens() bool { return t.Text == "(" || t.Text == "[" }

func (t Token) closes() bool { return t.Text == ")" || t.Text == "]" }

// endsOperand reports whether a binary operator could follow t.
func (t Token) endsOperand() bool {
	switch t.Type {
	case Word:
		return !operandLeaders.has(t)
	case QuotedName, String, Number, Placeholder:
		return true
	default:
		return t.closes()
	}
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// foldCase leaves all but ASCII alone, as a UTF8 database does.
func foldCase(word string) string {
	if !strings.ContainsFunc(word, func(r rune) bool { return 'A' <= r && r <= 'Z' }) {
		return word
	}
	folded := []byte(word)
	for i, c := range folded {
		folded[i] = lower(c)
	}
	return string(folded)
}

// decodeUnicode resolves the escapes of a U& name, and keeps a malformed one as written.
func decodeUnicode(s string, escape byte) string {
	var name strings.Builder
	for s != "" {
		r, size := unicodeEscape(s, escape)
		if size == 0 {
			name.WriteByte(s[0])
			s = s[1:]
			continue
		}
		if low, lowSize := unicodeEscape(s[size:], escape); utf16.IsSurrogate(r) {
			r, size = utf16.DecodeRune(r, low), size+lowSize
		}
		name.WriteRune(r)
		s = s[size:]
	}
	return name.String()
}

func unicodeEscape(s string, escape byte) (r rune, size int) {
	if len(s) < 2 || s[0] != escape {
		return 0, 0
	}
	from, to := 1, 5
	switch s[1] {
	case escape:
		return rune(escape), 2
	case '+':
		from, to = 2, 8
	}
	if len(s) < to {
		return 0, 0
	}
	code, err := strconv.ParseUint(s[from:to], 16, 24)
	if err != nil {
		return 0, 0
	}
	return rune(code), to
}
