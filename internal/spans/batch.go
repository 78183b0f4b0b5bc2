package spans

import (
	"iter"
	"strconv"
	"strings"
	"time"
)

// maxSourceBytes is how much is kept of a name that says where a span came from.
const maxSourceBytes = 256

// AddBatch counts the spans of one request. Unlike Add it waits for the table, so no call overflows into "other".
// It may go through the batch twice. The spans' strings may point into memory that is reused afterwards.
func (r *Ranker) AddBatch(batch iter.Seq[*Span], arrived time.Time) {
	var kept Span
	added, unnamed := 0, false
	add := func(s *Span) {
		s.Service, s.Scope = keep(&kept.Service, s.Service), keep(&kept.Scope, s.Scope)
		s.database, s.system = keep(&kept.database, s.database), keep(&kept.system, s.system)
		s.server.host = keep(&kept.server.host, s.server.host)
		r.Add(s, arrived)
		if added++; added%shardEvents == 0 {
			r.locked(func() {})
		}
	}
	// Of two stacked libraries' spans the first to be added counts, and the one that names its database knows more.
	for s := range batch {
		if s.database != "" {
			add(s)
		} else {
			unnamed = true
		}
	}
	if unnamed {
		for s := range batch {
			if s.database == "" {
				add(s)
			}
		}
	}
	r.locked(func() {})
}

// keep returns a copy of name: the last one, if that is the same.
func keep(last *string, name string) string {
	if name = name[:min(len(name), maxSourceBytes)]; name != *last {
		*last = strings.Clone(name)
	}
	return *last
}

// maxWeight keeps one odd span from making a counter so large that no other moves it.
const maxWeight = 1e6

// WeightOf is the calls that a span stands for, by the rejection threshold that its
// sampler left in the trace state: "ot=th:c" means that 0xc of 0x10 were dropped.
func WeightOf(traceState string) float64 {
	const digits = 14
	for member := range strings.SplitSeq(traceState, ",") {
		values, ours := strings.CutPrefix(strings.TrimSpace(member), "ot=")
		if !ours {
			continue
		}
		for value := range strings.SplitSeq(values, ";") {
			if hex, ok := strings.CutPrefix(value, "th:"); ok && len(hex) <= digits {
				if threshold, err := strconv.ParseUint(hex, 16, 64); err == nil {
					const all = 1 << (4 * digits)
					return min(all/float64(all-threshold<<(4*(digits-len(hex)))), maxWeight)
				}
			}
		}
	}
	return 1
}
