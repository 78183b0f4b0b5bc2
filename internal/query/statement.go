// Package query reads a statement's parse tree as scans: for each table, the conditions and
// the order that reach it through CTEs, subqueries, views, joins and function bodies. It does no I/O.
//
//	statement, err := query.Read(query.Source{SQL: sql}, catalog)
//	for _, scan := range statement.Scans() { … }
package query

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxParams is the wire protocol's limit.
const maxParams = 65535

// A Source is what is known of a statement's text.
type Source struct {
	SQL string
	// Values are those of $1, $2 and so on, as far as they are known.
	Values []Value
	// Private is set if the text and the values come from a server's log, and not from the user.
	Private bool
	// Normalized is set for pg_stat_statements' text, in which a $n may stand for a constant.
	Normalized bool
	// OtherCalls are the texts of other calls of the statement. They show which constants vary.
	OtherCalls []string
	// Nested are the texts that pg_stat_statements recorded inside the statement.
	Nested []string
	// Deep also lists the queries of constant dynamic SQL, and those that the statement's writes set off.
	// It is for a statement that is to be measured, and needs the catalog that diagnose.ReadStatement reads.
	Deep bool
}

// A Value is a parameter's value as text, or NULL.
type Value struct {
	Text string
	Null bool
	// Unknown holds the place of a value that is not known, before one that is.
	Unknown bool
}

// A Statement is a client's statement and the queries that it runs.
type Statement struct {
	Source Source
	// Queries has the statement itself first, unless it is a CALL or a DO, and then the queries in the functions that it calls.
	Queries []*Query
	// Gaps say what inside it could not be read, such as dynamic SQL.
	Gaps []string
	// Functions are those whose queries are listed, or were put in the place of their calls.
	Functions []*stats.Function

	// Targets are the relations that it writes, and Calls the functions that those writes run. Only a deep reading has them.
	Targets []sqltext.Name
	Calls   []Call

	catalog *stats.Catalog
	budget  *budget
	// firing is the one whose queries are being listed, or nil. fired identifies those that have been.
	firing *firing
	fired  []string
}

// A Query is one SELECT, INSERT, UPDATE, DELETE or MERGE.
type Query struct {
	// Text is the query as it was written, literals included.
	Text string
	// Inner is set unless it is the client's statement itself. Function is the one whose body has it, if that is known.
	Inner    bool
	Function *stats.Function
	// Params are $1, $2 and so on. In a function they include the variables.
	Params []*Param
	Scans  []*Scan
	// CallsQueries is set if it calls a function whose queries are listed apart.
	CallsQueries bool
	Loop         Loop
	// FiredBy names what runs it when another query writes, such as "trigger failures on parcels", or is "".
	// Such a query is no poll, and has only the reading that it does. PerRow is set if it runs for each row that is written.
	FiredBy string
	PerRow  bool
	// Cause is then the query whose write began it. ForeignKey is set for a foreign key's action, and RuleOwner for a rule's.
	Cause      *Query
	ForeignKey bool
	RuleOwner  stats.OID

	tree *pg.Node
	// written is the scan that found the rows for which it is fired, or nil. transitions are its aliases for those rows.
	written     *Scan
	transitions []string
}

// Read parses a statement and finds its scans.
func Read(source Source, catalog *stats.Catalog) (*Statement, error) {
	s, err := readOnce(source, catalog, &budget{})
	if err != nil {
		return nil, err
	}
	others := &budget{}
	for _, text := range source.OtherCalls {
		if text == source.SQL {
			continue
		}
		// One that the budget cut short lacks predicates for that reason alone.
		other, err := readOnce(Source{SQL: text, Values: source.Values, Nested: source.Nested, Deep: source.Deep}, catalog, others)
		if err == nil && others.spent <= maxWork {
			s.markVarying(other)
		}
	}
	return s, nil
}

func readOnce(source Source, catalog *stats.Catalog, b *budget) (*Statement, error) {
	source.SQL = innerQuery(source.SQL)
	s := &Statement{Source: source, catalog: catalog, budget: b}
	if err := b.within(s.read); err != nil {
		return nil, err
	}
	if len(s.Gaps) > 0 || len(s.Scans()) == 0 {
		for _, text := range source.Nested {
			_ = b.within(func() error { return s.addNested(text) }) // many are not queries
		}
	}
	return s, nil
}

func (s *Statement) read() error {
	tree, err := s.budget.parse(s.Source.SQL)
	if err != nil {
		return err
	}
	params, err := paramsOf(tree, s.Source.Values)
	if err != nil {
		return err
	}
	switch {
	case tree.GetCallStmt() != nil:
		each(tree, func(call *pg.FuncCall) { s.followCall(call, params, 0) })
	case tree.GetDoStmt() != nil:
		s.followDo(tree.GetDoStmt())
	case isQuery(tree) || tree.GetPrepareStmt() != nil:
		s.add(&Query{Text: s.Source.SQL, Params: params, tree: cmp.Or(tree.GetPrepareStmt().GetQuery(), tree)}, 0)
	case tree.GetRefreshMatViewStmt() != nil:
		s.Gaps = append(s.Gaps, "a refresh runs the view's whole query, so refresh it less often, or give that query to pgflatline explain")
	case tree.GetCopyStmt() != nil, tree.GetCreateTableAsStmt() != nil:
		s.Gaps = append(s.Gaps, "it copies a whole table, or runs a prepared statement")
	default:
		return errors.New("the statement is not a SELECT, INSERT, UPDATE, DELETE or MERGE")
	}
	return nil
}

func (s *Statement) addNested(text string) error {
	tree, err := s.budget.parse(text)
	if err != nil || !isQuery(tree) || len(s.Queries) >= maxQueries {
		return err
	}
	params, err := paramsOf(tree, nil)
	if err == nil {
		s.budget.spend(len(params))
		s.add(&Query{Text: text, Inner: true, Params: params, tree: tree}, 1)
	}
	return err
}

func isQuery(n *pg.Node) bool {
	return n.GetSelectStmt() != nil || isWrite(n)
}

func isWrite(n *pg.Node) bool {
	return n.GetInsertStmt() != nil || n.GetUpdateStmt() != nil || n.GetDeleteStmt() != nil || n.GetMergeStmt() != nil
}

func paramsOf(tree *pg.Node, values []Value) ([]*Param, error) {
	count := 0
	each(tree, func(p *pg.ParamRef) { count = max(count, int(p.Number)) })
	if count > maxParams {
		return nil, fmt.Errorf("the statement has more than %d parameters", maxParams)
	}
	params := make([]*Param, count)
	for i := range params {
		if params[i] = (&Param{}); i < len(values) && !values[i].Unknown {
			params[i].Value = &values[i]
		}
	}
	return params, nil
}

// ParamCount returns the highest $n of a statement.
func ParamCount(sql string) (int, error) {
	tree, err := parse(sql)
	if err != nil {
		return 0, err
	}
	params, err := paramsOf(tree, nil)
	return len(params), err
}

// add lists a query, and then the queries of the functions that it calls, and those that its writes set off.
func (s *Statement) add(q *Query, depth int) {
	q.restoreFields()
	var changes []change
	var leftOut []*pg.Node
	if s.Source.Deep {
		changes = q.changes()
	}
	if len(changes) > 0 && isWrite(q.tree) && (s.firing != nil || s.isReplaced(changes[0])) {
		var read *pg.Node
		read, leftOut = reading(q.tree)
		q.tree = cmp.Or(read, q.tree)
	}
	if s.firing == nil || namesRelation(q.tree) {
		s.list(q)
	}
	q.CallsQueries = s.followCalls(q, depth, q.tree)
	s.followCalls(q, depth, leftOut...)
	s.fire(q, changes)
}

// list finds a query's scans.
func (s *Statement) list(q *Query) {
	s.inlineFunctions(q.tree)
	s.budget.spend(4 * size(q.tree))
	qualify(q.tree, s.catalog)
	r := newReader(q, s.catalog, s.budget)
	r.statement(q.tree, nil)
	r.passValues()
	q.noteLimits()
	s.Queries = append(s.Queries, q)
}

// Catalog returns the catalog that the statement was read with.
func (s *Statement) Catalog() *stats.Catalog { return s.catalog }

// Scans lists the scans of all its queries.
func (s *Statement) Scans() (scans []*Scan) {
	for _, q := range s.Queries {
		scans = append(scans, q.Scans...)
	}
	return scans
}

func (s *Statement) predicates() (all []*Predicate) {
	for _, scan := range s.Scans() {
		all = append(all, scan.Where.Predicates()...)
	}
	return all
}

// markVarying compares two calls predicate by predicate: a constant that differs is no constant.
func (s *Statement) markVarying(other *Statement) {
	mine, theirs := s.predicates(), other.predicates()
	for i, p := range mine {
		if p.Operand <= Bound && (len(mine) != len(theirs) || p.SQL != theirs[i].SQL) {
			p.vary()
		}
		if len(mine) == len(theirs) && p.Key != theirs[i].Key {
			p.Keys = nil // the constant is inside the expression
		}
	}
}

func (p *Predicate) vary() {
	p.Operand, p.Values, p.Rewrite, p.Immutable, p.canonical = Variable, nil, nil, false, ""
}

// Writes reports whether the query changes rows.
func (q *Query) Writes() (found bool) {
	each(q.tree, func(n *pg.Node) { found = found || isWrite(n) })
	return found
}

// Assigns reports whether the query sets a column of that name in an UPDATE.
func (q *Query) Assigns(column string) (found bool) {
	each(q.tree, func(u *pg.UpdateStmt) {
		found = found || slices.ContainsFunc(u.TargetList, func(target *pg.Node) bool { return target.GetResTarget().GetName() == column })
	})
	return found
}

// WritesOrLocks reports whether the query changes or locks rows.
func (q *Query) WritesOrLocks() bool { return q.Writes() || contains[*pg.LockingClause](q.tree) }

// ReturnsRows is false for a write without RETURNING.
func (q *Query) ReturnsRows() bool {
	return q.tree.GetSelectStmt() != nil || slices.ContainsFunc([]*pg.ReturningClause{
		q.tree.GetInsertStmt().GetReturningClause(), q.tree.GetUpdateStmt().GetReturningClause(),
		q.tree.GetDeleteStmt().GetReturningClause(), q.tree.GetMergeStmt().GetReturningClause(),
	}, func(r *pg.ReturningClause) bool { return r != nil })
}
