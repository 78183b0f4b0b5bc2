package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
)

// ErrGaveWay means that the sandbox stopped so that another session could go on.
var ErrGaveWay = errors.New("another session was waiting for a lock, or a standby's replay was held up, so pgflatline gave way and stopped measuring: try again later")

const (
	watchEvery = 60 * time.Millisecond
	// watchTime is how long one look may take. Without an answer we cannot know that nobody waits.
	watchTime = 5 * time.Second
	// stallTime is how long replay may stand still during one transaction of ours. It doubles its sleep while it waits, so it goes on in twice that.
	stallTime = 250 * time.Millisecond
)

const (
	// waitersSQL asks pg_locks, which shows every role's waits to every role. pg_blocking_pids does not know a standby's startup process.
	waitersSQL = `WITH locks AS (SELECT * FROM pg_locks) SELECT FROM locks WHERE CASE WHEN NOT granted THEN $1::int = ANY (pg_blocking_pids(pid))
		OR pg_is_in_recovery() AND (database, relation) IN (SELECT database, relation FROM locks WHERE pid = $1::int AND granted) END LIMIT 1`
	// stalledSQL returns replay's position and our transaction, if replay may be waiting for a snapshot or a buffer pin. A role that cannot see what
	// replay waits for goes by whether more WAL may be at hand. WAL that ends with a page can end in half a record, which cannot be replayed.
	stalledSQL = `SELECT concat(replayed, ' ', xact_start) FROM pg_stat_get_activity($1::int), pg_last_wal_replay_lsn() replayed, pg_last_wal_receive_lsn() received
		WHERE xact_start IS NOT NULL AND pg_is_in_recovery() AND CASE WHEN pg_has_role('pg_read_all_stats', 'USAGE')
			THEN EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'startup' AND wait_event ~ '^(RecoveryConflict|BufferPin|BufferCleanup)')
			ELSE (received = replayed OR (received - '0/0') % 8192 = 0 AND received - replayed BETWEEN 0 AND 8192) IS NOT TRUE END`
	// grownSQL does not measure while a trial has dropped an index, since it would wait for that lock.
	grownSQL = `SELECT FROM pg_class WHERE relnamespace = $2::oid AND relkind = 'r'
		AND NOT EXISTS (SELECT FROM pg_locks JOIN pg_class locked ON locked.oid = relation WHERE pid = $1::int AND mode = 'AccessExclusiveLock')
		HAVING sum(pg_total_relation_size(oid)) > $3::int8`
	cancelSQL = `SELECT pg_cancel_backend($1::int)`
)

// A stall is where replay was last seen to stand, and since when.
type stall struct {
	at    string
	since time.Time
}

// givingWay runs use, and stops it as soon as any session waits for the sandbox's backend.
func (s *Sandbox) givingWay(ctx context.Context, use func(context.Context) error) error {
	return s.Server.WithDatabase(ctx, s.Database, func(watcher *postgres.Session) error {
		// The first look shows that the watcher works, before there is anything to wait for.
		if err := s.look(ctx, watcher, &stall{}); err != nil {
			return err
		}
		working, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		finished, watched := make(chan struct{}), make(chan error, 1)
		go func() {
			err := s.watch(ctx, watcher, finished)
			watched <- err
			if err != nil {
				stop(err) // which closes the connection
			}
		}()
		err := use(working)
		died := working.Err() == nil && s.session.Closed()
		close(finished)
		watchErr := <-watched
		if died {
			return fmt.Errorf("pgflatline's backend, process %d, died or lost its connection, so see the server's log: %w", s.backend.pid, cmp.Or(err, io.ErrUnexpectedEOF))
		}
		if watchErr != nil && (err != nil || errors.Is(watchErr, ErrGaveWay) || errors.Is(watchErr, errNoRoom)) && ctx.Err() == nil {
			return watchErr
		}
		return err
	})
}

func (s *Sandbox) watch(ctx context.Context, watcher *postgres.Session, finished <-chan struct{}) error {
	for ticks, last := time.Tick(watchEvery), (&stall{}); ; {
		select {
		case <-finished:
			return nil
		case <-ticks:
		}
		if err := s.look(ctx, watcher, last); err != nil {
			return err
		}
	}
}

// look cancels the sandbox's statement, and says why, if a session or replay waits for it, or it has written too much.
func (s *Sandbox) look(ctx context.Context, watcher *postgres.Session, last *stall) (reason error) {
	ctx, cancel := context.WithTimeout(ctx, watchTime)
	defer cancel()
	pid, at := []string{strconv.FormatInt(s.backend.pid, 10)}, ""
	queries := []postgres.Query{{SQL: waitersSQL, Args: pid, Each: func(*postgres.Row) { reason = ErrGaveWay }}}
	if s.backend.standby {
		queries = append(queries, postgres.Query{SQL: stalledSQL, Args: pid, Each: func(r *postgres.Row) { at = r.Text() }})
	}
	s.watched.Lock()
	defer s.watched.Unlock()
	if most := s.watched.maxBytes; most > 0 {
		queries = append(queries, postgres.Query{SQL: grownSQL, Args: []string{pid[0], s.watched.schema, strconv.FormatInt(most, 10)}, Each: func(*postgres.Row) { reason = s.noRoom() }})
	}
	if err := watcher.Read(ctx, queries...); err != nil {
		return fmt.Errorf("the second connection, which watches for sessions that wait for the first, failed: %s", err.Error())
	}
	if at != last.at {
		*last = stall{at, time.Now()}
	} else if at != "" && time.Since(last.since) >= stallTime {
		reason = ErrGaveWay
	}
	if reason != nil { // closing the connection cancels too, but only after a new handshake
		_ = watcher.Read(ctx, postgres.Query{SQL: cancelSQL, Args: pid})
	}
	return reason
}
