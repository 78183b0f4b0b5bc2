package detect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// BlindReason is the value of pgflatline_blind's label.
type BlindReason string

// The reasons.
const (
	Unreachable          BlindReason = "unreachable"
	NotPreloaded         BlindReason = "not_preloaded"
	ExtensionMissing     BlindReason = "extension_missing"
	ExtensionTooOld      BlindReason = "extension_too_old"
	TrackingOff          BlindReason = "tracking_off"
	TrackingUnknown      BlindReason = "tracking_unknown"
	QueryIDsOff          BlindReason = "query_ids_off"
	MissingPrivilege     BlindReason = "missing_privilege"
	TrackCountsOff       BlindReason = "track_counts_off"
	StatementsUnreadable BlindReason = "statements_unreadable"
	StatementLimit       BlindReason = "statement_limit"
	NothingWatched       BlindReason = "nothing_watched"
	TextsUnreadable      BlindReason = "texts_unreadable"
	QueuesUnreadable     BlindReason = "queues_unreadable"
	DatabaseUnreadable   BlindReason = "database_unreadable"
	ProcedureRunning     BlindReason = "procedure_running"
	CountersWrong        BlindReason = "counters_wrong"
)

// BlindReasons lists every reason.
var BlindReasons = []BlindReason{
	Unreachable, NotPreloaded, ExtensionMissing, ExtensionTooOld, TrackingOff, TrackingUnknown, QueryIDsOff,
	MissingPrivilege, TrackCountsOff, StatementsUnreadable, StatementLimit, NothingWatched, TextsUnreadable, QueuesUnreadable,
	DatabaseUnreadable, ProcedureRunning, CountersWrong,
}

// A BlindCondition is one reason why findings could be missed. Its texts are safe to print.
type BlindCondition struct {
	Reason  BlindReason `json:"reason"`
	Problem string      `json:"problem"`
	// SQL fixes the problem when a superuser runs it.
	SQL []string `json:"sql,omitempty"`
	// Advice is what to do besides, or instead.
	Advice string `json:"advice,omitempty"`
	// Managed is the fix on a managed service, where that differs.
	Managed string `json:"managed,omitempty"`
}

// Heading names the condition in plain words. It differs from Problem where that quotes an error.
func (c BlindCondition) Heading() string {
	switch c.Reason {
	case Unreachable:
		return "The server cannot be reached."
	case StatementsUnreadable:
		return "pg_stat_statements cannot be read."
	default:
		return c.Problem
	}
}

// BlindEvidence is what one collection saw of a server that answered.
type BlindEvidence struct {
	Instance *stats.Instance
	// Extension is the best installation found, in ExtensionDatabase, or nil.
	Extension         *stats.Extension
	ExtensionDatabase string
	// ReadError is why pg_stat_statements could not be looked for or read.
	ReadError error
	// NothingCounted is set if pg_stat_statements was read, and had counted nothing since the time before.
	NothingCounted bool
	// OnlyOverridesCounted is set if every recently counted statement has a role or database with its own track setting.
	OnlyOverridesCounted bool
	// Unexported counts statements that meet the rule but did not fit the limit.
	Unexported int
	// Unidentified is set if entries whose texts cannot be read meet the rule together, but none alone.
	Unidentified bool
	// UnseenDatabases cannot be read, and have pages that no statement explains.
	UnseenDatabases []string
	// UnseenProcedures have run for longer than the window, and the statements in them are not counted.
	UnseenProcedures []stats.Procedure
	// QueuesError is why the search for queues failed.
	QueuesError error
	// WatchesNothing is set if the filters leave out every database or every role.
	WatchesNothing bool
	// Watches reports whether the filters take in a database and role. A zero OID means any.
	Watches func(database, role stats.OID) bool
}

// ServerDown is the condition of a server that did not answer.
func ServerDown(err error) BlindCondition {
	return BlindCondition{
		Reason: Unreachable, Problem: sqltext.Printable(err.Error()),
		Advice: "Check the DSN, the password and pg_hba.conf, and that the server is running and has a connection to spare.",
	}
}

// AssessBlindness lists the conditions, in the order in which to fix them.
func AssessBlindness(e BlindEvidence) []BlindCondition {
	var conditions []BlindCondition
	for _, assess := range []func(BlindEvidence) []BlindCondition{checkPreload, checkExtension, checkTracking, checkCounters, checkPrivileges, checkCollection, checkProcedures} {
		conditions = append(conditions, assess(e)...)
	}
	// The SQL that preloads the extension needs the present list of libraries, which pg_monitor may read.
	if !e.Instance.SeesAllStatistics && conditions[0].Reason == NotPreloaded && conditions[0].SQL == nil {
		grant := slices.IndexFunc(conditions, func(c BlindCondition) bool { return c.Reason == MissingPrivilege })
		conditions[0].Advice += " Once the role has pg_monitor, the SQL for this is shown."
		return slices.Concat(conditions[grant:grant+1], conditions[:grant], conditions[grant+1:])
	}
	return conditions
}

func checkPreload(e BlindEvidence) []BlindCondition {
	if e.Instance.Preloaded() {
		return nil
	}
	condition := BlindCondition{
		Reason:  NotPreloaded,
		Problem: "pg_stat_statements is not in shared_preload_libraries, so no statement is counted.",
		Advice:  "Add pg_stat_statements to shared_preload_libraries, keeping what is there, and restart the server.",
		Managed: "RDS and Aurora: shared_preload_libraries in the parameter group, then reboot. " +
			"Azure: the server parameter of that name, then restart. Cloud SQL and AlloyDB load it already.",
	}
	// Without the present list, a statement would drop the other libraries.
	if present, readable := e.Instance.Settings[stats.SettingPreload]; readable {
		var libraries []string
		for library := range strings.SplitSeq(present.Value, ",") {
			if library = strings.Trim(library, ` "`); library != "" {
				libraries = append(libraries, sqltext.QuoteLiteral(library))
			}
		}
		libraries = append(libraries, "'pg_stat_statements'")
		condition.SQL = []string{"ALTER SYSTEM SET shared_preload_libraries = " + strings.Join(libraries, ", ") + ";"}
		condition.Advice = "Then restart the server."
	}
	return []BlindCondition{condition}
}

func checkExtension(e BlindEvidence) []BlindCondition {
	where := "Run this SQL in database " + sqltext.QuoteName(e.ExtensionDatabase) + onPrimary(e) + "."
	switch {
	case e.Extension == nil && e.ReadError == nil:
		return []BlindCondition{{
			Reason:  ExtensionMissing,
			Problem: "No database that could be read has the pg_stat_statements extension.",
			SQL:     []string{"CREATE EXTENSION pg_stat_statements;"},
			Advice:  where,
			Managed: "Run this SQL as the service's admin user. Azure: first add pg_stat_statements to the azure.extensions parameter.",
		}}
	case e.Extension != nil && e.Extension.TooOld():
		if e.Instance.Major() < 13 {
			where = "Version 1.8 comes with PostgreSQL 13: upgrade the server first. " + where
		}
		return []BlindCondition{{
			Reason:  ExtensionTooOld,
			Problem: "pg_stat_statements is at version " + sqltext.Printable(e.Extension.Version) + "; 1.8 or later is needed.",
			SQL:     []string{"ALTER EXTENSION pg_stat_statements UPDATE;"},
			Advice:  where,
		}}
	}
	return nil
}

func checkPrivileges(e BlindEvidence) []BlindCondition {
	role := sqltext.QuoteName(e.Instance.Roles[e.Instance.Role])
	var conditions []BlindCondition
	if !e.Instance.SeesAllStatistics {
		// A NOINHERIT role is a member of pg_monitor and still sees nothing.
		grant := []string{"ALTER ROLE " + role + " INHERIT;", "GRANT pg_monitor TO " + role + ";"}
		if e.Instance.Major() >= 16 {
			grant = []string{"GRANT pg_monitor TO " + role + " WITH INHERIT TRUE;"}
		}
		conditions = append(conditions, BlindCondition{
			Reason:  MissingPrivilege,
			Problem: "Role " + role + " does not have the privileges of pg_monitor, so other roles' statements are hidden.",
			SQL:     grant,
			Managed: "Run this SQL as the service's admin user (rds_superuser, cloudsqlsuperuser, azure_pg_admin).",
		})
	}
	if x := e.Extension; x != nil && !x.TooOld() && !x.Usable() {
		schema := sqltext.QuoteName(x.Schema)
		condition := BlindCondition{
			Reason:  MissingPrivilege,
			Problem: "Role " + role + " may not use pg_stat_statements in schema " + schema + ".",
			Advice:  "Run this SQL in database " + sqltext.QuoteName(e.ExtensionDatabase) + onPrimary(e) + ".",
		}
		if !x.CanUseSchema {
			condition.SQL = append(condition.SQL, "GRANT USAGE ON SCHEMA "+schema+" TO "+role+";")
		}
		if !x.CanExecute {
			condition.SQL = append(condition.SQL, "GRANT EXECUTE ON FUNCTION "+schema+".pg_stat_statements(boolean) TO "+role+";")
		}
		conditions = append(conditions, condition)
	}
	return conditions
}

func checkCollection(e BlindEvidence) []BlindCondition {
	var conditions []BlindCondition
	if e.ReadError != nil {
		conditions = append(conditions, BlindCondition{
			Reason:  StatementsUnreadable,
			Problem: "Reading pg_stat_statements failed: " + sqltext.Printable(e.ReadError.Error()),
			Advice:  "If the read timed out, raise the scrape's timeout, or look for a lock on the system catalogs.",
		})
	}
	if e.WatchesNothing {
		conditions = append(conditions, BlindCondition{
			Reason:  NothingWatched,
			Problem: "The filters leave no database, or no role, to watch.",
			Advice:  "A filter is a regular expression that must match a whole name. Give several as a|b, or repeat the flag.",
		})
	}
	if e.Unidentified {
		conditions = append(conditions, BlindCondition{
			Reason:  TextsUnreadable,
			Problem: "Several statements together touch many pages for few rows, and their texts cannot be read to tell whether they are one poll.",
			Advice:  "The exporter's log says why the source statement_texts fails.",
		})
	}
	if len(e.UnseenDatabases) > 0 {
		name := sqltext.QuoteName(e.UnseenDatabases[0])
		conditions = append(conditions, BlindCondition{
			Reason:  DatabaseUnreadable,
			Problem: "Database " + sqltext.Printable(name) + " touches many pages that no statement explains, and its tables cannot be read to say which.",
			Advice:  "Let the role connect to it, in pg_hba.conf and with GRANT CONNECT, or leave the database out with a filter.",
		})
	}
	if e.QueuesError != nil {
		conditions = append(conditions, BlindCondition{
			Reason:  QueuesUnreadable,
			Problem: "A queue may be missing, or stalled unseen: " + sqltext.Printable(e.QueuesError.Error()),
			Advice:  "If that names a line of the queues file, correct it and reload. Otherwise look for a lock on the system catalogs.",
		})
	}
	if e.Unexported > 0 {
		conditions = append(conditions, BlindCondition{
			Reason:  StatementLimit,
			Problem: fmt.Sprintf("More statements meet the rule than can be exported: %d left out.", e.Unexported),
			Advice:  "Raise --statements.limit, or fix the costliest findings first.",
		})
	}
	return conditions
}

func onPrimary(e BlindEvidence) string {
	if e.Instance.Standby {
		return ", on the primary"
	}
	return ""
}
