package report

import (
	"cmp"
	"slices"

	"github.com/pgflatline/pgflatline/internal/spans"
)

func spanTime(q Query) float64 {
	if q.Spans == nil {
		return -1
	}
	return q.Spans.SecondsPerSecond
}

// ordered numbers the traced queries by span time, and then sorts them all.
func ordered(queries []Query) []Query {
	slices.SortStableFunc(queries, func(a, b Query) int { return cmp.Compare(spanTime(b), spanTime(a)) })
	traced := queries
	if first := slices.IndexFunc(queries, func(q Query) bool { return q.Spans == nil }); first >= 0 {
		traced = queries[:first]
	}
	putTransactionsAfterFindings(traced)
	for i := range traced {
		traced[i].Spans.Rank = i + 1
	}
	SortQueries(queries)
	return queries
}

// SortQueries puts the most time first, be it the spans' or the server's, but never the transaction commands above a finding.
func SortQueries(queries []Query) {
	time := func(q Query) float64 {
		if q.Server == nil {
			return spanTime(q)
		}
		return max(spanTime(q), q.Server.BusyCores)
	}
	slices.SortStableFunc(queries, func(a, b Query) int { return cmp.Compare(time(b), time(a)) })
	putTransactionsAfterFindings(queries)
}

func putTransactionsAfterFindings(queries []Query) {
	end := len(queries)
	for end > 0 && !queries[end-1].IsFinding {
		end--
	}
	place := func(q Query) int {
		if q.Fingerprint == spans.TransactionsLabel {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(queries[:end], func(a, b Query) int { return place(a) - place(b) })
}
