package query

import (
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"
	"google.golang.org/protobuf/proto"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Uses is all that a piece of SQL names, and so all that running it can reach directly.
type Uses struct {
	Calls     []Call
	Relations []sqltext.Name
	// Operators and Types are bare names.
	Operators, Types []string
	// Commands has anything that does more than compute a value, such as "RAISE" or "SELECT INTO".
	Commands []string
	// Identity is set if it asks which role is running it.
	Identity bool
}

// A Call is a function's name and its number of arguments.
type Call struct {
	Name      sqltext.Name
	Arguments int
	// OnColumn is set if an argument is a column, so that the planner cannot evaluate the call.
	OnColumn bool
}

// Add adds what another piece of SQL names.
func (u *Uses) Add(other Uses) {
	u.Calls, u.Relations = appendNew(u.Calls, other.Calls...), appendNew(u.Relations, other.Relations...)
	u.Operators, u.Types = appendNew(u.Operators, other.Operators...), appendNew(u.Types, other.Types...)
	u.Commands, u.Identity = appendNew(u.Commands, other.Commands...), u.Identity || other.Identity
}

// Uses lists what the query reaches once the stand-ins are in place.
func (q *Query) Uses() Uses {
	var u Uses
	u.add(q.tree, true)
	for _, p := range q.Params {
		if p.Type == "" {
			continue
		}
		if typed, err := parseExpression("NULL::" + p.Type); err == nil {
			u.add(typed, true)
		}
	}
	return u
}

// UsesOf lists what a statement or a definition reaches, as it is written.
func UsesOf(sql string) (u Uses, err error) {
	tree, err := parse(sql)
	if err != nil {
		return u, err
	}
	switch n := tree.Node.(type) {
	case *pg.Node_IndexStmt:
		n.IndexStmt.Relation = nil
	case *pg.Node_CreateStatsStmt:
		n.CreateStatsStmt.Relations = nil
	}
	u.add(tree, false)
	return u, nil
}

// UsesOfDefault lists what a column's default reaches once the stand-ins are in place.
func UsesOfDefault(sql string) (u Uses, err error) {
	tree, err := parseExpression(sql)
	if err == nil {
		u.add(tree, true)
	}
	return u, err
}

// computing are the PL/pgSQL statements that only compute. Their SQL is looked at by itself.
var computing = []string{"block", "assign", "if", "case", "return", "return_next", "return_query", "loop", "while", "fori", "foreach_a", "exit", "execsql", "perform"}

// UsesOfFunction lists what a SQL or PL/pgSQL function reaches, its arguments' defaults included.
func UsesOfFunction(f *stats.Function) (u Uses, err error) {
	header, err := parse(f.SQL)
	if err != nil {
		return u, err
	}
	u.add(header, false)
	var b *body
	work := &budget{}
	err = work.within(func() (err error) {
		b, err = readBody(f.SQL, f.Language, work)
		return err
	})
	if err != nil {
		return u, err
	}
	for _, q := range b.queries {
		if q.dynamic != nil {
			continue
		}
		if u.add(q.tree, false); !isQuery(q.tree) {
			u.Commands = append(u.Commands, "a utility statement")
		}
	}
	for _, declared := range b.types {
		for _, token := range sqltext.Tokens(declared) {
			if u.Types = addName(u.Types, token.Name()); token.Is("%") || token.Type == sqltext.Placeholder {
				u.Commands = append(u.Commands, "a declaration that reads a table's definition")
			}
		}
	}
	for _, command := range b.commands {
		if !slices.Contains(computing, command) {
			u.Commands = append(u.Commands, strings.ToUpper(command))
		}
	}
	if b.runsDynamicQuery {
		u.Commands = []string{"dynamic SQL"}
	}
	if b.hasRecords {
		u.Commands = append(u.Commands, "a record variable")
	}
	return u, nil
}

var identities = []pg.SQLValueFunctionOp{
	pg.SQLValueFunctionOp_SVFOP_CURRENT_ROLE, pg.SQLValueFunctionOp_SVFOP_CURRENT_USER,
	pg.SQLValueFunctionOp_SVFOP_USER, pg.SQLValueFunctionOp_SVFOP_SESSION_USER,
	pg.SQLValueFunctionOp_SVFOP_CURRENT_SCHEMA, // by way of "$user"
}

func (u *Uses) add(tree *pg.Node, withStandIns bool) {
	// IN, CASE, BETWEEN, USING and ORDER BY compare without naming an operator.
	u.Operators = appendNew(u.Operators, comparisons...)
	eachRelation(tree, func(r *pg.RangeVar) { u.Relations = appendNew(u.Relations, relationName(r)) })
	// t.x calls x(t) if t has no such column.
	possibly := func(nodes []*pg.Node) {
		for _, name := range words(nodes) {
			if name != "" && name != "*" {
				u.Calls = appendNew(u.Calls, Call{Name: sqltext.Name{Name: name}, Arguments: 1})
				u.Types = addName(u.Types, name) // (x).typename is a cast
			}
		}
	}
	walk(tree, func(message proto.Message) bool {
		switch m := message.(type) {
		case *pg.FuncCall:
			if !withStandIns || !hasStandIn(m) {
				u.addCall(m)
			}
		case *pg.ColumnRef:
			possibly(m.Fields[1:])
		case *pg.A_Indirection:
			possibly(m.Indirection)
		case *pg.A_Expr:
			u.Operators = addName(u.Operators, nameOf(m.Name).Name)
		case *pg.SubLink:
			u.Operators = addName(u.Operators, nameOf(m.OperName).Name)
		case *pg.SortBy:
			u.Operators = addName(u.Operators, nameOf(m.UseOp).Name)
		case *pg.TypeName:
			u.Types = addName(u.Types, nameOf(m.Names).Name)
		case *pg.SQLValueFunction:
			u.Identity = u.Identity || slices.Contains(identities, m.Op)
		case *pg.RangeTableSample:
			if method := nameOf(m.Method); method.Schema != "" || (method.Name != "system" && method.Name != "bernoulli") {
				u.Calls = appendNew(u.Calls, Call{Name: method, Arguments: 1})
			}
		case *pg.DoStmt:
			u.Commands = append(u.Commands, "DO")
		case *pg.ExecuteStmt:
			u.Commands = append(u.Commands, "EXECUTE")
		case *pg.IntoClause:
			u.Commands = append(u.Commands, "SELECT INTO")
		case *pg.CurrentOfExpr:
			u.Commands = append(u.Commands, "WHERE CURRENT OF "+sqltext.QuoteName(m.CursorName))
		}
		return true
	})
}

func (u *Uses) addCall(call *pg.FuncCall) {
	name, arguments := nameOf(call.Funcname), len(call.Args)
	if call.AggWithinGroup {
		arguments += len(call.AggOrder)
	}
	onColumn := slices.ContainsFunc(call.Args, func(a *pg.Node) bool { return uncast(a).GetColumnRef() != nil })
	u.Calls = appendNew(u.Calls, Call{Name: name, Arguments: arguments, OnColumn: onColumn})
	u.Types = appendNew(u.Types, name.Name) // typename(x) is a cast
	u.Identity = u.Identity || name.Name == "system_user"
}

func addName(names []string, name string) []string {
	if name == "" {
		return names
	}
	return appendNew(names, name)
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
