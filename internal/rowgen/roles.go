package rowgen

import (
	"regexp"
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

// number is 0 unless the test compares with a number.
func (t *test) number() (n float64) {
	if len(t.operands) > 0 {
		n, _ = strconv.ParseFloat(t.operands[0], 64)
	}
	return n
}

// waitsForTime reports whether the test comes true as time passes.
func (t *test) waitsForTime() bool {
	n := t.number()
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
	n := t.number()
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

// isSureState leaves out the states that a row can stay in for good, and a test that another branch of an OR gets round.
func (t *test) isSureState() bool {
	lasting := t.Operator == query.Equal && !t.assigned() && slices.ContainsFunc(t.operands, func(value string) bool { return lastingState.MatchString(value) })
	return t.namesState() && !lasting && !t.scan.Where.KeepOnly(func(other *query.Predicate) bool { return slices.Equal(other.Columns, t.Columns) }).IsTrue()
}

// The schema cannot tell the flag of a finished row from one that few rows ever have.
var (
	lastingState = regexp.MustCompile(`(?i)^(failed|active|open|created)$`)
	switchName   = regexp.MustCompile(`(?i)enabled|disabled|paused|blocked|suspended`)
	removalName  = regexp.MustCompile(`(?i)deleted|discarded|archived`)
)

func (t *test) named(name *regexp.Regexp) bool {
	return t.column != nil && name.MatchString(t.column.Name)
}

// stateKinds are tried in order. The first that a scan has gives the tests that may exclude its finished rows.
func (t *table) stateKinds(guess bool) []func(*test) bool {
	marks := func(own *test) bool { return own.isFlag() && !own.named(switchName) && !own.named(removalName) }
	kinds := []func(*test) bool{
		func(own *test) bool {
			return own.column != nil && own.column.given != nil && (own.isFlag() || own.selects())
		},
		(*test).isSureState,
		func(own *test) bool {
			stamp := own.column != nil && (own.column.Category == stats.CategoryTime || own.column.Category == stats.CategoryBoolean)
			return (own.namesState() && !own.assigned()) || own.isWatermark() || (marks(own) && stamp) || (t.inPredicate(own) && (marks(own) || own.selects()))
		},
		marks,
	}
	if !guess {
		return kinds
	}
	return append(kinds, func(own *test) bool {
		switch {
		case own.selects(): // a queue with leases and no state deletes its rows
			return !own.HasParams || own.category() == stats.CategoryEnum || !slices.ContainsFunc(own.scan.tests, (*test).isLease)
		case own.Operator == query.NotNull:
			return t.inPredicate(own)
		}
		// A counter, a soft delete, or any other condition on a row.
		return !own.waitsForTime() && len(own.others) == 0 && len(own.Columns) > 0 && !own.named(switchName)
	}, func(own *test) bool { return own.Operator == query.NotNull })
}

// inPredicate reports whether a partial index that the scan can use tests the same column.
func (t *table) inPredicate(own *test) bool {
	return slices.ContainsFunc(t.indexes, func(i index) bool {
		return own.scan.Where.Implies(i.Where) && i.Where.Has(func(other *query.Predicate) bool { return slices.Equal(other.Columns, own.Columns) })
	})
}

// findStates reports whether the finished rows are known, and if not, whether a test that cannot be evaluated may exclude them.
func (p *planner) findStates(plan *Plan) (found, unchecked bool) {
	main := p.root.main
	for _, t := range p.tables {
		for _, s := range t.scans {
			unchecked = unchecked || (s == main && s.opaque) || (t.size == few && len(t.joins) > 0 && len(s.tests) > 0)
			if t.size == finishedOnly {
				s.states = filter(s.tests, (*test).namesState) // then its rows are finished too, and do not make the queue's so
			} else if t.size == many && s != main {
				s.states = slices.Concat(p.possibleStates(t, s, false)...)
			}
		}
		found = found || (t.size == finishedOnly && len(t.main.states) == 0) || (t.size == many && len(t.main.states) > 0)
	}
	possible := p.possibleStates(p.root, main, !found && !main.lookUp)
	if plan.PossibleStates = min(len(possible), maxPossibleStates); len(possible) > 0 {
		main.states = possible[p.State]
	}
	return found || len(possible) > 0, unchecked
}

// possibleStates returns the sets of tests of which any one may be what excludes the finished rows.
func (p *planner) possibleStates(t *table, s *scan, guess bool) (possible [][]*test) {
	for _, kind := range t.stateKinds(guess) {
		// A constraint, or the user's values, can make a test always true.
		states := filter(s.tests, func(own *test) bool { return kind(own) && p.canFail(t, own) })
		for _, state := range states {
			if slices.Contains(slices.Concat(possible...), state) {
				continue
			}
			possible = append(possible, filter(s.tests, func(own *test) bool {
				sameColumn, sameOr, isState := own.column != nil && own.column == state.column, slices.Contains(state.others, own), slices.Contains(states, own)
				return own == state || (sameColumn && (sameOr || isState)) || (sameOr && isState)
			}))
		}
		if len(possible) > 0 {
			break
		}
	}
	return possible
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
