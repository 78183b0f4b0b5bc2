package metrics

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxFailedDatabases bounds the series that name a database that could not be read.
const maxFailedDatabases = 50

func wholeSnapshot(v *monitor.Snapshot) []monitor.Snapshot { return []monitor.Snapshot{*v} }

func relationsRead(v *monitor.Snapshot) bool {
	return slices.ContainsFunc(v.Databases, func(db monitor.DatabaseResult) bool { return db.Err == nil })
}

func failedDatabases(v *monitor.Snapshot) []monitor.DatabaseResult {
	return slices.DeleteFunc(slices.Clone(v.Databases), func(db monitor.DatabaseResult) bool { return db.Err == nil })
}

// VerdictValue is a verdict as pgflatline_verdict has it. Worse is higher.
func VerdictValue(v detect.ServerVerdict) int {
	return len(detect.ServerVerdicts) - 1 - slices.Index(detect.ServerVerdicts, v)
}

var addressMetrics = infoGroup("address_info", "The host and port in the DSN, which tie spans to the server.",
	func(v *monitor.Snapshot) []string { return v.Addresses }, []string{"server_address"},
	func(address *string) []string { return []string{*address} })

var serverMetrics = metricGroup[monitor.Snapshot]{
	items: wholeSnapshot,
	metrics: []metric[monitor.Snapshot]{
		gauge("up", "Whether the server answered.", func(v *monitor.Snapshot) float64 { return oneIf(v.Up()) }),
		gauge("verdict", "The status page's verdict: 0 is all clear, 1 still measuring, 2 cannot see, and 3 a finding, or a queue that is stalled or late.",
			func(v *monitor.Snapshot) float64 { return float64(VerdictValue(v.Verdict())) }),
		gauge("databases_watched", "Databases that pass the filters and take connections.",
			func(v *monitor.Snapshot) float64 { return float64(len(v.Databases)) }).when((*monitor.Snapshot).Up),
		gauge("databases_failed", "Watched databases whose tables and indexes could not be read.",
			func(v *monitor.Snapshot) float64 { return float64(len(failedDatabases(v))) }).when((*monitor.Snapshot).Up),
		gauge("omitted_indexes", "Indexes that are examined but not exported.",
			func(v *monitor.Snapshot) float64 { return float64(v.OmittedIndexes.Count) }).when(relationsRead),
		counter("omitted_index_blocks_hit_total", "Index blocks found in cache that no exported series shows, since the exporter started.",
			func(v *monitor.Snapshot) float64 { return v.OmittedIndexes.Work.BlocksHit }).when(relationsRead),
		counter("omitted_index_blocks_read_total", "Index blocks read in that no exported series shows, since the exporter started.",
			func(v *monitor.Snapshot) float64 { return v.OmittedIndexes.Work.BlocksRead }).when(relationsRead),
		gauge("omitted_tables", "Tables that are examined but not exported.",
			func(v *monitor.Snapshot) float64 { return float64(v.OmittedTables.Count) }).when(relationsRead),
		counter("omitted_table_blocks_hit_total", "Heap and TOAST blocks found in cache that no exported series shows, since the exporter started.",
			func(v *monitor.Snapshot) float64 { return v.OmittedTables.Work.BlocksHit }).when(relationsRead),
		counter("omitted_table_blocks_read_total", "Heap and TOAST blocks read in that no exported series shows, since the exporter started.",
			func(v *monitor.Snapshot) float64 { return v.OmittedTables.Work.BlocksRead }).when(relationsRead),
	},
}

var serverInfoMetrics = infoGroup("server_info", "The server's version, its role (primary or standby) and the version of pg_stat_statements.",
	where(wholeSnapshot, (*monitor.Snapshot).Up), []string{"version", "role", "extension_version"},
	func(v *monitor.Snapshot) []string {
		extension := ""
		if v.Extension != nil {
			extension = v.Extension.Version
		}
		return []string{v.Instance.Version(), v.Instance.RoleInReplication(), extension}
	})

type blindness struct {
	reason detect.BlindReason
	active bool
}

var blindMetrics = metricGroup[blindness]{
	items: func(v *monitor.Snapshot) []blindness {
		if !v.Up() {
			return []blindness{{detect.Unreachable, true}} // the rest is unknown
		}
		items := make([]blindness, len(detect.BlindReasons))
		for i, reason := range detect.BlindReasons {
			items[i] = blindness{reason, slices.ContainsFunc(v.Blind, func(c detect.BlindCondition) bool { return c.Reason == reason })}
		}
		return items
	},
	labels:      []string{"reason"},
	labelValues: func(b *blindness) []string { return []string{string(b.reason)} },
	metrics: []metric[blindness]{
		gauge("blind", "1 while findings could be missed for this reason.", func(b *blindness) float64 { return oneIf(b.active) }),
	},
}

var sourceMetrics = metricGroup[monitor.SourceResult]{
	items:       func(v *monitor.Snapshot) []monitor.SourceResult { return v.Sources },
	labels:      []string{"source"},
	labelValues: func(s *monitor.SourceResult) []string { return []string{s.Name} },
	metrics: []metric[monitor.SourceResult]{
		gauge("source_success", "Whether this part of the collection succeeded.", func(s *monitor.SourceResult) float64 { return oneIf(s.Err == nil) }),
		gauge("source_duration_seconds", "How long this part of the collection took.", func(s *monitor.SourceResult) float64 { return s.Duration.Seconds() }),
	},
}

var databaseMetrics = infoGroup("database_failed", "1 for each of the first 50 databases whose tables and indexes could not be read.",
	func(v *monitor.Snapshot) []monitor.DatabaseResult {
		failed := failedDatabases(v)
		return failed[:min(len(failed), maxFailedDatabases)]
	},
	[]string{"datname"}, func(db *monitor.DatabaseResult) []string { return []string{db.Name} })

// oldestHolders has one item for each kind of holder: zero if there is none of that kind.
func oldestHolders(v *monitor.Snapshot) []stats.XminHolder {
	if source, tried := v.Source(monitor.SourceXminHolders); !tried || source.Err != nil {
		return nil
	}
	oldest := make([]stats.XminHolder, len(stats.XminHolderKinds))
	for i, kind := range stats.XminHolderKinds {
		oldest[i].Kind = kind
		for _, h := range v.XminHolders {
			if h.Kind == kind {
				oldest[i].Transactions, oldest[i].Seconds = max(oldest[i].Transactions, h.Transactions), max(oldest[i].Seconds, h.Seconds)
			}
		}
	}
	// Without the privilege, a standby cannot be told from a backend, nor a backend's age read.
	if !v.Instance.SeesAllStatistics {
		return slices.DeleteFunc(oldest, func(h stats.XminHolder) bool {
			return h.Kind == stats.HolderBackend || h.Kind == stats.HolderStandby
		})
	}
	return oldest
}

var xminHolderMetrics = metricGroup[stats.XminHolder]{
	items:       oldestHolders,
	labels:      []string{"holder"},
	labelValues: func(h *stats.XminHolder) []string { return []string{string(h.Kind)} },
	metrics: []metric[stats.XminHolder]{
		gauge("oldest_snapshot_age_transactions", "Transactions since the oldest snapshot of this kind of holder: backend, slot, standby or prepared_transaction.",
			func(h *stats.XminHolder) float64 { return float64(h.Transactions) }),
		gauge("oldest_snapshot_age_seconds", "Age of the oldest transaction that holds a snapshot. Slots and standbys have no such time.",
			func(h *stats.XminHolder) float64 { return h.Seconds }).when(func(h *stats.XminHolder) bool {
			return h.Kind == stats.HolderBackend || h.Kind == stats.HolderPrepared
		}),
	},
}
