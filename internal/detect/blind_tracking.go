package detect

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A switchSetting is a setting that can turn statistics off.
type switchSetting struct {
	name   string
	on     string
	reason BlindReason
	effect string
}

var switchSettings = []switchSetting{
	{stats.SettingTrack, "top", TrackingOff, "statements are not counted"},
	{stats.SettingComputeQueryID, "on", QueryIDsOff, "statements are not counted"},
	{stats.SettingTrackCounts, "on", TrackCountsOff, "table and index counters do not increase"},
}

// offValues has the abbreviations too: ALTER ROLE stores a value as it was typed.
var offValues = []string{"none", "off", "of", "false", "fals", "fal", "fa", "f", "no", "n", "0"}

// IsOff reports whether a tracking setting has a value that turns it off.
func IsOff(value string) bool { return slices.Contains(offValues, value) }

func checkTracking(e BlindEvidence) []BlindCondition {
	var conditions []BlindCondition
	for _, s := range switchSettings {
		if now := e.Instance.Settings[s.name]; now.ServerWide && IsOff(now.Value) {
			conditions = append(conditions, BlindCondition{
				Reason:  s.reason,
				Problem: s.name + " is " + now.Value + ", so " + s.effect + ".",
				SQL:     []string{"ALTER SYSTEM SET " + s.name + " = '" + s.on + "';", "SELECT pg_reload_conf();"},
				Managed: "Set " + s.name + " to " + s.on + " in the parameter group (RDS, Aurora), " +
					"the database flags (Cloud SQL, AlloyDB) or the server parameters (Azure).",
			})
		}
		for _, o := range e.Instance.Overrides {
			// Keeping the monitoring role's own statements out hides nothing of interest.
			if o.Name == s.name && IsOff(o.Value) && o.Role != e.Instance.Role && e.Watches(o.Database, o.Role) {
				conditions = append(conditions, overrideCondition(e.Instance, s, o))
			}
		}
	}
	if len(conditions) == 0 && e.OnlyOverridesCounted {
		conditions = checkHiddenTrackSetting(e)
	}
	// Our own queries are counted too, so counting nothing means that something is off that no setting shows.
	if e.NothingCounted && len(conditions) == 0 && e.Instance.Settings[stats.SettingTrack].Value != "none" {
		conditions = append(conditions, BlindCondition{
			Reason:  QueryIDsOff,
			Problem: "No statement is being counted, not even our own. compute_query_id = auto does nothing if it was off when the server started.",
			SQL:     []string{"ALTER SYSTEM SET compute_query_id = 'on';", "SELECT pg_reload_conf();"},
		})
	}
	return conditions
}

// checkHiddenTrackSetting reports an override on our own session that hides the server's setting, if that setting governs anything that we watch.
func checkHiddenTrackSetting(e BlindEvidence) []BlindCondition {
	in, governs := e.Instance, false
	for oid, database := range in.Databases {
		governs = governs || (database.Open && e.Watches(oid, 0) && !in.OverridesTrack(oid, 0))
	}
	for _, o := range in.Overrides {
		if governs && o.Name == stats.SettingTrack && o.AppliesTo(in.Database, in.Role) {
			whom, target := overrideTarget(in, o)
			return []BlindCondition{{
				Reason:  TrackingUnknown,
				Problem: o.Name + " is set for " + whom + ", which hides the server's value, and no other statement has been counted recently.",
				SQL:     []string{"ALTER " + target + " RESET " + o.Name + ";"},
				Advice:  "Then restart pgflatline. If the server is merely idle, this clears with its next statement.",
			}}
		}
	}
	return nil
}

// overrideTarget names whom an override is for, in prose and as ALTER wants it.
func overrideTarget(in *stats.Instance, o stats.Override) (whom, target string) {
	role, database := sqltext.QuoteName(in.Roles[o.Role]), sqltext.QuoteName(in.Databases[o.Database].Name)
	switch {
	case o.Role != 0 && o.Database != 0:
		whom, target = "role "+role+" in database "+database, "ROLE "+role+" IN DATABASE "+database
	case o.Role != 0:
		whom, target = "role "+role, "ROLE "+role
	case o.Database != 0:
		whom, target = "database "+database, "DATABASE "+database
	default:
		whom, target = "all roles", "ROLE ALL"
	}
	return whom, target
}

func overrideCondition(in *stats.Instance, s switchSetting, o stats.Override) BlindCondition {
	whom, target := overrideTarget(in, o)
	return BlindCondition{
		Reason:  s.reason,
		Problem: s.name + " is " + o.Value + " for " + whom + ", so " + s.effect + " there.",
		SQL:     []string{"ALTER " + target + " RESET " + s.name + ";"},
		Advice:  "The change applies to new connections. If the setting is meant to be off, use --roles.exclude or --databases.exclude.",
	}
}

// checkProcedures names the oldest. Its wording must fit a long batch as well as a poll, since nothing tells them apart.
func checkProcedures(e BlindEvidence) []BlindCondition {
	if len(e.UnseenProcedures) == 0 {
		return nil
	}
	p := e.UnseenProcedures[0]
	whom, target := overrideTarget(e.Instance, stats.Override{Database: p.Database, Role: p.Role})
	return []BlindCondition{{
		Reason: ProcedureRunning,
		Problem: fmt.Sprintf("A CALL or DO of %s (process %d) commits and keeps running. PostgreSQL counts its work only when it returns, so a poll in it cannot be seen.",
			whom, p.PID),
		SQL: []string{"ALTER " + target + " SET " + stats.SettingTrack + " = 'all';"},
		Advice: "If it is a batch, this clears when it ends. If it never returns, run this SQL and start it again on a new connection: " +
			"the statements inside it are then judged. Or leave its role out with --roles.exclude.",
		Managed: "Set " + stats.SettingTrack + " to all in the parameter group (RDS, Aurora), the database flags (Cloud SQL, AlloyDB) or the server parameters (Azure).",
	}}
}

func checkCounters(e BlindEvidence) []BlindCondition {
	zero, whose := e.Instance.Zero, "Table and index"
	switch {
	case !zero.Any():
		return nil
	case !zero.Tables:
		whose = "Index"
	case !zero.Indexes:
		whose = "Table"
	}
	return []BlindCondition{{
		Reason:  CountersWrong,
		Problem: whose + " counters cannot be right: they read 0 for a system catalog that has been scanned.",
		Advice:  "This server may keep its statistics in a way that this version of pgflatline does not know. Upgrade pgflatline.",
	}}
}
