package query

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A body is a function's definition, taken apart.
type body struct {
	// arguments are the names of the input arguments, and defaults their defaults or nil.
	arguments []string
	defaults  []*pg.Node
	// positions has the input argument, or -1, at each place of a call.
	positions []int
	// variables has the declared type of each PL/pgSQL variable. types also has those of the variables that others shadow.
	variables map[string]string
	types     []string
	// queries has each statement and expression, the latter as a SELECT.
	queries []bodyQuery
	// commands are the kinds of PL/pgSQL statement in it, such as "raise".
	commands []string
	// hasRecords is set if a variable has fields, whose defaults the parser does not report.
	hasRecords bool
	// runsDynamicQuery is set by any form of EXECUTE.
	runsDynamicQuery bool

	// datums names PL/pgSQL's variables by number, and writes counts the places that give each a value.
	datums   []string
	declared map[string]bool
	writes   map[string]int
	// returns has the value of each RETURN.
	returns []assignment

	budget *budget
}

type bodyQuery struct {
	text string
	tree *pg.Node
	loop Loop
	at   place
	// dynamic is set, in the place of the text and the tree, for an EXECUTE.
	dynamic *dynamicQuery
}

// Loop says how often a query in a function runs.
type Loop int

// The loops, from the fewest runs.
const (
	Once    Loop = iota
	PerRow       // for each row of another query
	Unbound      // under any other loop
)

var loops = map[string]Loop{"fors": PerRow, "forc": PerRow, "dynfors": PerRow, "loop": Unbound, "while": Unbound, "fori": Unbound, "foreach_a": Unbound}

// readBody parses a CREATE FUNCTION or CREATE PROCEDURE in SQL or PL/pgSQL.
func readBody(definition, language string, work *budget) (*body, error) {
	tree, err := work.parse(definition)
	if err != nil {
		return nil, err
	}
	create := tree.GetCreateFunctionStmt()
	if create == nil {
		return nil, errors.New("the text is not a CREATE FUNCTION")
	}
	b := &body{variables: map[string]string{}, declared: map[string]bool{}, writes: map[string]int{}, budget: work}
	for _, node := range create.Parameters {
		p := node.GetFunctionParameter()
		if p.Mode == pg.FunctionParameterMode_FUNC_PARAM_OUT || p.Mode == pg.FunctionParameterMode_FUNC_PARAM_TABLE {
			if b.variables[p.Name] = ""; create.IsProcedure {
				b.positions = append(b.positions, -1)
			}
		} else {
			b.positions = append(b.positions, len(b.arguments))
			b.arguments, b.defaults = append(b.arguments, p.Name), append(b.defaults, p.Defexpr)
		}
	}
	var source *pg.String
	for _, option := range create.Options {
		if option.GetDefElem().GetDefname() == "as" {
			each(option, func(s *pg.String) { source = s })
		}
	}
	switch {
	case language == "plpgsql" && source != nil:
		return b, b.readPLpgSQL(create, source)
	case source != nil:
		for _, text := range sqltext.Split(source.Sval) {
			if err := b.addQuery(text, place{}); err != nil {
				return nil, err
			}
		}
	default:
		b.addStandardBody(create.SqlBody)
	}
	return b, nil
}

func (b *body) addQuery(text string, at place) error {
	b.budget.spend(visitsPerParse)
	tree, err := b.budget.parse(text)
	if err == nil {
		b.queries = append(b.queries, bodyQuery{text: text, tree: tree, at: at})
	}
	return err
}

// addStandardBody reads BEGIN ATOMIC and RETURN.
func (b *body) addStandardBody(node *pg.Node) {
	switch {
	case node.GetNode() == nil:
	case node.GetList() != nil:
		for _, item := range node.GetList().Items {
			b.addStandardBody(item)
		}
	case node.GetReturnStmt() != nil:
		b.addStandardBody(selectNode(&pg.SelectStmt{TargetList: targets(node.GetReturnStmt().Returnval)}))
	default:
		b.budget.spend(visitsPerParse + 2*size(node))
		text, _ := deparse(node)
		b.queries = append(b.queries, bodyQuery{text: text, tree: node})
	}
}

// standInSchema starts every stand-in type. Nobody writes it so, which gives away one that has landed in a query.
const standInSchema = `"pg_catalog" . `

// readPLpgSQL first replaces every type, because the parser knows none outside pg_catalog.
func (b *body) readPLpgSQL(create *pg.CreateFunctionStmt, source *pg.String) error {
	if err := b.budget.spendOnText(source.Sval); err != nil {
		return err
	}
	tokens := sqltext.Tokens(source.Sval)
	// The parser copies all its JSON so far after each statement and variable.
	const copiedPerVisit = 1000
	parts := len(tokens) + 4*len(create.Parameters)
	b.budget.spend(parts * (4*parts + len(source.Sval)) / copiedPerVisit)
	usedAs := map[string]string{}
	for i, t := range tokens[:max(len(tokens)-1, 0)] {
		if next := tokens[i+1]; t.IsName() && usedAs[t.Name()] == "" && (next.Is(".") || next.Is("[")) {
			if usedAs[t.Name()] = "record"; next.Is("[") {
				usedAs[t.Name()] = "text[]"
			}
		}
	}
	standIn := func(variable string) string {
		b.budget.spend(visitsPerParse)
		b.hasRecords = b.hasRecords || usedAs[variable] == "record"
		return standInSchema + cmp.Or(usedAs[variable], "text")
	}
	if nameOf(create.ReturnType.GetNames()).Name == "trigger" { // for which the parser writes broken JSON
		create.ReturnType.Names = nameNodes("text")
		maps.Copy(b.variables, triggerVariables)
		for _, name := range []string{"new", "old"} {
			record := &pg.FunctionParameter{Name: name, Mode: pg.FunctionParameterMode_FUNC_PARAM_IN}
			usedAs[name], create.Parameters = "record", append(create.Parameters, &pg.Node{Node: &pg.Node_FunctionParameter{FunctionParameter: record}})
		}
	}
	replaceSignature(create, standIn)
	create.Options = slices.DeleteFunc(create.Options, func(option *pg.Node) bool {
		name := option.GetDefElem().GetDefname()
		return name != "as" && name != "language"
	})
	source.Sval = b.replaceDeclaredTypes(source.Sval, tokens, standIn)
	tree, err := parsePLpgSQL(create)
	if err != nil {
		return err
	}
	if err := b.collect(tree, place{}); err != nil {
		return err
	}
	// The parser does not report a RETURN of a bare variable.
	if at := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("return") }); at >= 0 && at+2 < len(tokens) && tokens[at+2].Is(";") && len(b.returns) == 1 {
		b.returns[0].value = "SELECT " + tokens[at+1].Text
	}
	// A column named "declare" would otherwise hide the code that follows it.
	if slices.ContainsFunc(b.queries, func(q bodyQuery) bool { return strings.Contains(q.text, standInSchema) }) {
		return errors.New("its declarations could not be told from its code")
	}
	return nil
}

// replaceSignature keeps the result's type in step with a lone OUT argument, as the parser demands.
func replaceSignature(create *pg.CreateFunctionStmt, standIn func(string) string) {
	var outputs []*pg.TypeName
	for _, node := range create.Parameters {
		p := node.GetFunctionParameter()
		typed, _ := parseExpression("NULL::" + standIn(p.Name))
		switch p.ArgType = typed.GetTypeCast().GetTypeName(); p.Mode {
		case pg.FunctionParameterMode_FUNC_PARAM_VARIADIC: // the parser knows no array type
			p.Mode = pg.FunctionParameterMode_FUNC_PARAM_IN
		case pg.FunctionParameterMode_FUNC_PARAM_OUT, pg.FunctionParameterMode_FUNC_PARAM_INOUT, pg.FunctionParameterMode_FUNC_PARAM_TABLE:
			outputs = append(outputs, p.ArgType)
		}
	}
	switch returns := create.ReturnType; {
	case returns == nil:
	case len(outputs) == 1:
		create.ReturnType = &pg.TypeName{Names: outputs[0].Names, ArrayBounds: outputs[0].ArrayBounds, Setof: returns.Setof}
	case len(returns.Names) > 1 && nameOf(returns.Names).Schema != "pg_catalog":
		returns.Names = nameNodes("text")
	}
}

func parsePLpgSQL(create *pg.CreateFunctionStmt) (tree any, err error) {
	defer recoverAs(&err)
	definition, err := deparse(&pg.Node{Node: &pg.Node_CreateFunctionStmt{CreateFunctionStmt: create}})
	if err != nil {
		return nil, err
	}
	text, err := pg.ParsePlPgSqlToJSON(definition)
	if err != nil {
		return nil, syntaxError(err)
	}
	err = json.Unmarshal([]byte(text), &tree)
	return tree, err
}

// replaceDeclaredTypes records each variable between DECLARE and BEGIN, and gives it a stand-in type.
func (b *body) replaceDeclaredTypes(source string, tokens []sqltext.Token, standIn func(string) string) string {
	var rewrites []*Rewrite
	declaring := false
	for i := 0; i < len(tokens); i++ {
		switch t := tokens[i]; {
		case t.Is("declare") || t.Is("begin"):
			declaring = t.Is("declare") && (i == 0 || (!tokens[i-1].Is(".") && !tokens[i-1].Is("as")))
		case t.Is("for") && i+2 < len(tokens) && tokens[i+2].Is("in"): // a loop declares its own counter
			if _, declared := b.variables[tokens[i+1].Name()]; !declared {
				b.variables[tokens[i+1].Name()] = ""
			}
		case declaring && t.IsName():
			declaration := tokens[i+1:]
			if end := slices.IndexFunc(declaration, func(t sqltext.Token) bool { return t.Is(";") }); end >= 0 {
				declaration = declaration[:end]
			}
			i += len(declaration) + 1
			if _, shadows := b.variables[t.Name()]; shadows || slices.Contains(b.arguments, t.Name()) {
				b.writes[t.Name()] += 2
			}
			b.variables[t.Name()] = ""
			if typed := declaredType(declaration); len(typed) > 0 {
				from := source[typed[0].Start:typed[len(typed)-1].End()]
				b.variables[t.Name()], b.types = from, append(b.types, from)
				rewrites = append(rewrites, &Rewrite{From: from, To: " " + standIn(t.Name()) + " ", start: typed[0].Start})
			}
		}
	}
	return applyRewrites(source, rewrites)
}

// declaredType returns the type's tokens in what follows a variable's name, and none for a cursor or an alias.
func declaredType(declaration []sqltext.Token) []sqltext.Token {
	if len(declaration) > 0 && declaration[0].Is("constant") {
		declaration = declaration[1:]
	}
	if end := slices.IndexFunc(declaration, func(t sqltext.Token) bool { return t.Is(":=") || t.Is("=") || t.Is("default") || t.Is("not") }); end >= 0 {
		declaration = declaration[:end]
	}
	switch n := len(declaration); {
	case n == 1 && declaration[0].Is("refcursor"), n == 3 && declaration[0].Is("pg_catalog") && declaration[2].Is("refcursor"):
		return nil
	case n > 1 && !declaration[1].Is(".") && slices.ContainsFunc([]string{"alias", "cursor", "scroll", "no"}, declaration[0].Is) &&
		slices.ContainsFunc(declaration, func(t sqltext.Token) bool { return t.Is("for") || t.Is("is") }):
		return nil
	}
	return declaration
}

// collect finds the commands and the SQL in the PL/pgSQL parser's JSON.
func (b *body) collect(tree any, at place) error {
	switch node := tree.(type) {
	case []any:
		for _, item := range node {
			if err := b.collect(item, at); err != nil {
				return err
			}
			at = b.after(item, at)
		}
	case map[string]any:
		b.budget.spend(2 * len(node))
		if datums, ok := node["datums"].([]any); ok {
			at = b.readDatums(datums)
		}
		for _, key := range slices.Sorted(maps.Keys(node)) {
			if command, ok := strings.CutPrefix(key, "PLpgSQL_stmt_"); ok {
				b.commands = append(b.commands, command)
			}
			b.runsDynamicQuery = b.runsDynamicQuery || key == "dynquery" || strings.HasPrefix(key, "PLpgSQL_stmt_dyn")
			if key == "PLpgSQL_expr" {
				return b.addQuery(expressionIn(node), at)
			}
			b.noteStatement(key, node[key], at)
			if dynamic := dynamicIn(key, node[key]); dynamic != nil {
				b.queries = append(b.queries, bodyQuery{dynamic: dynamic, at: at})
			}
			first := len(b.queries)
			if err := b.collect(node[key], b.inside(node, key, at)); err != nil {
				return err
			}
			end := len(b.queries)
			if key == "PLpgSQL_stmt_fors" {
				end-- // the last is the query that FOR loops over, which runs once
			}
			for i := first; i < end; i++ {
				b.queries[i].loop = max(b.queries[i].loop, loops[strings.TrimPrefix(key, "PLpgSQL_stmt_")])
			}
		}
	}
	return nil
}

// asStatement makes a SELECT of an expression or an assignment.
func asStatement(text string, parseMode int) string {
	const statement, expression = 0, 2
	if parseMode == statement {
		return text
	}
	tokens := sqltext.Tokens(text)
	if at := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is(":=") || t.Is("=") }); at >= 0 && parseMode != expression {
		if slices.ContainsFunc(tokens[:at], func(t sqltext.Token) bool { return t.Is("[") }) { // a subscript is an expression too
			return "SELECT " + text[:tokens[at].Start] + "," + text[tokens[at].End():]
		}
		text = text[tokens[at].End():]
	}
	return "SELECT " + strings.TrimSpace(text)
}
