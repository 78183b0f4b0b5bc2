package spans

import "time"

// repeats add up the calls that follow one like them within a drain. Once a library leads every
// dedupCounter of a family, it does so until another kind of call comes, so they need asking only once.
type repeats struct {
	// group is nil unless the family's last call can be repeated.
	group   *group
	scope   uint64
	tick    tick
	hasRows bool
	// named is the server in the span, and counted the one that the call was counted under.
	named, counted server
	minute         *minute

	calls, empty, nanoseconds float64
	// listed is set while it is in table.repeating.
	listed bool
}

// start lets calls like e, which has just been counted under its own group, be taken.
func (r *repeats) start(t *table, e *event, named server, now tick) {
	g := e.group
	m := g.minuteAt(now.slot())
	if e.failed || m.slot != now.slot() || (e.hasRows && !g.rowCounts.leads(e.scope)) {
		return
	}
	r.group, r.scope, r.tick, r.hasRows, r.named, r.counted, r.minute = g, e.scope, now, e.hasRows, named, e.server, m
	if !r.listed {
		r.listed, t.repeating = true, append(t.repeating, r)
	}
}

func (r *repeats) matches(e *event, now tick) bool {
	return r.group == e.group && r.scope == e.scope && r.tick == now && r.hasRows == e.hasRows && !e.failed && r.named == e.server
}

// take counts a call that matches. Only its totals wait for flush.
func (r *repeats) take(e *event, calls float64) {
	e.server = r.counted
	r.group.noteTrace(e, r.minute.slot)
	r.calls += calls
	r.nanoseconds += calls * float64(e.duration)
	if e.noRows {
		r.empty += calls
	}
	bucket := bucketOf(e.duration)
	r.group.lifetime.observe(e.duration, bucket, calls)
	r.minute.observe(e.duration, bucket, float32(calls))
}

func (r *repeats) flush(t *table) {
	g := r.group
	if r.group = nil; r.calls == 0 {
		return
	}
	c := change{Totals: Totals{Calls: r.calls, Seconds: r.nanoseconds / float64(time.Second)}, server: r.counted}
	g.attribute(r.scope, r.calls, r.minute.slot)
	if r.hasRows {
		g.rowCounts.add(r.scope, r.calls, r.minute.slot)
		c.WithRows, c.Empty = r.calls, r.empty
	}
	t.apply(g, &c, r.tick)
	r.calls, r.empty, r.nanoseconds = 0, 0, 0
}

// flushRepeats must end a drain, before anything is read or evicted.
func (t *table) flushRepeats() {
	for _, r := range t.repeating {
		r.flush(t)
		*r = repeats{}
	}
	clear(t.repeating)
	t.repeating = t.repeating[:0]
}
