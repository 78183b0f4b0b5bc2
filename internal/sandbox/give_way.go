package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
)

// ErrGaveWay means that the sandbox stopped so that another session could go on.
var ErrGaveWay = errors.New("another session was waiting for a lock, so pgflatline gave way and stopped measuring: try again later")

const (
	watchEvery = 60 * time.Millisecond
	// watchTime is how long one look may take. Without an answer we cannot know that nobody waits.
	watchTime = 5 * time.Second
)

// waitersSQL asks pg_locks, which shows every role's waits to every role.
const (
	waitersSQL = `SELECT FROM pg_locks WHERE CASE WHEN NOT granted THEN $1::int = ANY (pg_blocking_pids(pid)) END LIMIT 1`
	cancelSQL  = `SELECT pg_cancel_backend($1::int)`
)

// givingWay runs use, and stops it as soon as any session waits for the sandbox's backend.
func (s *Sandbox) givingWay(ctx context.Context, use func(context.Context) error) error {
	return s.Server.WithDatabase(ctx, s.Database, func(watcher *postgres.Session) error {
		// The first look shows that the watcher works, before there is anything to wait for.
		if err := s.look(ctx, watcher); err != nil {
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
		close(finished)
		if watchErr := <-watched; watchErr != nil && (err != nil || errors.Is(watchErr, ErrGaveWay)) && ctx.Err() == nil {
			return watchErr
		}
		return err
	})
}

func (s *Sandbox) watch(ctx context.Context, watcher *postgres.Session, finished <-chan struct{}) error {
	for ticks := time.Tick(watchEvery); ; {
		select {
		case <-finished:
			return nil
		case <-ticks:
		}
		if err := s.look(ctx, watcher); err != nil {
			return err
		}
	}
}

// look cancels the sandbox's statement, and returns ErrGaveWay, if a session waits for it.
func (s *Sandbox) look(ctx context.Context, watcher *postgres.Session) error {
	ctx, cancel := context.WithTimeout(ctx, watchTime)
	defer cancel()
	pid, waiting := []string{strconv.FormatInt(s.backend.pid, 10)}, false
	if err := watcher.Read(ctx, postgres.Query{SQL: waitersSQL, Args: pid, Each: func(*postgres.Row) { waiting = true }}); err != nil {
		return fmt.Errorf("the second connection, which watches for sessions that wait for the first, failed: %s", err.Error())
	}
	if !waiting {
		return nil
	}
	// Closing the connection cancels too, but only after a new handshake.
	_ = watcher.Read(ctx, postgres.Query{SQL: cancelSQL, Args: pid})
	return ErrGaveWay
}
