package sqltext

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// psqlCommand runs to the end of its line, or to the next command.
var psqlCommand = regexp.MustCompile(`^\\([a-zA-Z_]+|[^\s]?)(?:'(?:\\.|[^'\n])*'|[^\n\\])*`)

var (
	psqlSends   = []string{"g", "gx", "gset", "watch"}
	psqlDisplay = []string{"timing", "x", "a", "t", "pset", "set", "unset", "echo", "qecho", "o"}
)

// WithoutPsqlCommands turns \g and its like into semicolons, and drops the commands that only change what psql shows.
// Any other is an error, since it may change which statement runs, or where.
func WithoutPsqlCommands(text string) (string, error) {
	var out strings.Builder
	for lexer, rest := NewLexer(text), text; ; {
		token, more := lexer.Next()
		if !more {
			return out.String(), nil
		}
		if token.Text != `\` {
			out.WriteString(token.Text)
			continue
		}
		match := psqlCommand.FindStringSubmatch(rest[token.Start:])
		switch name := match[1]; {
		case name == ";":
			match[0] = `\`
		case name == "q":
			return out.String(), nil
		case slices.Contains(psqlSends, name):
			out.WriteString(";")
		case !slices.Contains(psqlDisplay, name):
			line := 1 + strings.Count(out.String(), "\n")
			return "", fmt.Errorf(`line %d: psql's \%.20s is not supported; give the database with --dsn, and values with --param`, line, Printable(name))
		}
		rest = rest[token.Start+len(match[0]):]
		lexer = NewLexer(rest)
	}
}
