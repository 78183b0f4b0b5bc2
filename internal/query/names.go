package query

import (
	"cmp"
	"errors"
	"slices"

	pg "github.com/sqlc-dev/oliphant"
	"google.golang.org/protobuf/proto"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// eachRelation calls use for every reference to a table or a view, which a reference to a CTE is not.
func eachRelation(root proto.Message, use func(*pg.RangeVar)) { relationsIn(root, nil, use) }

func relationsIn(message proto.Message, ctes []string, use func(*pg.RangeVar)) {
	switch m := message.(type) {
	case *pg.LockingClause: // FOR UPDATE OF names aliases
		return
	case *pg.RangeVar:
		if m.Schemaname != "" || !slices.Contains(ctes, m.Relname) {
			use(m)
		}
		return
	}
	var with *pg.WithClause
	if statement, ok := message.(interface{ GetWithClause() *pg.WithClause }); ok {
		if _, isNode := message.(*pg.Node); !isNode {
			with = statement.GetWithClause()
		}
	}
	outer := len(ctes)
	ctes = slices.Clip(ctes)
	for _, cte := range with.GetCtes() {
		ctes = append(ctes, cte.GetCommonTableExpr().GetCtename())
	}
	for i, cte := range with.GetCtes() {
		if with.Recursive {
			relationsIn(cte, ctes, use)
		} else {
			relationsIn(cte, ctes[:outer+i], use)
		}
	}
	var target *pg.RangeVar
	if write, ok := message.(interface{ GetRelation() *pg.RangeVar }); ok {
		target = write.GetRelation()
	}
	eachChild(message, func(child proto.Message) {
		switch child {
		case proto.Message(with):
		case proto.Message(target): // never a CTE, whatever its name
			use(target)
		default:
			relationsIn(child, ctes, use)
		}
	})
}

// qualify writes in the schema of every relation that the catalog has, so that no search_path changes its meaning.
func qualify(tree *pg.Node, catalog *stats.Catalog) {
	eachRelation(tree, func(r *pg.RangeVar) {
		if relation := catalog.Relation(relationName(r)); relation != nil {
			r.Catalogname, r.Schemaname = "", relation.Name.Schema
		}
	})
}

// StandIns say what takes the place of real objects when a query is run.
type StandIns struct {
	// Relations has the temporary relation for each real table, view and index.
	Relations map[sqltext.Name]string
	// Sequence is a temporary sequence that stands for every real one. Without it, a constant does.
	Sequence string
}

// advisoryLocks would keep real workers from their jobs.
var advisoryLocks = []string{
	"pg_advisory_lock", "pg_advisory_lock_shared", "pg_advisory_xact_lock", "pg_advisory_xact_lock_shared",
	"pg_try_advisory_lock", "pg_try_advisory_lock_shared", "pg_try_advisory_xact_lock", "pg_try_advisory_xact_lock_shared",
	"pg_advisory_unlock", "pg_advisory_unlock_shared",
}

// hasStandIn reports whether apply replaces a call.
func hasStandIn(call *pg.FuncCall) bool {
	name := nameOf(call.GetFuncname())
	return (name.Schema == "" || name.Schema == "pg_catalog") && (name.Name == "nextval" || slices.Contains(advisoryLocks, name.Name))
}

func (s StandIns) apply(tree *pg.Node) {
	each(tree, func(i *pg.InsertStmt) {
		if infer := i.OnConflictClause.GetInfer(); infer != nil { // a constraint has its index's name
			infer.Conname = cmp.Or(s.Relations[sqltext.Name{Schema: i.Relation.Schemaname, Name: infer.Conname}], infer.Conname)
		}
	})
	eachRelation(tree, func(r *pg.RangeVar) {
		if name, ok := s.Relations[relationName(r)]; ok {
			if r.Alias == nil {
				r.Alias = &pg.Alias{Aliasname: r.Relname}
			}
			r.Schemaname, r.Relname = "pg_temp", name
		}
	})
	each(tree, func(c *pg.ColumnRef) {
		if n := len(c.Fields); n >= 3 && s.Relations[nameOf(c.Fields[:n-1])] != "" {
			c.Fields = c.Fields[n-2:]
		}
	})
	each(tree, func(node *pg.Node) {
		if call := node.GetFuncCall(); hasStandIn(call) {
			node.Node = s.forCall(call).Node
		}
	})
}

// forCall keeps a call volatile and dependent on its arguments, so that the planner treats it as it does the real one.
func (s StandIns) forCall(call *pg.FuncCall) *pg.Node {
	counted := builtinCall("num_nonnulls", append(slices.Clone(call.Args), builtinCall("random"))...)
	switch {
	case nameOf(call.Funcname).Name != "nextval":
		return nullTest(counted, pg.NullTestType_IS_NOT_NULL)
	case s.Sequence == "":
		return builtinCall("int8", builtinCall("num_nonnulls", builtinCall("random")))
	}
	return builtinCall("nextval", pg.MakeAConstStrNode("pg_temp."+s.Sequence, -1))
}

// SQL writes the query with the stand-ins in place.
func (q *Query) SQL(s StandIns) (string, error) {
	tree := clone(q.tree)
	s.apply(tree)
	return deparse(tree)
}

// ViewSQL writes a view's query with the stand-ins in place.
func (s StandIns) ViewSQL(view *stats.Relation) (string, error) {
	tree, err := parse(view.ViewSQL)
	if err != nil {
		return "", err
	}
	return (&Query{tree: tree}).SQL(s)
}

// ExpressionSQL writes an expression, such as a default, with the stand-ins in place.
func (s StandIns) ExpressionSQL(sql string) (string, error) {
	tree, err := parseExpression(sql)
	if err != nil {
		return "", err
	}
	s.apply(tree)
	return expressionSQL(tree), nil
}

// OnCopy rewrites a CREATE INDEX or CREATE STATISTICS so that it makes the named object on a temporary table.
func OnCopy(definition, name, table string) (string, error) {
	tree, err := parse(definition)
	if err != nil {
		return "", err
	}
	relation := &pg.RangeVar{Schemaname: "pg_temp", Relname: table, Inh: true, Relpersistence: "p"}
	if index := tree.GetIndexStmt(); index != nil {
		index.Idxname, index.Relation, index.TableSpace, index.Concurrent = name, relation, "", false
	} else if statistics := tree.GetCreateStatsStmt(); statistics != nil {
		statistics.Defnames, statistics.Relations = nameNodes("pg_temp", name), []*pg.Node{rangeNode(relation)}
	} else {
		return "", errors.New("the text is not a CREATE INDEX or a CREATE STATISTICS")
	}
	return deparse(tree)
}
