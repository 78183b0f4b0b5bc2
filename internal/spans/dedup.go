package spans

// Stacked libraries each make a span for the same call. Calls are therefore counted
// by library, and a span counts only if it raises the highest of those counts.
// The result is the most calls that any library saw, and it never decreases.

// A dedupCounter counts the calls that a few sources have each seen.
type dedupCounter struct {
	sources [4]struct {
		source uint64
		calls  float64
	}
	highest   float64
	highestAt slot
}

// add adds a source's calls and reports whether no other source has seen them yet.
func (r *dedupCounter) add(source uint64, calls float64, now slot) bool {
	// A library that has been replaced must not hide its successor for ever.
	if now > r.highestAt+1 {
		*r = dedupCounter{}
	}
	entry := &r.sources[len(r.sources)-1]
	for i := range r.sources {
		if r.sources[i].source == source || r.sources[i].calls == 0 {
			entry = &r.sources[i]
			break
		}
	}
	entry.source, entry.calls = source, entry.calls+calls
	if entry.calls < r.highest+0.5 { // a call weighs at least 1, so less is rounding
		return false
	}
	r.highest, r.highestAt = entry.calls, now
	return true
}

// leads reports whether the source's next call will be new.
func (r *dedupCounter) leads(source uint64) bool {
	for _, entry := range &r.sources {
		if entry.source == source {
			return entry.calls >= r.highest
		}
	}
	return false
}

// A family is one service's query across databases. It is needed because the
// outer of two stacked libraries often does not name the database.
type family struct {
	groups int
	// named is the last group with a database to be called, and unnamed the one without.
	named, unnamed           *group
	namedScope, unnamedScope uint64
	dedupCounter             dedupCounter
	repeats                  repeats
}

// attribute returns the group under which calls of g, seen by scope, count, and whether they are new.
func (g *group) attribute(scope uint64, calls float64, now slot) (countingGroup *group, first bool) {
	f, side := g.family, uint64(1)
	if g.database == "" {
		f.unnamed, f.unnamedScope, side = g, scope, 2
	} else {
		f.named, f.namedScope = g, scope
	}
	if !g.libraries.add(scope, calls, now) {
		return g.countingGroup(), false
	}
	first = f.dedupCounter.add(side, calls, now)
	if !f.stacked() {
		return g, true
	}
	// The very first call may have been counted before any span named its database.
	if early := f.unnamed; g != early && early.groupData != nil && g.lifetime.Calls == 0 && !early.reported {
		g.record, early.record = early.record, record{}
		g.failures, g.unreported, early.unreported = early.failures, early.unreported, nil
	}
	return g.countingGroup(), first
}

// stacked tells two libraries from one library with two pools.
func (f *family) stacked() bool {
	return f.named != nil && f.unnamed != nil && f.namedScope != f.unnamedScope
}

// countingGroup is the group that g's calls count under.
func (g *group) countingGroup() *group {
	if g.groupData != nil && g.database == "" && g.family.stacked() && g.family.named.groupData != nil {
		return g.family.named
	}
	return g
}
