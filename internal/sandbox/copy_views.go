package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// copyViews makes each view that is safe to run, after those that it reads.
func (c *Copy) copyViews(ctx context.Context) error {
	views := slices.DeleteFunc(slices.Clone(c.Catalog.Relations), func(r *stats.Relation) bool {
		return r.ViewSQL == "" || c.checker.parsed(r.ViewSQL, c.checker.statement) != nil
	})
	for _, view := range views {
		c.name(view.Name)
	}
	var statements []string
	done := map[*stats.Relation]bool{}
	var create func(*stats.Relation) error
	create = func(view *stats.Relation) error {
		if done[view] || !slices.Contains(views, view) {
			return nil
		}
		done[view] = true
		uses, _ := query.UsesOf(view.ViewSQL)
		for _, name := range uses.Relations {
			if err := create(c.Catalog.Relation(name)); err != nil {
				return err
			}
		}
		sql, err := c.standIns.ViewSQL(view)
		barrier, _ := view.Option("security_barrier")
		statements = append(statements, fmt.Sprintf("CREATE TEMP VIEW %s WITH (security_barrier = %s) AS %s", c.temporary[view.Name], sqltext.QuoteLiteral(cmp.Or(barrier, "false")), sql))
		return err
	}
	for _, view := range views {
		if err := create(view); err != nil {
			return err
		}
	}
	return c.exec(ctx, statements...)
}
