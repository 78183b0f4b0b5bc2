package query

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A firing is one run of a trigger, a rule or a foreign key's action.
type firing struct {
	change
	by     string
	perRow bool
	// family is the written relation, and all below it.
	family []*stats.Relation
	// scan found the rows, and is nil if they are new.
	scan *Scan
	// trigger is nil for a rule or a foreign key.
	trigger *pg.CreateTrigStmt
	// rewritten has the columns that a trigger may set before the row is written.
	rewritten func(column string) bool
	// ruleOwner is set for a rule, and foreignKey for a foreign key.
	ruleOwner  stats.OID
	foreignKey bool
	// cause is the query whose write started it all, and depth counts the firings since.
	cause *Query
	loop  Loop
	depth int
}

// The bits of pg_trigger.tgtype.
const (
	beforeTrigger  = 1 << 1
	insteadTrigger = 1 << 6
)

var triggerEvents = map[pg.CmdType]int32{pg.CmdType_CMD_INSERT: 1 << 2, pg.CmdType_CMD_DELETE: 1 << 3, pg.CmdType_CMD_UPDATE: 1 << 4}

// triggerVariables are those that PL/pgSQL gives a trigger's function, with their types.
var triggerVariables = map[string]string{
	"new": "", "old": "", "tg_name": "name", "tg_when": "text", "tg_level": "text", "tg_op": "text", "tg_relid": "oid",
	"tg_relname": "name", "tg_table_name": "name", "tg_table_schema": "name", "tg_nargs": "int", "tg_argv": "text[]",
}

// field returns the column that a name such as new.id stands for, or nil.
func (f *firing) field(name string) (record string, column *stats.Column) {
	record, field, _ := strings.Cut(name, ".")
	if f == nil || (record != "new" && record != "old") {
		return "", nil
	}
	return record, f.family[0].Column(field)
}

// value returns a trigger's variable or a field of NEW, if it is certain. An element is written as tg_argv[0].
func (f *firing) value(name string) *constant {
	if record, column := f.field(name); column != nil {
		value := f.set[column.Name]
		if record != "new" || value == nil || f.rewritten(column.Name) || (kinds[column.BaseType] != textKind && column.Category != stats.CategoryEnum) {
			return nil
		}
		return &constant{*value, textKind}
	}
	if f == nil || f.trigger == nil {
		return nil
	}
	known := map[string]string{
		"tg_op": strings.TrimPrefix(f.command.String(), "CMD_"), "tg_name": f.trigger.Trigname,
		"tg_level": map[bool]string{true: "ROW", false: "STATEMENT"}[f.trigger.Row],
		"tg_when":  cmp.Or(map[int32]string{beforeTrigger: "BEFORE", insteadTrigger: "INSTEAD OF"}[f.trigger.Timing], "AFTER"),
	}
	if table := f.family[0].Name; len(f.family) == 1 || !f.trigger.Row { // a row's trigger gets its partition's name
		known["tg_table_schema"], known["tg_table_name"], known["tg_relname"] = table.Schema, table.Name, table.Name
	}
	for n, argument := range words(f.trigger.Args) {
		known["tg_argv["+strconv.Itoa(n)+"]"] = argument
	}
	if text, ok := known[name]; ok {
		return textConstant(text)
	}
	return nil
}

// unchanged returns the column if two expressions are its OLD and its NEW, and the UPDATE leaves it as it is.
func (f *firing) unchanged(left, right *pg.Node) *stats.Column {
	_, column := f.field(strings.Join(words(left.GetColumnRef().GetFields()), "."))
	_, other := f.field(strings.Join(words(right.GetColumnRef().GetFields()), "."))
	if column == nil || column != other || f.command != pg.CmdType_CMD_UPDATE || !f.keeps(column) {
		return nil
	}
	return column
}

func (f *firing) keeps(column *stats.Column) bool {
	return !f.sets(f.family[0], column.Name) && !f.rewritten(column.Name)
}

// describe gives the parameter for a trigger's variable, or for a field, its type and what is known of its value.
func (f *firing) describe(name string, p *Param) {
	switch record, column := f.field(name); {
	case column != nil:
		if p.Type, p.Field = column.Type, column; record == "old" || f.keeps(column) {
			p.Value = f.found[column.Name]
		} else if !f.rewritten(column.Name) {
			p.Value = f.set[column.Name]
		}
	case record == name:
		p.Type = f.family[0].SQLName()
	case f.value(name) != nil:
		p.Value = &f.value(name).Value
	}
}

// expandStars writes NEW.* as (NEW).*, which a parameter can stand in.
func (f *firing) expandStars(tree *pg.Node) {
	replace(tree, func(node *pg.Node) *pg.Node {
		fields := node.GetColumnRef().GetFields()
		if parts := words(fields); f == nil || len(parts) != 2 || parts[1] != "*" || (parts[0] != "new" && parts[0] != "old") || f.transitionTable(parts[0]) != "" {
			return nil
		}
		return &pg.Node{Node: &pg.Node_AIndirection{AIndirection: &pg.A_Indirection{Arg: pg.MakeColumnRefNode(fields[:1], -1), Indirection: fields[1:]}}}
	})
}

// transitionTable returns "new" or "old" if a name is one of the trigger's transition tables.
func (f *firing) transitionTable(name string) string {
	for _, node := range f.trigger.GetTransitionRels() {
		if t := node.GetTriggerTransition(); t.Name == name {
			return map[bool]string{true: "new", false: "old"}[t.IsNew]
		}
	}
	return ""
}

// bindTransitionTables puts one row of parameters in the place of each.
func (f *firing) bindTransitionTables(q *Query) {
	if f == nil {
		return
	}
	replace(q.tree, func(node *pg.Node) *pg.Node {
		r := node.GetRangeVar()
		record := f.transitionTable(r.GetRelname())
		if record == "" || r.Schemaname != "" {
			return nil
		}
		row := &pg.SelectStmt{}
		for _, column := range f.family[0].Columns {
			p := &Param{}
			f.describe(record+"."+column.Name, p)
			q.Params = append(q.Params, p)
			row.TargetList = append(row.TargetList, pg.MakeResTargetNodeWithNameAndVal(column.Name, pg.MakeParamRefNode(int32(len(q.Params)), -1), -1))
		}
		q.transitions = append(q.transitions, aliasOf(r))
		subquery := subqueryNode(selectNode(row), aliasOf(r))
		subquery.GetRangeSubselect().Alias.Colnames = r.Alias.GetColnames()
		return subquery
	})
}

// joinToWrittenRow takes x = OLD.id for what it is: a join with the table that was written.
func (q *Query) joinToWrittenRow(p *Predicate, expression *pg.Node, scan *Scan) {
	if q.written == nil || q.written.Table == scan.Table || p.Operator != Equal || p.Many {
		return
	}
	for _, side := range []*pg.Node{expression.GetAExpr().GetLexpr(), expression.GetAExpr().GetRexpr()} {
		var column *stats.Column
		if param := q.param(side); param != nil && param.Field != nil && param.Value == nil {
			column = q.written.Table.Column(param.Field.Name)
		} else if name := nameOf(side.GetColumnRef().GetFields()); slices.Contains(q.transitions, name.Schema) {
			column = q.written.Table.Column(name.Name)
		}
		if column != nil {
			p.Operand, p.Partner, p.PartnerColumn = Joined, q.written, column
		}
	}
}

// WithTypicalRow returns the query with the most common value of each field that is not known, where the statistics have one.
// It is for measuring: such a value is no constant of the statement.
func (q *Query) WithTypicalRow() *Query {
	typical := *q
	typical.Params = slices.Clone(q.Params)
	for n, p := range q.Params {
		if p.Value != nil || p.Field == nil || p.Field.Stats == nil || len(p.Field.Stats.Common) == 0 {
			continue
		}
		common := p.Field.Stats.Common
		typical.Params[n] = new(*p)
		typical.Params[n].Value = &Value{Text: slices.MaxFunc(slices.Sorted(maps.Keys(common)), func(a, b string) int { return cmp.Compare(common[a], common[b]) })}
	}
	return &typical
}

// assignsField reports whether a trigger's function may change a field of NEW: it has more than comparisons with it, or another row.
func assignsField(f *stats.Function, column string) bool {
	if f == nil {
		return true
	}
	if f.SQL == "" {
		return false // those that are followed set only their own time, name or text search column
	}
	_, source, _ := strings.Cut(f.SQL, "AS $")
	_, source, _ = strings.Cut(source, "$")
	tokens := sqltext.Tokens(source)
	for i := 1; i+3 < len(tokens); i++ {
		before, after := tokens[i-1], tokens[i+1]
		target := slices.ContainsFunc([]string{";", "begin", "then", "else", "loop", "into", "strict", ","}, before.Is)
		switch {
		case before.Is("return") && !tokens[i].Is("new") && !tokens[i].Is("old") && !tokens[i].Is("null"):
			return true
		case tokens[i].Is("new") && target && (!after.Is(".") || tokens[i+2].Name() == column):
			return true
		}
	}
	return false
}

// PagesFor returns a query's pages when so many rows are written, from those of one run.
// A look-up, of up to lookUpPages in each table, is part of writing a row, and counts only once.
func (q *Query) PagesFor(rows, pages, lookUpPages float64) float64 {
	if !q.PerRow {
		return pages
	}
	return pages + max(rows-1, 0)*max(pages-lookUpPages*float64(len(q.Scans)), 0)
}

// WritesWhatItFinds reports whether the rows that ReadOnly returns are certainly all that the query writes.
func (q *Query) WritesWhatItFinds() bool {
	return isWrite(q.tree) && q.UnknownValues() == 0 && len(q.changes()) == 1
}
