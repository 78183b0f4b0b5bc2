package query

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A place is what is certain whenever a PL/pgSQL statement runs.
type place struct {
	// assigned is the last of the assignments that have been made.
	assigned *assignment
	guards   []guard
}

// An assignment gives a variable the value of a SELECT.
type assignment struct {
	name, value string
	earlier     *assignment
}

// A guard is the condition of a branch, as a SELECT, and whether it held.
type guard struct {
	condition string
	held      bool
}

// A dynamicQuery is an EXECUTE. Its text and its USING are each a SELECT.
type dynamicQuery struct {
	text  string
	using []string
}

// member follows keys down the PL/pgSQL parser's JSON. It returns the zero value if one is missing.
func member[T any](tree any, keys ...string) T {
	for _, key := range keys {
		node, _ := tree.(map[string]any)
		tree = node[key]
	}
	value, _ := tree.(T)
	return value
}

// expressionIn returns an expression as a SELECT, or "".
func expressionIn(tree any, keys ...string) string {
	expression := member[any](member[any](tree, keys...), "PLpgSQL_expr")
	if expression == nil {
		return ""
	}
	return asStatement(member[string](expression, "query"), int(member[float64](expression, "parseMode")))
}

// argumentName is how PL/pgSQL knows an argument.
func (b *body) argumentName(n int) string { return cmp.Or(b.arguments[n], fmt.Sprint("$", n+1)) }

// datum returns the name of the variable whose number is under a key.
func (b *body) datum(tree any, key string) string {
	if n := int(member[float64](tree, key)); n >= 0 && n < len(b.datums) {
		return b.datums[n]
	}
	return ""
}

// readDatums notes a function's variables, and returns the place at which they have their defaults.
func (b *body) readDatums(datums []any) (at place) {
	for _, datum := range datums {
		name := member[string](datum, "PLpgSQL_var", "refname")
		if b.datums = append(b.datums, name); b.declared[name] {
			b.writes[name] += 2 // which of the two a use means is not followed
		}
		b.declared[name] = true
		if value := expressionIn(datum, "PLpgSQL_var", "default_val"); value != "" {
			b.writes[name]++
			at.assigned = &assignment{name, value, at.assigned}
		}
		for _, field := range member[[]any](datum, "PLpgSQL_row", "fields") { // the targets of INTO and FOR
			b.writes[b.datum(field, "varno")] += 2
		}
	}
	for n := range b.arguments {
		b.writes[b.argumentName(n)]++
	}
	return at
}

// noteStatement counts the writes to variables, and notes what a function returns.
func (b *body) noteStatement(kind string, statement any, at place) {
	switch kind {
	case "PLpgSQL_stmt_assign":
		b.writes[b.datum(statement, "varno")]++
	case "PLpgSQL_stmt_foreach_a":
		b.writes[b.datum(statement, "varno")] += 2
	case "PLpgSQL_diag_item":
		b.writes[b.datum(statement, "target")] += 2
	case "PLpgSQL_stmt_call": // any argument may be an output
		for _, token := range sqltext.Tokens(expressionIn(statement, "expr")) {
			b.writes[cmp.Or(token.Name(), token.Text)] += 2
		}
	case "PLpgSQL_stmt_return":
		if member[any](statement, "lineno") != nil { // the parser adds one without a line
			b.returns = append(b.returns, assignment{value: expressionIn(statement, "expr"), earlier: at.assigned})
		}
	}
}

// dynamicIn returns a statement's EXECUTE, or nil.
func dynamicIn(kind string, statement any) *dynamicQuery {
	text := expressionIn(statement, "dynquery")
	if kind == "PLpgSQL_stmt_dynexecute" || kind == "PLpgSQL_stmt_dynfors" {
		text = expressionIn(statement, "query")
	}
	if text == "" {
		return nil
	}
	d := &dynamicQuery{text: text}
	for _, param := range member[[]any](statement, "params") {
		d.using = append(d.using, expressionIn(param))
	}
	return d
}

// after returns the place that follows a statement.
func (b *body) after(statement any, at place) place {
	if assign := member[any](statement, "PLpgSQL_stmt_assign"); assign != nil {
		at.assigned = &assignment{b.datum(assign, "varno"), expressionIn(assign, "expr"), at.assigned}
	}
	return at
}

// inside returns the place of one part of a statement.
func (b *body) inside(statement map[string]any, part string, at place) place {
	add := func(condition string, held bool) {
		b.budget.spend(len(at.guards) / namesPerVisit)
		if condition != "" {
			at.guards = append(slices.Clip(at.guards), guard{condition, held})
		}
	}
	switch part {
	case "then_body", "stmts":
		add(cmp.Or(expressionIn(statement, "cond"), expressionIn(statement, "expr")), true)
	case "elsif_list":
		add(expressionIn(statement, "cond"), false)
	case "else_body":
		add(expressionIn(statement, "cond"), false)
		for _, branch := range member[[]any](statement, "elsif_list") {
			add(expressionIn(branch, "PLpgSQL_if_elsif", "cond"), false)
		}
	case "else_stmts":
		for _, branch := range member[[]any](statement, "case_when_list") {
			add(expressionIn(branch, "PLpgSQL_case_when", "expr"), false)
		}
		fallthrough
	case "case_when_list":
		if value := expressionIn(statement, "t_expr"); value != "" {
			at.assigned = &assignment{b.datum(statement, "t_varno"), value, at.assigned}
		}
	}
	return at
}
