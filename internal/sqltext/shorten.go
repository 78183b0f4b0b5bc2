package sqltext

import (
	"sort"
	"strings"
	"unicode/utf8"
)

const (
	ellipsis = "…"
	// minListBytes is the room that a select list always has, enough for count(*) or a column or two.
	minListBytes = 24
)

// Shorten fits a line that [Redact] returned into maxBytes. The select lists lose their last
// columns first, since FROM and WHERE say more about a query's cost. Then the end is cut off.
func Shorten(line string, maxBytes int) string {
	if len(line) <= maxBytes {
		return line
	}
	lists := selectLists(line)
	// Every list gets the same room, the most that fits.
	spare := sort.Search(max(maxBytes, 0), func(spare int) bool {
		size := len(line)
		for _, list := range lists {
			if keep, marker := list.fit(minListBytes + spare + 1); marker != "" {
				size -= list.end - keep - len(marker)
			}
		}
		return size > maxBytes
	})
	var short strings.Builder
	from := 0
	for _, list := range lists {
		keep, marker := list.fit(minListBytes + spare)
		short.WriteString(line[from:keep])
		short.WriteString(marker)
		from = list.end
	}
	short.WriteString(line[from:])
	return cutEnd(short.String(), maxBytes)
}

// A selectList is the text between a SELECT and its FROM, as offsets.
type selectList struct {
	start, end, depth int
	// commas has the offset after each comma between its columns.
	commas []int
}

// fit returns the offset up to which the list is kept in so many bytes, and what stands for the rest.
func (l selectList) fit(room int) (keep int, marker string) {
	if l.end-l.start <= room {
		return l.end, ""
	}
	marker = " " + ellipsis + " "
	if columns := sort.SearchInts(l.commas, l.start+room-len(marker)+1); columns > 0 {
		return l.commas[columns-1], marker
	}
	return l.start, marker
}

// selectLists returns the lists that are not inside another, in order. One with
// no FROM does not count, so that the query in SELECT EXISTS (…) keeps its own.
func selectLists(line string) []selectList {
	var open, lists []selectList
	depth, inComparison := 0, false
	for c := newCursor(line); !c.done(); c.advance() {
		last := len(open) - 1
		inList := last >= 0 && open[last].depth == depth
		switch t := c.token; {
		case c.previous.Is("."), c.previous.Is("as") && t.Type == Word && !t.Is("select"): // a name, even if spelt as a keyword
		case t.opens():
			depth++
		case t.closes(), t.Is(";"), t.Is("select"):
			if inList {
				open = open[:last]
			}
			if t.closes() {
				depth--
			} else if t.Is("select") {
				open = append(open, selectList{start: t.End(), depth: depth})
			}
		case inList && t.Is(","):
			open[last].commas = append(open[last].commas, t.End())
		case inList && t.Is("from") && !inComparison:
			list := open[last]
			for len(lists) > 0 && lists[len(lists)-1].start > list.start {
				lists = lists[:len(lists)-1]
			}
			list.end = t.Start
			open, lists = open[:last], append(lists, list)
		}
		inComparison = c.token.Is("distinct") && (c.previous.Is("is") || c.previous.Is("not"))
	}
	return lists
}

func cutEnd(line string, maxBytes int) string {
	if len(line) <= maxBytes {
		return line
	}
	if maxBytes < len(ellipsis) {
		return ""
	}
	end := maxBytes - len(ellipsis)
	for !utf8.RuneStart(line[end]) {
		end--
	}
	return line[:end] + ellipsis
}
