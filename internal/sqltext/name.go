package sqltext

import (
	"slices"
	"strings"
)

// A Name is a relation's or a function's name. Schema is empty when the text gives none.
type Name struct{ Schema, Name string }

// Matches reports whether n, as a statement writes it, can stand for a qualified name.
func (n Name) Matches(qualified Name) bool {
	return n.Name == qualified.Name && (n.Schema == "" || n.Schema == qualified.Schema)
}

// String writes the name for a person to read and paste.
func (n Name) String() string {
	if n.Schema == "" {
		return QuoteName(n.Name)
	}
	return QuoteName(n.Schema) + "." + QuoteName(n.Name)
}

// ReplaceSchemas gives each qualified name in sql the schema that replace returns for it. An empty one leaves the name bare.
func ReplaceSchemas(sql string, replace func(Name) string) string {
	tokens := slices.Collect(AllTokens(sql))
	var out strings.Builder
	for i := 0; i < len(tokens); i++ {
		token := tokens[i]
		if i+2 >= len(tokens) || !token.IsName() || !tokens[i+1].Is(".") || !tokens[i+2].IsName() || (i > 0 && tokens[i-1].Is(".")) {
			out.WriteString(token.Text)
			continue
		}
		switch schema := replace(Name{Schema: token.Name(), Name: tokens[i+2].Name()}); schema {
		case token.Name():
			out.WriteString(token.Text)
		case "":
			i++
		default:
			out.WriteString(QuoteName(schema))
		}
	}
	return out.String()
}

// MoveSchema puts every name that sql qualifies with one schema in another.
func MoveSchema(sql, from, to string) string {
	return ReplaceSchemas(sql, func(name Name) string {
		if name.Schema == from {
			return to
		}
		return name.Schema
	})
}
