package metrics

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/monitor"
)

type (
	index = monitor.Index
	table = monitor.Table
)

func indexLabelValues(i *index) []string { return []string{i.DatabaseName, i.Schema, i.Table, i.Name} }
func tableLabelValues(t *table) []string { return []string{t.DatabaseName, t.Schema, t.Name} }

func hasStorage(i *index) bool { return !i.Partitioned }

var indexMetrics = metricGroup[index]{
	items:       func(v *monitor.Snapshot) []index { return v.Indexes },
	labels:      IndexLabels,
	labelValues: indexLabelValues,
	metrics: []metric[index]{
		counter("index_scans_total", "Descents of the index.", func(i *index) float64 { return float64(i.Scans) }).when(hasStorage),
		counter("index_tuples_read_total", "Index entries that scans returned.", func(i *index) float64 { return float64(i.TuplesRead) }).when(hasStorage),
		counter("index_tuples_fetched_total", "Live rows that plain index scans fetched.", func(i *index) float64 { return float64(i.TuplesFetched) }).when(hasStorage),
		counter("index_blocks_hit_total", "Index blocks found in cache.", func(i *index) float64 { return float64(i.Blocks.Hit) }).when(hasStorage),
		counter("index_blocks_read_total", "Index blocks read in.", func(i *index) float64 { return float64(i.Blocks.Read) }).when(hasStorage),
		gauge("index_size_bytes", "Size at the last build, vacuum or analyze.", func(i *index) float64 { return float64(i.Bytes) }).when(hasStorage),
		gauge("index_valid", "Whether the planner may use the index.", func(i *index) float64 { return oneIf(i.Valid) }),
		gauge("index_partial", "Whether the index has a WHERE clause.", func(i *index) float64 { return oneIf(i.Partial) }),
		gauge("index_building", "For an invalid index, whether it is being built.",
			func(i *index) float64 { return oneIf(i.Building) }).when(func(i *index) bool { return !i.Valid }),
	},
}

var tableMetrics = metricGroup[table]{
	items:       func(v *monitor.Snapshot) []table { return v.Tables },
	labels:      TableLabels,
	labelValues: tableLabelValues,
	metrics: []metric[table]{
		counter("table_heap_blocks_hit_total", "Heap blocks found in cache.", func(t *table) float64 { return float64(t.Heap.Hit) }),
		counter("table_heap_blocks_read_total", "Heap blocks read in.", func(t *table) float64 { return float64(t.Heap.Read) }),
		counter("table_index_blocks_hit_total", "Blocks of the table's indexes found in cache. Unlike the server's sum, it does not fall when an index is dropped.",
			func(t *table) float64 { return float64(t.IndexBlocks.Hit) }),
		counter("table_index_blocks_read_total", "Blocks of the table's indexes read in. It does not fall when an index is dropped.", func(t *table) float64 { return float64(t.IndexBlocks.Read) }),
		counter("table_toast_blocks_hit_total", "TOAST blocks found in cache.", func(t *table) float64 { return float64(t.Toast.Hit) }),
		counter("table_toast_blocks_read_total", "TOAST blocks read in.", func(t *table) float64 { return float64(t.Toast.Read) }),
		counter("table_seq_scans_total", "Sequential scans; each parallel worker counts one.", func(t *table) float64 { return float64(t.SeqScans) }),
		counter("table_seq_rows_read_total", "Live rows that sequential scans read.", func(t *table) float64 { return float64(t.SeqRowsRead) }),
		counter("table_rows_inserted_total", "Rows inserted.", func(t *table) float64 { return float64(t.Inserted) }),
		counter("table_rows_updated_total", "Rows updated.", func(t *table) float64 { return float64(t.Updated) }),
		counter("table_rows_deleted_total", "Rows deleted.", func(t *table) float64 { return float64(t.Deleted) }),
		gauge("table_live_rows", "Estimated live rows. A standby does not know them.", func(t *table) float64 { return float64(t.LiveRows) }).when(countsRows),
		gauge("table_dead_rows", "Estimated dead rows. A standby does not know them.", func(t *table) float64 { return float64(t.DeadRows) }).when(countsRows),
		gauge("table_size_bytes", "Size of the heap at the last vacuum or analyze.", func(t *table) float64 { return float64(t.Bytes) }),
		gauge("table_last_vacuum_timestamp_seconds", "When the table was last vacuumed, manually or by autovacuum.",
			func(t *table) float64 { return float64(t.LastVacuum.Unix()) }).when(func(t *table) bool { return !t.LastVacuum.IsZero() }),
		gauge("table_last_analyze_timestamp_seconds", "When the table was last analyzed, manually or by autovacuum.",
			func(t *table) float64 { return float64(t.LastAnalyze.Unix()) }).when(func(t *table) bool { return !t.LastAnalyze.IsZero() }),
	},
}

func countsRows(t *table) bool { return t.CountsRows }

type endToEndIndex struct {
	*index
	reportedAs string
}

var endToEndMetrics = metricGroup[endToEndIndex]{
	items: func(v *monitor.Snapshot) (items []endToEndIndex) {
		for n := range v.Indexes {
			if i := &v.Indexes[n]; i.EndToEnd > 0 {
				items = append(items, endToEndIndex{i, v.ReportedAs(*i)})
			}
		}
		return items
	},
	labels:      slices.Concat(IndexLabels, []string{"reason"}),
	labelValues: func(i *endToEndIndex) []string { return append(indexLabelValues(i.index), i.reportedAs) },
	metrics: []metric[endToEndIndex]{
		gauge("index_end_to_end_pages_per_second", "Pages per second of an index that is read whole for next to nothing. It has a reason if that is already known: finding, exempt or unexplained.",
			func(i *endToEndIndex) float64 { return i.EndToEnd }),
	},
}

var polledMetrics = infoGroup("table_polled", "1 for a table that a poll reads, whether the poll has been fixed or not.",
	(*monitor.Snapshot).PolledTables, TableLabels, tableLabelValues)
