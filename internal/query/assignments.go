package query

import (
	pg "github.com/sqlc-dev/oliphant"
)

// An Assignment is one column of an UPDATE's SET.
type Assignment struct {
	// Table is without its schema.
	Table, Column string
	// Value is nil unless it is a constant, or a parameter whose value is known.
	Value *Value
	// HasParams is set if the client has a say in the value.
	HasParams bool
}

// Assignments lists what the query's UPDATEs set.
func (q *Query) Assignments() (all []Assignment) {
	each(q.tree, func(u *pg.UpdateStmt) {
		for _, node := range u.TargetList {
			target := node.GetResTarget()
			a := Assignment{Table: u.GetRelation().GetRelname(), Column: target.GetName(), HasParams: contains[*pg.ParamRef](target)}
			if p := q.param(target.GetVal()); p != nil {
				a.Value = p.Value
			} else if uncast(target.GetVal()).GetAConst().GetIsnull() {
				a.Value = &Value{Null: true}
			} else if text, ok := constantText(uncast(target.GetVal())); ok {
				a.Value = &Value{Text: text}
			}
			all = append(all, a)
		}
	})
	return all
}
