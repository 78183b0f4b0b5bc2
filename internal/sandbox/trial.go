package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// trialPrefix starts the name of every index that a trial builds.
const trialPrefix = "pgflatline_trial_"

// withCandidate runs use on the copy with a candidate's changes, and then rolls them back.
func (c *Copy) withCandidate(ctx context.Context, candidate fix.Candidate, use func() error) error {
	defer func(before int) { c.trialIndexes = before }(c.trialIndexes)
	return c.withRollback(ctx, func() error {
		if err := c.apply(ctx, candidate); err != nil {
			return err
		}
		return use()
	})
}

func usesTrialIndex(plan stats.Plan) bool {
	return slices.ContainsFunc(plan.Scans, func(scan stats.PlanScan) bool {
		return slices.ContainsFunc(scan.Indexes, func(name string) bool { return strings.HasPrefix(name, trialPrefix) })
	})
}

// apply makes a candidate's changes to the copy. Its settings and rewrites are not made here.
func (c *Copy) apply(ctx context.Context, candidate fix.Candidate) error {
	var statements []string
	built := map[*stats.Relation][]query.Index{}
	for _, i := range candidate.Indexes {
		if i.Extension != nil {
			if err := c.createExtension(ctx, *i.Extension); err != nil {
				return err
			}
		}
		// An index on a parent by inheritance does not reach its children.
		for _, table := range c.Catalog.Family(c.Catalog.Relation(i.Table.Name)) {
			if c.Catalog.HoldsRows(table) {
				built[table] = append(built[table], i.Index)
				c.trialIndexes++
				statements = append(statements, fmt.Sprintf("CREATE INDEX %s%d ON %s %s", trialPrefix, c.trialIndexes, c.of(table.Name), i.Definition()))
			}
		}
	}
	if i := candidate.Reindex; i != nil {
		if name := indexName(i.Table, i.IndexDefinition); c.temporary[name] != "" {
			statements = append(statements, "DROP INDEX "+c.of(name))
			if i.Unique && i.Constraint && i.Table.Bound == "" {
				statements[len(statements)-1] = "ALTER TABLE " + c.of(i.Table.Name) + " DROP CONSTRAINT " + c.temporary[name]
			}
		}
		if err := c.checker.parsed(i.SQL, c.checker.expression); err != nil {
			return &refusal{fmt.Errorf("the index %w", err)}
		}
		sql, err := query.OnCopy(i.SQL, trialPrefix+"rebuilt", c.temporary[i.Table.Name])
		if err != nil {
			return &refusal{err}
		}
		statements, built[i.Table] = append(statements, sql), append(built[i.Table], c.parsed(i.Table, i.IndexDefinition)...)
	}
	if i := candidate.Drop; i != nil {
		statements = append(statements, "DROP INDEX "+c.of(indexName(i.Table, i.IndexDefinition)))
	}
	if s := candidate.Statistics; s != nil {
		statements = append(statements, fmt.Sprintf("CREATE STATISTICS pg_temp.%sstatistics (mcv) ON %s FROM %s", trialPrefix, s.Columns, c.of(s.Table.Name)),
			fmt.Sprintf("ANALYZE %s (%s)", c.of(s.Table.Name), s.Columns))
	}
	for _, i := range candidate.Indexes {
		if slices.ContainsFunc(i.Keys, func(key query.Key) bool { return key.Column == nil }) { // an expression has statistics of its own
			statements = append(statements, c.analyzeSQL(c.Catalog.Relation(i.Table.Name))...)
		}
	}
	err := c.mayLock("trying a fix", readingLocks(c.Catalog)+len(statements))
	if err == nil && len(built) > 0 {
		if err = c.roomForIndexes(ctx, built, 0); err != nil && !errors.Is(err, errNoRoom) {
			return err
		}
	}
	if err != nil {
		c.untried = err
		return &refusal{err}
	}
	_, err = c.run(ctx, script{Statements: statements, Settings: c.pathSetting()})
	return err
}

// A refusal fails one trial, and leaves the others to go on.
type refusal struct{ error }

func (r *refusal) Unwrap() error { return r.error }

func failsOneTrial(ctx context.Context, err error) bool {
	_, refused := errors.AsType[*refusal](err)
	return refused || rejected(ctx, err)
}

const trialBytesSQL = `SELECT sum(pg_relation_size(oid))::int8 FROM pg_class WHERE relnamespace = pg_my_temp_schema() AND starts_with(relname, '` + trialPrefix + `')`

// trialBytes is the size of the indexes that are being tried, scaled to the whole table.
func (c *Copy) trialBytes(ctx context.Context) (bytes int64, err error) {
	err = c.send(ctx, postgres.Query{SQL: trialBytesSQL, Each: func(r *postgres.Row) { bytes = int64(float64(r.Int()) / c.Share) }})
	return bytes, err
}

func settingsOf(candidate fix.Candidate) map[string]string {
	settings := map[string]string{}
	for _, s := range candidate.Settings {
		settings[s.Name] = s.Value
	}
	return settings
}

// rewritten returns the statement with a candidate's rewrites, once each changed test has agreed with the old one.
func (c *Copy) rewritten(ctx context.Context, source *query.Statement, st *statement, candidate fix.Candidate) (*statement, error) {
	if len(candidate.Rewrites) == 0 || st.Inner {
		return st, nil
	}
	for _, rewrite := range candidate.Rewrites {
		if rewrite.Enum != nil {
			if err := c.compareOnLabels(ctx, st, rewrite); err != nil {
				return nil, err
			}
		}
	}
	changed, err := source.Rewritten(candidate.Rewrites)
	if err != nil {
		return nil, &refusal{err}
	}
	return c.prepare(ctx, changed.Queries[0], st.readOnly)
}

// compareOnLabels evaluates both forms of a test on a row for each of the enum's labels and for NULL.
// The table itself may have no row that matches, and two empty results prove nothing.
func (c *Copy) compareOnLabels(ctx context.Context, st *statement, rewrite *query.Rewrite) error {
	const compareSQL = `SELECT pg_catalog.bool_and((%[1]s) IS NOT DISTINCT FROM (%[2]s)) AND pg_catalog.bool_or((%[1]s) IS NOT NULL)
		FROM (SELECT pg_catalog.unnest(pg_catalog.enum_range(NULL::%[3]s)) UNION ALL SELECT NULL) labels (%[4]s)`
	sql := fmt.Sprintf(compareSQL, rewrite.Before, rewrite.After, rewrite.Enum.Type, sqltext.QuoteName(rewrite.Enum.Name))
	same, err := c.run(ctx, script{Settings: st.settings, Value: sql, ReadOnly: true})
	if err == nil && same != "true" {
		return &refusal{errors.New("the changed condition does not match the same rows")}
	}
	return err
}
