package query

import (
	"errors"
	"fmt"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// The parser backtracks, so the lexer bounds its input first.
const (
	maxTokens  = 50_000
	maxNesting = 100
	// maxAmbiguity bounds the open brackets that could each start a subquery or an expression. Each doubles the parser's work.
	maxAmbiguity = 10
)

func checkSize(sql string) error {
	tokens := sqltext.Tokens(sql)
	if len(tokens) > maxTokens {
		return fmt.Errorf("the statement has more than %d tokens", maxTokens)
	}
	var ambiguity []int // for each open bracket, the count up to and including it
	for i, token := range tokens {
		switch {
		case token.Is("(") || token.Is("[") || token.Is("case"):
			count := 0
			if len(ambiguity) > 0 {
				count = ambiguity[len(ambiguity)-1]
			}
			if opensSubqueryTwice(tokens[i:]) {
				count++
			}
			if ambiguity = append(ambiguity, count); len(ambiguity) > maxNesting || count > maxAmbiguity {
				return errors.New("the statement is nested too deeply")
			}
		case (token.Is(")") || token.Is("]") || token.Is("end")) && len(ambiguity) > 0:
			if !token.Is("end") || i == 0 || !(tokens[i-1].Is(".") || tokens[i-1].Is("as")) {
				ambiguity = ambiguity[:len(ambiguity)-1]
			}
		}
	}
	return nil
}

// opensSubqueryTwice reports whether the tokens start with two or more parentheses and then a query.
func opensSubqueryTwice(tokens []sqltext.Token) bool {
	for i, t := range tokens[:min(len(tokens), maxNesting+1)] {
		if !t.Is("(") {
			return i >= 2 && (t.Is("select") || t.Is("with") || t.Is("values") || t.Is("table"))
		}
	}
	return false
}

// parseAll returns the statements of a text. Its errors hold no literal.
func parseAll(sql string) (statements []*pg.Node, err error) {
	if err := checkSize(sql); err != nil {
		return nil, err
	}
	defer recoverAs(&err)
	result, err := pg.Parse(sql)
	if err != nil {
		return nil, syntaxError(err)
	}
	for _, raw := range result.Stmts {
		statements = append(statements, raw.Stmt)
	}
	return statements, nil
}

func parse(sql string) (*pg.Node, error) {
	statements, err := parseAll(sql)
	if err != nil {
		return nil, err
	}
	if len(statements) != 1 {
		return nil, fmt.Errorf("the text has %d statements, not one", len(statements))
	}
	return statements[0], nil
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

// syntaxError redacts the token that the parser quotes.
func syntaxError(err error) error {
	const maxTokenBytes = 60
	message, token, quoted := strings.Cut(err.Error(), ` at or near "`)
	if quoted {
		return fmt.Errorf(`%s at or near "%s"`, message, sqltext.Redact(strings.TrimSuffix(token, `"`), maxTokenBytes))
	}
	message, _, _ = strings.Cut(message, `"`)
	return errors.New(sqltext.Printable(strings.TrimSpace(message)))
}

// recoverAs keeps a fault in the parser library from ending the program.
func recoverAs(err *error) {
	if recover() != nil {
		*err = errors.New("the parser failed on the statement")
	}
}

func deparse(statement *pg.Node) (sql string, err error) {
	defer recoverAs(&err)
	return pg.Deparse(&pg.ParseResult{Stmts: []*pg.RawStmt{{Stmt: statement}}})
}

// expressionSQL returns "" if the expression cannot be written.
func expressionSQL(expression *pg.Node) string {
	sql, _ := deparse(selectNode(&pg.SelectStmt{TargetList: targets(expression)}))
	return strings.TrimPrefix(sql, "SELECT ")
}
