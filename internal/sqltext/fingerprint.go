package sqltext

import (
	"fmt"
	"math/bits"
	"strconv"
)

// A Fingerprint identifies a query's shape. It is the same in every process.
type Fingerprint uint64

// String returns 16 hexadecimal digits.
func (f Fingerprint) String() string { return fmt.Sprintf("%016x", uint64(f)) }

// ParseFingerprint reads what String writes. Zero is no fingerprint.
func ParseFingerprint(text string) (f Fingerprint, ok bool) {
	n, err := strconv.ParseUint(text, 16, 64)
	return Fingerprint(n), err == nil && len(text) == 16 && n != 0
}

// FingerprintOf gives one fingerprint to the text that a client sends and to the
// text that pg_stat_statements keeps of it. It does not allocate. It ignores:
//
//   - space, comments, case, needless quotes, outer semicolons, and AS, ASC, INNER and OUTER;
//   - which literal or placeholder stands for a value, and its sign and type;
//   - how often an item is repeated in an IN list, an ARRAY or VALUES.
func FingerprintOf(sql string) Fingerprint {
	var h hasher
	h.start(sql)
	return Fingerprint(mix(fnvOffset, h.list(0, plainList)))
}

// Fingerprints are published as labels, so none of these numbers may change.
const (
	fnvOffset = 0xcbf29ce484222325
	fnvPrime  = 0x100000001b3
	mixFactor = 0x9e3779b97f4a7c15

	nothing   = 0 // the hash of no tokens
	anyValue  = 1
	listComma = 2
)

type listKind uint8

const (
	plainList  listKind = iota
	foldedList          // IN (…) or ARRAY[…], where repeats count once
	valuesRow
)

// A hasher hashes each bracketed list on its own, so that equal neighbours can be folded.
type hasher struct{ masker }

// list hashes the tokens up to the bracket that closes depth. A list of one term has that term's hash.
func (h *hasher) list(depth int, kind listKind) uint64 {
	var sum, lastItem uint64
	for {
		var item uint64
		for !h.done() && !h.token.Is(",") && (depth == 0 || !h.token.closes()) {
			if h.plusTakenForSign() {
				item = join(item, hashToken(Token{Type: Operator, Text: "+"}))
			}
			item = join(item, h.term(depth, kind, sum == nothing && item == nothing))
		}
		if kind != foldedList || item != lastItem {
			sum = join(sum, item)
			lastItem = item
			if kind != foldedList && h.token.Is(",") {
				sum = join(sum, listComma)
			}
		}
		more := h.token.Is(",")
		h.advance()
		if !more {
			return sum
		}
	}
}

// term hashes one token, value or bracketed list.
func (h *hasher) term(depth int, kind listKind, first bool) uint64 {
	t, nests := h.token, depth < maxDepth
	switch {
	case h.isValue(), kind == valuesRow && t.Is("default"):
		return h.value()
	case h.role == sign, t.Is(";") && (first || h.next.Text == "" || h.next.Is(";")):
		h.advance()
		return nothing
	case t.opens() && nests:
		if h.previous.Is("in") || kind == foldedList && t.Is("[") {
			return h.foldedList(depth)
		}
		return h.brackets(depth, plainList)
	case t.Type == Word && !h.previous.Is("."):
		return h.word(depth, nests)
	}
	h.advance()
	return hashToken(t)
}

func (h *hasher) word(depth int, nests bool) uint64 {
	t := h.token
	h.advance()
	switch {
	case t.Is("as"), t.Is("asc"), t.Is("inner"), t.Is("outer"):
		return nothing
	case typeNames.has(t):
		return h.typeName(t)
	case !nests:
	case t.Is("array") && h.token.Is("["):
		return h.foldedList(depth)
	case t.Is("cast") && h.token.Is("("):
		return h.cast(depth)
	case t.Is("values") && h.token.Is("("):
		return join(hashToken(t), h.rows(depth))
	}
	return hashToken(t)
}

// typeName gives a typed literal, such as DATE '2024-01-01', the hash of a value.
func (h *hasher) typeName(first Token) uint64 {
	sum := hashToken(first)
	for ; h.atTypeTail(); h.advance() {
		sum = join(sum, hashToken(h.token))
	}
	if h.isValue() {
		return h.value()
	}
	return sum
}

func (h *hasher) atTypeTail() bool {
	return typeTails.has(h.token) || h.token.Is("with") && h.next.Is("time")
}

// isValue counts the operator ? too: only a parser could always tell it from a placeholder.
func (h *hasher) isValue() bool {
	return h.role != syntax && h.role != sign || h.token.Text == "?" || h.token.Text == "??"
}

// plusTakenForSign finds total?, which a sanitiser makes of total+1 by taking + for a sign.
func (h *hasher) plusTakenForSign() bool {
	return h.token.Type == Placeholder && h.token.Text == "?" && h.previous.End() == h.token.Start && h.afterOperand()
}

func (h *hasher) value() uint64 {
	sum := uint64(anyValue)
	// A sanitiser writes GROUP BY ?, ? for what is nearly always GROUP BY 1, 2,
	// so only an ordinal out of its place differs from a value.
	if h.role == ordinal && ordinalOf(h.token) != h.level().item {
		sum = hashToken(h.token)
	}
	h.advance()
	if h.token.Is("uescape") { // pg_stat_statements leaves it behind the placeholder
		h.advance()
		h.advance()
	}
	h.skipCasts()
	return sum
}

func ordinalOf(t Token) (n int) {
	for i := range len(t.Text) {
		n = 10*n + int(t.Text[i]-'0')
	}
	return n
}

// skipCasts drops a value's casts: drivers add them, and PostgreSQL 18 drops them from lists.
func (h *hasher) skipCasts() {
	for h.token.Is("::") && h.next.IsName() {
		h.advance()
		h.skipType()
	}
}

func (h *hasher) skipType() {
	for h.advance(); ; h.advance() {
		switch t := h.token; {
		case t.Is(".") && h.next.IsName():
			h.advance()
		case t.opens():
			for !h.done() && !h.token.closes() {
				h.advance()
			}
		case !h.atTypeTail():
			return
		}
	}
}

// cast gives CAST(value AS type) the hash of a value.
func (h *hasher) cast(depth int) uint64 {
	h.advance()
	var operand uint64
	for h.role == sign {
		h.advance()
	}
	if h.isValue() {
		if operand = h.value(); h.token.Is("as") && h.next.IsName() {
			h.advance()
			h.skipType()
		}
	}
	sum := join(operand, h.list(depth+1, plainList))
	if sum == anyValue {
		h.skipCasts()
		return anyValue
	}
	return mix(hashToken(Token{Type: Word, Text: "cast"}), sum)
}

func (h *hasher) brackets(depth int, kind listKind) uint64 {
	opening := hashToken(h.token)
	h.advance()
	return mix(opening, h.list(depth+1, kind))
}

// foldedList makes a list of values one value, as a client that binds the whole list writes it.
func (h *hasher) foldedList(depth int) uint64 {
	opening := hashToken(h.token)
	h.advance()
	sum := h.list(depth+1, foldedList)
	if sum != anyValue && sum != nothing {
		return mix(opening, sum)
	}
	h.skipCasts()
	return anyValue
}

func (h *hasher) rows(depth int) uint64 {
	sum := h.brackets(depth, valuesRow)
	for last := sum; h.token.Is(",") && h.next.Is("("); {
		h.advance()
		if row := h.brackets(depth, valuesRow); row != last {
			sum, last = join(sum, row), row
		}
	}
	return sum
}

// hashToken is FNV-1a of the token's usual spelling.
func hashToken(t Token) uint64 {
	text := t.Text
	switch {
	case t.Type == QuotedName && text[0] == '"' && len(text) > 1:
		text = text[1 : len(text)-1]
	case t.Type != Operator:
	case text == "!=":
		text = "<>"
	case text == "%%", len(text) > 2 && text[:2] == "??":
		text = text[1:] // doubled to get past a driver
	}
	sum := uint64(fnvOffset)
	for i := range len(text) {
		c := text[i]
		if t.Type == Word {
			c = lower(c)
		}
		sum = (sum ^ uint64(c)) * fnvPrime
	}
	return sum
}

// join appends one hash to another. Either may be nothing.
func join(sum, next uint64) uint64 {
	if sum == nothing || next == nothing {
		return sum | next
	}
	return mix(sum, next)
}

func mix(a, b uint64) uint64 {
	x := (bits.RotateLeft64(a*fnvPrime, 23) ^ b) * mixFactor
	x = (x ^ x>>32) * mixFactor
	return x ^ x>>29
}

// Label is String, but empty for the zero Fingerprint, which stands for none.
func (f Fingerprint) Label() string {
	if f == 0 {
		return ""
	}
	return f.String()
}
