package shape

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// An Edit replaces a part of a text.
type Edit struct {
	Start, End int
	With       string
}

// Apply makes edits, which must not overlap.
func Apply(sql string, edits []Edit) string {
	var out strings.Builder
	done := 0
	for _, edit := range slices.SortedFunc(slices.Values(edits), func(a, b Edit) int { return cmp.Compare(a.Start, b.Start) }) {
		out.WriteString(sql[done:edit.Start] + edit.With)
		done = edit.End
	}
	return out.String() + sql[done:]
}

// maxParameter is the highest $n that the protocol allows.
const maxParameter = 65535

func parameterNumber(t sqltext.Token) int {
	if digits, ok := strings.CutPrefix(t.Text, "$"); ok && t.Type == sqltext.Placeholder {
		if n, err := strconv.Atoi(digits); err == nil && n <= maxParameter {
			return n
		}
	}
	return 0
}

// ParameterCount is the highest $n in the text.
func ParameterCount(sql string) (count int) {
	for _, t := range sqltext.Tokens(sql) {
		count = max(count, parameterNumber(t))
	}
	return count
}

// Inlined is the source with each known $n replaced by its value.
func (s Source) Inlined() string {
	var edits []Edit
	for _, t := range sqltext.Tokens(s.SQL) {
		if value := s.Parameters[t.Text]; parameterNumber(t) > 0 && value != "" {
			edits = append(edits, Edit{t.Start, t.End(), value})
		}
	}
	return Apply(s.SQL, edits)
}

// WritesOrLocks reports whether the text itself, functions aside, changes or locks rows.
func WritesOrLocks(sql string) bool {
	tokens := run(sqltext.Tokens(sql))
	for i, t := range tokens {
		if (t.Is("for") && isAny(tokens.at(i+1), "update", "share", "no", "key")) ||
			(isAny(t, "insert", "update", "delete", "merge") && (i == 0 || isAny(tokens[i-1], "(", ")")) && tokens.at(i+1).IsName()) {
			return true
		}
	}
	return false
}

// Unqualified drops the schema from each mention of the tables, so that a temporary table of the same name takes its place.
func Unqualified(sql string, tables []sqltext.Name) string {
	var edits []Edit
	tokens := run(sqltext.Tokens(sql))
	for i := 0; i+2 < len(tokens); i++ {
		if name := (sqltext.Name{Schema: tokens[i].Name(), Name: tokens[i+2].Name()}); tokens[i+1].Is(".") && slices.Contains(tables, name) {
			start := tokens[i].Start
			if tokens.at(i-1).Is(".") && i >= 2 { // after the database's name
				start = tokens[i-2].Start
			}
			edits = append(edits, Edit{start, tokens[i+2].Start, " "})
			i += 3
		}
	}
	return Apply(sql, edits)
}

// Arguments returns the constants with which s calls a function, by position; "" stands for anything else.
func (s Source) Arguments(function string) []string {
	tokens := run(sqltext.Tokens(s.SQL))
	for i, t := range tokens {
		if t.Name() != function || !tokens.at(i+1).Is("(") {
			continue
		}
		var values []string
		for _, argument := range tokens[i+2:].until().split(",") {
			if o := (reader{source: s}).operand(argument); o.varies || o.unknown || o.computed {
				values = append(values, "")
			} else {
				values = append(values, o.sql)
			}
		}
		return values
	}
	return nil
}
