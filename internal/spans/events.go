package spans

import "time"

// An event is a span on its way from a shard to the table.
type event struct {
	// group is nil for roleRows and roleBatch.
	group           *group
	scope           uint64
	start           int64
	duration        time.Duration
	weight          float64
	trace           [16]byte
	id, parent      [8]byte
	batchSize       int32
	role            role
	failed          bool
	hasRows, noRows bool
}

// follows reports whether the event completes earlier ones, and so must be applied after them.
func (e *event) follows() bool { return e.role == roleRows || e.role == roleBatch }

// waiting is how many calls are remembered for the span that completes them.
const waiting = 1024

// A ring keeps the last `waiting` items.
type ring[T any] struct {
	items *[waiting]T
	added int
}

func (r *ring[T]) push() *T {
	if r.items == nil {
		r.items = new([waiting]T)
	}
	r.added++
	return r.back(0)
}

func (r *ring[T]) len() int { return min(r.added, waiting) }

// back returns the item that was pushed n before the last.
func (r *ring[T]) back(n int) *T { return &r.items[(r.added-1-n)%waiting] }

// A member is a run of roleUnsure spans of one group under one parent.
type member struct {
	event
	count float64
}

// A matcher turns events into changes to the table.
type matcher struct {
	queries ring[event]
	members ring[member]
}

func (m *matcher) apply(t *table, e *event, now slot) {
	switch e.role {
	case roleCall:
		count(t, e, 1, now)
	case roleQuery:
		query := m.queries.push()
		*query = *e
		query.group = count(t, e, 1, now)
	case roleRows:
		m.addStreaming(t, e, now)
	case roleUnsure:
		if m.members.len() == 0 || m.members.back(0).parent != e.parent || m.members.back(0).group != e.group {
			*m.members.push() = member{event: *e}
		}
		m.members.back(0).count++
	case roleBatch:
		m.shareBatch(t, e, now)
	}
}

// count records so many calls like e. It returns their group, or nil if another library's spans had counted them.
func count(t *table, e *event, times float64, now slot) *group {
	g, calls := e.group, e.weight*times
	if g.body != nil {
		if g = g.claim(e.scope, calls, now); g == nil {
			return nil
		}
		if e.trace != ([16]byte{}) {
			g.trace = e.trace
		}
	}
	c := change{Totals: Totals{Calls: calls, Seconds: calls * float64(e.duration) / 1e9}, weight: calls, duration: e.duration}
	if e.failed {
		c.Errors = calls
	} else if e.hasRows {
		c.WithRows = calls
		if e.noRows {
			c.Empty = calls
		}
	}
	t.apply(g, &c, now)
	return g
}

// addStreaming gives the time of otelsql's rows span to its query: its parent, or the sibling that ended as it began.
func (m *matcher) addStreaming(t *table, rows *event, now slot) {
	for n := range m.queries.len() {
		query := m.queries.back(n)
		overlap := time.Duration(query.start-rows.start) + query.duration
		sibling := query.parent == rows.parent && overlap >= 0 && overlap <= min(query.duration, time.Millisecond)
		if query.role != roleQuery || (!sibling && query.id != rows.parent) {
			continue
		}
		query.role = roleNone
		if more := rows.duration - max(overlap, 0); query.group != nil && more > 0 {
			t.apply(query.group, &change{
				Totals: Totals{Seconds: query.weight * more.Seconds()},
				weight: query.weight, was: query.duration, duration: query.duration + more,
			}, now)
		}
		return
	}
}

// shareBatch counts a pgx batch's members. Their spans last microseconds, so each gets an equal share of the batch's time.
func (m *matcher) shareBatch(t *table, batch *event, now slot) {
	missing := float64(batch.batchSize)
	for n := 0; n < m.members.len() && missing > 0; n++ {
		if member := m.members.back(n); member.parent == batch.id && member.count > 0 {
			member.duration = batch.duration / time.Duration(batch.batchSize)
			count(t, &member.event, member.count, now)
			missing, member.count = missing-member.count, 0
		}
	}
}
