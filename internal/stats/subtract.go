package stats

// A counter is two readings of one cumulative value.
type counter struct {
	now    *float64
	before float64
}

// subtract turns each counter's reading into its increase. All subtraction of counters goes through it.
//
// The counters are reset together: if a monotonic one fell, all started again from
// zero, and the readings are already the increases. A derived one can also fall
// without a reset, and its increase is then zero.
func subtract(monotonic, derived []counter) {
	for _, c := range monotonic {
		if *c.now < c.before {
			return
		}
	}
	for _, c := range monotonic {
		*c.now -= c.before
	}
	for _, c := range derived {
		*c.now = max(*c.now-c.before, 0)
	}
}
