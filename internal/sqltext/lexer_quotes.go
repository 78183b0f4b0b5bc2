package sqltext

import "strings"

// quoteEnd returns the offset after the quote that closes the one at open, or len(s).
func quoteEnd(s string, open int, backslashes bool) (end int, closed bool) {
	quote := s[open]
	for i := open + 1; i < len(s); i++ {
		switch {
		case s[i] == '\\' && backslashes, s[i] == quote && at(s, i+1) == quote:
			i++
		case s[i] == quote:
			return i + 1, true
		}
	}
	return len(s), false
}

// stringEnd follows a string through the pieces that continue it on later lines.
func stringEnd(s string, open int, backslashes bool) int {
	for {
		end, _ := quoteEnd(s, open, backslashes)
		open = skip(s, end, isSpace)
		for strings.HasPrefix(s[open:], "--") {
			open = skip(s, commentEnd(s, open), isSpace)
		}
		if at(s, open) != '\'' || !strings.ContainsAny(s[end:open], "\r\n") {
			return end
		}
	}
}

// uescapeEnd extends a U& token that ends at end over its UESCAPE 'c', if it has one.
func uescapeEnd(s string, end int) int {
	const keyword = "uescape"
	start := blankEnd(s, end)
	if word := (Token{Type: Word, Text: s[start:min(start+len(keyword), len(s))]}); !word.Is(keyword) {
		return end
	}
	open := blankEnd(s, start+len(keyword))
	if at(s, open) == '\'' && stringEnd(s, open, false) == open+len("'c'") && s[open+2] == '\'' {
		return open + len("'c'")
	}
	return end
}

// dollarTag returns the $tag$ that s starts with, or "".
func dollarTag(s string) string {
	if end := skip(s, 1, isAlphanumeric); at(s, 0) == '$' && at(s, end) == '$' {
		return s[:end+1]
	}
	return ""
}

func startsComment(s string) bool { return strings.HasPrefix(s, "--") || strings.HasPrefix(s, "/*") }

// commentEnd returns the offset after the comment at start. A line's break is not part of it.
func commentEnd(s string, start int) int {
	if s[start] == '-' {
		return skip(s, start, func(c byte) bool { return c != '\n' && c != '\r' })
	}
	depth := 0
	for i := start; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			i++
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(s)
}

// blankEnd returns the offset after the space and comments at i.
func blankEnd(s string, i int) int {
	for i = skip(s, i, isSpace); startsComment(s[i:]); {
		i = skip(s, commentEnd(s, i), isSpace)
	}
	return i
}
