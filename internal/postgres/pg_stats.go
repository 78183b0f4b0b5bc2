package postgres

import (
	"strconv"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Long values are no states, so their statistics stay on the server.
const columnStatsSQL = `SELECT attname, null_frac::float8, n_distinct::float8, avg_width,
		CASE WHEN avg_width <= 64 THEN array_to_json(most_common_vals::text::text[])::text END, array_to_json(most_common_freqs::text[])::text
	FROM pg_stats WHERE schemaname = coalesce(nullif($1, 'pg_temp'), pg_my_temp_schema()::regnamespace::text)::name AND tablename = $2 ORDER BY inherited`

// ColumnStats returns the query that sets the Stats of a table's columns from the statistics of source.
func ColumnStats(source sqltext.Name, table *stats.Relation) Query {
	return Query{SQL: columnStatsSQL, Args: []string{source.Schema, source.Name}, Each: func(r *Row) {
		column := table.Column(r.Text())
		observed := &stats.ColumnStats{NullShare: r.Float(), Distinct: r.Float(), MeanBytes: int(r.Int()), Common: map[string]float64{}}
		if observed.Distinct < 0 { // a share of the rows, and so many
			observed.Distinct *= -max(float64(table.LiveRows), 1e4)
		}
		values, shares := r.Texts(), r.Texts()
		for i := range min(len(values), len(shares)) {
			observed.Common[values[i]], _ = strconv.ParseFloat(shares[i], 64)
		}
		if column != nil {
			column.Stats = observed
		}
	}}
}
