package rowgen

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
)

// maxLaneColumns bounds the backlogs for other lanes.
const maxLaneColumns = 3

var backlogs = map[Kind]queue.Backlog{Future: queue.FutureBacklog, OtherLane: queue.OtherLaneBacklog}

func (p *planner) planBacklogs(plan *Plan) (err error) {
	main := p.root.main
	add := func(kind Kind, column *column) {
		// The due rows are always made, since a held snapshot needs them too.
		if occur := main.queue.Backlogs; err == nil && (kind == Due || occur == nil || slices.Contains(occur, backlogs[kind])) {
			var b *Batch
			if b, err = p.batch(kind, column); err == nil {
				b.Doubt = p.doubt(kind)
			}
			plan.Backlogs = append(plan.Backlogs, b)
		}
	}
	if due := filter(main.predicates, (*predicate).isDue); len(due) > 0 {
		add(Future, nil)
		if order := main.Order; len(order) > 0 && !slices.Equal(order[0].Columns, due[0].Columns) {
			plan.UnorderedDue = due[0].Columns[0].Name
		}
	}
	lanes := p.root.laneColumns()
	for _, c := range lanes[:min(len(lanes), maxLaneColumns)] {
		add(OtherLane, c)
	}
	add(Due, nil)
	return err
}

// doubt says why so many rows of a kind may never be there, or is empty.
func (p *planner) doubt(kind Kind) string {
	switch main := p.root.main; {
	case p.asksForRunning():
		return "The poll seems to ask for rows that workers hold, and those are few"
	case kind == Due && slices.ContainsFunc(main.predicates, (*predicate).searches) && !main.Locks:
		return "A search seldom matches so many rows"
	case kind == Due, main.queue.Backlogs != nil, kind == Future && p.indexesDueTime():
		return ""
	case kind == OtherLane && !main.hasState() && main.queue.Due == nil && !main.Locks:
		return "" // the statement asks for one value's rows, and the other values' are the table
	}
	return "Nothing says that this backlog occurs: list it under backlogs in the queues file if it does"
}

// indexesDueTime reports whether the schema provides for rows that are not due: the poll has no state that could keep them apart,
// and their time has an index of its own.
func (p *planner) indexesDueTime() bool {
	main := p.root.main
	return !main.hasState() && slices.ContainsFunc(p.root.indexes, func(i index) bool {
		return main.queue.Due != nil && len(i.Keys) == 1 && i.Keys[0].SQL == main.queue.Due.SQL
	})
}

// asksForRunning reports whether the poll's rows are neither waiting nor finished.
func (p *planner) asksForRunning() bool {
	t, main := p.root, p.root.main
	if main.evidence.AsksForRunning(main.queue, main.Scan) {
		return true
	}
	known := main.queue.Basis == queue.Declared || main.queue.Basis == queue.FromLibrary
	if !known || main.queue.Waiting.IsTrue() || main.queue.Waiting.Has(func(own *query.Predicate) bool { return own.HasParams }) {
		return false
	}
	wanted := p.goals(t, Due, func(*predicate) bool { return false })
	_, unmet, err := p.choose(t, Due, wanted)
	if err != nil || len(unmet) > 0 {
		return false
	}
	_, unmet, err = p.choose(t, Due, append(wanted, goal{sql: holds(main.queue.Waiting.SQL(), true), priority: required}))
	return err == nil && len(unmet) > 0
}
