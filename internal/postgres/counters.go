package postgres

import (
	"context"
	"regexp"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// CounterFunctions says which functions give an index's counters. Our SQL is written with those for tables,
// which from PostgreSQL 20 return 0 for an index.
type CounterFunctions struct{ forIndexes bool }

var counterCall = regexp.MustCompile(`pg_stat_get_(xact_)?(numscans|tuples_returned|tuples_fetched|blocks_fetched|blocks_hit)(\([\w.]+\))`)

// OfIndexes adapts SQL in which every counter is an index's.
func (f CounterFunctions) OfIndexes(sql string) string {
	return f.replace(sql, "pg_stat_get_${1}idx_${2}${3}")
}

// OfRelations adapts SQL in which a counter may be a table's or an index's.
func (f CounterFunctions) OfRelations(sql string) string {
	return f.replace(sql, "greatest(${0}, pg_stat_get_${1}idx_${2}${3})")
}

func (f CounterFunctions) replace(sql, call string) string {
	if !f.forIndexes {
		return sql
	}
	return counterCall.ReplaceAllString(sql, call)
}

// A counterProbe is what one connection has learnt of the server's counters.
type counterProbe struct {
	functions CounterFunctions
	// asked is set once the functions are known, and verified once they have been seen to count.
	asked, verified bool
}

const indexFunctionsSQL = `SELECT to_regproc('pg_stat_get_idx_numscans') IS NOT NULL AND to_regproc('pg_stat_get_xact_idx_numscans') IS NOT NULL`

// CounterFunctions asks the server once for each connection.
func (s *Session) CounterFunctions(ctx context.Context) (_ CounterFunctions, err error) {
	p := &s.counters
	if !p.asked {
		err = s.Read(ctx, Query{SQL: indexFunctionsSQL, Each: func(r *Row) { p.functions.forIndexes = r.Bool() }})
		p.asked = err == nil
	}
	return p.functions, err
}

const (
	byIndexSQL = `SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true), set_config('enable_indexscan', 'on', true),
		current_setting('track_counts')::bool, current_setting('ignore_system_indexes')::bool`
	oneOperatorSQL = `SELECT oprname FROM pg_operator WHERE oid > 0 ORDER BY oid LIMIT 1`

	// Each of these has the least of this transaction's counters for that scan, then the totals of pg_operator and pg_class.
	// The first total is pg_operator's alone: whatever reads that catalog has also searched one of these indexes.
	tableWitnessSQL = `SELECT pg_stat_get_xact_blocks_fetched(o), pg_stat_get_blocks_fetched(o), pg_stat_get_blocks_fetched(o) + pg_stat_get_blocks_fetched(c)
	FROM (SELECT 'pg_operator'::regclass o, 'pg_class'::regclass c) catalogs`
	indexWitnessSQL = `SELECT max(least(pg_stat_get_xact_numscans(i), pg_stat_get_xact_blocks_fetched(i), pg_stat_get_xact_tuples_returned(i), pg_stat_get_xact_tuples_fetched(i))),
		max(least(pg_stat_get_numscans(i), pg_stat_get_blocks_fetched(i), pg_stat_get_tuples_returned(i), pg_stat_get_tuples_fetched(i)))
	FROM unnest('{pg_operator_oid_index,pg_operator_oprname_l_r_n_index,pg_class_oid_index}'::regclass[]) i`
)

// zeroCounters reads one row of a catalog by an index, and looks for counters that stay 0 although they cannot.
// The totals arrive late and can be reset, so a table's are only held against its indexes'.
// Once all have been seen to count, the connection does not ask again.
func (s *Session) zeroCounters(ctx context.Context) (zero stats.ZeroCounters, err error) {
	p := &s.counters
	if p.verified {
		return zero, nil
	}
	functions, err := s.CounterFunctions(ctx)
	if err != nil {
		return zero, err
	}
	var counts, noIndexes bool
	var ownTable, ownIndex, operators, tables, indexes int64
	err = s.Read(ctx,
		Query{SQL: byIndexSQL, Each: func(r *Row) { _, _, _, counts, noIndexes = r.next(), r.next(), r.next(), r.Bool(), r.Bool() }},
		Query{SQL: oneOperatorSQL},
		Query{SQL: tableWitnessSQL, Each: func(r *Row) { ownTable, operators, tables = r.Int(), r.Int(), r.Int() }},
		Query{SQL: functions.OfIndexes(indexWitnessSQL), Each: func(r *Row) { ownIndex, indexes = r.Int(), r.Int() }},
	)
	if err != nil || noIndexes {
		return zero, err
	}
	zero.Tables = (counts && ownTable == 0) || (indexes > 0 && tables == 0)
	zero.Indexes = (counts && ownIndex == 0) || (operators > 0 && indexes == 0)
	p.verified = !zero.Any() && tables > 0 && indexes > 0
	return zero, nil
}
