package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Generated is a copy whose rows are generated.
type Generated struct {
	*Copy
	Plan *rowgen.Plan
	// Calls has the queries with their values, given or inferred.
	Calls []rowgen.Call

	source    *query.Statement
	options   rowgen.Options
	anHourAgo string
	// followsRealRows is set if the copy has the real rows, and only its backlogs are generated.
	followsRealRows bool
}

// Generate plans rows for a statement's queries, on empty copies of their tables.
func (s *Sandbox) Generate(ctx context.Context, source *query.Statement, queries []*query.Query, options rowgen.Options) (*Generated, error) {
	switch {
	case s.pooled():
		return nil, errors.New("a rehearsal vacuums its temporary tables, which a pooler does not allow: connect to the server itself")
	case s.backend.standby:
		return nil, errors.New("a standby cannot create temporary tables: connect to a primary")
	}
	options.Catalog, options.Existing = s.Catalog, map[*stats.Relation]rowgen.Existing{}
	g := &Generated{source: source, options: options}
	if err := g.start(ctx, s); err != nil {
		return nil, err
	}
	if err := g.copyViews(ctx); err != nil {
		return nil, err
	}
	var err error
	if g.anHourAgo, err = g.run(ctx, script{Value: "SELECT date_trunc('second', now()) - interval '1 hour'"}); err != nil {
		return nil, err
	}
	for _, q := range queries {
		call, err := g.callOf(ctx, q)
		if err != nil {
			return nil, err
		}
		g.Calls = append(g.Calls, call)
	}
	server := &evaluator{Generated: g, ctx: ctx, settings: g.clientSettings(queries[0])}
	g.options.Calls = g.Calls
	if g.Plan, err = rowgen.New(server, g.options); server.err != nil {
		return nil, server.err
	} else if err != nil {
		return nil, err
	}
	if g.Plan.Bytes > float64(s.usable()) {
		return nil, fmt.Errorf("the generated rows would take about %s, so %w", human.Bytes(g.Plan.Bytes), s.noRoom())
	}
	s.announce(g.Plan.Bytes + float64(options.Finished+options.Waiting)*trialRowBytes)
	return g, nil
}

// callOf gives a query's parameters their values: those that are known, or else likely ones.
func (g *Generated) callOf(ctx context.Context, q *query.Query) (call rowgen.Call, err error) {
	st, err := g.prepare(ctx, q, false)
	if err != nil {
		return call, fmt.Errorf("preparing the statement: %w", err)
	}
	call = rowgen.Call{Query: q, Values: g.ordinaryValues(st), Types: st.types}
	if err := call.Infer(g.options, g.anHourAgo); err != nil {
		return call, err
	}
	return call, g.checkValues(ctx, call)
}

// checkValues names a parameter whose type does not take the value that was given, which the server's error does not.
func (g *Generated) checkValues(ctx context.Context, call rowgen.Call) error {
	for n, p := range call.Params {
		if p.Value == nil || p.Value.Null || call.Inner {
			continue
		}
		_, err := g.run(ctx, script{Settings: g.clientSettings(call.Query), Values: []*string{&p.Value.Text}, Value: "SELECT " + valueSQL(1, call.Types[n]), ReadOnly: true})
		if rejected(ctx, err) {
			return fmt.Errorf("the value given for $%d is not a valid %s", n+1, call.Types[n])
		} else if err != nil {
			return err
		}
	}
	return nil
}

// start makes the empty tables afresh, and beside each, a table of the real one's first rows.
func (g *Generated) start(ctx context.Context, s *Sandbox) (err error) {
	if err := s.send(ctx, postgres.Query{SQL: "DISCARD TEMP"}); err != nil {
		return err
	}
	s.used = 0
	if g.Copy, err = s.newCopy(ctx); err != nil {
		return err
	}
	return g.keepFirstRows(ctx)
}

func (g *Generated) keepFirstRows(ctx context.Context) error {
	s := g.Sandbox
	for n, root := range s.Catalog.Roots() {
		name, from := "pg_temp.pgflatline_existing_"+strconv.Itoa(n), root.SQLName()
		if g.followsRealRows {
			from = g.of(root.Name)
		}
		var columns []string
		for _, column := range root.Columns {
			if columns = append(columns, sqltext.QuoteName(column.Name)); column.Virtual != "" { // whose expression must not run
				columns[len(columns)-1] = fmt.Sprintf("CAST(NULL AS %s) AS %s", column.Declared, columns[len(columns)-1])
			}
		}
		// The number of rows must not change from one size to the next.
		known, planned := g.options.Existing[root]
		if !planned {
			known.Rows = rowgen.MaxExisting
		}
		first := fmt.Sprintf("SELECT row_number() OVER () - 1 AS %s, * FROM (SELECT %s FROM %s LIMIT %d) first", rowgen.RowNumber, strings.Join(columns, ", "), from, known.Rows)
		count, err := g.run(ctx, script{Value: "SELECT count(*) FROM " + name, Statements: []string{
			"CREATE TEMP TABLE " + name + " AS " + first + " WITH NO DATA", s.bounded(name, first, 1),
			"ANALYZE " + name + " (" + rowgen.RowNumber + ")",
		}})
		rows, _ := strconv.Atoi(count)
		switch {
		case err != nil:
			return fmt.Errorf("reading %s: %w", root.SQLName(), s.withGrants(err))
		case planned && rows != known.Rows:
			return fmt.Errorf("rows were deleted from %s during the rehearsal: try again", root.SQLName())
		}
		g.options.Existing[root] = rowgen.Existing{Name: name, Rows: rows}
	}
	return nil
}

// An evaluator is a rowgen.Server. It keeps the first error that is not the server's refusal of one query.
type evaluator struct {
	*Generated
	ctx      context.Context //nolint:containedctx // it lasts for one call of rowgen.New
	settings map[string]string
	err      error
}

func (e *evaluator) Value(sql string) (text string, ok bool) {
	if e.err != nil {
		return "", false
	}
	text, err := e.run(e.ctx, script{Settings: e.settings, Value: sql, ReadOnly: true})
	if err != nil && !rejected(e.ctx, err) {
		e.err = err
	}
	return text, err == nil
}

func (e *evaluator) Safe(expression string) bool {
	return e.checker.parsed("SELECT "+expression, e.checker.expression) == nil
}

// Fill replaces the tables with ones that have the last so many finished rows.
func (g *Generated) Fill(ctx context.Context, rows int) error {
	if err := g.start(ctx, g.Sandbox); err != nil {
		return err
	}
	inserts := g.Plan.Lookups()
	if rows > 0 {
		inserts = append(inserts, g.Plan.History.Inserts(g.options.Finished-rows+1, g.options.Finished)...)
	}
	if err := g.insert(ctx, inserts); err != nil {
		return err
	}
	g.Rows, g.leftOut = int64(rows), g.uselessIndexes()
	for _, step := range []func(context.Context) error{g.vacuumAll, g.copyIndexes, g.copyViews, g.analyze} {
		if err := step(ctx); err != nil {
			return g.withHint(err)
		}
	}
	_, err := g.sizes(ctx)
	return err
}

// uselessIndexes are slow to build, and have no column that the statement filters or sorts by.
func (g *Generated) uselessIndexes() map[*stats.IndexDefinition]bool {
	var read []*stats.Column
	for _, scan := range g.source.Scans() {
		if read = append(read, query.Index{Keys: scan.Order, Where: scan.Where}.Columns()...); scan.Incomplete || scan.Fenced {
			return nil
		}
	}
	useless := map[*stats.IndexDefinition]bool{}
	for _, table := range g.Catalog.Relations {
		for _, i := range table.Indexes {
			parsed, err := query.ReadIndex(i.SQL, table, g.Catalog)
			useless[i] = err == nil && parsed.Method == "gin" && !slices.ContainsFunc(parsed.Columns(), func(c *stats.Column) bool { return slices.Contains(read, c) })
		}
	}
	return useless
}

func (g *Generated) insert(ctx context.Context, inserts []rowgen.Insert) error {
	for _, insert := range inserts {
		// A hash join with the existing rows keeps the generated ones in order.
		_, err := g.run(ctx, script{
			Settings:   map[string]string{"enable_mergejoin": "off", "enable_nestloop": "off"},
			Statements: []string{g.bounded(g.of(insert.Table.Name), insert.SQL, 1), "SET LOCAL enable_mergejoin TO DEFAULT", "SET LOCAL enable_nestloop TO DEFAULT"},
		})
		if err != nil {
			return fmt.Errorf("generating rows for %s: %w", insert.Table.SQLName(), g.withHint(err))
		}
	}
	return nil
}

// withHint names the columns of a unique index that the rows break, and the flag.
func (g *Generated) withHint(err error) error {
	const dataException, integrityViolation = "22", "23"
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || g.followsRealRows || (!strings.HasPrefix(refusal.Code, dataException) && !strings.HasPrefix(refusal.Code, integrityViolation)) {
		return err
	}
	const hint = "Give values with --column 'TABLE.COLUMN=VALUE', in which {n} stands for the row's number"
	for _, table := range g.Catalog.Relations {
		for _, i := range table.Indexes {
			if parsed, _ := query.ReadIndex(i.SQL, table, g.Catalog); g.realNames[refusal.ConstraintName] == indexName(table, i) {
				return fmt.Errorf("the generated rows break the unique index %s on %s %s. %s", sqltext.QuoteName(i.Name), sqltext.QuoteName(table.Name.Name), parsed.KeysSQL(), hint)
			}
		}
	}
	return fmt.Errorf("%w. %s", err, hint)
}

func (g *Generated) vacuumAll(ctx context.Context) error {
	var tables []string
	for _, root := range g.Catalog.Roots() {
		tables = append(tables, g.of(root.Name))
	}
	return g.session.Run(ctx, postgres.Query{SQL: "VACUUM (INDEX_CLEANUP ON) " + strings.Join(tables, ", ")})
}

// WithBacklog runs use with a batch's rows after the finished ones.
func (g *Generated) WithBacklog(ctx context.Context, batch *rowgen.Batch, use func() error) error {
	return g.withRows(ctx, batch, g.analyzeSQL(g.Catalog.Roots()...), use)
}

// WithDeadRows runs use after a batch's rows have come and gone. Nothing can remove the rows that an open
// transaction has deleted, which is what a held snapshot does to everyone's.
func (g *Generated) WithDeadRows(ctx context.Context, batch *rowgen.Batch, use func() error) error {
	var deletes []string
	for _, insert := range batch.Inserts(0, 0) {
		deletes = append(deletes, "DELETE FROM "+g.of(insert.Table.Name)+" WHERE age(xmin) <= 0")
	}
	return g.withRows(ctx, batch, deletes, use)
}

func (g *Generated) withRows(ctx context.Context, batch *rowgen.Batch, then []string, use func() error) error {
	finished := g.Rows
	g.Rows += int64(g.options.Waiting)
	err := g.withRollback(ctx, func() error {
		if err := g.insert(ctx, batch.Inserts(g.options.Finished+1, g.options.Finished+g.options.Waiting)); err != nil {
			return err
		}
		if err := g.exec(ctx, then...); err != nil {
			return err
		}
		return use()
	})
	if g.Rows = finished; err != nil {
		return err
	}
	return g.removeRolledBack(ctx)
}

// removeRolledBack also rebuilds the partial indexes, which would otherwise keep a backlog's size.
func (g *Generated) removeRolledBack(ctx context.Context) error {
	if err := g.vacuumAll(ctx); err != nil {
		return err
	}
	for _, table := range g.Catalog.Relations {
		for _, i := range table.Indexes {
			parsed, _ := query.ReadIndex(i.SQL, table, g.Catalog)
			if name := indexName(table, i); g.temporary[name] != "" && g.Catalog.HoldsRows(table) && (g.Rows == 0 || !parsed.Where.IsTrue()) {
				if err := g.build(ctx, map[*stats.Relation][]query.Index{table: {parsed}}, "REINDEX INDEX "+g.of(name)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Measure runs the statement once on the generated rows. prepared asks for the plan that a prepared statement settles on,
// and readOnly leaves out the writes and the row locks.
func (g *Generated) Measure(ctx context.Context, prepared, readOnly bool) (Call, error) {
	call := Call{Prepared: prepared}
	for _, q := range g.Calls {
		st, err := g.prepare(ctx, q.Query, readOnly && q.WritesOrLocks())
		if err != nil {
			return call, err
		}
		call.queries = append(call.queries, boundQuery{st, q.Values})
	}
	return g.measureCall(ctx, g.source, call, fix.Candidate{})
}

const countsSQL = `SELECT relname, greatest(reltuples, 0)::int8 FROM pg_class WHERE relnamespace = pg_my_temp_schema()`

// Evidence describes a situation's first failing call, with a catalog of the generated tables as they are now.
func (g *Generated) Evidence(ctx context.Context, e advise.Evidence, s *Situation) (advise.Evidence, error) {
	pages, err := g.sizes(ctx)
	if err != nil {
		return e, err
	}
	rows := map[string]int64{}
	if err := g.send(ctx, postgres.Query{SQL: countsSQL, Each: func(r *postgres.Row) { name := r.Text(); rows[name] = r.Int() }}); err != nil {
		return e, err
	}
	if e.Statement, err = g.Profile(ctx, g.source); err != nil {
		return e, err
	}
	catalog := e.Statement.Catalog()
	for _, table := range catalog.Relations {
		table.Pages, table.LiveRows, table.AllVisible, table.LastVacuum = int64(pages[table.Name]), rows[g.temporary[table.Name]], 1, e.Now
		table.DeadRows, table.ChangedSinceAnalyze, table.Updates, table.HOTUpdates = 0, 0, 0, 0
		for _, column := range table.Columns { // the generated values follow from a guess, so they are no evidence for it
			column.Stats = g.Catalog.Relation(table.Name).Column(column.Name).Stats
		}
		for _, i := range table.Indexes {
			i.Pages, i.Rows = int64(pages[indexName(table, i)]), rows[g.temporary[indexName(table, i)]]
		}
	}
	g.freshPages = pages
	call := s.Calls[s.Failing()]
	m, costliest := call.measurement, slices.Index(g.source.Queries, call.queries[call.costliest].source)
	e.Holders, e.Plan, e.Accesses, e.Pages, e.Rows = nil, &m.Plan, m.Accesses(catalog), m.Pages, m.Rows
	e.Copy = &advise.CopyEvidence{Custom: !call.Prepared, Generic: s.Calls[len(s.Calls)-1].Prepared, Query: e.Statement.Queries[costliest], FreshPages: g.FreshPages(catalog)}
	return e, nil
}
