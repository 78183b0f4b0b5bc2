package rowgen

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxCombinations bounds the sets of values that the server compares for one group of columns.
const maxCombinations = 20_000

// A priority outweighs any number of goals of the lower ones.
type priority int

const (
	outsideIndexes priority = iota
	otherScans
	eachPredicate
	eachPart
	libraryFinished
	// A required goal makes the row what its kind says, and a constraint makes it a row that the table could have.
	required
	constraint
)

// A goal is a condition that the rows should meet.
type goal struct {
	sql      string
	priority priority
	// anyOf marks the goals of which one is enough.
	anyOf bool
}

func holds(sql string, wanted bool) string {
	if wanted {
		return "(" + sql + ") IS TRUE"
	}
	return "(" + sql + ") IS NOT TRUE"
}

// goals asks for rows that fail the target predicates and pass all the others.
func (p *planner) goals(t *table, kind Kind, target func(*predicate) bool) (goals []goal) {
	for _, s := range t.scans {
		for _, whole := range s.parts {
			fails := slices.ContainsFunc(whole.predicates, target)
			switch sql := holds(whole.sql, !fails); {
			case s.lookUp && t.size != few:
				continue
			case s != t.main && (kind != Finished || !fails):
				goals = append(goals, goal{sql: sql, priority: otherScans})
				continue
			case s == t.main && t.size == many && (fails || kind != Finished):
				goals = append(goals, goal{sql, required, fails})
			default:
				goals = append(goals, goal{sql: sql, priority: eachPart})
			}
			for _, own := range whole.predicates {
				if len(whole.predicates) > 1 && (fails || !slices.ContainsFunc(whole.predicates, (*predicate).isLease)) {
					goals = append(goals, goal{sql: holds(own.sql, !target(own)), priority: eachPredicate})
				}
			}
		}
	}
	if t.main != nil {
		for _, sql := range t.main.branches {
			goals = append(goals, goal{sql: holds(sql, true), priority: otherScans})
		}
	}
	if kind == Finished && t.main != nil && t.main.queue.Finished != nil {
		finished := goal{sql: holds(t.main.queue.Finished.SQL(), true), priority: libraryFinished}
		if t.main.queue.Declaration.Finished.SQL != "" {
			finished.priority = required
		}
		goals = append(goals, finished)
	}
	for _, i := range t.indexes {
		if i.excluded && !i.Where.IsTrue() {
			goals = append(goals, goal{sql: holds(i.Where.SQL(), false), priority: eachPart})
			continue
		}
		// An index on a state is there for rows that are not finished, unless something better says what those hold.
		// A unique one that only leaves some states out keeps duplicates of finished rows away too.
		for _, condition := range i.Where.Conjuncts() {
			onState := func(written *query.Predicate) bool {
				return !slices.ContainsFunc(written.Columns, t.main.queue.KnowsFinished) && slices.ContainsFunc(t.main.predicates, func(own *predicate) bool {
					return own.isState() && slices.Equal(own.Columns, written.Columns) && !p.keepsFinished(t, own, condition)
				})
			}
			if kind == Finished && condition.Has(onState) {
				goals = append(goals, goal{sql: holds(condition.SQL(), i.Unique && !hasOnlyEqualities(condition)), priority: outsideIndexes})
			}
		}
	}
	return goals
}

func hasOnlyEqualities(c query.Condition) bool {
	return !c.Has(func(t *query.Predicate) bool { return t.Operator == query.NotEqual || t.Distinct })
}

// keepsFinished reports whether an index's condition lets in more existing rows that fail a state than could be running.
func (p *planner) keepsFinished(t *table, state *predicate, condition query.Condition) bool {
	skipped := t.main.Where.KeepOnly(func(own *query.Predicate) bool {
		return slices.ContainsFunc(t.main.predicates, func(other *predicate) bool { return other.Predicate == own && slices.Equal(own.Columns, state.Columns) })
	})
	var rows int
	sql := holds(t.main.call.bind(skipped.SQL()), false) + " AND " + holds(condition.SQL(), true)
	return p.evaluates(t, sql) && p.ask("SELECT pg_catalog.count(*) FROM "+t.existing.Name+" WHERE "+sql, &rows) && rows >= MaxExisting/10
}

// A group is columns whose values depend on one another.
type group struct {
	columns []*column
	goals   []goal
}

func (t *table) groups(goals []goal) (groups []*group) {
	link := func(columns []*column, goals ...goal) {
		merged := &group{columns, goals}
		groups = slices.DeleteFunc(groups, func(g *group) bool {
			linked := slices.ContainsFunc(g.columns, func(c *column) bool { return slices.Contains(columns, c) })
			if linked {
				merged.columns, merged.goals = appendNew(merged.columns, g.columns...), append(merged.goals, g.goals...)
			}
			return linked
		})
		groups = append(groups, merged)
	}
	for _, c := range t.columns {
		if c.generated() == "" {
			link([]*column{c})
		}
	}
	for _, check := range t.constraints {
		goals = append(goals, goal{sql: "(" + check + ") IS NOT FALSE", priority: constraint})
	}
	for _, g := range goals {
		columns := t.columnsIn(g.sql)
		for _, c := range columns {
			columns = appendNew(columns, t.columnsIn(c.generated())...)
		}
		if len(columns) > 0 {
			link(columns, g)
		}
	}
	return groups
}

// choose picks a source for each column. unmet has the columns of the required goals that no values meet.
func (p *planner) choose(t *table, kind Kind, goals []goal) (rows *rowSet, unmet []*column, err error) {
	rows = &rowSet{table: t, sources: map[*column]source{}}
	var alternatives []*column
	oneMet := false
	for _, g := range t.groups(filter(goals, func(g goal) bool { return p.evaluates(t, g.sql) })) {
		met, err := p.solve(t, kind, g, rows.sources)
		if err != nil {
			return nil, nil, err
		}
		for n, own := range g.goals {
			columns := t.columnsIn(own.sql)
			switch {
			case own.priority == constraint && !met[n]:
				return nil, nil, fmt.Errorf("no values of %s were found that meet the table's checks and partition bounds. %s", t.names(columns), t.hint(columns[0]))
			case own.anyOf:
				alternatives, oneMet = appendNew(alternatives, columns...), oneMet || met[n]
			case own.priority == required && !met[n]:
				unmet = appendNew(unmet, columns...)
			}
		}
	}
	if !oneMet {
		unmet = appendNew(unmet, alternatives...)
	}
	return rows, unmet, nil
}

// canFail reports whether a finished row can fail a predicate.
func (p *planner) canFail(t *table, own *predicate) bool {
	_, unmet, err := p.choose(t, Finished, []goal{{sql: holds(own.sql, false), priority: required}})
	return len(own.Columns) > 0 && len(unmet) == 0 && err == nil
}

// usable returns the sources whose values the column's type takes, up to a number.
func (p *planner) usable(c *column, kind Kind, most int) (sources []source) {
	for _, s := range p.sourcesOf(c, kind) {
		var counts [3]int
		sql := fmt.Sprintf("SELECT pg_catalog.json_build_array(pg_catalog.count(*), pg_catalog.count(value), pg_catalog.count(DISTINCT value::pg_catalog.text)) "+
			"FROM (SELECT %s AS value FROM %s) sample", c.cast(s), p.sampleSQL(c.table, kind))
		if len(sources) == most || slices.ContainsFunc(sources, func(have source) bool { return have.sql == s.sql }) || !p.ask(sql, &counts) {
			continue
		}
		rows, values, different := counts[0], counts[1], counts[2]
		if (values == rows || !c.NotNull) && (different == values || !c.distinct) {
			sources = append(sources, s)
		}
	}
	return sources
}

// solve has the server try every combination of a group's sources on a sample of rows, and keeps the best.
func (p *planner) solve(t *table, kind Kind, g *group, chosen map[*column]source) (met []bool, err error) {
	most := -1
	if len(g.goals) == 0 {
		most = 1
	}
	columns := filter(t.columns, func(c *column) bool { return slices.Contains(g.columns, c) && c.generated() == "" })
	options := make([][]source, len(columns))
	for n, c := range columns {
		if options[n] = p.usable(c, kind, most); len(options[n]) == 0 {
			return nil, c.cannotGenerate()
		}
		chosen[c] = options[n][0]
	}
	if len(g.goals) == 0 {
		return nil, nil
	}
	var best struct {
		Choices []int
		Met     []bool
	}
	if !p.ask(p.solveSQL(t, kind, g, columns, trimmed(options)), &best) {
		return nil, fmt.Errorf("the conditions on %s fail on the values that were tried. %s", t.names(g.columns), t.hint(g.columns[0]))
	}
	for n, c := range columns {
		chosen[c] = options[n][best.Choices[n]]
	}
	return best.Met, nil
}

func (c *column) cannotGenerate() error {
	name, needs := c.table.names([]*column{c}), "of type "+c.Declared
	if c.distinct {
		needs += " and different in each row"
	}
	if c.NotNull {
		needs += ", and not NULL"
	}
	if c.distinct && c.given == nil && c.Category == stats.CategoryNumber {
		return fmt.Errorf("%s, %s, has no room for so many rows: lower --rows. %s", name, needs, c.table.hint(c))
	}
	if c.given != nil {
		return fmt.Errorf("the values given for %s must be %s. In a value, {n} stands for the row's number", name, needs)
	}
	return fmt.Errorf("no values can be generated for %s, which must be %s. %s", name, needs, c.table.hint(c))
}

// trimmed drops the least likely sources until there are at most maxCombinations.
func trimmed(options [][]source) [][]source {
	for {
		combinations, longest := 1.0, 0
		for n, sources := range options {
			if combinations *= float64(len(sources)); len(sources) > len(options[longest]) {
				longest = n
			}
		}
		if combinations <= maxCombinations {
			return options
		}
		options[longest] = options[longest][:len(options[longest])-1]
	}
}

func (p *planner) solveSQL(t *table, kind Kind, g *group, columns []*column, options [][]source) string {
	const weightStep = 200
	from := p.sampleSQL(t, kind)
	var choices, outputs, generated, tested, met, score []string
	for n, c := range columns {
		var values []string
		for choice, s := range options[n] {
			values = append(values, fmt.Sprintf("(%d, %s)", choice, c.cast(s)))
		}
		name := fmt.Sprint("pgflatline_choice_", n)
		from += fmt.Sprintf(", LATERAL (VALUES %s) %s (%[2]s, %s)", strings.Join(values, ", "), name, quote(c.Name))
		choices, outputs = append(choices, name), append(outputs, name+".*")
	}
	for _, c := range g.columns {
		if c.generated() != "" {
			generated = append(generated, fmt.Sprintf(", CAST(%s AS %s) AS %s", c.generated(), c.Declared, quote(c.Name)))
		}
	}
	for n, own := range g.goals {
		weight := 1
		for range own.priority {
			weight *= weightStep
		}
		name := fmt.Sprint("met_", n)
		tested, met = append(tested, fmt.Sprintf("pg_catalog.bool_and(%s) AS %s", own.sql, name)), append(met, name)
		score = append(score, fmt.Sprintf("CASE WHEN %s THEN %s::pg_catalog.int8 ELSE 0 END", name, strconv.Itoa(weight)))
	}
	list := func(items []string) string { return strings.Join(items, ", ") }
	return fmt.Sprintf("SELECT pg_catalog.json_build_object('Choices', ARRAY[%[1]s], 'Met', ARRAY[%[2]s]) FROM ("+
		"SELECT %[1]s, %[3]s FROM (SELECT *%[4]s FROM (SELECT %[5]s FROM %[6]s) chosen) whole GROUP BY %[1]s) tried ORDER BY %[7]s DESC, %[8]s, %[1]s LIMIT 1",
		list(choices), list(met), list(tested), strings.Join(generated, ""), list(outputs), from, strings.Join(score, " + "), strings.Join(choices, " + "))
}
