package postgres

import (
	"context"
	"slices"
	"strconv"
	"time"
)

// Instance is what a server says about itself.
type Instance struct {
	VersionNumber int
	Standby       bool
	StartedAt     time.Time
	// Role and Database are the connection's own.
	Role     OID
	Database OID
	// SeesAllStatistics is whether the role can use, not merely is a member of, pg_read_all_stats.
	SeesAllStatistics bool
	Databases         map[OID]Database
	Roles             map[OID]string
	// Settings has the settings that decide what is tracked. A library's are missing unless it is loaded.
	Settings  map[string]Setting
	Overrides []Override
}

// Database is a row of pg_database.
type Database struct {
	Name string
	// Open is false for templates, and for databases that take no connections.
	Open bool
}

// Setting is a row of pg_settings, as our own session has it.
type Setting struct {
	Value string
	// ServerWide is false when the value comes from our role, database or DSN.
	ServerWide bool
}

// Override is a tracking setting from ALTER ROLE or ALTER DATABASE. A zero OID means any.
type Override struct {
	Database, Role OID
	Name, Value    string
}

// The settings in Instance.Settings.
const (
	SettingTrack          = "pg_stat_statements.track"
	SettingMaxStatements  = "pg_stat_statements.max"
	SettingComputeQueryID = "compute_query_id"
	SettingTrackCounts    = "track_counts"
	SettingPreload        = "shared_preload_libraries"
)

var trackingSettings = TextArray([]string{
	SettingTrack, SettingMaxStatements, SettingComputeQueryID,
	SettingTrackCounts, SettingPreload,
})

const instanceSQL = `SELECT current_setting('server_version_num')::int, pg_is_in_recovery(), pg_postmaster_start_time(),
	(SELECT oid FROM pg_roles WHERE rolname = current_user),
	(SELECT oid FROM pg_database WHERE datname = current_database()),
	pg_has_role('pg_read_all_stats', 'USAGE')`

// A datconnlimit of -2 marks a database whose DROP was interrupted.
const databasesSQL = `SELECT oid, datname, datallowconn AND NOT datistemplate AND datconnlimit <> -2 FROM pg_database`

const settingsSQL = `SELECT name, setting, source NOT IN ('database', 'user', 'database user', 'client', 'session')
	FROM pg_settings WHERE name = ANY ($1::text[])`

const overridesSQL = `SELECT setdatabase, setrole, split_part(item, '=', 1), lower(split_part(item, '=', 2))
	FROM pg_db_role_setting, unnest(setconfig) item WHERE split_part(item, '=', 1) = ANY ($1::text[]) ORDER BY 1, 2, 3`

// Instance reads the server's version, role, databases, roles and tracking settings.
func (s *Session) Instance(ctx context.Context) (*Instance, error) {
	in := &Instance{Databases: map[OID]Database{}, Roles: map[OID]string{}, Settings: map[string]Setting{}}
	err := s.Read(ctx,
		Query{SQL: instanceSQL, Each: func(r *Row) {
			in.VersionNumber, in.Standby, in.StartedAt = int(r.Int()), r.Bool(), r.Time()
			in.Role, in.Database, in.SeesAllStatistics = r.OID(), r.OID(), r.Bool()
		}},
		Query{SQL: databasesSQL, RawText: true, Each: func(r *Row) {
			oid := r.OID()
			in.Databases[oid] = Database{Name: r.Text(), Open: r.Bool()}
		}},
		Query{SQL: `SELECT oid, rolname FROM pg_roles`, RawText: true, Each: func(r *Row) {
			oid := r.OID()
			in.Roles[oid] = r.Text()
		}},
		Query{SQL: settingsSQL, Args: []string{trackingSettings}, Each: func(r *Row) {
			name := r.Text()
			in.Settings[name] = Setting{Value: r.Text(), ServerWide: r.Bool()}
		}},
		Query{SQL: overridesSQL, Args: []string{trackingSettings}, Each: func(r *Row) {
			in.Overrides = append(in.Overrides, Override{Database: r.OID(), Role: r.OID(), Name: r.Text(), Value: r.Text()})
		}},
	)
	if err != nil {
		return nil, err
	}
	return in, nil
}

// OverridesTrack reports whether a role, in a database, has a pg_stat_statements.track other than the server's.
func (in *Instance) OverridesTrack(database, role OID) bool {
	return slices.ContainsFunc(in.Overrides, func(o Override) bool { return o.Name == SettingTrack && o.AppliesTo(database, role) })
}

// AppliesTo reports whether the override is in force for a role in a database.
func (o Override) AppliesTo(database, role OID) bool {
	return (o.Database == 0 || o.Database == database) && (o.Role == 0 || o.Role == role)
}

// Version is the server's version as people write it, such as 17.2.
func (in *Instance) Version() string {
	return strconv.Itoa(in.Major()) + "." + strconv.Itoa(in.VersionNumber%10000)
}

// Major is the server's major version.
func (in *Instance) Major() int { return in.VersionNumber / 10000 }

// RoleInReplication is "primary" or "standby".
func (in *Instance) RoleInReplication() string {
	if in.Standby {
		return "standby"
	}
	return "primary"
}

// MaxStatements is pg_stat_statements.max, or 0 if the library is not loaded.
func (in *Instance) MaxStatements() int {
	limit, _ := strconv.Atoi(in.Settings[SettingMaxStatements].Value)
	return limit
}

// Preloaded reports whether the pg_stat_statements library was loaded at start-up.
func (in *Instance) Preloaded() bool { return in.MaxStatements() > 0 }
