package depth

import (
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const declareIt = " Declare which rows are waiting with --queues.file."

var errValuesUnknown = refusal("The values by which its poll picks the waiting rows are not known." + declareIt)

// isKnown reports whether a declaration or a library says which rows wait.
func isKnown(q queue.Queue) bool {
	return q.Basis == queue.Declared || q.Basis == queue.FromLibrary || q.Declaration.Waiting.SQL != ""
}

// meaningOf says which rows to count. sent has texts of the polls as clients sent them.
func meaningOf(model *monitor.QueueModel, sent []string, declarations []queue.Declaration) (meaning, error) {
	if meanings := sentMeanings(model, sent, declarations); len(meanings) > 0 {
		return agreed(meanings)
	}
	var meanings []meaning
	for _, q := range model.Interpretations {
		m, err := interpret(q, q.Waiting, model)
		if err != nil {
			return m, err
		}
		meanings = append(meanings, m)
	}
	return agreed(meanings)
}

// sentMeanings is empty unless the clients' texts have all the values.
func sentMeanings(model *monitor.QueueModel, sent []string, declarations []queue.Declaration) (meanings []meaning) {
	for _, text := range sent {
		statement, err := query.Read(query.Source{SQL: text}, model.Catalog)
		if err != nil {
			continue
		}
		for _, scan := range statement.Scans() {
			// A claim's outer UPDATE finds its rows by key.
			if scan.Table.OID != model.Interpretations[0].Table.OID || (!scan.Limited && !scan.SkipLocked && len(statement.Scans()) > 1) {
				continue
			}
			queues, _ := queue.Of(scan, model.Catalog, declarations)
			for _, q := range queues {
				m, err := interpret(q, q.Wanted(scan), model)
				if err != nil {
					return nil
				}
				meanings = append(meanings, m)
			}
		}
	}
	return meanings
}

func agreed(meanings []meaning) (meaning, error) {
	if len(slices.Compact(slices.Clone(meanings))) != 1 {
		return meaning{}, refusal("Its polls can be read in more than one way." + declareIt)
	}
	return meanings[0], nil
}

func interpret(q queue.Queue, waiting query.Condition, model *monitor.QueueModel) (m meaning, err error) {
	if q.PollHas(func(p *query.Predicate, role queue.Role) bool { return role == queue.Cursor && q.ExcludesFinished(p) }) && (!isKnown(q) || waiting.IsTrue()) ||
		(q.Library != nil && waiting.IsTrue() && !q.Deleted && q.Declaration.Waiting.SQL == "") {
		return m, refusal("It is a log: each reader keeps its own position, so no condition tells which rows wait.")
	}
	// A claim that asks nothing of a row but that it is due must delete it, or make it due later.
	takesAny := slices.ContainsFunc(model.Polls, func(p monitor.QueuePoll) bool { return p.Kind == queue.Claims }) &&
		!q.PollHas(func(_ *query.Predicate, role queue.Role) bool { return role != queue.Due && role != queue.Selector })
	if waiting.IsTrue() && !q.Deleted && q.Declaration.Waiting.SQL != queue.EveryRow && !takesAny {
		return m, refusal("Nothing shows which of its rows wait." + declareIt)
	}
	if q.Due != nil {
		m.due = q.Due.SQL
		m.nullIsDue = q.Library != nil || q.PollHas(func(p *query.Predicate, _ queue.Role) bool { return p.Operator == query.IsNull && p.Key == m.due }) ||
			(q.Declaration.Due.SQL != "" && !q.PollHas(func(_ *query.Predicate, role queue.Role) bool { return role == queue.Due }))
	}
	m.waiting, err = write(waiting, func(p *query.Predicate) *query.Predicate { return fromIndex(p, q.Table, model.Catalog) })
	return m, err
}

// write gives a condition as SQL. known returns what a predicate with a parameter stands for, or nil.
func write(c query.Condition, known func(*query.Predicate) *query.Predicate) (string, error) {
	if p := c.Predicate; p != nil {
		if p.HasParams && !p.Immutable {
			if p = known(p); p == nil {
				return "", errValuesUnknown
			}
		}
		return withoutCasts(p), nil
	}
	var parts []string
	for _, part := range slices.Concat(c.All, c.Any) {
		sql, err := write(part, known)
		if err != nil {
			return "", err
		}
		parts = append(parts, "("+sql+")")
	}
	if slices.Sort(parts); len(c.Any) > 0 {
		return strings.Join(parts, " OR "), nil
	}
	return strings.Join(parts, " AND "), nil
}

// withoutCasts leaves out the cast of a constant to the application's type, which a declared condition may not have.
func withoutCasts(p *query.Predicate) string {
	if query.CheckDeclared(p.SQL) == nil || p.Column == nil || len(p.Values) == 0 {
		return p.SQL
	}
	var values []string
	for _, value := range p.Values {
		values = append(values, sqltext.QuoteLiteral(value))
	}
	switch list := strings.Join(values, ", "); {
	case p.Operator == query.Equal:
		return p.Key + " IN (" + list + ")"
	case p.Operator == query.NotEqual:
		return p.Key + " NOT IN (" + list + ")"
	case p.Operator == query.Range && p.Comparison != "" && len(values) == 1:
		return p.Key + " " + p.Comparison + " " + list
	}
	return p.SQL
}

// fromIndex returns the one predicate of a partial index that has the form of a poll's. It must
// accept a new row, or if the column has no default be in use: an index may be on the failed rows.
func fromIndex(p *query.Predicate, table *stats.Relation, catalog *stats.Catalog) (found *query.Predicate) {
	if p.Column == nil {
		return nil
	}
	initial, hasDefault := query.DefaultValue(p.Column)
	for _, index := range query.IndexesOf(catalog.Largest(table), catalog) {
		for _, part := range index.Where.Conjuncts() {
			other := part.Predicate
			if other == nil || other.Key != p.Key || other.Operator != p.Operator || other.Comparison != p.Comparison || other.Many != p.Many {
				continue
			}
			acceptsNew := other.Accepts(initial) || (p.Column.Category == stats.CategoryBoolean && initial != "" && other.Accepts(initial[:1]))
			if (hasDefault && !acceptsNew) || (!hasDefault && index.Scans == 0) {
				continue
			}
			if found != nil && !slices.Equal(found.Values, other.Values) {
				return nil
			}
			found = other
		}
	}
	return found
}
