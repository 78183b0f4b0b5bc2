package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// maxCopyRelations bounds the locks that one transaction takes.
	maxCopyRelations = 1500
	// maxRecordedRelations bounds the entries that a copy adds to pg_stat_statements under track = all.
	maxRecordedRelations = 30
)

// A Copy is temporary tables that stand in for the real ones. They are committed, so that a
// real table is locked only while its rows are read, and no snapshot is held between trials.
type Copy struct {
	target
	// Rows were copied. Share is the least part of any table that they are.
	Rows  int64
	Share float64
	// Notes say how the copy differs from the real tables.
	Notes []string

	checker *checker
	// temporary has the temporary name for each real table, view and index.
	temporary map[sqltext.Name]string
	// freshPages has each index's size as it was first built, scaled to the whole table.
	freshPages map[sqltext.Name]float64
	shares     map[*stats.Relation]float64
}

// Copy copies the catalog's tables and views.
func (s *Sandbox) Copy(ctx context.Context) (*Copy, error) {
	c := &Copy{
		target: target{Sandbox: s, counted: map[stats.OID]sqltext.Name{}, realNames: map[string]sqltext.Name{}},
		Share:  1, checker: newChecker(s.Catalog), temporary: map[sqltext.Name]string{}, freshPages: map[sqltext.Name]float64{}, shares: map[*stats.Relation]float64{},
	}
	c.standIns = query.StandIns{Relations: c.temporary, Sequence: "pgflatline_sequence"}
	if err := c.refusal(); err != nil {
		return nil, err
	}
	// Negative numbers clash with no copied row.
	if err := s.exec(ctx, "CREATE TEMP SEQUENCE "+c.standIns.Sequence+" INCREMENT -1"); err != nil {
		return nil, err
	}
	limits := quotas(s.Catalog, s.Limits)
	for _, root := range s.Catalog.Roots() {
		if err := c.copyRows(ctx, root, limits[root]); err != nil {
			return nil, fmt.Errorf("copying %s: %w", root.SQLName(), s.withGrants(err))
		}
	}
	for _, step := range []func(context.Context) error{c.spreadRows, c.vacuum, c.copyIndexes, c.copyViews, c.analyze} {
		if err := step(ctx); err != nil {
			return nil, fmt.Errorf("making the copy: %w", err)
		}
	}
	return c, nil
}

// refusal returns why no copy can be made, or nil.
func (c *Copy) refusal() error {
	role, relations := sqltext.QuoteName(c.backend.role), len(namesOf(c.Catalog))
	switch grants := Grants(c.Catalog, c.backend.role); {
	case c.backend.standby:
		return errors.New("a standby cannot create the temporary copy: give --prove.dsn, with the primary or a restored backup")
	case grants != "":
		return errors.New("the role cannot read the table. It needs: " + grants)
	case !c.backend.temp:
		return fmt.Errorf("the role cannot create a temporary table. It needs: GRANT TEMP ON DATABASE %s TO %s;", sqltext.QuoteName(c.Database), role) //nolint:staticcheck,revive // it ends in SQL
	case len(c.Catalog.Roots()) == 0:
		return errors.New("the statement reads no table that can be copied")
	case relations > maxCopyRelations:
		return fmt.Errorf("the statement reads %d tables and indexes, and at most %d are copied", relations, maxCopyRelations)
	case relations > maxRecordedRelations && c.backend.recordsNested && !c.backend.canHideSelf:
		return fmt.Errorf("under pg_stat_statements.track = all, copying %d tables and indexes would evict the application's entries. "+
			"Have a superuser run ALTER ROLE %s SET pg_stat_statements.track = 'top'", relations, role)
	}
	for _, table := range c.Catalog.Relations {
		if err := c.checker.plannable(table); err != nil {
			return err
		}
	}
	if err := c.checker.implicit(true); err != nil {
		return fmt.Errorf("creating a temporary table would run code that is not safe: %w. A superuser's DSN can turn event triggers off", err)
	}
	return c.checker.implicit(false)
}

// name gives a real object its temporary name. The same ones are used in every proof, so that they add few entries to pg_stat_statements.
func (c *Copy) name(real sqltext.Name) string {
	name := "pgflatline_" + strconv.Itoa(len(c.temporary)+1)
	c.temporary[real], c.realNames[name] = name, real
	return name
}

func (c *Copy) of(real sqltext.Name) string { return "pg_temp." + c.temporary[real] }

func (c *Copy) copyRows(ctx context.Context, root *stats.Relation, q quota) error {
	family := c.Catalog.Family(root)
	parents := map[stats.OID]*stats.Relation{}
	var statements []string
	for _, table := range family {
		statements = append(statements, c.tableSQL(table, parents[table.Parent])...)
		parents[table.OID] = table
	}
	if err := c.exec(ctx, append(statements, c.defaultsSQL(root)...)...); err != nil {
		return err
	}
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
	create := "CREATE TEMP TABLE " + c.name(table.Name)
	if parent != nil && table.Bound != "" {
		create += " PARTITION OF " + c.of(parent.Name) + " " + table.Bound
	} else {
		create += " (LIKE " + table.SQLName() + ")"
	}
	if table.PartitionKey != "" {
		create += " PARTITION BY " + table.PartitionKey
	}
	statements := []string{create}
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

const sizesSQL = `SELECT oid, relname, pg_relation_size(oid) / current_setting('block_size')::int8 FROM pg_class WHERE relnamespace = pg_my_temp_schema()`

// sizes returns each temporary relation's pages by its real name, and learns their OIDs.
func (c *Copy) sizes(ctx context.Context) (map[sqltext.Name]float64, error) {
	pages := map[sqltext.Name]float64{}
	return pages, c.send(ctx, postgres.Query{SQL: sizesSQL, Each: func(r *postgres.Row) {
		oid := r.OID()
		if real, ours := c.realNames[r.Text()]; ours {
			c.counted[oid], pages[real] = real, float64(r.Int())
		}
	}})
}

// spreadRows gives each copy the empty space that its table has.
func (c *Copy) spreadRows(ctx context.Context) error {
	pages, err := c.sizes(ctx)
	for _, table := range c.Catalog.Relations {
		if percent := fillFactor(pages[table.Name], float64(table.Pages)*c.shares[table], 100); percent > 0 && err == nil {
			copied := c.of(table.Name)
			err = c.exec(ctx, "CREATE TEMP TABLE pgflatline_rows AS TABLE ONLY "+copied, "TRUNCATE ONLY "+copied,
				fmt.Sprintf("ALTER TABLE %s SET (fillfactor = %d)", copied, percent), "INSERT INTO "+copied+" TABLE pg_temp.pgflatline_rows", "DROP TABLE pg_temp.pgflatline_rows")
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

func (c *Copy) analyze(ctx context.Context) error {
	var statements []string
	for _, table := range c.Catalog.Relations {
		for _, definition := range table.Statistics {
			sql, err := query.OnCopy(definition, fmt.Sprint("pgflatline_statistics_", len(statements)), c.temporary[table.Name])
			if err == nil && c.checker.parsed(definition, c.checker.expression) == nil {
				statements = append(statements, sql)
			}
		}
	}
	for _, root := range c.Catalog.Roots() {
		statements = append(statements, c.analyzeSQL(root)...)
	}
	return c.exec(ctx, statements...)
}

// analyzeSQL names the children by inheritance, which ANALYZE of their parent leaves out.
func (c *Copy) analyzeSQL(root *stats.Relation) []string {
	tables := []string{c.of(root.Name)}
	for _, table := range c.Catalog.Family(root)[1:] {
		if table.Bound == "" {
			tables = append(tables, c.of(table.Name))
		}
	}
	return []string{"ANALYZE " + strings.Join(tables, ", ")}
}

// FreshPages returns the size that each of a catalog's indexes has when it is newly built.
func (c *Copy) FreshPages(catalog *stats.Catalog) map[stats.OID]float64 {
	pages := map[stats.OID]float64{}
	for oid, name := range namesOf(catalog) {
		pages[oid] = c.freshPages[name]
	}
	return pages
}

// Measure runs a query, writes and all, under the plan that a lasting connection gets.
func (c *Copy) Measure(ctx context.Context, q *query.Query) (Measurement, error) {
	st, err := c.prepare(ctx, q, false)
	if err != nil {
		return Measurement{}, err
	}
	return c.measure(ctx, st, c.ordinaryValues(st), lasting, nil)
}
