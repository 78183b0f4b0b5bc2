package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func (c *Copy) createTables(ctx context.Context, root *stats.Relation) error {
	parents := map[stats.OID]*stats.Relation{}
	var statements []string
	for _, table := range c.Catalog.Family(root) {
		statements = append(statements, c.tableSQL(table, parents[table.Parent])...)
		parents[table.OID] = table
	}
	return c.exec(ctx, append(statements, c.defaultsSQL(root)...)...)
}

// copyRows fills a table's copy. If the real one has empty space, it fills it again with as much, which takes less disk than moving the rows.
func (c *Copy) copyRows(ctx context.Context, root *stats.Relation, q quota) error {
	rows, share, err := c.fill(ctx, root, q, 1)
	if err != nil {
		return err
	}
	pages, err := c.sizes(ctx)
	statements, padding := []string{"TRUNCATE " + c.of(root.Name)}, int64(1)
	for _, table := range c.Catalog.Family(root) {
		if percent := fillFactor(pages[table.Name], float64(table.Pages)*share, 100); percent > 0 {
			statements, padding = append(statements, fmt.Sprintf("ALTER TABLE %s SET (fillfactor = %d)", c.of(table.Name), percent)), max(padding, int64(100/percent))
		}
	}
	if len(statements) > 1 && err == nil {
		if err = c.replacing(ctx, func() error { return c.exec(ctx, statements...) }); err == nil {
			rows, share, err = c.fill(ctx, root, q, padding)
		}
	}
	for _, table := range c.Catalog.Family(root) {
		c.shares[table] = share
	}
	c.Rows, c.Share = c.Rows+rows, min(c.Share, share)
	return err
}

// replacing counts the files that a TRUNCATE gives up, which stay for as long as a pooler's one transaction.
func (c *Copy) replacing(ctx context.Context, truncate func() error) error {
	err := c.room(ctx, 0)
	before := c.used
	if err == nil {
		err = cmp.Or(truncate(), c.room(ctx, 0))
	}
	if c.pooled() {
		c.dropped += before - c.used
	}
	return err
}

func (c *Copy) fill(ctx context.Context, root *stats.Relation, q quota, padding int64) (rows int64, share float64, err error) {
	family := c.Catalog.Family(root)
	if share = q.share; root.PartitionKey != "" {
		family = family[:1]
	}
	for _, table := range family {
		only := "ONLY "
		if table.PartitionKey != "" {
			only = ""
		}
		answer, err := c.run(ctx, script{
			Statements: []string{c.bounded(c.of(table.Name), q.rowsSQL(table, only+table.SQLName()), padding)},
			Value:      "SELECT count(*) FROM " + only + c.of(table.Name),
		})
		if err != nil {
			return 0, 0, err
		}
		copied, _ := strconv.ParseInt(answer, 10, 64)
		if copied > q.rows {
			share = min(share, 0.99) // the table has more rows than its counters say
		}
		rows, q.rows = rows+copied, max(q.rows-copied, 0)
	}
	return rows, share, nil
}

// tableSQL copies no trigger, rule, foreign key or policy, so that none of them runs.
func (c *Copy) tableSQL(table, parent *stats.Relation) []string {
	create, generated := "CREATE TEMP TABLE "+c.name(table.Name), ""
	if storedColumns(table) != "*" {
		generated = " INCLUDING GENERATED"
	}
	if parent != nil && table.Bound != "" {
		create += " PARTITION OF " + c.of(parent.Name) + " " + table.Bound
	} else {
		create += " (LIKE " + table.SQLName() + generated + ")"
	}
	if table.PartitionKey != "" && !c.Catalog.AwaitsPartitions(table) {
		create += " PARTITION BY " + table.PartitionKey
	}
	statements := []string{create}
	for _, column := range table.Columns {
		if column.Stored != "" && generated != "" && table.Bound == "" { // its values are copied, so its expression never runs
			statements = append(statements, "ALTER TABLE "+c.of(table.Name)+" ALTER "+sqltext.QuoteName(column.Name)+" DROP EXPRESSION")
		}
	}
	if parent != nil && table.Bound == "" {
		statements = append(statements, "ALTER TABLE "+c.of(table.Name)+" INHERIT "+c.of(parent.Name))
		for _, check := range table.Checks { // by which the planner leaves children out
			if c.checker.parsed("SELECT "+check, c.checker.expression) == nil && !slices.Contains(parent.Checks, check) {
				statements = append(statements, "ALTER TABLE "+c.of(table.Name)+" ADD CHECK ("+check+")")
			}
		}
	}
	return statements
}

// defaultsSQL lets an INSERT work on the copy. A default that is not safe to run becomes NULL.
// Partitions get none: rows reach them through their parent, and each default takes a lock when it is dropped.
func (c *Copy) defaultsSQL(table *stats.Relation) (statements []string) {
	for _, column := range table.Columns {
		value := column.Default
		if column.Identity {
			value = "nextval('identity')"
		}
		if value == "" {
			continue
		}
		uses, err := query.UsesOfDefault(value)
		if err == nil && c.checker.calls(uses, false) == nil {
			if sql, err := c.standIns.ExpressionSQL(value); err == nil {
				statements = append(statements, "ALTER TABLE ONLY "+c.of(table.Name)+" ALTER "+sqltext.QuoteName(column.Name)+" SET DEFAULT "+sql)
				continue
			}
		}
		statements = append(statements, "ALTER TABLE "+c.of(table.Name)+" ALTER "+sqltext.QuoteName(column.Name)+" DROP NOT NULL")
	}
	return statements
}

// vacuum sets the visibility map where the real table has one, so that the copy gets the same index-only scans.
func (c *Copy) vacuum(ctx context.Context) error {
	var tables []string
	for _, root := range c.Catalog.Roots() {
		var pages, visible float64
		for _, table := range c.Catalog.Family(root) {
			pages, visible = pages+float64(table.Pages), visible+table.AllVisible*float64(table.Pages)
		}
		if visible > pages/2 {
			tables = append(tables, c.of(root.Name))
		}
	}
	if len(tables) == 0 || c.depth > 0 { // VACUUM cannot run in a transaction
		return nil
	}
	return c.session.Run(ctx, postgres.Query{SQL: "VACUUM (TRUNCATE false) " + strings.Join(tables, ", ")})
}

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
