package sqltext

import "strings"

// maxOperatorBytes is PostgreSQL's limit. It also keeps a long run of signs linear.
const maxOperatorBytes = 63

func isOperator(c byte) bool { return strings.IndexByte("=<>+-*/~!@#%^&|`?", c) >= 0 }

// scanOperator also finds the placeholders that are spelt with an operator's characters.
func (l *Lexer) scanOperator(s string) (TokenType, int) {
	if s[0] == '?' && (!l.previous.endsOperand() || !continuesQuestionOperator(s[1:])) {
		return Placeholder, 1
	}
	if size := namedPlaceholderEnd(s); size > 0 && !l.touchesOperand() {
		return Placeholder, size
	}
	end := 1
	for end < min(len(s), maxOperatorBytes) && extendsOperator(s[:end], s[end:]) {
		end++
	}
	// As in PostgreSQL, >=- is two operators and @- is one.
	if end > 1 && !strings.ContainsAny(s[:end], "~!@#%^&|`?") {
		for end > 1 && (s[end-1] == '+' || s[end-1] == '-') {
			end--
		}
	}
	return Operator, end
}

// extendsOperator reports whether the first byte of rest belongs to the operator before it.
func extendsOperator(operator, rest string) bool {
	switch rest[0] {
	case '?':
		return operator == "@" || operator == "?"
	case '@':
		return operator == "<" || operator == "@" || operator == "^" || namedPlaceholderEnd(rest) == 0
	case '%':
		return operator == "%" || namedPlaceholderEnd(rest) == 0
	default:
		return isOperator(rest[0]) && !startsComment(rest)
	}
}

// continuesQuestionOperator reports whether rest, after an operand and a question
// mark, makes that mark an operator: more of one follows, or its right side does.
func continuesQuestionOperator(rest string) bool {
	if strings.IndexByte("|&#?", at(rest, 0)) >= 0 {
		return true
	}
	rest = rest[skip(rest, 0, isSpace):]
	return strings.IndexByte(`'"$?(`, at(rest, 0)) >= 0
}

// namedPlaceholderEnd returns the length of a leading %s, %(name)s or @name, or 0.
func namedPlaceholderEnd(s string) int {
	switch s[0] {
	case '@':
		if isLetter(at(s, 1)) {
			if tokenType, size := scanWord(s[1:]); tokenType == Word {
				return 1 + size
			}
		}
	case '%':
		letter := 1
		if at(s, 1) == '(' {
			closing := skip(s, 2, isAlphanumeric)
			if !isLetter(at(s, 2)) || at(s, closing) != ')' {
				return 0
			}
			letter = closing + 1
		}
		if after := at(s, letter+1); at(s, letter) == 's' && !isAlphanumeric(after) && after != '$' {
			return letter + 1
		}
	}
	return 0
}
