package sandbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// ErrNoExtension fails a trial whose index needs an extension that may not be created for it.
var ErrNoExtension = errors.New("the proof cannot create its extension")

// An extension's script fires event triggers for many commands. Those without tags were checked before the copy was made.
const mayCreateSQL = `SELECT EXISTS (SELECT FROM pg_extension WHERE extname = $1),
	EXISTS (SELECT FROM pg_available_extensions e JOIN pg_available_extension_versions v ON (v.name, v.version) = (e.name, e.default_version)
		WHERE e.name = $1 AND (current_setting('is_superuser') = 'on' OR (v.trusted AND has_database_privilege(current_database(), 'CREATE')))),
	EXISTS (SELECT FROM pg_event_trigger WHERE evttags IS NOT NULL
		AND evtenabled::text IN ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END))`

// createExtension must run inside a trial, whose rollback removes the extension before any other session sees it.
func (c *Copy) createExtension(ctx context.Context, extension stats.AvailableExtension) error {
	var exists, allowed, triggers bool
	err := c.send(ctx, postgres.Query{SQL: mayCreateSQL, Args: []string{extension.Name}, Each: func(r *postgres.Row) {
		exists, allowed, triggers = r.Bool(), r.Bool(), r.Bool()
	}})
	sql, why := fix.CreatingExtension(extension).SQL(), ""
	switch {
	case err != nil || exists:
		return err
	case c.depth == 0:
		return errors.New("an extension is created only in a transaction that is rolled back")
	case !allowed:
		why = "the role may not"
	case triggers:
		why = "that could fire an event trigger"
	case c.backend.recordsNested && !c.backend.canHideSelf:
		why = "under pg_stat_statements.track = all, its script could evict the application's entries"
	default:
		if err = c.exec(ctx, sql[:len(sql)-len(";")]); !rejected(ctx, err) {
			return err
		}
		why = err.Error()
	}
	return &refusal{fmt.Errorf("%w: %s. To measure it, run --prove again after the database's owner has run: %s", ErrNoExtension, why, sql)}
}
