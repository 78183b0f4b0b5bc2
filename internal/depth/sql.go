package depth

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// MaxRows caps a count.
	MaxRows = 10_000
	// maxGroups bounds the values of an index's leading keys that a walk visits.
	maxGroups = 200
	// maxLaneLength is in characters.
	maxLaneLength = 100
)

// A method is one way to measure a queue.
type method int

const (
	// walk visits each value of an index's leading keys, and reads the due rows of each in order of time.
	walk method = iota
	// firstRows reads the first due rows of an index, in whatever order it has them.
	firstRows
	// wholeTable is for a small one.
	wholeTable
)

// A reading is a query that returns the rows, the groups, whether a row has no time, the greatest age and that row's lane.
type reading struct {
	method
	sql string
	// keys are those by which it orders the rows.
	keys []query.Key
}

// readings returns the ways to measure, the best first.
func (t *target) readings() (readings []reading) {
	var best, serial []query.Key
	for _, index := range t.indexes[t.catalog.Largest(t.table).OID] {
		if keys := t.walkKeys(index); keys != nil && (best == nil || len(keys) < len(best)) {
			best, readings = keys, []reading{{walk, t.walkSQL(keys, index.Where), keys}}
		}
		if t.due == nil && t.serves(index) && t.waiting.Implies(index.Where) && isSerial(index.Keys[0].Column) && t.isPlain(index.Keys[0]) {
			serial = []query.Key{query.ColumnKey(index.Keys[0].Column)}
		}
	}
	const summary = "SELECT count(*), 0, bool_or(age IS NULL), max(age), (array_agg(lane ORDER BY age DESC NULLS LAST))[1] FROM (%s) due"
	first := fmt.Sprintf("%s%s LIMIT %d", t.dueRows(), orderBy(serial), MaxRows+1)
	return append(readings, reading{wholeTable, fmt.Sprintf(summary, t.dueRows()), nil}, reading{firstRows, fmt.Sprintf(summary, first), serial})
}

func isSerial(c *stats.Column) bool {
	return c != nil && (c.Identity || strings.HasPrefix(c.Default, "nextval("))
}

// isPlain reports whether a key is a column that built-in operators compare.
func (t *target) isPlain(key query.Key) bool {
	_, err := query.ReadDeclaredKey(key.SQL, t.table, t.catalog)
	return err == nil && key.Column != nil && key.Column.Virtual == "" && key.OperatorClass == ""
}

// serves reports whether a scan of an index for the waiting rows passes over no finished ones.
func (t *target) serves(index query.TableIndex) bool {
	return index.Valid && index.Method == "btree" &&
		(t.onlyWaiting || index.Where.Has(t.waiting.SharesColumn) || t.waiting.Bounds(index.Keys[0]))
}

// walkKeys returns an index's keys up to the time, or nil if it cannot be walked.
func (t *target) walkKeys(index query.TableIndex) []query.Key {
	if t.clock() == nil || !index.Valid || index.Method != "btree" || !t.waiting.Implies(index.Where) {
		return nil
	}
	serves := t.serves(index)
	for i, key := range index.Keys {
		if key.SQL == t.clock().SQL && serves && key.OperatorClass == "" {
			// The oldest row comes first in one of the two directions.
			keys := slices.Clone(index.Keys[:i+1])
			for k := range keys {
				keys[k].Descending = keys[k].Descending != key.Descending
			}
			return keys
		}
		on := t.conditionOn(key)
		rejectsNull := on.Predicate != nil && on.Predicate.RejectsNull()
		if !t.isPlain(key) || (!isFixed(on) && (isSerial(key.Column) || key.Column.Category == stats.CategoryTime || (!key.Column.NotNull && !rejectsNull))) {
			return nil
		}
		serves = serves || !on.IsTrue()
	}
	return nil
}

// conditionOn returns the parts of the waiting condition that are on one key alone.
func (t *target) conditionOn(key query.Key) query.Condition {
	return query.And(slices.DeleteFunc(t.waiting.Conjuncts(), func(c query.Condition) bool {
		return c.Has(func(p *query.Predicate) bool { return p.Key != key.SQL })
	})...)
}

// isFixed reports whether a condition leaves its key one value.
func isFixed(c query.Condition) bool {
	p := c.Predicate
	return p != nil && (p.Operator == query.IsNull || (p.Operator == query.Equal && len(p.Values) == 1))
}

// walkSQL finds each next value of a key by one descent of the index, since PostgreSQL before 18 cannot skip.
// A key's own condition is put to its values, where it cannot become a filter on the finished rows.
func (t *target) walkSQL(keys []query.Key, partial query.Condition) string {
	var inIndex, rest []string
	for _, c := range t.waiting.Conjuncts() {
		if c.Has(partial.SharesColumn) {
			inIndex = append(inIndex, c.SQL())
		} else if !slices.ContainsFunc(keys[:len(keys)-1], func(k query.Key) bool { return !c.Has(func(p *query.Predicate) bool { return p.Key != k.SQL }) }) {
			rest = append(rest, c.SQL())
		}
	}
	from, names, order := "(SELECT) start", []string{"0"}, orderBy(keys)
	outer, group := slices.Clone(inIndex), inIndex
	for i, key := range keys[:len(keys)-1] {
		on := t.conditionOn(key)
		if isFixed(on) {
			outer, group = append(outer, on.SQL()), append(group, on.SQL())
			continue
		}
		after := " > "
		if key.Descending {
			after = " < "
		}
		next := func(more string) string {
			return fmt.Sprintf("(SELECT %s FROM %s t%s%s LIMIT 1)", key.SQL, t.table.SQLName(), where(append(slices.Clone(outer), more)...), order)
		}
		from += fmt.Sprintf(", LATERAL (WITH RECURSIVE step (v) AS (%s UNION ALL SELECT %s FROM step WHERE v IS NOT NULL) SELECT * FROM step AS s (%s)%s) k%d (v)",
			next(key.SQL+" IS NOT NULL"), next(key.SQL+after+"step.v"), key.SQL, where(key.SQL+" IS NOT NULL", on.SQL()), i)
		names = append(names, fmt.Sprintf("k%d.v AS v%[1]d", i))
		outer, group = append(outer, fmt.Sprintf("%s = k%d.v", key.SQL, i)), append(group, fmt.Sprintf("%s = g.v%d", key.SQL, i))
	}
	c, group := t.clock(), append(group, rest...)
	rows := func(columns string, limit int, more string) string {
		return fmt.Sprintf("(SELECT %s FROM %s t%s%s LIMIT %d)", columns, t.table.SQLName(), where(append(slices.Clone(group), more)...), order, limit)
	}
	timed := c.SQL + " IS NOT NULL"
	if t.due != nil {
		timed = c.SQL + " <= " + c.now
	}
	counted, oldest := rows("", MaxRows+1, timed), rows(t.ageAndLane(), 1, timed)
	if t.nullIsDue || (t.due == nil && !c.Column.NotNull) {
		counted += " UNION ALL " + rows("", MaxRows+1, c.SQL+" IS NULL")
		oldest += " UNION ALL " + rows(t.ageAndLane(), MaxRows+1, c.SQL+" IS NULL")
	}
	return fmt.Sprintf("WITH g AS MATERIALIZED (SELECT %s FROM %s LIMIT %d)"+
		" SELECT (SELECT count(*) FROM (SELECT FROM g, LATERAL (%s) due LIMIT %d) capped), (SELECT count(*) FROM g),"+
		" bool_or(age IS NULL), max(age), (array_agg(lane ORDER BY age DESC NULLS LAST))[1] FROM (SELECT due.* FROM g, LATERAL (%s) due LIMIT %[5]d + %[3]d) oldest",
		strings.Join(names, ", "), from, maxGroups+1, counted, MaxRows+1, oldest)
}

func (t *target) dueRows() string {
	due := ""
	if t.due != nil {
		if due = t.due.SQL + " <= " + t.due.now; t.nullIsDue {
			due += " OR " + t.due.SQL + " IS NULL"
		}
	}
	return fmt.Sprintf("SELECT %s FROM %s t%s", t.ageAndLane(), t.table.SQLName(), where(t.waiting.SQL(), due))
}

// ageAndLane is all that is taken from a row. concat_ws, unlike a cast, cannot be given a function of the application's.
func (t *target) ageAndLane() string {
	ages, lanes := []string{"NULL::float8"}, []string{"NULL::text"}
	for _, c := range []*clock{t.due, t.made} {
		if c != nil {
			ages = append(ages, c.age())
		}
	}
	for _, lane := range t.lanes {
		lanes = append(lanes, lane.SQL)
	}
	return fmt.Sprintf("coalesce(%s) AS age, left(concat_ws(', ', %s), %d) AS lane", strings.Join(ages, ", "), strings.Join(lanes, ", "), maxLaneLength)
}

func where(conditions ...string) string {
	if conditions = slices.DeleteFunc(conditions, func(c string) bool { return c == "" }); len(conditions) == 0 {
		return ""
	}
	return " WHERE (" + strings.Join(conditions, ") AND (") + ")"
}

func orderBy(keys []query.Key) string {
	var parts []string
	for _, key := range keys {
		// A bare name would stand for an output column, such as lane.
		if key.Column != nil {
			key.SQL = "t." + key.SQL
		}
		parts = append(parts, key.Definition())
	}
	if len(parts) == 0 {
		return ""
	}
	return " ORDER BY " + strings.Join(parts, ", ")
}
