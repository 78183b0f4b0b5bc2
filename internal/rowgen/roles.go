package rowgen

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// leastEpoch is less than the present time as a number, and more than a counter's limit.
const leastEpoch = 1e9

func (t *test) category() string {
	if t.Column == nil {
		return ""
	}
	return t.Column.Category
}

func (t *test) number() (float64, bool) {
	if len(t.operands) == 0 {
		return 0, false
	}
	n, err := strconv.ParseFloat(t.operands[0], 64)
	return n, err == nil
}

// waitsForTime reports whether the test comes true as time passes.
func (t *test) waitsForTime() bool {
	n, _ := t.number()
	onTime := slices.ContainsFunc(t.Columns, func(c *stats.Column) bool { return c.Category == stats.CategoryTime })
	before := t.Operator == query.Range && strings.HasPrefix(t.Comparison, "<")
	return (onTime && (before || (t.Column == nil && (t.Operator == query.Range || t.Operator == query.Other)))) || (before && n >= leastEpoch)
}

// isLease reports whether the test takes back work that a worker has held too long. Few rows are ever in that state.
func (t *test) isLease() bool {
	return t.waitsForTime() && len(t.others) > 0 && (t.assigned() || strings.Contains(strings.ToLower(t.SQL), "interval"))
}

func (t *test) isDue() bool { return t.waitsForTime() && !t.isLease() }

func (t *test) assigned() bool { return t.column != nil && t.scan.call.Assigns(t.column.Name) }

// isWatermark reports whether the poll asks for what came after a position.
func (t *test) isWatermark() bool {
	n, _ := t.number()
	return t.Operator == query.Range && strings.HasPrefix(t.Comparison, ">") &&
		(t.category() == stats.CategoryTime || n >= leastEpoch || (t.category() == stats.CategoryNumber && t.HasParams && n > 1))
}

// isFlag leaves out the IS NULL of "run_at IS NULL OR run_at <= now()".
func (t *test) isFlag() bool {
	if slices.ContainsFunc(t.others, func(other *test) bool { return other.column == t.column && other.Operator != t.Operator }) {
		return false
	}
	return t.Operator == query.IsNull || (t.column != nil && t.column.Category == stats.CategoryBoolean)
}

// selects reports whether the test picks rows by a value, as a queue's name does.
func (t *test) selects() bool {
	picks := slices.Contains([]query.Operator{query.Equal, query.NotEqual, query.Prefix, query.Contains}, t.Operator) || t.Distinct ||
		(t.column != nil && t.column.Category == stats.CategoryArray)
	return picks && t.column != nil && !t.isFlag() && !t.column.unique
}

// namesState reports whether the test is on a state beyond doubt. An empty table cannot tell
// status = 'pending' AND deleted_at IS NULL from queue = 'mail' AND done_at IS NULL, but the value can.
func (t *test) namesState() bool {
	if t.column == nil {
		return false
	}
	enum := t.column.Category == stats.CategoryEnum
	initial, hasDefault := query.DefaultValue(t.column.Column)
	switch {
	case t.Operator == query.NotEqual || t.Distinct:
		return enum || slices.ContainsFunc(t.operands, query.MeansFinished)
	case t.Operator == query.Range:
		return enum
	case t.isFlag():
		return t.assigned()
	case t.Operator != query.Equal:
		return false
	}
	return t.assigned() || slices.ContainsFunc(t.operands, query.MeansWaiting) ||
		(hasDefault && (enum || t.category() == stats.CategoryNumber) && slices.Contains(t.operands, initial))
}

// stateKinds are tried in order: the first that a scan has excludes its finished rows.
func (t *table) stateKinds(guess bool) []func(*test) bool {
	kinds := []func(*test) bool{
		(*test).namesState,
		(*test).isWatermark,
		func(own *test) bool { return t.inPredicate(own) && (own.isFlag() || own.selects()) },
		(*test).isFlag,
	}
	if !guess {
		return kinds
	}
	return append(kinds,
		func(own *test) bool { return own.selects() && (!own.HasParams || own.category() == stats.CategoryEnum) },
		func(own *test) bool { return own.Operator == query.NotNull && t.inPredicate(own) },
		func(own *test) bool { // a counter, or any other condition on a row
			return !own.selects() && !own.waitsForTime() && len(own.others) == 0 && len(own.Columns) > 0 && own.Operator != query.NotNull && !own.scan.lookUp
		},
		func(own *test) bool { return own.Operator == query.NotNull },
		// A queue with leases and no state deletes its rows.
		func(own *test) bool { return own.selects() && !slices.ContainsFunc(own.scan.tests, (*test).isLease) },
	)
}

// inPredicate reports whether a partial index that the scan can use tests the same column.
func (t *table) inPredicate(own *test) bool {
	return slices.ContainsFunc(t.indexes, func(i index) bool {
		return own.scan.Where.Implies(i.Where) && i.Where.Has(func(other *query.Test) bool { return slices.Equal(other.Columns, own.Columns) })
	})
}

// findStates reports whether the finished rows are known, and if not, whether a test that cannot be evaluated may exclude them.
func (p *planner) findStates() (found, unchecked bool) {
	for _, t := range p.tables {
		found = found || t.size == finishedOnly
		for _, s := range t.scans {
			unchecked = unchecked || (s == p.root.main && s.opaque) || (t.size == few && len(t.joins) > 0 && len(s.tests) > 0)
			if t.size == many {
				s.states = p.states(t, s, false)
				found = found || (s == t.main && len(s.states) > 0)
			}
		}
	}
	if main := p.root.main; !found && !main.lookUp {
		main.states = p.states(p.root, main, true)
		found = len(main.states) > 0
	}
	return found, unchecked
}

func (p *planner) states(t *table, s *scan, guess bool) []*test {
	for _, kind := range t.stateKinds(guess) {
		// A constraint, or the user's values, can make a test always true.
		if states := filter(s.tests, func(own *test) bool { return kind(own) && p.canFail(t, own) }); len(states) > 0 {
			return filter(s.tests, func(own *test) bool {
				return slices.ContainsFunc(states, func(state *test) bool {
					return own == state || (own.column != nil && own.column == state.column && slices.Contains(state.others, own))
				})
			})
		}
	}
	return nil
}

// queueColumns are those by which the poll picks its own waiting rows.
func (t *table) queueColumns() (columns []*column) {
	for _, own := range t.main.tests {
		if own.selects() && !slices.Contains(t.main.states, own) {
			columns = appendNew(columns, own.column)
		}
	}
	return columns
}

// target returns the tests that a kind of row must fail.
func (t *table) target(kind Kind, queue *column) func(*test) bool {
	return func(own *test) bool {
		switch {
		case kind == Finished || own.scan != t.main:
			return slices.Contains(own.scan.states, own)
		case kind == Future:
			return own.isDue()
		}
		return kind == OtherQueue && own.column == queue && own.selects()
	}
}
