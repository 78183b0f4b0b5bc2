package queue

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// LeastEpoch is less than the present time as a number, and more than a counter's limit.
const LeastEpoch = 1e9

// A poll is a scan, with what all its interpretations share.
type poll struct {
	*query.Scan
	base    Queue
	indexes []query.TableIndex
	rows    int64
}

// infer gives an interpretation for each condition that may exclude the finished rows. known, if not nil, overrides what it says.
func infer(scan *query.Scan, catalog *stats.Catalog, known *Queue) (queues []Queue) {
	p := newPoll(scan, catalog, known)
	all := scan.Where.Predicates()
	if p.base.NotQueue {
		return []Queue{p.interpretation(nil, NoState, Declared)}
	}
	states, least := p.knownStates(), VeryWeak
	if kept := filter(all, p.showsKeptRows); len(kept) > 0 {
		all, states, p.base.Waiting, p.base.Deleted = kept, nil, query.Condition{}, false
	}
	if p.base.Deleted {
		if least = VeryStrong; len(states) > 0 { // with no finished rows to skip, a weaker sign is a lane's
			return []Queue{p.interpretation(states, Certain, FromPoll)}
		}
	}
	fits, bases := map[*query.Predicate]Fit{}, map[*query.Predicate]Basis{}
	for _, t := range all {
		if slices.Contains(states, t) {
			fits[t], bases[t] = Certain, FromPoll
		} else if len(states) == 0 {
			fits[t], bases[t] = p.fit(t)
		}
	}
	candidates := filter(all, func(t *query.Predicate) bool { return fits[t] >= least })
	slices.SortStableFunc(candidates, func(a, b *query.Predicate) int { return int(fits[b] - fits[a]) })
	for _, t := range candidates {
		if slices.ContainsFunc(queues, func(q Queue) bool { return q.ExcludesFinished(t) }) {
			continue
		}
		// A row must fail every branch of an OR.
		branches := p.sameOr(t)
		failed := filter(candidates, func(other *query.Predicate) bool {
			return slices.Equal(other.Columns, t.Columns) || (slices.Contains(branches, other) && fits[other] >= min(fits[t], Strong) && p.isBypassed(t))
		})
		queues = append(queues, p.interpretation(failed, fits[t], bases[t]))
	}
	if len(states) > 0 {
		return queues
	}
	return append(queues, p.interpretation(nil, NoState, FromPoll))
}

func newPoll(scan *query.Scan, catalog *stats.Catalog, known *Queue) poll {
	largest := catalog.Largest(scan.Table)
	p := poll{Scan: scan, indexes: query.IndexesOf(largest, catalog), rows: largest.LiveRows}
	if known != nil {
		p.base = *known
	}
	// An index must not start with a lane that the poll does not name, so the selectors are always the poll's own.
	p.base.Table, p.base.Order, p.base.Selectors, p.base.roles = scan.Table, scan.Order, nil, map[*query.Predicate]Role{}
	p.base.waitingHints = p.base.Waiting
	for _, i := range p.indexes {
		p.base.waitingHints = query.And(p.base.waitingHints, i.Where)
	}
	for _, check := range scan.Table.Checks {
		p.base.checks = query.And(p.base.checks, query.ReadCheck(check, scan.Table, catalog))
	}
	for _, t := range scan.Where.Predicates() {
		if p.base.roles[t] = p.role(t); p.base.roles[t] == Flag {
			p.base.fixed = append(p.base.fixed, t)
		}
	}
	return p
}

// knownStates returns the predicates on the columns of the finished condition, or else on those of both known conditions.
func (p poll) knownStates() []*query.Predicate {
	on := func(known query.Condition) []*query.Predicate {
		columns := query.Index{Where: known}.Columns()
		return filter(p.Where.Predicates(), func(t *query.Predicate) bool {
			return len(t.Columns) > 0 && !p.isTimed(t) && !slices.ContainsFunc(t.Columns, func(c *stats.Column) bool { return !slices.Contains(columns, c) })
		})
	}
	if p.base.Finished == nil {
		return on(p.base.Waiting)
	}
	if states := on(*p.base.Finished); len(states) > 0 {
		return states
	}
	return on(query.And(p.base.Waiting, *p.base.Finished))
}

// showsKeptRows reports whether a predicate belies a library that deletes its rows: it is a state that the application added, or most rows fail it.
func (p poll) showsKeptRows(t *query.Predicate) bool {
	if fit, _ := p.fit(t); fit < Strong || !p.base.Deleted || p.base.Library == nil || p.base.Declaration.Finished.SQL != "" || p.base.Declaration.Waiting.SQL != "" {
		return false
	}
	added := slices.ContainsFunc(t.Columns, func(c *stats.Column) bool { return p.base.libraryColumns[c.Name] == "" })
	return (added && p.base.roles[t] != Cursor) || (p.rows >= leastRows && rejectsMostRows(t))
}

// namesKnownState reports whether a predicate's values are all known to be those of waiting rows, or of finished ones.
func (p poll) namesKnownState(t *query.Predicate) bool {
	implies := func(known *query.Condition) bool {
		return known != nil && known.Has(func(other *query.Predicate) bool {
			sameValue := t.Operator == query.Equal && t.Key == other.Key && len(t.Values) == 1 && other.Accepts(t.Values[0])
			return len(other.Values) > 0 && (sameValue || query.Condition{Predicate: t}.Implies(query.Condition{Predicate: other}))
		})
	}
	return t.Immutable && t.Column != nil && !p.isIdentifier(t) && (implies(&p.base.Waiting) || implies(p.base.Finished))
}

func (p poll) interpretation(states []*query.Predicate, fit Fit, basis Basis) Queue {
	q := p.base
	q.states, q.Fit, q.roles = states, fit, map[*query.Predicate]Role{}
	for _, t := range p.Where.Predicates() {
		switch q.roles[t] = p.base.roles[t]; {
		case q.roles[t] == Due && q.Due == nil && len(t.Keys) > 0:
			q.Due = &t.Keys[0]
		case q.roles[t] == Selector:
			q.Selectors = append(q.Selectors, t.Keys...)
		}
		if q.ExcludesFinished(t) && q.roles[t] != Cursor {
			q.roles[t] = State
		}
	}
	// A declared condition may be shown, so one that comes from the poll must not pass for declared.
	if q.Waiting.IsTrue() {
		if q.Waiting = p.Where.KeepOnly(q.ExcludesFinished); !q.Deleted || !q.Waiting.IsTrue() {
			q.Basis = basis
		}
	}
	return q
}

// role is what a predicate does unless it is the state.
func (p poll) role(t *query.Predicate) Role {
	switch {
	case p.base.Due != nil && slices.Equal(t.Columns, p.base.Due.Columns) && compares(t, "<"):
		return Due
	case p.waitsForTime(t):
		// A lease is a second way to get a row, by a time that the poll sets or that lies a while back.
		if len(p.sameOr(t)) > 1 && (p.assigns(t) || LiesBack(t) || p.base.Due != nil) {
			return Lease
		}
		return Due
	case p.isCursor(t):
		return Cursor
	case !p.isLane(t) && (p.isFixed(t) || p.namesKnownState(t)):
		return Flag
	case t.Operator == query.Equal && t.Operand < query.Joined:
		return Selector
	}
	return Other
}

func (p poll) isTimed(t *query.Predicate) bool {
	return p.base.roles[t] == Due || p.base.roles[t] == Lease
}

func (p poll) isLane(t *query.Predicate) bool {
	return slices.ContainsFunc(p.base.Lanes, func(lane query.Key) bool { return lane.SQL == t.Key })
}

// waitsForTime reports whether a predicate comes true as time passes.
func (p poll) waitsForTime(t *query.Predicate) bool {
	if slices.ContainsFunc(t.Columns, func(c *stats.Column) bool { return c.Category == stats.CategoryTime }) {
		return compares(t, "<") || (t.Column == nil && !t.Immutable && (t.Operator == query.Range || t.Operator == query.Other))
	}
	if !compares(t, "<") || t.Operand == query.Joined || slices.ContainsFunc(t.Columns, func(c *stats.Column) bool { return c.Category != stats.CategoryNumber || p.numbersRows(c) }) {
		return false
	}
	operands, _ := t.Operands()
	switch n, known := bound(t); {
	case known:
		return n >= LeastEpoch
	case t.HasParams && !strings.Contains(strings.ToLower(operands[0]), "epoch"):
		// A counter's limit is a parameter too, but a counter is narrow, or nothing sorts by it.
		wide := t.Column != nil && t.Column.BaseType != "int2" && t.Column.BaseType != "int4"
		return wide && slices.Contains(query.Index{Keys: p.Order}.Columns(), t.Column)
	}
	return t.Operand >= query.Variable // it reads the clock
}

// isCursor reports whether a predicate asks for what came after a position. A constant is a threshold unless the column numbers the rows.
func (p poll) isCursor(t *query.Predicate) bool {
	if !compares(t, ">") || t.Column == nil || isEnum(t) || t.Column.BaseType == "int2" {
		return t.Operand == query.Joined && compares(t, ">")
	}
	n, known := bound(t)
	return n >= LeastEpoch || ((!known || n > 1) && (t.Operand > query.Constant || p.numbersRows(t.Column)))
}

// sameOr returns the predicates of the OR that has a predicate, or else that one alone.
func (p poll) sameOr(t *query.Predicate) []*query.Predicate {
	for _, part := range p.Where.Conjuncts() {
		if all := part.Predicates(); slices.Contains(all, t) {
			return all
		}
	}
	return nil
}

func (p poll) assigns(t *query.Predicate) bool {
	return len(t.Columns) == 1 && p.Query != nil && p.Query.Assigns(t.Columns[0].Name)
}

func isEnum(t *query.Predicate) bool {
	return t.Column != nil && t.Column.Category == stats.CategoryEnum
}

func compares(t *query.Predicate, direction string) bool {
	return t.Operator == query.Range && strings.HasPrefix(t.Comparison, direction)
}

// bound returns the number that a range ends at, if the text has it.
func bound(t *query.Predicate) (n float64, known bool) {
	operands, _ := t.Operands()
	n, err := strconv.ParseFloat(strings.Trim(slices.Concat(t.Values, operands)[0], "'"), 64)
	return n, err == nil
}

func filter(all []*query.Predicate, keep func(*query.Predicate) bool) []*query.Predicate {
	return slices.DeleteFunc(slices.Clone(all), func(t *query.Predicate) bool { return !keep(t) })
}
