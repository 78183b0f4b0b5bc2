package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/diagnose/cause"
	"github.com/pgflatline/pgflatline/internal/diagnose/shape"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// maxCopyPages is 1 GB of the usual pages: a copy takes disk space on the server while it lasts.
	maxCopyPages = 131_072
	// maxCopyRelations bounds the locks that one transaction takes.
	maxCopyRelations = 1000
)

// A scratch is temporary copies of a subject's tables, which take their place under their names.
type scratch struct {
	box *postgres.Sandbox
	// names has each copied table's and index's temporary name, by the real one's OID.
	names   map[stats.OID]string
	tables  []sqltext.Name
	realOID map[stats.OID]stats.OID
	rows    int64
	// share is the least part of any table that was copied.
	share float64
}

func newScratch(ctx context.Context, box *postgres.Sandbox, s *subject, maxRows int) (*scratch, error) {
	c := &scratch{box: box, share: 1, names: map[stats.OID]string{}, realOID: map[stats.OID]stats.OID{}}
	roots := s.roots()
	if len(roots) == 0 {
		return nil, errors.New("it names no table that can be copied")
	}
	if count := len(s.oids()); count > maxCopyRelations {
		return nil, fmt.Errorf("it reads %d tables and indexes, and at most %d are copied", count, maxCopyRelations)
	}
	schemas := ""
	for _, root := range roots {
		if slices.ContainsFunc(c.tables, func(name sqltext.Name) bool { return name.Name == root.Name.Name }) {
			return nil, fmt.Errorf("it reads two tables named %s, and only one copy can have that name", sqltext.QuoteName(root.Name.Name))
		}
		c.tables, schemas = append(c.tables, root.Name), schemas+", "+postgres.QuoteIdentifier(root.Name.Schema)
	}
	// The application's own search_path is not known, but its tables' schemas are likely on it.
	const setPath = `SELECT pg_catalog.set_config('search_path', 'pg_temp, ' || coalesce(nullif(pg_catalog.current_setting('search_path'), ''), '""') || $1, true)`
	if err := box.Run(ctx, postgres.Query{SQL: setPath, Args: []string{schemas}}); err != nil {
		return nil, err
	}
	for _, root := range roots {
		if err := c.copyTable(ctx, cause.Family(root, s.relations), maxRows/len(roots), maxCopyPages/len(roots)); err != nil {
			return nil, fmt.Errorf("copying %s: %w", root.SQLName(), err)
		}
	}
	for oid, name := range c.names {
		err := box.Run(ctx, postgres.Query{SQL: "SELECT $1::regclass::oid", Args: []string{name}, Each: func(r *postgres.Row) { c.realOID[r.OID()] = oid }})
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *scratch) copyTable(ctx context.Context, family []*postgres.Relation, maxRows, maxPages int) error {
	root, share := family[0], 1.0
	var rows, pages float64
	for _, r := range family {
		if r.HasStorage() {
			rows, pages = rows+max(r.Rows, float64(r.LiveRows)), pages+float64(r.Pages+r.ToastPages)
		}
	}
	share = min(share, float64(maxRows)/max(rows, 1), float64(maxPages)/max(pages, 1))
	if root.PartitionKey == "" {
		family = family[:1] // children by inheritance are copied into their parent
	}
	// A policy would make the copy partial, and would run its functions while we can still write. This makes it an error.
	if err := c.box.Exec(ctx, append(c.definitions(family), "SET LOCAL row_security = off")...); err != nil {
		return err
	}

	from := postgres.QuoteIdentifier(root.Name.Schema, root.Name.Name)
	if share < 1 {
		from += fmt.Sprintf(" TABLESAMPLE SYSTEM (%f)", 100*share)
	}
	fill := fmt.Sprintf("WITH copied AS (INSERT INTO %s SELECT * FROM %s LIMIT %d RETURNING 1) SELECT pg_catalog.count(*) FROM copied", c.names[root.OID], from, maxRows+1)
	err := c.box.Run(ctx, postgres.Query{SQL: fill, Each: func(r *postgres.Row) {
		copied := r.Int()
		if c.rows, c.share = c.rows+copied, min(c.share, share); copied > int64(maxRows) {
			c.share = min(c.share, 0.5) // the estimate was too low, by we know not how much
		}
	}})
	if postgres.SQLState(err) == postgres.InsufficientPrivilege {
		return fmt.Errorf("%w; it takes a role that sees every row", err)
	} else if err != nil {
		return err
	}

	// Not INCLUDING INDEXES, which would copy an invalid index as a valid one.
	var statements []string
	for _, r := range family {
		for _, i := range r.Indexes {
			if i.Valid && r.HasStorage() {
				c.names[i.OID] = fmt.Sprint("pg_temp.pgflatline_", i.OID)
				create := map[bool]string{false: "CREATE INDEX", true: "CREATE UNIQUE INDEX"}[i.Unique]
				statements = append(statements, fmt.Sprintf("%s pgflatline_%d ON %s %s", create, i.OID, c.names[r.OID], i.Using))
			}
		}
	}
	return c.box.Exec(ctx, append(statements, "ANALYZE "+c.names[root.OID], "RESET row_security")...)
}

func (c *scratch) definitions(family []*postgres.Relation) []string {
	var statements []string
	for n, r := range family {
		var statement string
		if n == 0 {
			c.names[r.OID] = postgres.QuoteIdentifier("pg_temp", r.Name.Name)
			statement = fmt.Sprintf("CREATE TEMP TABLE %s (LIKE %s INCLUDING DEFAULTS)", c.names[r.OID], postgres.QuoteIdentifier(r.Name.Schema, r.Name.Name))
		} else {
			c.names[r.OID] = fmt.Sprint("pg_temp.pgflatline_", r.OID)
			statement = fmt.Sprintf("CREATE TEMP TABLE %s PARTITION OF %s %s", c.names[r.OID], c.names[r.Parent], r.Bound)
		}
		if r.PartitionKey != "" {
			statement += " PARTITION BY " + r.PartitionKey
		}
		statements = append(statements, statement)
	}
	// An insert must not draw from the real sequence. Negative numbers clash with no copied row.
	for n, column := range family[0].Columns {
		if sequence := fmt.Sprintf("pg_temp.pgflatline_%d_%d", family[0].OID, n); column.Serial {
			statements = append(statements, "CREATE TEMP SEQUENCE "+sequence+" INCREMENT -1", fmt.Sprintf(
				"ALTER TABLE %s ALTER %s SET DEFAULT pg_catalog.nextval('%s')", c.names[family[0].OID], postgres.QuoteIdentifier(column.Name), sequence))
		}
	}
	return statements
}

// measure runs a source on the copies, and gives the accesses under the real relations' OIDs.
func (c *scratch) measure(ctx context.Context, s *subject, source shape.Source) (measurement, error) {
	r := runner{box: c.box, warmUp: len(s.functions) > 0, compare: true}
	for oid := range c.realOID {
		r.watched = append(r.watched, oid)
	}
	source.SQL = shape.Unqualified(source.SQL, c.tables)
	m, err := r.measure(ctx, source)
	if postgres.SQLState(err) == postgres.ReadOnlyTransaction {
		return m, fmt.Errorf("it would change something real, such as a sequence, or a table behind a view or named with its schema in a function: %w", err)
	}
	onCopy := m.accesses
	m.accesses = map[stats.OID]stats.Access{}
	for oid, access := range onCopy {
		m.accesses[c.realOID[oid]] = access
	}
	return m, err
}

// try measures the statement with a fix in place, and takes the fix away again.
func (c *scratch) try(ctx context.Context, s *subject, trial cause.Trial) (m measurement, indexBytes int64, err error) {
	err = c.box.Undone(ctx, func() error {
		var built []string
		for table, using := range trial.Indexes {
			if c.names[table] == "" {
				continue
			}
			built = append(built, fmt.Sprint("pg_temp.pgflatline_trial_", table))
			if err := c.box.Exec(ctx, fmt.Sprintf("CREATE INDEX pgflatline_trial_%d ON %s %s", table, c.names[table], using)); err != nil {
				return err
			}
		}
		const sizeSQL = "SELECT pg_catalog.sum(pg_catalog.pg_relation_size(i))::int8 FROM pg_catalog.unnest($1::regclass[]) i"
		err := c.box.Run(ctx, postgres.Query{SQL: sizeSQL, Args: []string{"{" + strings.Join(built, ",") + "}"}, Each: func(r *postgres.Row) { indexBytes = r.Int() }})
		if err == nil && trial.CustomPlans {
			err = c.box.Exec(ctx, "SET LOCAL plan_cache_mode = force_custom_plan")
		}
		if err != nil {
			return err
		}
		source := s.source
		source.SQL = shape.Apply(source.SQL, trial.Edits)
		m, err = c.measure(ctx, s, source)
		return err
	})
	return m, indexBytes, err
}
