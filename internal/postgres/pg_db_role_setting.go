package postgres

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// The server's search_path comes first, and the most specific override last.
const roleSettingsSQL = `SELECT name, value FROM (
	SELECT name, reset_val, -1 FROM pg_settings WHERE name = 'search_path'
	UNION ALL
	SELECT lower(split_part(item, '=', 1)), substr(item, strpos(item, '=') + 1), 2 * (setrole <> 0)::int + (setdatabase <> 0)::int
	FROM pg_db_role_setting, unnest(setconfig) item
	WHERE setrole IN (0, $1::oid) AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
	) settings (name, value, precedence) ORDER BY precedence`

// RoleSettings returns the search_path and the planner settings that a role's new connection to this database gets.
// For role 0 it returns this connection's own search_path alone.
func (s *Session) RoleSettings(ctx context.Context, role stats.OID) (map[string]string, error) {
	settings := map[string]string{}
	err := s.Read(ctx, Query{SQL: roleSettingsSQL, Args: []string{strconv.Itoa(int(role))}, Each: func(r *Row) {
		if name, value := r.Text(), r.Text(); stats.AffectsPlans(name) && (role != 0 || len(settings) == 0) {
			settings[name] = value
		}
	}})
	return settings, err
}

const ownSettingsSQL = `SELECT to_json(setconfig)::text FROM pg_db_role_setting
	WHERE setrole = $1::oid AND setdatabase = (SELECT oid FROM pg_database WHERE datname = current_database())`

// OwnSettings returns, as name=value, the planner settings that ALTER ROLE … IN DATABASE has given a role here.
func (s *Session) OwnSettings(ctx context.Context, role stats.OID) (settings []string, err error) {
	err = s.Read(ctx, Query{SQL: ownSettingsSQL, Args: []string{strconv.Itoa(int(role))}, Each: func(r *Row) { settings = r.Texts() }})
	return slices.DeleteFunc(settings, func(item string) bool { name, _, _ := strings.Cut(item, "="); return !stats.AffectsPlans(name) }), err
}

// For each setting, the most specific value comes first.
const planPinSQL = `SELECT name FROM (
	SELECT DISTINCT ON (name) name, value FROM (
		SELECT name, current_setting(name, true), -1 FROM unnest('{pg_plan_advice.advice, pg_stash_advice.stash_name}'::text[]) name
		UNION ALL
		SELECT lower(split_part(item, '=', 1)), substr(item, strpos(item, '=') + 1), 2 * (setrole <> 0)::int + (setdatabase <> 0)::int
		FROM pg_db_role_setting, unnest(setconfig) item
		WHERE setrole IN (0, $1::oid) AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
	) settings (name, value, precedence) WHERE name IN ('pg_plan_advice.advice', 'pg_stash_advice.stash_name') ORDER BY name, precedence DESC
	) effective WHERE value <> '' LIMIT 1`

// PlanPin returns the name of a setting with which a role's new connection to this database may get a pinned plan, or "".
func (s *Session) PlanPin(ctx context.Context, role stats.OID) (name string, err error) {
	err = s.Read(ctx, Query{SQL: planPinSQL, Args: []string{strconv.Itoa(int(role))}, Each: func(r *Row) { name = r.Text() }})
	return name, err
}
