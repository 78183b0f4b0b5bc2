package postgres

import (
	"context"
	"errors"
	"time"
)

const (
	// spareLockWait is short, since we keep our locks on other tables while we wait for one.
	spareLockWait = 50 * time.Millisecond
	// spareGrace lets a query finish when the connection must give way: a cancelled one leaves an error in the server's log.
	spareGrace = 2 * spareLockWait
)

// ErrGaveWay means that a spare connection was closed because another was needed.
var ErrGaveWay = errors.New("the connection was needed for a scrape")

// WithSpareConn is WithDatabase for work that can wait. When another connection finds no free slot,
// use's context ends and the result is ErrGaveWay. Only one call may run at a time.
func (s *Server) WithSpareConn(ctx context.Context, database string, use func(context.Context, *Session) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s.spare.Store(&spareConn{ctx, cancel})
	defer s.spare.Store(nil)
	err := s.WithDatabase(ctx, database, func(session *Session) error {
		session.lockWait, session.grace = spareLockWait, spareGrace
		return use(ctx, session)
	})
	if err != nil && errors.Is(context.Cause(ctx), ErrGaveWay) {
		return ErrGaveWay
	}
	return err
}

// EndSpareConn makes the spare connection give way now, so that its slot is free by the time it is needed.
func (s *Server) EndSpareConn() {
	if spare := s.spare.Load(); spare != nil {
		spare.cancel(ErrGaveWay)
	}
}

// withGrace returns a context that ends some time after ctx does.
func withGrace(ctx context.Context, grace time.Duration) (context.Context, func()) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return later, func() { stop(); cancel() }
}

type spareConn struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// takeSlot waits for a free slot, which the kept connection gives up, or else the spare one unless it is the one asking.
func (s *Server) takeSlot(ctx context.Context) bool {
	select {
	case s.slots <- struct{}{}:
		return true
	default:
	}
	if spare := s.spare.Load(); !s.EndKeptConn() && spare != nil && spare.ctx != ctx {
		spare.cancel(ErrGaveWay)
	}
	select {
	case s.slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}
