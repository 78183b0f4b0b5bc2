package query

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// maxCallDepth is how many functions deep queries are looked for.
	maxCallDepth = 3
	maxQueries   = 50
)

// called returns the SQL or PL/pgSQL function that a call most likely reaches, or nil.
func called(call *pg.FuncCall, catalog *stats.Catalog) *stats.Function {
	overloads := slices.DeleteFunc(catalog.Overloads(nameOf(call.Funcname), len(call.Args)), func(f *stats.Function) bool { return f.SQL == "" })
	if len(overloads) == 0 { // a CALL also passes the OUT arguments
		overloads = slices.DeleteFunc(catalog.Overloads(nameOf(call.Funcname), -1), func(f *stats.Function) bool {
			return len(call.Args) < f.MinArguments || !strings.HasPrefix(strings.Replace(f.SQL, " OR REPLACE", "", 1), "CREATE PROCEDURE")
		})
	}
	if len(overloads) == 0 {
		return nil
	}
	rank := func(f *stats.Function) int {
		if at := slices.Index(catalog.SearchPath, f.Name.Schema); at >= 0 {
			return at
		}
		return len(catalog.SearchPath)
	}
	return slices.MinFunc(overloads, func(a, b *stats.Function) int { return rank(a) - rank(b) })
}

// argumentsOf returns a call's expression for each of the function's arguments, by position, name or default.
func (b *body) argumentsOf(call *pg.FuncCall) []*pg.Node {
	given := slices.Clone(b.defaults)
	for i, argument := range call.Args {
		if named := argument.GetNamedArgExpr(); named != nil {
			i, argument = slices.Index(b.arguments, named.Name), named.Arg
		} else if i < len(b.positions) {
			i = b.positions[i]
		} else {
			break
		}
		if i >= 0 && i < len(given) {
			given[i] = argument
		}
	}
	return given
}

// followCall adds the queries in a function's body, and reports whether the function runs any.
func (s *Statement) followCall(call *pg.FuncCall, callerParams []*Param, depth int) bool {
	f := called(call, s.catalog)
	if f == nil {
		return false
	}
	if depth == maxCallDepth {
		s.addGap("function " + f.Name.String() + " is called through too many others")
		return true
	}
	runsQueries := true
	err := s.budget.within(func() error {
		b, err := readBody(f.SQL, f.Language, s.budget)
		if err != nil {
			return err
		}
		values, caller := make([]*Value, len(b.arguments)), &Query{Params: callerParams}
		for i, argument := range b.argumentsOf(call) {
			if p := caller.param(argument); (!f.Variadic || i < len(values)-1) && (p == nil || !p.reassigned || !s.Source.Deep) {
				values[i] = valueOf(argument, caller)
			}
		}
		s.Functions = appendNew(s.Functions, f)
		runsQueries = s.addBody(&frame{body: b, catalog: s.catalog, function: f, values: values, depth: depth})
		return nil
	})
	if err != nil {
		s.addGap("function " + f.Name.String() + " could not be parsed: " + err.Error())
	}
	return runsQueries
}

// addGap keeps one of each, and no more than anyone would read.
func (s *Statement) addGap(gap string) {
	if len(s.Gaps) < maxQueries {
		s.Gaps = appendNew(s.Gaps, gap)
	}
}

func (s *Statement) followDo(do *pg.DoStmt) {
	options := map[string]string{"language": "plpgsql"}
	each(do, func(option *pg.DefElem) { options[option.Defname] = option.Arg.GetString_().GetSval() })
	if options["language"] != "plpgsql" {
		s.addGap("the DO block is not written in PL/pgSQL")
		return
	}
	b, err := readBody("CREATE PROCEDURE block() LANGUAGE plpgsql AS "+sqltext.QuoteLiteral(options["as"]), "plpgsql", s.budget)
	if err != nil {
		s.addGap("the DO block could not be parsed: " + err.Error())
		return
	}
	s.addBody(&frame{body: b, catalog: s.catalog})
}

func (s *Statement) addBody(fr *frame) (runsQueries bool) {
	owner := "the DO block"
	switch {
	case fr.firing != nil:
		owner = fr.firing.by
	case fr.function != nil:
		owner = "function " + fr.function.Name.String()
	}
	for _, inner := range fr.queries {
		switch {
		case fr.firing != nil && !fr.mayRun(inner.at):
		case inner.dynamic != nil && s.Source.Deep:
			s.addDynamic(fr, inner, owner)
		case inner.dynamic != nil:
			s.addGap(owner + " runs dynamic SQL")
		default:
			q := &Query{Text: inner.text, Inner: true, Function: fr.function, Loop: inner.loop, tree: inner.tree}
			fr.firing.expandStars(q.tree)
			fr.bindVariables(q)
			fr.firing.bindTransitionTables(q)
			runsQueries = s.addInner(q, owner, fr.depth) || runsQueries
		}
	}
	return runsQueries || fr.runsDynamicQuery
}

// addInner lists a body's query if it names a relation, and otherwise follows its calls.
func (s *Statement) addInner(q *Query, owner string, depth int) (runsQueries bool) {
	if f := s.firing; f != nil {
		q.FiredBy, q.PerRow, q.Cause, q.ForeignKey, q.RuleOwner, q.Loop = f.by, f.perRow, f.cause, f.foreignKey, f.ruleOwner, max(q.Loop, f.loop)
		q.written = f.scan
		s.noteUnreadable(q)
	}
	switch {
	case !isQuery(q.tree) || !namesRelation(q.tree):
		return s.followCalls(q, depth+1, q.tree)
	case len(s.Queries) >= maxQueries:
		s.addGap(owner + " has too many queries")
	default:
		s.add(q, depth+1)
	}
	return true
}

// followCalls follows those in some parts of a query.
func (s *Statement) followCalls(q *Query, depth int, parts ...*pg.Node) (runsQueries bool) {
	for _, part := range parts {
		each(part, func(call *pg.FuncCall) { runsQueries = s.followCall(call, q.Params, depth) || runsQueries })
	}
	return runsQueries
}

func namesRelation(tree *pg.Node) (found bool) {
	eachRelation(tree, func(*pg.RangeVar) { found = true })
	return found
}

// valueOf returns an argument's value if it is a constant, an array of constants or a known parameter.
func valueOf(argument *pg.Node, caller *Query) *Value {
	argument = uncast(argument)
	if p := caller.param(argument); p != nil {
		return p.Value
	}
	if text, ok := constantText(argument); ok || argument.GetAConst().GetIsnull() {
		return &Value{Text: text, Null: !ok}
	}
	if argument.GetAArrayExpr() == nil {
		return nil
	}
	var elements []string
	for _, element := range argument.GetAArrayExpr().Elements {
		value := valueOf(element, caller)
		if value == nil || value.Null {
			return nil
		}
		elements = append(elements, value.Text)
	}
	return &Value{Text: sqltext.Array(elements)}
}

// eachVariable replaces the function's arguments and variables in a query. argument is -1 for a variable.
func (b *body) eachVariable(tree *pg.Node, f *stats.Function, catalog *stats.Catalog, substitute func(name string, argument int) *pg.Node) {
	var tables []*stats.Relation
	eachRelation(tree, func(r *pg.RangeVar) {
		if table := catalog.Relation(relationName(r)); table != nil {
			tables = appendNew(tables, table)
		}
	})
	aliases := map[string]bool{}
	each(tree, func(alias *pg.Alias) { aliases[alias.Aliasname] = true })
	each(tree, func(r *pg.RangeVar) { aliases[aliasOf(r)] = true })
	replace(tree, func(node *pg.Node) *pg.Node {
		if n := int(node.GetParamRef().GetNumber()); n >= 1 && n <= len(b.arguments) {
			return substitute(cmp.Or(b.arguments[n-1], expressionSQL(node)), n-1)
		}
		parts := words(node.GetColumnRef().GetFields())
		switch {
		case len(parts) == 0 || parts[len(parts)-1] == "*":
			return nil
		case len(parts) == 2 && f != nil && parts[0] == f.Name.Name:
			parts = parts[1:]
		case len(parts) == 1 && slices.ContainsFunc(tables, func(t *stats.Relation) bool { return t.Column(parts[0]) != nil }):
			return nil
		}
		argument := slices.Index(b.arguments, parts[0])
		if _, declared := b.variables[parts[0]]; argument < 0 && !declared {
			return nil
		}
		if len(parts) > 1 {
			if aliases[parts[0]] {
				return nil
			}
			argument = -1 // a record's field
		}
		return substitute(strings.Join(parts, "."), argument)
	})
}

// bindVariables makes them parameters, as PL/pgSQL does.
func (fr *frame) bindVariables(q *Query) {
	var names []string
	fr.eachVariable(q.tree, q.Function, fr.catalog, func(name string, argument int) *pg.Node {
		if !slices.Contains(names, name) {
			fr.budget.spend(visitsPerParse)
			p := &Param{reassigned: fr.writes[name] > 1}
			if argument >= 0 && argument < len(q.Function.ArgumentTypes) {
				p.Value, p.Type = fr.values[argument], q.Function.ArgumentTypes[argument]
			} else if typed, err := parseExpression("NULL::" + fr.variables[name]); err == nil && typed.GetTypeCast().GetArg().GetAConst() != nil {
				p.Type = strings.TrimPrefix(expressionSQL(typed), "NULL::")
			}
			fr.firing.describe(name, p)
			names, q.Params = append(names, name), append(q.Params, p)
		}
		return pg.MakeParamRefNode(int32(slices.Index(names, name)+1), -1)
	})
}

// inlineFunctions puts the body of a SQL function in FROM in its place, where the planner does.
func (s *Statement) inlineFunctions(tree *pg.Node) {
	left := maxQueries
	each(tree, func(node *pg.Node) {
		from := node.GetRangeFunction()
		if from == nil || len(from.Functions) != 1 || from.Ordinality || left == 0 {
			return
		}
		call := from.Functions[0].GetList().GetItems()[0].GetFuncCall()
		if call == nil {
			return
		}
		if subquery := s.inlined(call, from.Alias); subquery != nil {
			node.Node = &pg.Node_RangeSubselect{RangeSubselect: subquery}
			left--
		}
	})
}

func (s *Statement) inlined(call *pg.FuncCall, alias *pg.Alias) *pg.RangeSubselect {
	catalog := s.catalog
	f := called(call, catalog)
	if f == nil || !f.Inlinable || f.Variadic || slices.ContainsFunc(call.Args, func(a *pg.Node) bool { return contains[*pg.ColumnRef](a) }) {
		return nil
	}
	b, err := readBody(f.SQL, f.Language, s.budget)
	if err != nil || len(b.queries) != 1 || b.queries[0].tree.GetSelectStmt() == nil || len(b.arguments) != len(f.ArgumentTypes) {
		return nil
	}
	tree, arguments := b.queries[0].tree, b.argumentsOf(call)
	qualify(tree, catalog)
	clear(b.variables)
	complete := true
	b.eachVariable(tree, f, catalog, func(_ string, argument int) *pg.Node {
		if argument < 0 || arguments[argument] == nil {
			complete = false
			return nil
		}
		s.budget.spend(visitsPerParse + 10*size(arguments[argument]))
		typed, err := parseExpression("NULL::" + f.ArgumentTypes[argument])
		complete = complete && err == nil
		return castNode(clone(arguments[argument]), typed.GetTypeCast().GetTypeName())
	})
	if !complete {
		return nil
	}
	forgetLocations(tree)
	s.Functions = appendNew(s.Functions, f)
	named := &pg.Alias{Aliasname: cmp.Or(alias.GetAliasname(), f.Name.Name), Colnames: alias.GetColnames()}
	if len(named.Colnames) == 0 {
		named.Colnames = nameNodes(f.Results...)
	}
	if len(named.Colnames) == 0 {
		named.Colnames = nameNodes(named.Aliasname)
	}
	return &pg.RangeSubselect{Subquery: tree, Alias: named}
}
