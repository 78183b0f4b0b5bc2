package shape

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A run is consecutive tokens of one text.
type run []sqltext.Token

func opens(t sqltext.Token) bool  { return t.Is("(") || t.Is("[") || t.Is("case") }
func closes(t sqltext.Token) bool { return t.Is(")") || t.Is("]") || t.Is("end") }

func isAny(t sqltext.Token, words ...string) bool { return slices.ContainsFunc(words, t.Is) }

// at returns the zero Token beyond either end.
func (r run) at(i int) sqltext.Token {
	if i < 0 || i >= len(r) {
		return sqltext.Token{}
	}
	return r[i]
}

// top yields the position of each token outside brackets, the opening ones included,
// and stops at a bracket that closes something opened before the run.
func (r run) top(yield func(int) bool) {
	depth := 0
	for i, t := range r {
		if closes(t) {
			if depth--; depth < 0 {
				return
			}
			continue
		}
		if depth == 0 && !yield(i) {
			return
		}
		if opens(t) {
			depth++
		}
	}
}

// find returns the position of the first of words outside brackets, or -1.
func (r run) find(words ...string) int {
	for i := range r.top {
		if isAny(r[i], words...) && !r.at(i-1).Is(".") {
			return i
		}
	}
	return -1
}

// until cuts the run at the first of words outside brackets, or where its own bracket closes.
func (r run) until(words ...string) run {
	if at := r.find(words...); at >= 0 {
		return r[:at]
	}
	depth := 0
	for i, t := range r {
		if opens(t) {
			depth++
		} else if closes(t) {
			if depth--; depth < 0 {
				return r[:i]
			}
		}
	}
	return r
}

// split cuts the run at each separator outside brackets, but not at the AND of a BETWEEN.
func (r run) split(separator string) []run {
	var parts []run
	start, between := 0, false
	for i := range r.top {
		switch {
		case r[i].Is("between"):
			between = true
		case between && r[i].Is("and"):
			between = false
		case r[i].Is(separator):
			parts, start = append(parts, r[start:i]), i+1
		}
	}
	return append(parts, r[start:])
}

// unwrapped removes parentheses around the whole run, unless they hold a subquery.
func (r run) unwrapped() run {
	for r.at(0).Is("(") && len(r[1:].until()) == len(r)-2 && !isAny(r.at(1), "select", "with", "values") {
		r = r[1 : len(r)-1]
	}
	return r
}

func (r run) has(words ...string) bool {
	return slices.ContainsFunc(r, func(t sqltext.Token) bool { return isAny(t, words...) })
}

// span returns where the run starts and ends in its text.
func (r run) span() (start, end int) {
	if len(r) == 0 {
		return 0, 0
	}
	return r[0].Start, r[len(r)-1].End()
}
