package sqltext

import "strings"

const byteOrderMark = "\uFEFF"

// A Lexer cuts SQL text into tokens as PostgreSQL does with
// standard_conforming_strings on, and also knows the placeholders of client
// libraries. It does not allocate, and a copy goes on independently.
type Lexer struct {
	sql      string
	position int
	// previous is the last token other than space or a comment. It tells a placeholder from an operator.
	previous Token
}

// NewLexer returns a Lexer at the start of sql.
func NewLexer(sql string) Lexer { return Lexer{sql: sql} }

// Next returns the next token, or false at the end. Every byte of the text is in
// exactly one token, so space and comments are tokens too.
func (l *Lexer) Next() (Token, bool) {
	start := l.position
	if start >= len(l.sql) {
		return Token{}, false
	}
	tokenType, size := l.scan(l.sql[start:])
	l.position += size
	token := Token{Type: tokenType, Text: l.sql[start:l.position], Start: start}
	if tokenType != Space && tokenType != Comment {
		l.previous = token
	}
	return token, true
}

func (l *Lexer) scan(s string) (TokenType, int) {
	switch c := s[0]; {
	case isSpace(c):
		return Space, skip(s, 1, isSpace)
	case strings.HasPrefix(s, byteOrderMark):
		return Space, len(byteOrderMark)
	case isLetter(c):
		return scanWord(s)
	case isDigit(c), c == '.' && isDigit(at(s, 1)):
		return Number, numberEnd(s)
	case c == '\'':
		return String, stringEnd(s, 0, false)
	case c == '"':
		end, _ := quoteEnd(s, 0, false)
		return QuotedName, end
	case c == '$':
		return scanDollar(s)
	case c == ':':
		return l.scanColon(s)
	case c == '.' && at(s, 1) == '.':
		return Punctuation, 2 // a range in PL/pgSQL
	case c == '(', c == ')', c == ',', c == '.', c == ';', c == '[', c == ']':
		return Punctuation, 1
	case startsComment(s):
		return Comment, commentEnd(s, 0)
	case isOperator(c):
		return l.scanOperator(s)
	default:
		return Stray, 1
	}
}

func scanWord(s string) (TokenType, int) {
	switch prefix, next := lower(s[0]), at(s, 1); {
	case next == '\'' && strings.IndexByte("ebxn", prefix) >= 0:
		return String, stringEnd(s, 1, prefix == 'e')
	case prefix == 'u' && next == '&' && at(s, 2) == '\'':
		return String, uescapeEnd(s, stringEnd(s, 2, false))
	case prefix == 'u' && next == '&' && at(s, 2) == '"':
		end, _ := quoteEnd(s, 2, false)
		return QuotedName, uescapeEnd(s, end)
	case prefix == 'e' && next == '?' && !continuesQuestionOperator(s[2:]):
		return Placeholder, 2 // a sanitiser left the prefix of an E'' string
	case prefix == 'n' && next == '$' && isDigit(at(s, 2)):
		return Placeholder, skip(s, 2, isDigit) // pg_stat_statements leaves the prefix of an N'' string
	}
	end := skip(s, 1, isAlphanumeric)
	if at(s, end) != '$' {
		return Word, end
	}
	// pg_stat_statements turns interval'1 day' into interval$1.
	word := Token{Type: Word, Text: s[:end]}
	if isDigit(at(s, end+1)) && (operandLeaders.has(word) || typeNames.has(word) || typeTails.has(word)) {
		return Word, end
	}
	return Word, skip(s, end, func(c byte) bool { return c == '$' || isAlphanumeric(c) })
}

// numberEnd takes in any letters that follow, which covers 0x1F, 0o17, 0b1 and 1_000.
func numberEnd(s string) int {
	isDecimal := func(c byte) bool { return isDigit(c) || c == '_' }
	end := skip(s, 0, isDecimal)
	if at(s, end) == '.' && at(s, end+1) != '.' {
		end = skip(s, end+1, isDecimal)
	}
	if sign := at(s, end+1); lower(at(s, end)) == 'e' && (sign == '+' || sign == '-') && isDigit(at(s, end+2)) {
		end += 2
	}
	return skip(s, end, isAlphanumeric)
}

func scanDollar(s string) (TokenType, int) {
	switch next := at(s, 1); {
	case isDigit(next):
		return Placeholder, skip(s, 1, isDigit)
	case next == '?':
		return Placeholder, 2
	}
	tag := dollarTag(s)
	if tag == "" {
		return Stray, 1
	}
	if body := strings.Index(s[len(tag):], tag); body >= 0 {
		return String, body + 2*len(tag)
	}
	return String, len(s)
}

func (l *Lexer) scanColon(s string) (TokenType, int) {
	switch next := at(s, 1); {
	case next == ':', next == '=':
		return Punctuation, 2
	case isLetter(next) && !l.touchesOperand():
		// In tags[:E'1'] the letter belongs to the string.
		if tokenType, size := scanWord(s[1:]); tokenType == Word {
			return Placeholder, 1 + size
		}
	}
	return Punctuation, 1
}

// touchesOperand tells the slice a[1:n] and the remainder a%s from placeholders.
func (l *Lexer) touchesOperand() bool {
	return l.previous.End() == l.position && l.previous.endsOperand()
}

// at returns s[i], or 0 past the end.
func at(s string, i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}

// skip returns the first offset from i on whose byte does not match.
func skip(s string, i int, matches func(byte) bool) int {
	for i < len(s) && matches(s[i]) {
		i++
	}
	return i
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || c >= 0x80
}

func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }

// A cursor walks over the tokens that carry meaning, and sees one to each side.
type cursor struct {
	lexer                 Lexer
	previous, token, next Token
}

func newCursor(sql string) cursor {
	c := cursor{lexer: NewLexer(sql)}
	c.advance()
	c.advance()
	return c
}

func (c *cursor) done() bool { return c.token.Text == "" }

func (c *cursor) advance() {
	c.previous, c.token = c.token, c.next
	for {
		if c.next, _ = c.lexer.Next(); c.next.Type != Space && c.next.Type != Comment {
			return
		}
	}
}
