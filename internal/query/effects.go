package query

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxFirings is how far a chain of triggers, rules and cascades is followed.
const maxFirings = 6

// harmlessTriggers are the functions in C, of PostgreSQL and its contrib, that read no table.
var harmlessTriggers = []string{
	"suppress_redundant_updates_trigger", "tsvector_update_trigger", "tsvector_update_trigger_column",
	"moddatetime", "insert_username", "autoinc", "triggered_change_notification",
}

// runsSQL matches the functions in C that run a query which is given as text.
var runsSQL = regexp.MustCompile(`_to_xml|^crosstab|^connectby$|^dblink|^ts_stat$`)

// A trigger is one with its definition parsed.
type trigger struct {
	stats.Trigger
	*pg.CreateTrigStmt
	table *stats.Relation
}

// A rule is one with its definition parsed.
type rule struct {
	*pg.RuleStmt
	name string
}

// triggersOn returns those for a command. A partition's are for its rows alone, and most often copies of its parent's.
func (s *Statement) triggersOn(family []*stats.Relation, command pg.CmdType) (triggers []trigger) {
	for n, table := range family {
		for _, t := range table.Fires {
			if slices.ContainsFunc(triggers, func(other trigger) bool { return other.Name == t.Name && other.Function == t.Function }) {
				continue
			}
			tree, _ := parse(t.SQL)
			if definition := tree.GetCreateTrigStmt(); definition == nil {
				s.addGap(objectOn("trigger", t.Name, table) + " could not be parsed")
			} else if definition.Events&triggerEvents[command] != 0 && (n == 0 || definition.Row) {
				triggers = append(triggers, trigger{t, definition, table})
			}
		}
	}
	return triggers
}

func (s *Statement) rulesOn(table *stats.Relation, command pg.CmdType) (rules []rule) {
	for _, r := range table.Rules {
		tree, _ := s.budget.parse(r.SQL)
		if definition := tree.GetRuleStmt(); definition == nil {
			s.addGap(objectOn("rule", r.Name, table) + " could not be parsed")
		} else if definition.Event == command {
			rules = append(rules, rule{definition, r.Name})
		}
	}
	return rules
}

func (r rule) replaces() bool { return r.Instead && r.WhereClause == nil }

func (t trigger) replaces() bool { return t.Timing == insteadTrigger }

func objectOn(kind, name string, table *stats.Relation) string {
	return sqltext.Printable(kind + " " + sqltext.QuoteName(name) + " on " + sqltext.QuoteName(table.Name.Name))
}

// isReplaced reports whether a rule or a trigger takes the place of a write.
func (s *Statement) isReplaced(c change) bool {
	family := s.catalog.Target(c.table)
	return family != nil && (slices.ContainsFunc(s.rulesOn(family[0], c.command), rule.replaces) || slices.ContainsFunc(s.triggersOn(family[:1], c.command), trigger.replaces))
}

// fire lists the queries that a query's changes set off.
func (s *Statement) fire(q *Query, changes []change) {
	for _, c := range changes {
		c.found = q.equalities(c.table)
		f := firing{change: c, cause: q, loop: q.Loop}
		if at := slices.IndexFunc(q.Scans, func(scan *Scan) bool { return c.table.Matches(scan.Table.Name) && !scan.Anti }); at >= 0 {
			f.scan = q.Scans[at]
		}
		if outer := s.firing; outer != nil {
			f.cause, f.perRow, f.depth = outer.cause, outer.perRow, outer.depth+1
		}
		s.fireOn(f)
	}
}

func (s *Statement) fireOn(f firing) {
	s.Targets = appendNew(s.Targets, f.table)
	if f.family = s.catalog.Target(f.table); f.family == nil {
		s.addGap("what a write to " + f.table.String() + " sets off could not be read")
		return
	}
	table, triggers := f.family[0], s.triggersOn(f.family, f.command)
	f.rewritten = func(column string) bool {
		return slices.ContainsFunc(triggers, func(t trigger) bool {
			return t.Row && t.Timing == beforeTrigger && assignsField(s.triggerFunction(t), column)
		})
	}
	rules := s.rulesOn(table, f.command)
	for _, r := range rules {
		s.fireRule(f, r)
	}
	if slices.ContainsFunc(rules, rule.replaces) {
		return
	}
	if table.ViewSQL != "" && !slices.ContainsFunc(triggers, trigger.replaces) {
		var ok bool
		if f.change, ok = f.through(table, s.budget); ok && f.depth < maxFirings {
			f.depth++
			s.fireOn(f)
		} else {
			s.addGap("a write to the view " + table.Name.String() + " could not be followed")
		}
		return
	}
	for _, t := range triggers {
		if f.command != pg.CmdType_CMD_UPDATE || len(t.Columns) == 0 || slices.ContainsFunc(words(t.Columns), func(name string) bool { return f.sets(table, name) }) {
			s.fireTrigger(f, t)
		}
	}
	s.fireForeignKeys(f)
	// A row that moves to another partition is deleted and inserted.
	if slices.ContainsFunc(f.family, func(r *stats.Relation) bool { return f.setsAnyIn(r.PartitionKey) }) {
		for _, f.command = range []pg.CmdType{pg.CmdType_CMD_DELETE, pg.CmdType_CMD_INSERT} {
			for _, t := range s.triggersOn(f.family, f.command) {
				if t.Row {
					s.fireTrigger(f, t)
				}
			}
		}
	}
}

// within runs list for a firing, unless the same one has been listed.
func (s *Statement) within(f firing, list func(*firing)) {
	key := fmt.Sprint(f.by, f.family[0].OID, f.command, f.perRow, f.loop)
	for _, column := range f.family[0].Columns {
		if value, set := f.set[column.Name]; set {
			key += fmt.Sprint(column.Name, value)
		}
	}
	switch {
	case slices.Contains(s.fired, key):
	case f.depth >= maxFirings:
		s.addGap(f.by + " is set off through too many others")
	default:
		defer func(outer *firing) { s.firing = outer }(s.firing)
		s.fired, s.firing = append(s.fired, key), &f
		if err := s.budget.within(func() error { list(&f); return nil }); err != nil {
			s.addGap(f.by + " could not be read: " + err.Error())
		}
	}
}

// rowFrame is a frame for SQL that is in no function, and sees NEW and OLD.
func (s *Statement) rowFrame(f *firing, statements ...*pg.Node) *frame {
	b := &body{variables: map[string]string{"new": "", "old": ""}, budget: s.budget}
	for _, statement := range statements {
		b.addStandardBody(statement)
	}
	return &frame{body: b, catalog: s.catalog, firing: f}
}

// passes lists what the condition of a trigger or a rule reads, and reports whether it may hold.
func (s *Statement) passes(f *firing, condition *pg.Node) bool {
	if condition == nil {
		return true
	}
	fr := s.rowFrame(f, selectNode(&pg.SelectStmt{TargetList: targets(clone(condition))}))
	s.addBody(fr)
	return fr.mayBe(condition, true, nil)
}

func (s *Statement) triggerFunction(t trigger) *stats.Function {
	s.Calls = appendNew(s.Calls, Call{Name: t.Function})
	for _, f := range s.catalog.Overloads(t.Function, 0) {
		if len(f.ArgumentTypes) == 0 {
			return f
		}
	}
	return nil
}

func (s *Statement) fireTrigger(f firing, t trigger) {
	f.by, f.trigger, f.perRow = objectOn("trigger", t.Name, t.table), t.CreateTrigStmt, f.perRow || t.Row
	s.within(f, func(f *firing) {
		switch function := s.triggerFunction(t); {
		case !s.passes(f, t.WhenClause):
		case function == nil:
			s.addGap("the function of " + f.by + " could not be read")
		case function.SQL != "":
			b, err := readBody(function.SQL, function.Language, s.budget)
			if err != nil {
				s.addGap("the function of " + f.by + " could not be parsed: " + err.Error())
				return
			}
			s.Functions = appendNew(s.Functions, function)
			s.addBody(&frame{body: b, catalog: s.catalog, function: function, firing: f})
		case !function.Packaged || !slices.Contains(harmlessTriggers, function.Name.Name):
			s.addGap(f.by + " is not written in PL/pgSQL, so nothing shows what it reads")
		}
	})
}

// fireRule takes an action for one row. The server joins it to the statement's rows, and so runs it once.
func (s *Statement) fireRule(f firing, r rule) {
	f.by, f.ruleOwner = objectOn("rule", r.name, f.family[0]), f.family[0].Owner
	s.within(f, func(f *firing) {
		if s.passes(f, r.WhereClause) {
			s.addBody(s.rowFrame(f, r.Actions...))
		}
	})
}

func (s *Statement) fireForeignKeys(f firing) {
	var done []string
	for _, table := range f.family {
		for _, key := range table.ReferredToBy {
			changesKey := slices.ContainsFunc(key.Keys, func(name string) bool { return f.sets(table, name) })
			sql := actionSQL(key, f.command)
			if (f.command != pg.CmdType_CMD_DELETE && !changesKey) || slices.Contains(done, sql) {
				continue
			}
			done = append(done, sql)
			f.by, f.perRow, f.foreignKey = objectOn("foreign key", key.Name, &stats.Relation{Name: key.Table}), true, true
			s.within(f, func(f *firing) {
				fr := s.rowFrame(f)
				if err := fr.addQuery(sql, place{}); err != nil {
					s.addGap(f.by + " could not be read: " + err.Error())
				}
				s.addBody(fr)
			})
		}
	}
}

// actionSQL is the query by which the server keeps a foreign key when a key goes.
func actionSQL(key stats.ForeignKey, command pg.CmdType) string {
	const cascade, setNull, setDefault = "c", "n", "d"
	action, table := key.OnUpdate, key.Table.String()+" referring"
	if command == pg.CmdType_CMD_DELETE {
		action = key.OnDelete
	}
	if !key.Partitioned {
		table = "ONLY " + table
	}
	var where, set []string
	for n, column := range key.Columns {
		own, other := sqltext.QuoteName(column), sqltext.QuoteName(key.Keys[n])
		where = append(where, "referring."+own+" = old."+other)
		set = append(set, own+" = "+cmp.Or(map[string]string{setNull: "NULL", setDefault: "DEFAULT"}[action], "new."+other))
	}
	condition := " WHERE " + strings.Join(where, " AND ")
	switch {
	case action == cascade && command == pg.CmdType_CMD_DELETE:
		return "DELETE FROM " + table + condition
	case action == cascade || action == setNull || action == setDefault:
		return "UPDATE " + table + " SET " + strings.Join(set, ", ") + condition
	}
	return "SELECT referring.* FROM " + table + condition
}

// noteUnreadable adds a gap for what a fired statement runs, if nothing shows what that reads.
func (s *Statement) noteUnreadable(q *Query) {
	switch q.tree.Node.(type) {
	case *pg.Node_CallStmt, *pg.Node_NotifyStmt, *pg.Node_VariableSetStmt, *pg.Node_ConstraintsSetStmt, *pg.Node_LockStmt:
	default:
		if !isQuery(q.tree) {
			s.addGap(s.firing.by + " runs a statement that is not a query")
		}
	}
	each(q.tree, func(call *pg.FuncCall) {
		name := nameOf(call.Funcname)
		s.Calls = appendNew(s.Calls, Call{Name: name, Arguments: len(call.Args)})
		if slices.ContainsFunc(s.catalog.Overloads(name, len(call.Args)), func(f *stats.Function) bool {
			return f.SQL == "" && (!f.Packaged || runsSQL.MatchString(name.Name) || (!f.Builtin && f.Language != "c" && f.Language != "internal"))
		}) {
			s.addGap(s.firing.by + " calls " + name.String() + ", and nothing shows what that reads")
		}
	})
}
