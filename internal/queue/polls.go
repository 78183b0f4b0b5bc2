package queue

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// PollKind is the structure of a poll.
type PollKind int

// The kinds of poll, the weakest evidence of a queue first.
const (
	NoPoll       PollKind = iota
	FollowsRows           // a cursor that asks for the rows after a position
	ReadsWaiting          // a read of the first waiting rows
	Claims                // a claim with SKIP LOCKED
)

// A Poll is a scan that has the structure of one.
type Poll struct {
	Kind PollKind
	// Interpretations are those of the scan's table, the likeliest first.
	Interpretations []Queue
	// Doubtful is set if a look-up could have the same structure, so that only rows being taken show a queue.
	Doubtful bool
	// Filtered is set if a cursor may rightly get none of the new rows.
	Filtered bool
	// StateColumns change when a row is taken.
	StateColumns []string
}

// PollsOf returns the scans by which a statement polls. Of several, those with the most evidence are the polls, and the rest serve them.
func PollsOf(s *query.Statement, declarations []Declaration) (polls []Poll, err error) {
	best := 0
	for _, scan := range s.Scans() {
		known, err := Known(scan.Table, s.Catalog(), declarations)
		if err != nil {
			return nil, err
		}
		if (known != nil && known.NotQueue) || scan.Query.FiredBy != "" {
			continue
		}
		found := newPoll(scan, s.Catalog(), known).structure(Best(infer(scan, s.Catalog(), known)), known != nil)
		if found.Kind == NoPoll {
			continue
		}
		evidence := int(found.Kind)
		for _, sign := range []bool{known != nil, scan.Limited, len(scan.Order) > 0} {
			if evidence *= 2; sign {
				evidence++
			}
		}
		if evidence > best {
			best, polls = evidence, nil
		}
		if evidence == best {
			polls = append(polls, found)
		}
	}
	return polls, nil
}

func (p poll) structure(queues []Queue, known bool) Poll {
	q := queues[0]
	having := func(roles ...Role) []*query.Predicate {
		return filter(p.Where.Predicates(), func(t *query.Predicate) bool { return slices.Contains(roles, q.Role(t)) })
	}
	found := Poll{Interpretations: queues}
	for _, each := range queues {
		found.StateColumns = append(found.StateColumns, each.StateColumns()...)
	}
	switch selectors := having(Selector); {
	case p.Anti || p.Aggregated || p.OneRow || p.Query.OnlyDeletes() || p.looksUpByKey():
	case p.SkipLocked && p.Locks:
		found.Kind = Claims
	case p.Query.Skips() || p.newestFirst() || (!p.Limited && p.Query.Writes() && !p.Query.ReturnsRows()):
	case slices.ContainsFunc(having(Cursor), p.sortsBy):
		if known || !slices.ContainsFunc(selectors, picksEntity) {
			found.Kind = FollowsRows
			found.Filtered = p.Joined && !known || p.Where.Has(func(t *query.Predicate) bool { return !p.sortsBy(t) && !isOfTransaction(t) })
		}
	case len(having(State, Due)) > 0 || (p.Limited && p.Where.IsTrue() && len(p.Order) > 0):
		found.Kind = ReadsWaiting
		shown, timed := slices.ContainsFunc(having(State), p.hasFewValues), len(having(Due)) > 0
		ordered := p.Limited || len(p.Order) > 0
		picks := len(selectors) > 0 && !p.fewRowsWait() && (!timed || len(p.Order) == 0)
		found.Doubtful = !known && (!shown || picks || (!timed && !ordered))
	}
	return found
}

// looksUpByKey reports whether a unique key's value picks the row. A join on that key does, unless this table gives the order.
func (p poll) looksUpByKey() bool {
	equals := func(key query.Key) bool {
		return slices.ContainsFunc(p.Where.Conjuncts(), func(c query.Condition) bool {
			t := c.Predicate
			return t != nil && t.Operator == query.Equal && t.Key == key.SQL && (t.Operand != query.Joined || len(p.Order) == 0)
		})
	}
	return slices.ContainsFunc(p.indexes, func(i query.TableIndex) bool {
		applies := !slices.ContainsFunc(query.Index{Where: i.Where}.Columns(), func(c *stats.Column) bool {
			return !slices.Contains(query.Index{Where: p.Where}.Columns(), c)
		})
		return i.Unique && applies && !slices.ContainsFunc(i.Keys, func(key query.Key) bool { return !equals(key) })
	})
}

// newestFirst reports whether the order is that of a list page. A descending priority is not.
func (p poll) newestFirst() bool {
	if len(p.Order) == 0 || !p.Order[0].Descending || p.Order[0].Column == nil {
		return false
	}
	return p.Order[0].Column.Category == stats.CategoryTime || p.numbersRows(p.Order[0].Column)
}

func (p poll) sortsBy(t *query.Predicate) bool {
	sorted := query.Index{Keys: p.Order}.Columns()
	return p.base.roles[t] != Due && slices.ContainsFunc(t.Columns, func(c *stats.Column) bool { return slices.Contains(sorted, c) })
}

// picksEntity reports whether a selector is an ID, as on one customer's page, and not a topic's name.
func picksEntity(t *query.Predicate) bool {
	return t.Column != nil && slices.Contains([]string{"uuid", "int4", "int8"}, t.Column.BaseType)
}

// isOfTransaction reports whether a predicate tests the transaction that wrote the row, which only delays it.
func isOfTransaction(t *query.Predicate) bool {
	return len(t.Columns) == 0 || slices.Contains([]string{"xid8", "xid"}, t.Columns[0].BaseType)
}

// hasFewValues reports whether the catalogs show that a predicate tests a state. A stored text has no constant to show it.
func (p poll) hasFewValues(t *query.Predicate) bool {
	if t.Operator == query.IsNull || isEnum(t) || p.inIndex(t) {
		return true
	}
	return slices.ContainsFunc(t.Columns, func(c *stats.Column) bool {
		return c.Category == stats.CategoryBoolean || slices.ContainsFunc(defaultOf(c), func(value string) bool { return value != "" }) ||
			len(valuesIn(p.base.checks, c, query.Equal)) > 1
	})
}

// fewRowsWait reports whether a partial index on the poll's columns has a small share of the rows. One that leaves out deleted rows has most.
func (p poll) fewRowsWait() bool {
	return p.rows >= leastRows && slices.ContainsFunc(p.indexes, func(i query.TableIndex) bool {
		return i.Rows < p.rows/10 && slices.ContainsFunc(query.Index{Where: i.Where}.Columns(), func(c *stats.Column) bool {
			return slices.Contains(query.Index{Where: p.Where}.Columns(), c)
		})
	})
}
