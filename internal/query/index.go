package query

import (
	"errors"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// An Index is an index's keys and predicate, written as a scan's are.
type Index struct {
	// Method is the access method, such as btree.
	Method string
	Keys   []Key
	Where  Condition
	// Included are the columns of INCLUDE.
	Included []*stats.Column
	// Extension, if not nil, has a key's operator class and is yet to be created.
	Extension *stats.AvailableExtension
}

// ReadIndex parses a CREATE INDEX.
func ReadIndex(definition string, table *stats.Relation, catalog *stats.Catalog) (Index, error) {
	tree, err := parse(definition)
	if err != nil {
		return Index{}, err
	}
	statement := tree.GetIndexStmt()
	if statement == nil {
		return Index{}, errors.New("the text is not a CREATE INDEX")
	}
	where, err := readCondition(statement.WhereClause, table, catalog)
	if err != nil {
		return Index{}, err
	}
	index := Index{Method: statement.AccessMethod, Where: where}
	for _, node := range statement.IndexParams {
		element := node.GetIndexElem()
		expression := element.Expr
		if expression == nil {
			expression = columnNode(element.Name)
		}
		key, _ := keyOf(expression, table)
		if key.OperatorClass = nameOf(element.Opclass).Name; nameOf(element.Collation).Name == "C" {
			key.OperatorClass = `COLLATE "C"`
		}
		if class := catalog.Classes.Named(key.Type, index.Method, nameOf(element.Opclass).Name); class != nil && index.Method != "btree" {
			key.Operators = class.Operators
		}
		index.Keys = append(index.Keys, key.directed(element.Ordering, element.NullsOrdering))
	}
	for _, node := range statement.IndexIncludingParams {
		if column := table.Column(node.GetIndexElem().GetName()); column != nil {
			index.Included = append(index.Included, column)
		}
	}
	return index, nil
}

// A TableIndex is an index that exists, with its definition parsed.
type TableIndex struct {
	*stats.IndexDefinition
	Index
}

// IndexesOf returns a table's indexes, valid or not. It leaves out one whose definition cannot be parsed.
func IndexesOf(table *stats.Relation, catalog *stats.Catalog) (indexes []TableIndex) {
	for _, definition := range table.Indexes {
		if parsed, err := ReadIndex(definition.SQL, table, catalog); err == nil {
			indexes = append(indexes, TableIndex{definition, parsed})
		}
	}
	return indexes
}

// ReadCheck parses a CHECK constraint's expression. One that cannot be read is true.
func ReadCheck(sql string, table *stats.Relation, catalog *stats.Catalog) Condition {
	expression, _ := parseExpression(sql)
	check, _ := readCondition(expression, table, catalog)
	return check
}

// readCondition reads all or nothing: an index predicate that lacked a part would promise rows that its index does not have.
func readCondition(expression *pg.Node, table *stats.Relation, catalog *stats.Catalog) (where Condition, err error) {
	if expression == nil {
		return where, nil
	}
	scan, r := &Scan{Table: table}, newReader(&Query{}, catalog, &budget{})
	err = r.budget.within(func() error {
		if c := r.condition(expression, false, r.scopeOf(tableItem(scan)), scan); !scan.Incomplete {
			where = c
			return nil
		}
		return errTooComplex
	})
	return where, err
}

// Definition writes the part of CREATE INDEX that follows the table's name.
func (i Index) Definition() string {
	if i.Where.IsTrue() {
		return i.KeysSQL()
	}
	return i.KeysSQL() + " WHERE " + i.Where.SQL()
}

// KeysSQL writes the keys in parentheses, after the access method unless that is btree.
func (i Index) KeysSQL() string {
	keys := make([]string, len(i.Keys))
	for n, key := range i.Keys {
		keys[n] = key.Definition()
	}
	sql := "(" + strings.Join(keys, ", ") + ")"
	if i.Method != "btree" {
		return "USING " + i.Method + " " + sql
	}
	return sql
}

// Columns returns all the columns whose change the index must record.
func (i Index) Columns() (columns []*stats.Column) {
	for _, key := range i.Keys {
		columns = append(columns, key.Columns...)
	}
	for _, p := range i.Where.Predicates() {
		columns = append(columns, p.Columns...)
	}
	return append(columns, i.Included...)
}
