package stats

// A MonotonicSum is a sum of counters that does not fall when one of them is removed.
// Prometheus would take the fall for a reset, and all that remains for new work.
type MonotonicSum struct{ last, carried int64 }

// Next takes the plain sum, and whether a part has been removed since the last call.
func (s *MonotonicSum) Next(sum int64, partRemoved bool) int64 {
	switch {
	case partRemoved:
		s.carried += s.last - sum
	case sum < s.last:
		s.carried = 0 // a real reset
	}
	s.last = sum
	return s.Value()
}

// Value is the result of the last call to Next.
func (s *MonotonicSum) Value() int64 { return s.last + s.carried }
