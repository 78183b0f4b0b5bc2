package sqltext

import (
	"slices"
	"strconv"
	"strings"
)

// NumberPlaceholders rewrites ?, ?1, %s, %(name)s, :name, :'name' and @name as $1, $2 and on, as their drivers do.
// names has each parameter's name, or "". A text with $1, or with no placeholder, is returned as it is.
func NumberPlaceholders(sql string) (numbered string, names []string) {
	tokens := Tokens(sql)
	uses := func(mark byte) bool {
		return slices.ContainsFunc(tokens, func(t Token) bool { return t.Type == Placeholder && t.Text[0] == mark })
	}
	if uses('$') {
		return sql, nil
	}
	percent, question := uses('%'), uses('?')
	var out strings.Builder
	numbers, written := map[string]int{}, 0
	for i := 0; i < len(tokens); i++ {
		token := tokens[i]
		out.WriteString(sql[written:token.Start])
		name, width := placeholderAt(tokens, i)
		switch {
		case width > 0:
			if name == "" || numbers[name] == 0 {
				names = append(names, name)
				numbers[name] = len(names)
			}
			param := strconv.Itoa(numbers[name])
			if token.Text == "?" && width == 2 {
				param = name
			}
			// A driver expands a list after IN into its own parentheses.
			if param = "$" + param; i > 0 && tokens[i-1].Is("in") {
				param = "(" + param + ")"
			}
			if written == token.Start && i > 0 && tokens[i-1].Type == Word {
				out.WriteByte(' ')
			}
			out.WriteString(param)
			i += width - 1
		case percent:
			out.WriteString(strings.ReplaceAll(token.Text, "%%", "%"))
		case question && token.Type == Operator:
			out.WriteString(strings.ReplaceAll(token.Text, "??", "?"))
		default:
			out.WriteString(token.Text)
		}
		written = tokens[i].End()
	}
	return out.String() + sql[written:], names
}

// placeholderAt returns the name of the placeholder that starts at tokens[i], and how many tokens it has: 0 if there is none.
func placeholderAt(tokens []Token, i int) (name string, width int) {
	token, next := tokens[i], Token{}
	if i+1 < len(tokens) && tokens[i+1].Start == token.End() {
		next = tokens[i+1]
	}
	inSubscript := i > 1 && tokens[i-1].Is("[") && !tokens[i-2].Is("array")
	switch {
	case token.Text[0] == ':' && inSubscript: // the slice tags[:n]
		return "", 0
	case token.Is(":") && next.Type == String && next.Text[0] == '\'' && (i == 0 || !tokens[i-1].endsOperand()):
		return strings.Trim(next.Text, "'"), 2
	case token.Type != Placeholder:
		return "", 0
	case token.Text == "?" && i > 0 && tokens[i-1].endsOperand() && i+1 < len(tokens) && tokens[i+1].Type == Placeholder: // payload ? :key
		return "", 0
	case token.Text == "?" && next.Type == Number:
		return next.Text, 2
	case token.Text[0] == ':', token.Text[0] == '@':
		return token.Text[1:], 1
	case strings.HasPrefix(token.Text, "%("):
		return token.Text[2 : len(token.Text)-2], 1
	}
	return "", 1
}
