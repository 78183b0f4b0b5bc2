package query

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"
	"google.golang.org/protobuf/proto"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A declared expression comes from a file and may be run on the server, so it is kept to what cannot call the application's code.

var (
	builtinOperators = strings.Fields(`= <> < <= > >= + - * / % & | # || ~ ~* !~ !~* ~~ ~~* !~~ !~~* -> ->> #> #>> @> <@ && ? ?| ?&`)
	builtinTypes     = strings.Fields(`bool int2 int4 int8 float4 float8 numeric text varchar bpchar char name bytea bit varbit uuid json jsonb
		date timestamp timestamptz interval xid8`)
)

// CheckDeclared refuses an expression that has anything but bare columns, constants and built-in operators.
func CheckDeclared(sql string) error {
	_, err := parseDeclared(sql)
	return err
}

func parseDeclared(sql string) (*pg.Node, error) {
	statement, err := parse("SELECT WHERE " + sql)
	if err != nil {
		return nil, err
	}
	expression := statement.GetSelectStmt().GetWhereClause()
	if expression == nil || !proto.Equal(statement, selectNode(&pg.SelectStmt{WhereClause: expression})) {
		return nil, errors.New("the text is not one expression")
	}
	var refused string
	each(expression, func(node *pg.Node) { refused = cmp.Or(refused, refusal(node)) })
	if refused != "" {
		return nil, fmt.Errorf("it has %s; use only the table's columns, constants and built-in operators", refused)
	}
	if !contains[*pg.ColumnRef](expression) {
		return nil, errors.New("it names no column")
	}
	return expression, nil
}

// refusal names a node that a declared expression may not have, or returns "".
func refusal(node *pg.Node) string {
	switch n := node.Node.(type) {
	case *pg.Node_AConst, *pg.Node_String_, *pg.Node_List, *pg.Node_AArrayExpr, *pg.Node_BoolExpr, *pg.Node_NullTest, *pg.Node_BooleanTest,
		*pg.Node_CoalesceExpr, *pg.Node_MinMaxExpr, *pg.Node_CaseExpr, *pg.Node_CaseWhen, *pg.Node_Integer:
	case *pg.Node_ColumnRef:
		if len(n.ColumnRef.Fields) > 1 {
			return "a qualified name"
		}
	case *pg.Node_AExpr:
		name := nameOf(n.AExpr.Name)
		if name.Schema != "" || (!slices.Contains(builtinOperators, name.Name) && !strings.Contains(name.Name, "BETWEEN")) {
			return "the operator " + sqltext.Printable(strings.Join(words(n.AExpr.Name), "."))
		}
	case *pg.Node_TypeCast:
		if name := nameOf(n.TypeCast.TypeName.Names); cmp.Or(name.Schema, "pg_catalog") != "pg_catalog" || !slices.Contains(builtinTypes, name.Name) {
			return "a cast to " + name.String()
		}
	case *pg.Node_FuncCall, *pg.Node_SqlvalueFunction:
		return "a function"
	case *pg.Node_SubLink:
		return "a subquery"
	case *pg.Node_ParamRef:
		return "a parameter"
	default:
		return "an expression of another kind"
	}
	return ""
}

// readDeclared adds the checks that need the catalogs.
func readDeclared(sql string, table *stats.Relation, catalog *stats.Catalog) (*pg.Node, error) {
	expression, err := parseDeclared(sql)
	if err != nil {
		return nil, err
	}
	walk(expression, func(m proto.Message) bool {
		switch n := m.(type) {
		case *pg.NullTest: // it runs no code of the column's type
			return ownColumn(n.Arg, table) == nil
		case *pg.ColumnRef:
			err = cmp.Or(err, checkColumn(nameOf(n.Fields), table, catalog))
		}
		return true
	})
	return expression, err
}

func checkColumn(name sqltext.Name, table *stats.Relation, catalog *stats.Catalog) error {
	column := table.Column(name.Name)
	if column == nil {
		return fmt.Errorf("%s has no column %s", table.Name, name)
	}
	if column.Category != stats.CategoryEnum && !slices.Contains(builtinTypes, strings.TrimPrefix(column.BaseType, "_")) {
		return fmt.Errorf("%s has the type %s, so it can be tested only for NULL", name, sqltext.Printable(column.Type))
	}
	for _, code := range catalog.Implicit {
		if (strings.HasPrefix(code.Source, "the operator ") || strings.HasPrefix(code.Source, "the cast ")) && strings.Contains(code.Source, column.Type) {
			return fmt.Errorf("comparing %s may run %s, which is not built in", name, sqltext.Printable(code.Source))
		}
	}
	return nil
}

// ReadDeclaredCondition reads a declared expression as a condition on a table's rows.
func ReadDeclaredCondition(sql string, table *stats.Relation, catalog *stats.Catalog) (Condition, error) {
	expression, err := readDeclared(sql, table, catalog)
	if err != nil {
		return Condition{}, err
	}
	condition, err := readCondition(expression, table, catalog)
	for _, p := range condition.Predicates() {
		switch c := p.Column; {
		case p.SQL == "":
			return Condition{}, errTooComplex
		case c != nil && c.Category != stats.CategoryBoolean && strings.TrimPrefix(p.SQL, "NOT ") == p.Key:
			return Condition{}, fmt.Errorf("%s is not a boolean: compare it with a value", p.Key)
		case c != nil && c.Category == stats.CategoryEnum && slices.ContainsFunc(p.Values, func(v string) bool { return !slices.Contains(c.Labels, v) }):
			return Condition{}, fmt.Errorf("%s is compared with a value that its enum does not have", p.Key)
		}
	}
	return condition, err
}

// ReadDeclaredKey reads a declared expression as an index's key.
func ReadDeclaredKey(sql string, table *stats.Relation, catalog *stats.Catalog) (Key, error) {
	expression, err := readDeclared(sql, table, catalog)
	if err != nil {
		return Key{}, err
	}
	key, _ := keyOf(expression, table)
	return key, nil
}
