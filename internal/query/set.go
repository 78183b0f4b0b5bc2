package query

import (
	"errors"
	"strconv"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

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
		switch constant := arg.GetAConst(); {
		case constant.GetSval() != nil && name == "search_path":
			items = append(items, sqltext.QuoteName(constant.GetSval().Sval))
		case constant.GetSval() != nil:
			items = append(items, constant.GetSval().Sval)
		case constant.GetIval() != nil:
			items = append(items, strconv.Itoa(int(constant.GetIval().Ival)))
		case constant.GetFval() != nil:
			items = append(items, constant.GetFval().Fval)
		default:
			return "", "", errors.New("the value of a SET must be a word, a string or a number")
		}
	}
	return name, strings.Join(items, ", "), nil
}
