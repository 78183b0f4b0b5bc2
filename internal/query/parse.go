package query

import (
	"errors"
	"fmt"
	"strings"

	pg "github.com/sqlc-dev/oliphant"
	"google.golang.org/protobuf/proto"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// parse returns a text's one statement. Its errors hold no literal.
func parse(sql string) (tree *pg.Node, err error) {
	if _, err := parserSteps(sql); err != nil {
		return nil, err
	}
	defer recoverAs(&err)
	result, err := pg.Parse(sql)
	if err != nil {
		return nil, syntaxError(err)
	}
	if len(result.Stmts) != 1 {
		return nil, fmt.Errorf("the text has %d statements, not one", len(result.Stmts))
	}
	if err := checkTree(result.Stmts[0].Stmt); err != nil {
		return nil, err
	}
	return result.Stmts[0].Stmt, nil
}

// Parses reports whether a server would take the text's syntax. The parser also takes "interval $1", which only pg_stat_statements writes.
func Parses(sql string) bool {
	tree, err := parse(sql)
	valid := err == nil
	if valid {
		each(tree, func(cast *pg.TypeCast) { valid = valid && (cast.Arg.GetParamRef() == nil || cast.Location >= 0) })
	}
	return valid
}

func parseExpression(sql string) (*pg.Node, error) {
	statement, err := parse("SELECT " + sql)
	if err != nil {
		return nil, err
	}
	if targets := statement.GetSelectStmt().GetTargetList(); len(targets) == 1 {
		return targets[0].GetResTarget().GetVal(), nil
	}
	return nil, errors.New("the text is not one expression")
}

// Grammar is the major version of PostgreSQL whose syntax the parser knows.
const Grammar = 18

// A SyntaxError is a text that the parser refuses. A later server may take it.
type SyntaxError string

func (e SyntaxError) Error() string { return string(e) }

// syntaxError redacts the token that the parser quotes.
func syntaxError(err error) error {
	const maxTokenBytes = 60
	message, token, quoted := strings.Cut(err.Error(), ` at or near "`)
	if quoted {
		return SyntaxError(fmt.Sprintf(`%s at or near "%s"`, message, sqltext.Redact(strings.TrimSuffix(token, `"`), maxTokenBytes)))
	}
	message, _, _ = strings.Cut(message, `"`)
	return SyntaxError(sqltext.Printable(strings.TrimSpace(message)))
}

// recoverAs keeps a fault in the parser library from ending the program.
func recoverAs(err *error) {
	if recover() != nil {
		*err = errors.New("the parser failed on the statement")
	}
}

func deparse(statement *pg.Node) (sql string, err error) {
	defer recoverAs(&err)
	defer quoteRawNames(statement)()
	return pg.Deparse(&pg.ParseResult{Stmts: []*pg.RawStmt{{Stmt: statement}}})
}

// quoteRawNames quotes the names that the library writes as they are, until restore is called.
// Such a name could otherwise hold SQL, which would run although no check of the tree saw it.
func quoteRawNames(tree *pg.Node) (restore func()) {
	original := map[*string]string{}
	quote := func(name *string) {
		if _, done := original[name]; !done && *name != "" && sqltext.QuoteName(*name) != *name {
			original[name], *name = *name, sqltext.QuoteName(*name)
		}
	}
	walk(tree, func(message proto.Message) bool {
		switch m := message.(type) {
		case *pg.NamedArgExpr:
			quote(&m.Name)
		case *pg.WindowDef:
			quote(&m.Name)
		case *pg.StatsElem:
			quote(&m.Name)
		case *pg.FunctionParameter:
			quote(&m.Name)
		case *pg.JoinExpr:
			if m.JoinUsingAlias != nil {
				quote(&m.JoinUsingAlias.Aliasname)
			}
		case *pg.TypeName: // a keyword, such as numeric, must stay bare
			if name := nameOf(m.Names); len(m.Names) == 2 && name.Schema == "pg_catalog" && strings.Trim(name.Name, "abcdefghijklmnopqrstuvwxyz") != "" {
				quote(&m.Names[1].GetString_().Sval)
			}
		}
		return true
	})
	return func() {
		for name, text := range original {
			*name = text
		}
	}
}

// expressionSQL returns "" if the expression cannot be written.
func expressionSQL(expression *pg.Node) string {
	sql, _ := deparse(selectNode(&pg.SelectStmt{TargetList: targets(expression)}))
	return strings.TrimPrefix(sql, "SELECT ")
}

// OnServer adds to a syntax error that a server of a later major version may know the syntax.
func OnServer(err error, major int) error {
	if _, is := errors.AsType[SyntaxError](err); !is || major <= Grammar {
		return err
	}
	return fmt.Errorf("%w. pgflatline knows the syntax of PostgreSQL %d, and cannot read what is new in %d", err, Grammar, major)
}
