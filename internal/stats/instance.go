package stats

import (
	"slices"
	"strconv"
	"time"
)

// OID identifies a row of a system catalog.
type OID uint32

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
	// Procedures are oldest first.
	Procedures []Procedure
	Zero       ZeroCounters
}

// ZeroCounters says whose counters read 0 after a scan that must have moved them.
type ZeroCounters struct{ Tables, Indexes bool }

// Any reports whether some counters cannot be right.
func (z ZeroCounters) Any() bool { return z.Tables || z.Indexes }

// A Procedure is a CALL or a DO that has committed and is still running. PostgreSQL counts its work only when it returns.
type Procedure struct {
	PID            int64
	Database, Role OID
	Seconds        float64
}

// Database is a row of pg_database.
type Database struct {
	Name string
	// Open is false for templates, and for databases that take no connections.
	Open bool
	// Transactions and Blocks are pg_stat_database's totals.
	Transactions, Blocks int64
	// BuildingIndex is set during a build, which those totals have only once it has ended.
	BuildingIndex bool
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
	SettingTrackUtility   = "pg_stat_statements.track_utility"
	SettingMaxStatements  = "pg_stat_statements.max"
	SettingComputeQueryID = "compute_query_id"
	SettingTrackCounts    = "track_counts"
	SettingPreload        = "shared_preload_libraries"
)

// OverridesTrack reports whether a role, in a database, has a pg_stat_statements.track other than the server's.
func (in *Instance) OverridesTrack(database, role OID) bool {
	return slices.ContainsFunc(in.Overrides, func(o Override) bool { return o.Name == SettingTrack && o.AppliesTo(database, role) })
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

// AppliesTo reports whether the override is in force for a role in a database.
func (o Override) AppliesTo(database, role OID) bool {
	return (o.Database == 0 || o.Database == database) && (o.Role == 0 || o.Role == role)
}
