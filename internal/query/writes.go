package query

import (
	pg "github.com/sqlc-dev/oliphant"
)

// A Write is an UPDATE or a DELETE, or an INSERT that updates on a conflict.
type Write struct {
	// Table is without its schema.
	Table string
	// Columns are those that it sets.
	Columns []string
	Deletes bool
	// Purges is set for a DELETE of the rows below some bound, which returns none of them.
	Purges  bool
	Upserts bool
}

// WritesOf lists what a text changes in existing rows. It needs no catalog.
func WritesOf(sql string) ([]Write, error) {
	tree, err := parse(sql)
	if err != nil {
		return nil, err
	}
	return writesIn(tree), nil
}

func writesIn(tree *pg.Node) (writes []Write) {
	each(tree, func(u *pg.UpdateStmt) {
		write := Write{Table: u.GetRelation().GetRelname()}
		for _, target := range u.TargetList {
			write.Columns = append(write.Columns, target.GetResTarget().GetName())
		}
		writes = append(writes, write)
	})
	each(tree, func(i *pg.InsertStmt) {
		if len(i.GetOnConflictClause().GetTargetList()) > 0 {
			writes = append(writes, Write{Table: i.GetRelation().GetRelname(), Upserts: true})
		}
	})
	each(tree, func(d *pg.DeleteStmt) {
		write := Write{Table: d.GetRelation().GetRelname(), Deletes: true}
		each(tree, func(e *pg.A_Expr) {
			operator := nameOf(e.Name).Name
			write.Purges = write.Purges || (d.GetReturningClause() == nil && (operator == "<" || operator == "<="))
		})
		writes = append(writes, write)
	})
	return writes
}

// OnlyDeletes reports whether the query deletes rows, and gives them to nobody.
func (q *Query) OnlyDeletes() (found bool) {
	each(q.tree, func(d *pg.DeleteStmt) { found = found || d.GetReturningClause() == nil })
	return found && !contains[*pg.InsertStmt](q.tree) && !contains[*pg.UpdateStmt](q.tree) && (!q.ReturnsRows() || !contains[*pg.LockingClause](q.tree))
}
