// Package sandbox is the only code that runs an application's SQL. It checks that the SQL is harmless,
// copies its tables, measures it there, and searches for the fix.
//
//	err := sandbox.Open(ctx, options, func(ctx context.Context, s *sandbox.Sandbox) error {
//		copied, err := s.Copy(ctx)
//		…
//	})
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Limits bound the running of one statement, with its copy and its trials.
type Limits struct {
	Timeout time.Duration
	MaxRows int
	// MaxBytes bounds the peak on the server's disk: the copy, its padding, every index and the sort files of their builds.
	MaxBytes int64
	// RowsFlag and SizeFlag are the flags that set those two.
	RowsFlag, SizeFlag string
	// Announce, if not nil, is told how much will be written, before any row is.
	Announce func(string)
}

// DefaultLimits are modest enough for a production server.
func DefaultLimits() Limits {
	return Limits{Timeout: time.Minute, MaxRows: 1_000_000, MaxBytes: 500 << 20, RowsFlag: "--prove.max-rows", SizeFlag: "--prove.max-size"}
}

// Options say where a sandbox runs.
type Options struct {
	Server   *postgres.Server
	Database string
	// Catalog is that database's.
	Catalog *stats.Catalog
	Limits  Limits
	// Declarations are that database's entries in the queues file.
	Declarations []queue.Declaration
}

// A Sandbox is one connection, with a second one that watches for sessions which wait for it.
type Sandbox struct {
	Options
	session   *postgres.Session
	deadline  time.Time
	backend   backend
	functions postgres.CounterFunctions
	// depth counts the open transaction and its savepoints.
	depth int
	// literals are kept out of error messages.
	literals []string
	// sequence and schema are the OIDs of the copy's, once there is one.
	sequence, schema string
	// used is the copy's bytes when last measured, of which uncommitted are trial indexes.
	// dropped are those of files that stay until a pooler's one transaction ends.
	used, uncommitted, dropped int64
	// watched is set while the second connection is to measure the copy. It is locked while that does.
	watched struct {
		sync.Mutex
		schema   string
		maxBytes int64
	}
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
	// tempFileLimit is in bytes, and negative if there is none.
	lockTable, tempFileLimit int64
}

// has_parameter_privilege is new in PostgreSQL 15.
const backendSQL = `SELECT pg_backend_pid(), current_user::text, pg_is_in_recovery(), current_setting('is_superuser') = 'on',
	has_database_privilege(current_database(), 'TEMP'), %s, current_setting('pg_stat_statements.track', true) = 'all'
		AND current_setting('pg_stat_statements.track_utility', true) = 'on',
	current_setting('client_connection_check_interval', true) IS NOT NULL AND version() !~* 'visual|mingw|windows'
		AND (version() ~* 'linux' OR current_setting('server_version_num')::int >= 150000),
	current_setting('max_locks_per_transaction')::int8 * (current_setting('max_connections')::int8 + current_setting('max_prepared_transactions')::int8),
	pg_size_bytes(current_setting('temp_file_limit'))`

// Open runs use in a sandbox. Whatever use makes there ends with the connection.
func Open(outer context.Context, options Options, use func(context.Context, *Sandbox) error) error {
	ctx, cancel := context.WithTimeout(outer, options.Limits.Timeout)
	defer cancel()
	s := &Sandbox{Options: options}
	s.deadline, _ = ctx.Deadline()
	err := options.Server.WithDatabase(ctx, options.Database, func(session *postgres.Session) (err error) {
		s.session = session
		if s.functions, err = session.CounterFunctions(ctx); err != nil {
			return err
		}
		if err := s.readBackend(ctx); err != nil {
			return err
		}
		watched := func() error { return s.givingWay(ctx, func(ctx context.Context) error { return use(ctx, s) }) }
		if !s.pooled() {
			return watched()
		}
		// A pooler keeps us on one backend only for a transaction, and would hand our temporary tables on.
		return s.withRollback(ctx, func() error {
			if err := s.readBackend(ctx); err != nil {
				return err
			}
			return watched()
		})
	})
	err = s.explain(err)
	left := s.leftBehind(outer)
	if err != nil && left != nil {
		return fmt.Errorf("%w. Also, %w", err, left)
	}
	return cmp.Or(err, left)
}

func (s *Sandbox) readBackend(ctx context.Context) error {
	mayHide := "current_setting('is_superuser') = 'on'"
	if s.session.Major() >= 15 {
		mayHide = "has_parameter_privilege('pg_stat_statements.track', 'SET')"
	}
	return s.send(ctx, postgres.Query{SQL: fmt.Sprintf(backendSQL, mayHide), Each: func(r *postgres.Row) {
		s.backend = backend{r.Int(), r.Text(), r.Bool(), r.Bool(), r.Bool(), r.Bool(), r.Bool(), r.Bool(), r.Int(), r.Int()}
	}})
}

func (s *Sandbox) pooled() bool { return s.backend.pid != s.session.PID() }

// explain puts a time-out in the user's terms.
func (s *Sandbox) explain(err error) error {
	switch state := postgres.SQLState(err); {
	case errors.Is(err, ErrGaveWay):
		return ErrGaveWay
	case errors.Is(err, errNoRoom):
	case state == postgres.QueryCanceled || errors.Is(err, context.DeadlineExceeded) || (errors.Is(err, postgres.ErrUnreachable) && !time.Now().Before(s.deadline)):
		return fmt.Errorf("the measurement did not finish in %s: raise --timeout, or lower %s", s.Limits.Timeout, s.Limits.RowsFlag)
	case state == postgres.LockNotAvailable:
		return errors.New("another session holds a lock on the table, and pgflatline does not queue behind it: try again later")
	}
	return err
}

// exitTime is how long a backend gets to drop the copy, once we have disconnected.
const exitTime = 5 * time.Second

// leftSQL goes by the sequence, since the next session in the same slot gets the same schema.
const leftSQL = `SELECT relnamespace::regnamespace::text, count(*) FROM pg_class
	WHERE relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = $1::oid) GROUP BY relnamespace`

// leftBehind waits for the copy to go, and returns an error if it does not.
func (s *Sandbox) leftBehind(ctx context.Context) (left error) {
	if s.sequence == "" || s.pooled() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, exitTime+watchTime)
	defer cancel()
	err := s.Server.WithDatabaseNow(ctx, s.Database, func(session *postgres.Session) error {
		for end, ticks := time.Now().Add(exitTime), time.Tick(watchEvery); ; <-ticks {
			left = nil
			err := session.Read(ctx, postgres.Query{SQL: leftSQL, Args: []string{s.sequence}, Each: func(r *postgres.Row) {
				left = fmt.Errorf("pgflatline's backend left temporary relations in schema %s (%d). Autovacuum drops them once the backend has gone, as a superuser can", r.Text(), r.Int())
			}})
			if err != nil || left == nil || time.Now().After(end) {
				return err
			}
		}
	})
	if err != nil {
		return errors.New("pgflatline could not check that its temporary tables were dropped: " + err.Error())
	}
	return left
}
