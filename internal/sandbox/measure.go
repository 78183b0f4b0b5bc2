package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// customPlans is how many times the server plans for the values before it considers one plan for all.
	customPlans = 5
	// planningPages is more than the planner reads to find the ends of the indexes.
	planningPages = 50
)

// A Measurement is one run under EXPLAIN (ANALYZE, BUFFERS).
type Measurement struct {
	stats.Plan
	// accesses has each table and index by its real name.
	accesses map[sqltext.Name]stats.Access
}

// Accesses returns how the run read each table and index of a catalog.
func (m Measurement) Accesses(catalog *stats.Catalog) map[stats.OID]stats.Access {
	return byOID(catalog, m.accesses)
}

func byOID[V any](catalog *stats.Catalog, byName map[sqltext.Name]V) map[stats.OID]V {
	values := map[stats.OID]V{}
	for oid, name := range namesOf(catalog) {
		values[oid] = byName[name]
	}
	return values
}

func namesOf(catalog *stats.Catalog) map[stats.OID]sqltext.Name {
	names := map[stats.OID]sqltext.Name{}
	for _, r := range catalog.Relations {
		names[r.OID] = r.Name
		for _, i := range r.Indexes {
			names[i.OID] = indexName(r, i)
		}
	}
	return names
}

// A target is the tables that queries run on: the real ones, or their copies.
type target struct {
	*Sandbox
	standIns query.StandIns
	// counted has the real name for each OID whose counters are read, and realNames for each temporary name.
	counted   map[stats.OID]sqltext.Name
	realNames map[string]sqltext.Name
	// underPolicies lets row security apply, where it would otherwise be an error.
	underPolicies bool
}

// A statement is a query that is ready to run on a target.
type statement struct {
	*query.Query
	// source is the query with its writes and row locks.
	source   *query.Query
	prepare  string
	readOnly bool
	// types are the parameters', as the server settled them.
	types    []string
	settings map[string]string
}

// planning says which plan a run gets.
type planning int

const (
	// custom is a plan for the values, as an unnamed statement gets.
	custom planning = iota
	// settled is the plan that a prepared statement settles on.
	settled
	// generic is the plan for all values.
	generic
)

const parameterTypesSQL = `SELECT json_agg(format_type(t, -1))::text FROM pg_prepared_statements, unnest(parameter_types) t WHERE name = 'pgflatline'`

// prepare checks a query, and finds its parameters' types. With readOnly it is prepared without its writes and row locks.
func (t *target) prepare(ctx context.Context, q *query.Query, readOnly bool) (st *statement, err error) {
	if err := Check(q, t.Catalog); err != nil {
		return nil, err
	}
	source := q
	if readOnly {
		q = q.ReadOnly(t.Catalog)
	}
	sql, err := q.SQL(t.standIns)
	if err != nil {
		return nil, err
	}
	t.literals = append(t.literals, q.Literals()...)
	st = &statement{Query: q, source: source, readOnly: readOnly, settings: t.clientSettings(q)}
	var firstErr error
	for _, guess := range []bool{false, true} {
		st.prepare = "PREPARE pgflatline AS " + sql
		if types := q.ParamTypes(guess); len(types) > 0 {
			st.prepare = "PREPARE pgflatline (" + strings.Join(types, ", ") + ") AS " + sql
		}
		err = t.prepared(ctx, st, nil, func() error {
			return t.send(ctx, postgres.Query{SQL: parameterTypesSQL, Each: func(r *postgres.Row) { st.types = r.Texts() }})
		})
		if !rejected(ctx, err) {
			return st, err
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, firstErr
}

// clientSettings are those under which the client's server process plans the query.
func (t *target) clientSettings(q *query.Query) map[string]string {
	settings := map[string]string{"row_security": strconv.FormatBool(t.underPolicies)}
	maps.Copy(settings, t.Catalog.Settings)
	path := slices.Clone(t.Catalog.SearchPath)
	if f := q.Function; f != nil {
		for _, setting := range f.Settings {
			if name, value, _ := strings.Cut(setting, "="); name == "search_path" {
				path = stats.SearchPath(value, "")
			} else if stats.AffectsPlans(name) {
				settings[name] = value
			}
		}
	}
	// The client may set a path of its own, and its tables' schemas are likely on it.
	for _, r := range t.Catalog.Roots() {
		path = append(path, r.Name.Schema)
	}
	quoted := []string{"pg_catalog"}
	for _, schema := range path {
		quoted = append(quoted, `"`+strings.ReplaceAll(schema, `"`, `""`)+`"`)
	}
	settings["search_path"] = strings.Join(append(quoted, "pg_temp"), ", ")
	return settings
}

// prepared runs use with the statement prepared. A prepared statement outlives a rollback, so it is removed by hand.
func (t *target) prepared(ctx context.Context, st *statement, values []query.Value, use func() error) error {
	for _, value := range values {
		if !slices.Contains(t.literals, value.Text) {
			t.literals = append(t.literals, value.Text)
		}
	}
	return t.withRollback(ctx, func() error {
		if _, err := t.run(ctx, script{Settings: st.settings, Statements: []string{st.prepare}, ReadOnly: true}); err != nil {
			return err
		}
		err := use()
		return cmp.Or(err, t.exec(ctx, "DEALLOCATE pgflatline"))
	})
}

// call returns a read-only script for the prepared statement, and the EXECUTE to put in it.
func (st *statement) call(values []query.Value, plan planning, extra map[string]string) (sc script, execute string) {
	sc = script{Settings: maps.Clone(st.settings), ReadOnly: true}
	switch {
	case plan == custom:
		sc.Settings["plan_cache_mode"] = "force_custom_plan"
	case plan == generic || (st.Function != nil && st.Function.Language == "sql"):
		sc.Settings["plan_cache_mode"] = "force_generic_plan"
	}
	maps.Copy(sc.Settings, extra)
	var arguments []string
	for i, sqlType := range st.types {
		arguments = append(arguments, valueSQL(i+1, sqlType))
		if sc.Values = append(sc.Values, nil); i < len(values) && !values[i].Null {
			sc.Values[i] = &values[i].Text
		}
	}
	if len(arguments) == 0 {
		return sc, "EXECUTE pgflatline"
	}
	return sc, "EXECUTE pgflatline (" + strings.Join(arguments, ", ") + ")"
}

const accessSQL = `SELECT oid, pg_stat_get_xact_numscans(oid), pg_stat_get_xact_blocks_fetched(oid),
	pg_stat_get_xact_tuples_returned(oid), pg_stat_get_xact_tuples_fetched(oid) FROM unnest($1::oid[]) oid`

// counters reads this backend's own counters into accesses.
func (t *target) counters(accesses map[sqltext.Name]stats.Access) postgres.Query {
	return postgres.Query{SQL: t.functions.OfRelations(accessSQL), Args: []string{postgres.IntArray(slices.Collect(maps.Keys(t.counted)))}, Each: func(r *postgres.Row) {
		name := t.counted[r.OID()]
		accesses[name] = stats.Access{Scans: float64(r.Int()), Pages: float64(r.Int()), Tuples: float64(r.Int()), Fetched: float64(r.Int())}
	}}
}

// measure runs the statement once, under the plan that is asked for and any extra settings.
func (t *target) measure(ctx context.Context, st *statement, values []query.Value, plan planning, extra map[string]string) (m Measurement, err error) {
	err = t.prepared(ctx, st, values, func() error {
		sc, execute := st.call(values, plan, extra)
		// The first plan also loads what the planner caches, which a client pays for only once.
		warmUp := sc
		warmUp.Statements = []string{"EXPLAIN " + execute}
		if plan == settled && len(st.types) > 0 {
			warmUp.Statements = slices.Repeat(warmUp.Statements, customPlans+1)
		}
		if _, err := t.run(ctx, warmUp); err != nil {
			return err
		}
		sc.Value = "EXPLAIN (ANALYZE, BUFFERS, VERBOSE, TIMING OFF, FORMAT JSON) " + execute
		before, after := map[sqltext.Name]stats.Access{}, map[sqltext.Name]stats.Access{}
		queries, result := t.queries(sc)
		queries = slices.Concat([]postgres.Query{t.counters(before)}, queries, []postgres.Query{t.counters(after)})
		if err := t.writing(ctx, st, func() error { return t.send(ctx, queries...) }); err != nil {
			return err
		}
		text, err := result()
		if err != nil {
			return err
		}
		m.Plan, err = readPlan(text, t.realNames)
		m.setAccesses(before, after)
		return err
	})
	return m, err
}

func (m *Measurement) setAccesses(before, after map[sqltext.Name]stats.Access) {
	var counted float64
	for name, access := range after {
		after[name] = access.Sub(before[name])
		counted += after[name].Pages
	}
	// A writing CTE that nothing reads runs afterwards, outside the plan's count.
	if m.accesses = after; counted > 2*m.Pages+planningPages {
		m.Pages = counted
	}
}

// A digest stands for a result, whatever the order of its rows.
type digest struct{ rows, hash int64 }

func (t *target) digest(ctx context.Context, st *statement, values []query.Value, extra map[string]string) (d digest, err error) {
	err = t.prepared(ctx, st, values, func() error {
		sc, execute := st.call(values, custom, extra)
		if sc.Count = execute; st.ReturnsRows() {
			sc.Count, sc.Digest = "", execute
		}
		return t.writing(ctx, st, func() error {
			answer, err := t.run(ctx, sc)
			if err == nil {
				_, err = fmt.Sscan(answer, &d.rows, &d.hash)
			}
			return err
		})
	})
	return d, err
}

// onRealTables prepares a query's read-only form, which takes no lock but ACCESS SHARE.
func (s *Sandbox) onRealTables(ctx context.Context, q *query.Query) (*target, *statement, error) {
	t := &target{Sandbox: s, counted: namesOf(s.Catalog), underPolicies: newChecker(s.Catalog).policiesAreHarmless()}
	if err := s.mayLock("reading the statement's tables and indexes", readingLocks(s.Catalog)); err != nil {
		return nil, nil, err
	}
	st, err := t.prepare(ctx, q, true)
	return t, st, err
}

// Measure runs a query on the real tables, without its writes and row locks, under the plan that a prepared statement settles on.
// A parameter of unknown value gets an ordinary one of its type.
func (s *Sandbox) Measure(ctx context.Context, q *query.Query) (Measurement, error) {
	t, st, err := s.onRealTables(ctx, q)
	if err != nil {
		return Measurement{}, s.withGrants(err)
	}
	m, err := t.measure(ctx, st, t.ordinaryValues(st), settled, nil)
	return m, s.withGrants(err)
}

// Plan asks how the server would read the real tables. Nothing is run. Without all the values, it is the plan for any values.
func (s *Sandbox) Plan(ctx context.Context, q *query.Query) (plan stats.Plan, err error) {
	t, st, err := s.onRealTables(ctx, q)
	if err != nil {
		return plan, err
	}
	values, kind := t.ordinaryValues(st), custom
	if q.UnknownValues() > 0 {
		values, kind = nil, generic
	}
	err = t.prepared(ctx, st, values, func() error {
		sc, execute := st.call(values, kind, map[string]string{"enable_partition_pruning": fmt.Sprint(kind == custom)})
		sc.Value = "EXPLAIN (VERBOSE, FORMAT JSON) " + execute
		text, err := t.run(ctx, sc)
		if err == nil {
			plan, err = readPlan(text, nil)
		}
		return err
	})
	return plan, err
}

func (s *Sandbox) withGrants(err error) error {
	if postgres.SQLState(err) != postgres.InsufficientPrivilege {
		return err
	}
	if grants := Grants(s.Catalog, s.backend.role); grants != "" {
		return fmt.Errorf("%w. The role needs: %s", err, grants)
	}
	return fmt.Errorf("%w; the measurement needs a role that sees every row", err)
}
