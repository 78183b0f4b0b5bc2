package sqltext

import (
	"slices"
	"strconv"
	"strings"
)

// UsesSqlc reports whether a statement has one of sqlc's macros.
func UsesSqlc(sql string) bool {
	tokens := Tokens(sql)
	for i := range tokens {
		if _, _, width := macroAt(tokens[i:]); width > 0 {
			return true
		}
	}
	return false
}

// NumberSqlc rewrites @name, sqlc.arg, sqlc.narg and sqlc.slice as parameters, and sqlc.embed(t) as t.*.
// As in sqlc, a name takes the lowest number that the statement does not use itself, and ? and % are operators.
func NumberSqlc(sql string) (numbered string, names []string) {
	tokens := Tokens(sql)
	taken := map[string]bool{}
	for _, token := range tokens {
		if token.Type == Placeholder {
			taken[token.Text] = true
		}
	}
	var out strings.Builder
	numbers, written := map[string]int{}, 0
	for i := 0; i < len(tokens); i++ {
		macro, argument, width := macroAt(tokens[i:])
		if tokens[i].Type == Placeholder && tokens[i].Text[0] == '@' {
			macro, argument, width = "arg", tokens[i].Text[1:], 1
		}
		if width == 0 {
			continue
		}
		out.WriteString(sql[written:tokens[i].Start])
		if i > 0 && tokens[i-1].End() == tokens[i].Start && tokens[i-1].Type == Word {
			out.WriteByte(' ')
		}
		i += width - 1
		written = tokens[i].End()
		if macro == "embed" {
			out.WriteString(argument + ".*")
			continue
		}
		name := strings.Trim(argument, `'"`)
		key := foldCase(name)
		if numbers[key] == 0 {
			for taken["$"+strconv.Itoa(len(names)+1)] {
				names = append(names, "")
			}
			names = append(names, name)
			numbers[key] = len(names)
		}
		out.WriteString("$" + strconv.Itoa(numbers[key]))
	}
	return out.String() + sql[written:], names
}

// macroAt reads a leading sqlc.macro(argument), and says how many tokens it has: 0 if there is none.
func macroAt(tokens []Token) (macro, argument string, width int) {
	if len(tokens) < 6 || !tokens[0].Is("sqlc") || !tokens[1].Is(".") || !tokens[3].Is("(") ||
		!slices.ContainsFunc([]string{"arg", "narg", "slice", "embed"}, tokens[2].Is) || (!tokens[4].IsName() && tokens[4].Type != String) {
		return "", "", 0
	}
	macro, argument = tokens[2].Name(), tokens[4].Text
	switch {
	case tokens[5].Is(")"):
		return macro, argument, 6
	case macro == "embed" && len(tokens) >= 8 && tokens[5].Is(".") && tokens[6].IsName() && tokens[7].Is(")"):
		return macro, argument + "." + tokens[6].Text, 8
	}
	return "", "", 0
}
