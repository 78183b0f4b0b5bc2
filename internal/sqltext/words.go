package sqltext

import "strings"

// A wordSet holds keywords, in lower case.
type wordSet map[string]struct{}

const longestKeyword = 16

func words(list string) wordSet {
	set := wordSet{}
	for word := range strings.FieldsSeq(list) {
		set[word] = struct{}{}
	}
	return set
}

func (s wordSet) has(t Token) bool {
	if t.Type != Word || len(t.Text) > longestKeyword {
		return false
	}
	var folded [longestKeyword]byte
	for i := range len(t.Text) {
		folded[i] = lower(t.Text[i])
	}
	_, found := s[string(folded[:len(t.Text)])]
	return found
}

// Fingerprints depend on these sets: a change to one changes published labels.
var (
	// operandLeaders come before an operand, and are not one themselves.
	operandLeaders = words(`all and any as asymmetric between both by case default distinct else escape for from
		having ilike in leading like limit not offset on or placing return returning select some symmetric
		then to trailing using values variadic when where`)

	// clauseStarters end a FROM, GROUP BY or ORDER BY list.
	clauseStarters = words(`except fetch for group having intersect into limit loop offset order returning
		select set union where window`)

	// typeNames are the built-in types that take a modifier or often stand before a literal.
	typeNames = words(`bigint bit bool boolean bpchar bytea char character date dec decimal float inet int
		integer interval json jsonb nchar numeric text time timestamp timestamptz timetz uuid varbit varchar varying`)

	// typeTails continue a type's name, as in "timestamp with time zone".
	typeTails = words(`precision varying without time zone`)
)
