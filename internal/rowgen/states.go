package rowgen

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func (t *predicate) role() queue.Role { return t.scan.queue.Role(t.Predicate) }
func (t *predicate) isDue() bool      { return t.role() == queue.Due }
func (t *predicate) isLease() bool    { return t.role() == queue.Lease }
func (t *predicate) isState() bool    { return t.scan.queue.ExcludesFinished(t.Predicate) }
func (t *predicate) selects() bool    { return queue.PicksByValue(t.Predicate) && !t.column.unique }

// searches reports whether a predicate looks for a text within the column's.
func (t *predicate) searches() bool {
	return t.Operator != query.Prefix && slices.Contains([]string{"~~", "~~*", "~", "~*", "@@", "%"}, t.Symbol)
}

// picksLane reports whether a predicate leaves other readers' rows out, by a value or by a tag within a text.
func (t *predicate) picksLane() bool { return t.selects() || (t.column != nil && t.searches()) }

// interpretations returns those of a scan that fit at least so well, and whose finished rows the constraints and the user's values allow.
// A value that the user gave for a column says that it is the state.
func (p *planner) interpretations(t *table, s *scan, least queue.Fit) []queue.Queue {
	with := func(matches func(*predicate) bool) []queue.Queue {
		return filter(s.interpretations, func(q queue.Queue) bool {
			return slices.ContainsFunc(s.predicates, func(own *predicate) bool {
				return q.ExcludesFinished(own.Predicate) && matches(own) && p.canFail(t, own)
			})
		})
	}
	if given := with(func(own *predicate) bool {
		return own.column != nil && own.column.given != nil && own.Operator != query.Range
	}); len(given) > 0 {
		return given
	}
	return queue.Best(filter(with(func(*predicate) bool { return true }), func(q queue.Queue) bool { return q.Fit >= least }))
}

// chooseInterpretations reports whether the finished rows are known, and if not, whether a predicate that cannot be evaluated may exclude them.
func (p *planner) chooseInterpretations(plan *Plan) (found, unchecked bool) {
	main, least := p.root.main, queue.Strong
	if main.interpretations[0].Fit == queue.NoState {
		least = queue.Fair // the state can only be another table's
	}
	for _, t := range p.tables {
		for _, s := range t.scans {
			unchecked = unchecked || (s == main && s.opaque) || (t.size == few && len(t.joins) > 0 && len(s.predicates) > 0)
			if t.size == finishedOnly {
				s.take(p.interpretations(t, s, queue.VeryStrong), 0) // then its rows are finished too, and do not make the queue's so
			} else if t.size == many && s != main {
				s.take(p.interpretations(t, s, least), 0)
			}
		}
		found = found || (t.size == finishedOnly && !t.main.hasState()) || (t.size == many && t != p.root && t.main.hasState())
	}
	if least = queue.VeryWeak; found || main.lookUp {
		least = queue.Strong
	}
	possible := p.interpretations(p.root, main, least)
	if possible = possible[:min(len(possible), maxReadings)]; len(possible) > 0 && possible[0].Deleted {
		possible = possible[:1]
	}
	if !found && p.mayBeDeleted(possible) {
		deleted := main.interpretations[len(main.interpretations)-1]
		deleted.Deleted = true
		possible = append(possible, deleted)
	}
	for _, q := range possible {
		state := main.Where.KeepOnly(q.ExcludesFinished)
		if state.IsTrue() && !q.Deleted { // it is one branch of an OR
			state.Predicate = filter(main.Where.Predicates(), q.ExcludesFinished)[0]
		}
		plan.Readings = append(plan.Readings, Reading{state, q.Deleted, state.Has(func(own *query.Predicate) bool { return q.Role(own) == queue.Cursor })})
	}
	if main.take(possible, p.Reading); main.queue.Deleted {
		return false, false
	}
	return found || len(possible) > 0, unchecked || main.queue.Finished != nil
}

// mayBeDeleted reports whether every interpretation leaves it open that finished rows stay. A value that the user gave for them says that they do.
func (p *planner) mayBeDeleted(possible []queue.Queue) bool {
	given := slices.ContainsFunc(p.root.columns, func(c *column) bool { return c.given != nil && len(c.predicates()) > 0 })
	return len(possible) > 0 && !given && !slices.ContainsFunc(possible, func(q queue.Queue) bool { return q.Deleted || !q.MayBeDeleted })
}

// readsHistory reports whether the statement adds up all of a table's or a lane's rows, and so the finished ones too.
// Of a lane's, that is said only if the model or a partial index shows that they stay.
func (p *planner) readsHistory() bool {
	main := p.root.main
	if !main.Aggregated || main.OneRow || main.Correlated || main.opaque || main.queue.Deleted || main.hasState() {
		return false
	}
	stay := main.queue.Finished != nil || slices.ContainsFunc(p.root.indexes, func(i index) bool { return !i.Where.IsTrue() && !i.Unique })
	return len(main.predicates) == 0 || (stay && !slices.ContainsFunc(main.predicates, func(own *predicate) bool { return !own.selects() || own.column.Category != stats.CategoryString }))
}

// checkDeclared refuses a condition of the queues file that no generated row can meet.
func (p *planner) checkDeclared(t *table) error {
	if t.size != many {
		return nil
	}
	check := func(e queue.Expression, kind Kind, c, fails query.Condition) error {
		if e.SQL == "" || c.IsTrue() {
			return nil
		}
		if !p.evaluates(t, c.SQL()) {
			return fmt.Errorf("%s: the server does not take %s as a condition on %s: it must be a boolean, with values of its columns' types", e.At, sqltext.Printable(c.SQL()), t.Name)
		}
		goals, also := []goal{{sql: holds(c.SQL(), true), priority: required}}, ""
		if !fails.IsTrue() {
			goals, also = append(goals, goal{sql: holds(fails.SQL(), false), priority: required}), " and is not waiting"
		}
		_, unmet, err := p.choose(t, kind, goals)
		if len(unmet) > 0 {
			return fmt.Errorf("%s: no row was found that meets %s%s. %s", e.At, sqltext.Printable(c.SQL()), also, t.hint(unmet[0]))
		}
		return err
	}
	q := t.main.queue
	if err := check(q.Declaration.Waiting, Due, q.Waiting, query.Condition{}); err != nil || q.Finished == nil {
		return err
	}
	if q.Basis != queue.Declared {
		q.Waiting = query.Condition{} // it may be the poll's, with parameters
	}
	return check(q.Declaration.Finished, Finished, *q.Finished, q.Waiting)
}

func (s *scan) take(interpretations []queue.Queue, n int) {
	if n < len(interpretations) {
		s.queue = interpretations[n]
	}
}

func (s *scan) hasState() bool { return slices.ContainsFunc(s.predicates, (*predicate).isState) }

// laneColumns are those by which the poll picks its own waiting rows.
func (t *table) laneColumns() (columns []*column) {
	for _, own := range t.main.predicates {
		if own.picksLane() && !own.isState() {
			columns = appendNew(columns, own.column)
		}
	}
	return columns
}

// target returns the predicates that a kind of row must fail.
func (t *table) target(kind Kind, lane *column) func(*predicate) bool {
	return func(own *predicate) bool {
		switch {
		case kind == Finished || own.scan != t.main:
			return own.isState()
		case kind == Future:
			return own.isDue()
		}
		return kind == OtherLane && own.column == lane && own.picksLane()
	}
}

// values returns what the queue and the catalogs name for the column.
func (c *column) values() (others, finished []string) {
	if c.table.main == nil {
		return queue.Queue{}.Values(c.Column)
	}
	return c.table.main.queue.Values(c.Column)
}
