package postgres

import (
	"context"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

var trackingSettings = sqltext.Array([]string{
	stats.SettingTrack, stats.SettingTrackUtility, stats.SettingMaxStatements, stats.SettingComputeQueryID,
	stats.SettingTrackCounts, stats.SettingPreload,
})

const instanceSQL = `SELECT current_setting('server_version_num')::int, pg_is_in_recovery(), pg_postmaster_start_time(),
	(SELECT oid FROM pg_roles WHERE rolname = current_user),
	(SELECT oid FROM pg_database WHERE datname = current_database()),
	pg_has_role('pg_read_all_stats', 'USAGE')`

// A datconnlimit of -2 marks a database whose DROP was interrupted.
const databasesSQL = `SELECT oid, datname, datallowconn AND NOT datistemplate AND datconnlimit <> -2,
	pg_stat_get_db_xact_commit(oid) + pg_stat_get_db_xact_rollback(oid), pg_stat_get_db_blocks_fetched(oid),
	oid IN (SELECT datid FROM pg_stat_get_progress_info('CREATE INDEX')) FROM pg_database`

const settingsSQL = `SELECT name, setting, source NOT IN ('database', 'user', 'database user', 'client', 'session')
	FROM pg_settings WHERE name = ANY ($1::text[])`

const overridesSQL = `SELECT setdatabase, setrole, split_part(item, '=', 1), lower(split_part(item, '=', 2))
	FROM pg_db_role_setting, unnest(setconfig) item WHERE split_part(item, '=', 1) = ANY ($1::text[]) ORDER BY 1, 2, 3`

// Only a statement that has committed is older than its transaction. VACUUM is one too, so the text decides.
const proceduresSQL = `SELECT pid, datid, usesysid, extract(epoch FROM now() - query_start)::float8, query
	FROM pg_stat_get_activity(NULL) WHERE state = 'active' AND xact_start > query_start ORDER BY query_start`

// Instance reads the server's version, role, databases, roles, tracking settings and running procedures, and tries its counters.
func (s *Session) Instance(ctx context.Context) (*stats.Instance, error) {
	in := &stats.Instance{Databases: map[stats.OID]stats.Database{}, Roles: map[stats.OID]string{}, Settings: map[string]stats.Setting{}}
	err := s.Read(ctx,
		Query{SQL: instanceSQL, Each: func(r *Row) {
			in.VersionNumber, in.Standby, in.StartedAt = int(r.Int()), r.Bool(), r.Time()
			in.Role, in.Database, in.SeesAllStatistics = r.OID(), r.OID(), r.Bool()
		}},
		Query{SQL: databasesSQL, RawText: true, Each: func(r *Row) {
			oid := r.OID()
			in.Databases[oid] = stats.Database{Name: r.Text(), Open: r.Bool(), Transactions: r.Int(), Blocks: r.Int(), BuildingIndex: r.Bool()}
		}},
		Query{SQL: `SELECT oid, rolname FROM pg_roles`, RawText: true, Each: func(r *Row) {
			oid := r.OID()
			in.Roles[oid] = r.Text()
		}},
		Query{SQL: settingsSQL, Args: []string{trackingSettings}, Each: func(r *Row) {
			name := r.Text()
			in.Settings[name] = stats.Setting{Value: r.Text(), ServerWide: r.Bool()}
		}},
		Query{SQL: overridesSQL, Args: []string{trackingSettings}, Each: func(r *Row) {
			in.Overrides = append(in.Overrides, stats.Override{Database: r.OID(), Role: r.OID(), Name: r.Text(), Value: r.Text()})
		}},
		Query{SQL: proceduresSQL, RawText: true, Each: func(r *Row) {
			p := stats.Procedure{PID: r.Int(), Database: r.OID(), Role: r.OID(), Seconds: r.Float()}
			if text := r.Text(); sqltext.KindOf(text) == sqltext.Call && !strings.Contains(text, OwnMark) { // a purge has the mark
				in.Procedures = append(in.Procedures, p)
			}
		}},
	)
	if err != nil {
		return nil, err
	}
	// A server that refuses this is not down, and refuses the reading of its relations too.
	if in.Zero, err = s.zeroCounters(ctx); err != nil && s.Closed() {
		return nil, err
	}
	return in, nil
}

// StartedAt tells which server the connection has reached.
func (s *Session) StartedAt(ctx context.Context) (at time.Time, err error) {
	err = s.Read(ctx, Query{SQL: `SELECT pg_postmaster_start_time()`, Each: func(r *Row) { at = r.Time() }})
	return at, err
}
