package sandbox

import (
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

func (c *Copy) copyRows(ctx context.Context, root *stats.Relation, q quota) error {
	family := c.Catalog.Family(root)
	if root.PartitionKey != "" {
		family = family[:1]
	}
	share := q.share
	for _, table := range family {
		from := table.SQLName()
		if table.PartitionKey == "" {
			from = "ONLY " + from
		}
		answer, err := c.run(ctx, script{Value: q.fillSQL(c.of(table.Name), table, from)})
		if err != nil {
			return err
		}
		copied, _ := strconv.ParseInt(answer, 10, 64)
		if copied > q.rows {
			share = min(share, 0.99) // the table has more rows than its counters say
		}
		c.Rows, q.rows = c.Rows+copied, max(q.rows-copied, 0)
	}
	for _, table := range c.Catalog.Family(root) {
		c.shares[table] = share
	}
	c.Share = min(c.Share, share)
	return nil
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
	if table.PartitionKey != "" {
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
func (c *Copy) defaultsSQL(table *stats.Relation) []string {
	var changes []string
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
				changes = append(changes, "ALTER "+sqltext.QuoteName(column.Name)+" SET DEFAULT "+sql)
				continue
			}
		}
		changes = append(changes, "ALTER "+sqltext.QuoteName(column.Name)+" DROP NOT NULL")
	}
	if len(changes) == 0 {
		return nil
	}
	return []string{"ALTER TABLE " + c.of(table.Name) + " " + strings.Join(changes, ", ")}
}

// spreadRows gives each copy the empty space that its table has.
func (c *Copy) spreadRows(ctx context.Context) error {
	pages, err := c.sizes(ctx)
	for _, table := range c.Catalog.Relations {
		if percent := fillFactor(pages[table.Name], float64(table.Pages)*c.shares[table], 100); percent > 0 && err == nil {
			copied := c.of(table.Name)
			err = c.exec(ctx, "CREATE TEMP TABLE pgflatline_rows AS TABLE ONLY "+copied, "TRUNCATE ONLY "+copied,
				fmt.Sprintf("ALTER TABLE %s SET (fillfactor = %d)", copied, percent), insertInto(copied, storedColumns(table))+" SELECT "+storedColumns(table)+" FROM pg_temp.pgflatline_rows", "DROP TABLE pg_temp.pgflatline_rows")
		}
	}
	return err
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
