package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxRecordedRelations bounds the entries that a copy adds to pg_stat_statements under track = all.
const maxRecordedRelations = 30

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
	// leftOut has the indexes that are not built.
	leftOut map[*stats.IndexDefinition]bool
	// untried is the limit that kept a fix from being tried, or nil.
	untried error
	// trialIndexes counts those that exist now, for their names.
	trialIndexes int
}

// Copy copies the catalog's tables and views.
func (s *Sandbox) Copy(ctx context.Context) (*Copy, error) {
	c, err := s.newCopy(ctx)
	if err != nil {
		return nil, err
	}
	limits, peak := quotas(s.Catalog, s.Limits.MaxRows, s.usable(), s.pooled())
	s.announce(peak)
	for _, root := range s.Catalog.Roots() {
		if err := c.copyRows(ctx, root, limits[root]); err != nil {
			return nil, fmt.Errorf("copying %s: %w", root.SQLName(), s.withGrants(err))
		}
	}
	for _, step := range []func(context.Context) error{c.vacuum, c.copyIndexes, c.bloatIndexes, c.copyViews, c.analyze} {
		if err := step(ctx); err != nil {
			return nil, fmt.Errorf("making the copy: %w", err)
		}
	}
	return c, nil
}

// newCopy checks that a copy can be made, and makes its empty tables.
func (s *Sandbox) newCopy(ctx context.Context) (*Copy, error) {
	c := &Copy{
		target: target{Sandbox: s, counted: map[stats.OID]sqltext.Name{}, realNames: map[string]sqltext.Name{}},
		Share:  1, checker: newChecker(s.Catalog), temporary: map[sqltext.Name]string{}, freshPages: map[sqltext.Name]float64{}, shares: map[*stats.Relation]float64{},
	}
	c.standIns = query.StandIns{Relations: c.temporary, Sequence: "pgflatline_sequence"}
	if err := c.refusal(); err != nil {
		return nil, err
	}
	// Negative numbers clash with no copied row.
	oids, err := s.run(ctx, script{
		Statements: []string{"CREATE TEMP SEQUENCE " + c.standIns.Sequence + " INCREMENT -1"},
		Value:      "SELECT concat(to_regclass('pg_temp." + c.standIns.Sequence + "')::oid, ' ', pg_my_temp_schema())",
	})
	if err != nil {
		return nil, err
	}
	s.sequence, s.schema, _ = strings.Cut(oids, " ")
	for _, root := range s.Catalog.Roots() {
		if err := c.createTables(ctx, root); err != nil {
			return nil, fmt.Errorf("copying %s: %w", root.SQLName(), s.withGrants(err))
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
	case relations > maxRecordedRelations && c.backend.recordsNested && !c.backend.canHideSelf:
		return fmt.Errorf("under pg_stat_statements.track = all, copying %d tables and indexes would evict the application's entries. "+
			"Have a superuser run ALTER ROLE %s SET pg_stat_statements.track = 'top'", relations, role)
	}
	if err := c.mayLock("dropping a copy of the statement's tables", copyLocks(c.Catalog, c.session.Major(), c.pooled())); err != nil {
		return err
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
func (c *Copy) name(original sqltext.Name) string {
	name := "pgflatline_" + strconv.Itoa(len(c.temporary)+1)
	c.temporary[original], c.realNames[name] = name, original
	return name
}

func (c *Copy) of(original sqltext.Name) string { return "pg_temp." + c.temporary[original] }

const sizesSQL = `SELECT oid, relname, pg_relation_size(oid) / current_setting('block_size')::int8 FROM pg_class WHERE relnamespace = pg_my_temp_schema()`

// sizes returns each temporary relation's pages by its real name, and learns their OIDs.
func (c *Copy) sizes(ctx context.Context) (map[sqltext.Name]float64, error) {
	pages := map[sqltext.Name]float64{}
	return pages, c.send(ctx, postgres.Query{SQL: sizesSQL, Each: func(r *postgres.Row) {
		oid := r.OID()
		if original, ours := c.realNames[r.Text()]; ours {
			c.counted[oid], pages[original] = original, float64(r.Int())
		}
	}})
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
	return c.exec(ctx, append(statements, c.analyzeSQL(c.Catalog.Roots()...)...)...)
}

// analyzeSQL names the children by inheritance, which ANALYZE of their parent leaves out.
func (c *Copy) analyzeSQL(roots ...*stats.Relation) (statements []string) {
	for _, root := range roots {
		tables := []string{c.of(root.Name)}
		for _, table := range c.Catalog.Family(root)[1:] {
			if table.Bound == "" {
				tables = append(tables, c.of(table.Name))
			}
		}
		statements = append(statements, "ANALYZE "+strings.Join(tables, ", "))
	}
	return statements
}

// FreshPages returns the size that each of a catalog's indexes has when it is newly built.
func (c *Copy) FreshPages(catalog *stats.Catalog) map[stats.OID]float64 {
	return byOID(catalog, c.freshPages)
}

// Measure runs a query, writes and all, under the plan that a prepared statement settles on.
func (c *Copy) Measure(ctx context.Context, q *query.Query) (Measurement, error) {
	st, err := c.prepare(ctx, q, false)
	if err != nil {
		return Measurement{}, err
	}
	return c.measure(ctx, st, c.ordinaryValues(st), settled, nil)
}
