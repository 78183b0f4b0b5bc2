package query

import (
	"cmp"
	"errors"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// innerQuery returns the query of a COPY, a CREATE TABLE AS or a SELECT INTO, so that only the query is ever planned or run. Any other text stays as it is.
func innerQuery(sql string) string {
	if sqltext.KindOf(sql) != sqltext.Utility || sqltext.UtilityKindOf(sql) != sqltext.Transfer {
		return sql
	}
	tree, err := parse(sql)
	if err != nil {
		return sql
	}
	inner := cmp.Or(tree.GetCopyStmt().GetQuery(), tree.GetCreateTableAsStmt().GetQuery(), tree)
	if !isQuery(inner) {
		return sql
	}
	each(inner, func(s *pg.SelectStmt) { s.IntoClause = nil })
	if text, err := deparse(inner); err == nil {
		return text
	}
	return sql
}

// ReadSet returns the setting that a SET or RESET statement changes, and the value as set_config takes it.
// The value is "" for the default. The name is "" for SET TRANSACTION and its like.
func ReadSet(sql string) (name, value string, err error) {
	tree, err := parse(sql)
	set := tree.GetVariableSetStmt()
	if err != nil || set == nil || set.Kind == pg.VariableSetKind_VAR_SET_MULTI {
		return "", "", err
	}
	name = strings.ToLower(set.Name)
	if set.Kind == pg.VariableSetKind_VAR_RESET_ALL {
		name = "all"
	}
	var items []string
	for _, arg := range set.Args {
		item, ok := constantText(arg)
		if !ok {
			return "", "", errors.New("the value of a SET must be a word, a string or a number")
		}
		if name == "search_path" && arg.GetAConst().GetSval() != nil {
			item = sqltext.QuoteName(item)
		}
		items = append(items, item)
	}
	return name, strings.Join(items, ", "), nil
}

// PartitionKeySQL writes a table's "RANGE (a, b)" as an index on the same keys.
func PartitionKeySQL(table *stats.Relation) string {
	_, keys, _ := strings.Cut(table.PartitionKey, " ")
	return "CREATE INDEX ON t " + keys
}

// A PartitionBound has the values of the first key that a partition takes. It is empty for a default or a hash partition.
type PartitionBound struct {
	In []Value
	// From and To are nil for MINVALUE and MAXVALUE.
	From, To *Value
}

// ReadPartitionBound parses FOR VALUES or DEFAULT.
func ReadPartitionBound(sql string) (bound PartitionBound, err error) {
	tree, err := parse("CREATE TABLE child PARTITION OF parent " + sql)
	if err != nil {
		return bound, err
	}
	spec := tree.GetCreateStmt().GetPartbound()
	if spec == nil {
		return bound, errors.New("the text is not a partition's bound")
	}
	first := func(datums []*pg.Node) *Value {
		if len(datums) == 0 {
			return nil
		}
		return valueOf(datums[0], &Query{})
	}
	for i := range spec.Listdatums {
		if value := first(spec.Listdatums[i:]); value != nil {
			bound.In = append(bound.In, *value)
		}
	}
	bound.From, bound.To = first(spec.Lowerdatums), first(spec.Upperdatums)
	return bound, nil
}
