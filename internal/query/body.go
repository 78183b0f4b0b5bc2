package query

import (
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
	// variables has the declared type of each PL/pgSQL variable.
	variables map[string]string
	// queries has each statement and expression, the latter as a SELECT.
	queries []bodyQuery
	// commands are the kinds of PL/pgSQL statement in it, such as "raise".
	commands []string
	// hasRecords is set if a variable has fields, whose defaults the parser does not report.
	hasRecords bool
	// runsDynamicQuery is set by any form of EXECUTE.
	runsDynamicQuery bool
}

type bodyQuery struct {
	text string
	tree *pg.Node
}

// readBody parses a CREATE FUNCTION or CREATE PROCEDURE in SQL or PL/pgSQL.
func readBody(definition, language string) (*body, error) {
	tree, err := parse(definition)
	if err != nil {
		return nil, err
	}
	create := tree.GetCreateFunctionStmt()
	if create == nil {
		return nil, errors.New("the text is not a CREATE FUNCTION")
	}
	b := &body{variables: map[string]string{}}
	for _, node := range create.Parameters {
		p := node.GetFunctionParameter()
		if p.Mode == pg.FunctionParameterMode_FUNC_PARAM_OUT || p.Mode == pg.FunctionParameterMode_FUNC_PARAM_TABLE {
			b.variables[p.Name] = ""
		} else {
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
			if err := b.addQuery(text); err != nil {
				return nil, err
			}
		}
	default:
		b.addStandardBody(create.SqlBody)
	}
	return b, nil
}

func (b *body) addQuery(text string) error {
	tree, err := parse(text)
	if err == nil {
		b.queries = append(b.queries, bodyQuery{text, tree})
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
		text, _ := deparse(node)
		b.queries = append(b.queries, bodyQuery{text, node})
	}
}

// readPLpgSQL first replaces every type, because the parser knows none outside pg_catalog.
func (b *body) readPLpgSQL(create *pg.CreateFunctionStmt, source *pg.String) (err error) {
	if err := checkSize(source.Sval); err != nil {
		return err
	}
	tokens := sqltext.Tokens(source.Sval)
	standIn := func(variable string) string {
		for i, t := range tokens[:max(len(tokens)-1, 0)] {
			if t.IsName() && t.Name() == variable && (tokens[i+1].Is(".") || tokens[i+1].Is("[")) {
				b.hasRecords = b.hasRecords || tokens[i+1].Is(".")
				return map[bool]string{true: "record", false: "text[]"}[tokens[i+1].Is(".")]
			}
		}
		return "text"
	}
	for _, node := range create.Parameters {
		p := node.GetFunctionParameter()
		if p.Mode != pg.FunctionParameterMode_FUNC_PARAM_VARIADIC {
			typed, _ := parseExpression("NULL::" + standIn(p.Name))
			p.ArgType = typed.GetTypeCast().GetTypeName()
		}
	}
	if returns := create.ReturnType; returns != nil && len(returns.Names) > 1 && nameOf(returns.Names).Schema != "pg_catalog" {
		returns.Names = nameNodes("text")
	}
	source.Sval = b.replaceDeclaredTypes(source.Sval, tokens, standIn)

	defer recoverAs(&err)
	definition, err := deparse(&pg.Node{Node: &pg.Node_CreateFunctionStmt{CreateFunctionStmt: create}})
	if err != nil {
		return err
	}
	text, err := pg.ParsePlPgSqlToJSON(definition)
	if err != nil {
		return syntaxError(err)
	}
	var tree any
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return err
	}
	return b.collect(tree)
}

// replaceDeclaredTypes records each variable between DECLARE and BEGIN, and gives it a stand-in type.
func (b *body) replaceDeclaredTypes(source string, tokens []sqltext.Token, standIn func(string) string) string {
	var rewrites []*Rewrite
	declaring := false
	for i := 0; i < len(tokens); i++ {
		switch t := tokens[i]; {
		case t.Is("declare") || t.Is("begin"):
			declaring = t.Is("declare")
		case declaring && t.IsName():
			rest := tokens[i+1:]
			declaration := rest[:max(slices.IndexFunc(rest, func(t sqltext.Token) bool { return t.Is(";") }), 0)]
			i += len(declaration) + 1
			if typed := declaredType(declaration); len(typed) > 0 {
				from := source[typed[0].Start:typed[len(typed)-1].End()]
				b.variables[t.Name()] = from
				rewrites = append(rewrites, &Rewrite{From: from, To: standIn(t.Name()), start: typed[0].Start})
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
	for i, t := range declaration {
		switch {
		case t.Is("cursor") || t.Is("refcursor") || t.Is("alias"):
			return nil
		case t.Is(":=") || t.Is("=") || t.Is("default") || t.Is("not"):
			return declaration[:i]
		}
	}
	return declaration
}

// collect finds the commands and the SQL in the PL/pgSQL parser's JSON.
func (b *body) collect(tree any) error {
	switch node := tree.(type) {
	case []any:
		for _, item := range node {
			if err := b.collect(item); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			if command, ok := strings.CutPrefix(key, "PLpgSQL_stmt_"); ok {
				b.commands = append(b.commands, command)
			}
			b.runsDynamicQuery = b.runsDynamicQuery || key == "dynquery" || strings.HasPrefix(key, "PLpgSQL_stmt_dyn")
			if expression, ok := node[key].(map[string]any); ok && key == "PLpgSQL_expr" {
				text, _ := expression["query"].(string)
				mode, _ := expression["parseMode"].(float64)
				return b.addQuery(asStatement(text, int(mode)))
			}
			if err := b.collect(node[key]); err != nil {
				return err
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
