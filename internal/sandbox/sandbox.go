// Package sandbox is the only code that runs an application's SQL. It checks that the SQL is harmless,
// copies its tables, measures it there, and searches for the fix.
//
//	err := sandbox.Open(ctx, options, func(ctx context.Context, s *sandbox.Sandbox) error {
//		copied, err := s.Copy(ctx)
//		…
//	})
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Limits bound the running of one statement, with its copy and its trials.
type Limits struct {
	Timeout time.Duration
	MaxRows int
	// MaxPages bounds the copy's size: heap, TOAST and indexes.
	MaxPages int64
	// RowsFlag is the flag that sets MaxRows.
	RowsFlag string
}

// DefaultLimits are modest enough for a production server. The pages come to 1 GB.
func DefaultLimits() Limits {
	return Limits{Timeout: time.Minute, MaxRows: 1_000_000, MaxPages: 131_072, RowsFlag: "--prove.max-rows"}
}

// Options say where a sandbox runs.
type Options struct {
	Server   *postgres.Server
	Database string
	// Catalog is that database's.
	Catalog *stats.Catalog
	Limits  Limits
}

// A Sandbox is one connection, with a second one that watches for sessions which wait for it.
type Sandbox struct {
	Options
	session  *postgres.Session
	deadline time.Time
	backend  backend
	// depth counts the open transaction and its savepoints.
	depth int
	// literals are kept out of error messages.
	literals []string
}

// backend is what the sandbox's server process is, and may do.
type backend struct {
	pid                                   int64
	role                                  string
	standby, superuser, temp, canHideSelf bool
	// recordsNested is set if pg_stat_statements would record each statement inside our DO block.
	recordsNested bool
	// checksClient is set if the server can notice, while a statement runs, that we have gone.
	checksClient bool
}

// has_parameter_privilege is new in PostgreSQL 15.
const backendSQL = `SELECT pg_backend_pid(), current_user::text, pg_is_in_recovery(), current_setting('is_superuser') = 'on',
	has_database_privilege(current_database(), 'TEMP'), %s, current_setting('pg_stat_statements.track', true) = 'all'
		AND current_setting('pg_stat_statements.track_utility', true) = 'on',
	current_setting('client_connection_check_interval', true) IS NOT NULL AND version() !~* 'visual|mingw|windows'
		AND (version() ~* 'linux' OR current_setting('server_version_num')::int >= 150000)`

// Open runs use in a sandbox. Whatever use makes there ends with the connection.
func Open(ctx context.Context, options Options, use func(context.Context, *Sandbox) error) error {
	ctx, cancel := context.WithTimeout(ctx, options.Limits.Timeout)
	defer cancel()
	s := &Sandbox{Options: options}
	s.deadline, _ = ctx.Deadline()
	err := options.Server.WithDatabase(ctx, options.Database, func(session *postgres.Session) error {
		s.session = session
		if err := s.readBackend(ctx); err != nil {
			return err
		}
		watched := func() error { return s.givingWay(ctx, func(ctx context.Context) error { return use(ctx, s) }) }
		if !s.pooled() {
			return watched()
		}
		// A pooler keeps us on one backend only for a transaction, and would hand our temporary tables on.
		return s.undone(ctx, func() error {
			if err := s.readBackend(ctx); err != nil {
				return err
			}
			return watched()
		})
	})
	return s.explain(err)
}

func (s *Sandbox) readBackend(ctx context.Context) error {
	mayHide := "current_setting('is_superuser') = 'on'"
	if s.session.Major() >= 15 {
		mayHide = "has_parameter_privilege('pg_stat_statements.track', 'SET')"
	}
	return s.send(ctx, postgres.Query{SQL: fmt.Sprintf(backendSQL, mayHide), Each: func(r *postgres.Row) {
		s.backend = backend{r.Int(), r.Text(), r.Bool(), r.Bool(), r.Bool(), r.Bool(), r.Bool(), r.Bool()}
	}})
}

func (s *Sandbox) pooled() bool { return s.backend.pid != s.session.PID() }

// explain puts a time-out in the user's terms.
func (s *Sandbox) explain(err error) error {
	switch state := postgres.SQLState(err); {
	case errors.Is(err, ErrGaveWay):
		return ErrGaveWay
	case state == postgres.QueryCanceled || errors.Is(err, context.DeadlineExceeded) || (errors.Is(err, postgres.ErrUnreachable) && !time.Now().Before(s.deadline)):
		return fmt.Errorf("the measurement did not finish in %s: raise --timeout, or lower %s", s.Limits.Timeout, s.Limits.RowsFlag)
	case state == postgres.LockNotAvailable:
		return errors.New("another session holds a lock on the table, and pgflatline does not queue behind it: try again later")
	}
	return err
}
