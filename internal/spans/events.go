package spans

import (
	"slices"
	"time"
)

// An event is a span on its way from a shard to the table.
type event struct {
	// group is nil for roleRows and roleBatch.
	group           *group
	server          server
	scope           uint64
	tick            tick
	start           int64
	duration        time.Duration
	weight          float64
	trace           [16]byte
	id, parent      [8]byte
	role            role
	failed          bool
	hasRows, noRows bool
}

// completesOthers reports whether the event completes earlier ones, and so must be applied after them.
func (e *event) completesOthers() bool {
	return e.role == roleRows || e.role == roleBatch || (e.role == roleAmbiguous && e.failed)
}

func (e *event) end() int64 { return e.start + int64(e.duration) }

// maxPending is how many queries, and at least how many batches' statements, are remembered for the span that completes them.
const maxPending = 1024

// A child is the otelpgx spans of one group under one parent that may be a batch.
type child struct {
	event
	count float64
	// counted is the group under which a failed one has been counted already.
	counted *group
}

// A matcher turns events into changes to the table.
type matcher struct {
	queries []event // a ring
	queried int
	// children are by parent. Most are prepares that belong to no batch, so the older half is dropped now and then.
	children, olderChildren map[[8]byte][]child
	childCount              int
}

func (m *matcher) apply(t *table, e *event, now tick) {
	switch e.role {
	case roleCall:
		count(t, e, 1, now)
	case roleQuery:
		if m.queries == nil {
			m.queries = make([]event, maxPending)
		}
		query := &m.queries[m.queried%maxPending]
		*query, m.queried = *e, m.queried+1
		if count(t, query, 1, now) == nil {
			query.role = roleRepeat
		}
	case roleRows:
		m.addStreaming(t, e, now)
	case roleAmbiguous:
		m.addChild(t, e, now)
	case roleBatch:
		m.shareBatch(t, e, now)
	}
}

// count records so many calls like e. It returns their group, or nil if another library's spans had counted them.
func count(t *table, e *event, times float64, now tick) *group {
	calls := e.weight * times
	if e.group.groupData == nil {
		return countAfresh(t, e, calls, now)
	}
	r := &e.group.family.repeats
	if r.matches(e, now) {
		r.take(e, calls)
		return e.group
	}
	r.flush(t)
	named := e.server
	g := countAfresh(t, e, calls, now)
	if g == e.group {
		r.start(t, e, named, now)
	}
	return g
}

func countAfresh(t *table, e *event, calls float64, now tick) *group {
	g, first, minute := e.group, true, now.slot()
	if g.groupData != nil {
		g, first = g.attribute(e.scope, calls, minute)
		g.fillInServer(e)
		g.noteTrace(e, minute)
	}
	c := change{server: e.server, duration: e.duration}
	if first {
		c.Calls, c.Seconds, c.weight = calls, calls*float64(e.duration)/1e9, calls
	}
	// The library that reports a call first is not always the one that knows how it ended.
	if e.failed && (g.groupData == nil || g.failures.add(e.scope, calls, minute)) {
		c.Errors = calls
	} else if e.hasRows && !e.failed && (g.groupData == nil || g.rowCounts.add(e.scope, calls, minute)) {
		c.WithRows = calls
		if e.noRows {
			c.Empty = calls
		}
	}
	t.apply(g, &c, now)
	if !first {
		return nil
	}
	return g
}

// noteTrace keeps the last sampled call's trace. Shards drain in no order of
// time. A new minute always wins, so that a span dated in the future cannot stay.
func (g *groupData) noteTrace(e *event, now slot) {
	if e.trace != ([16]byte{}) && (e.end() >= g.traceEnd || now > g.traceSlot) {
		g.trace, g.traceEnd, g.traceSlot = e.trace, e.end(), max(now, g.traceSlot)
	}
}

// extendCall adds time to a call that has been counted under g.
func extendCall(t *table, g *group, call *event, to time.Duration, now tick) {
	if to > call.duration {
		t.apply(g, &change{Totals: Totals{Seconds: call.weight * (to - call.duration).Seconds()}, server: call.server, weight: call.weight, was: call.duration, duration: to}, now)
	}
}

// addStreaming gives the time of otelsql's rows span to its query: its parent, or the sibling that ended as it began.
func (m *matcher) addStreaming(t *table, rows *event, now tick) {
	for n := 1; n <= min(m.queried, maxPending); n++ {
		query := &m.queries[(m.queried-n)%maxPending]
		overlap := time.Duration(query.start-rows.start) + query.duration
		sibling := query.parent == rows.parent && overlap >= 0 && overlap <= min(query.duration, time.Millisecond)
		if query.role == roleNone || (!sibling && query.id != rows.parent) {
			continue
		}
		g := query.group.countingGroup()
		if query.role == roleQuery {
			extendCall(t, g, query, query.duration+rows.duration-max(overlap, 0), now)
		}
		if rows.failed && !query.failed && (g.groupData == nil || g.failures.add(query.scope, query.weight, now.slot())) {
			t.apply(g, &change{Totals: Totals{Errors: query.weight}, server: query.server}, now)
		}
		query.role = roleNone
		return
	}
}

func (m *matcher) takeChildren(parent [8]byte) []child {
	children := slices.Concat(m.olderChildren[parent], m.children[parent])
	delete(m.olderChildren, parent)
	delete(m.children, parent)
	return children
}

// addChild holds a span back until its parent shows whether it was a call. A failure is
// counted at once, unless it only repeats that of its own prepare.
func (m *matcher) addChild(t *table, e *event, now tick) {
	var counted *group
	if e.failed {
		for _, prepare := range m.takeChildren(e.id) {
			if prepare.failed && prepare.group == e.group {
				return
			}
		}
		counted = count(t, e, 1, now)
	}
	siblings := m.children[e.parent]
	if at := slices.IndexFunc(siblings, func(c child) bool { return c.group == e.group && c.server == e.server && !c.failed }); at >= 0 && !e.failed {
		siblings[at].count++
		return
	}
	if m.childCount++; m.children == nil || m.childCount > maxPending {
		m.olderChildren, m.children, m.childCount = m.children, map[[8]byte][]child{}, 0
	}
	m.children[e.parent] = append(m.children[e.parent], child{*e, 1, counted})
}

// shareBatch counts a pgx batch's members. Their spans last microseconds, so each gets an equal share of the batch's time.
func (m *matcher) shareBatch(t *table, batch *event, now tick) {
	members, total := m.takeChildren(batch.id), 0.0
	for _, member := range members {
		total += member.count
	}
	for _, member := range members {
		if share := time.Duration(float64(batch.duration) / total); !member.failed {
			member.duration = share
			count(t, &member.event, member.count, now)
		} else if member.counted != nil {
			extendCall(t, member.counted, &member.event, share, now)
		}
	}
}
