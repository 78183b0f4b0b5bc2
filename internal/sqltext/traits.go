package sqltext

import (
	"slices"
	"unicode/utf8"
)

// maxTraitNames bounds what is kept of a wide select list.
const maxTraitNames = 32

// narrowing words let a SELECT return fewer rows than it reads.
var narrowing = words(`where limit offset fetch group having distinct join union intersect except tablesample`)

// scanning words come before a relation whose rows are searched.
var scanning = words(`from join update using`)

// Traits are what a statement's text says about how it reads.
type Traits struct {
	// Cursor is set for DECLARE, FETCH and MOVE.
	Cursor bool
	// Selects is set if it scans a relation, as in INSERT … SELECT, or an UPDATE in a WITH.
	Selects bool
	// Unfiltered is set for a SELECT that returns every row that it reads.
	Unfiltered bool
	// Names is an array literal of the last names in the text, among which are the columns of its conditions.
	Names string
}

// TraitsOf reads a statement whose relations References has given.
func TraitsOf(sql string, relations []Name) Traits {
	tokens := Tokens(sql)
	if len(tokens) == 0 {
		return Traits{}
	}
	traits := Traits{
		Cursor:     slices.ContainsFunc([]string{"declare", "fetch", "move"}, tokens[0].Is),
		Unfiltered: tokens[0].Is("select") && len(relations) == 1,
	}
	var names []string
	for i, token := range slices.Backward(tokens) {
		traits.Unfiltered = traits.Unfiltered && !token.Is("(") && !narrowing.has(token)
		traits.Selects = traits.Selects || (scanning.has(token) && startsWithRelation(tokens[i+1:], relations))
		if len(names) < maxTraitNames && token.IsName() && !reserved.has(token) {
			if name := token.Name(); len(name) < 64 && utf8.ValidString(name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	traits.Names = Array(names)
	return traits
}

func startsWithRelation(tokens []Token, relations []Name) bool {
	if len(tokens) > 0 && tokens[0].Is("only") {
		tokens = tokens[1:]
	}
	return len(tokens) > 0 && tokens[0].IsName() && slices.ContainsFunc(relations, func(r Name) bool {
		return tokens[0].Name() == r.Name || tokens[0].Name() == r.Schema
	})
}
