package demo

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

const pollsPerSecond = 5

// A poller is the application: it asks the outbox for work, and never finds any.
type poller struct{ sql atomic.Pointer[string] }

func (p *poller) use(sql string) { p.sql.Store(&sql) }

// run polls until ctx ends.
func (p *poller) run(ctx context.Context, dsn string) error {
	conn, err := pgx.Connect(ctx, dsn)
	if err != nil {
		return fmt.Errorf("starting the poller: %w", err)
	}
	defer conn.Close(ctx)
	ticker := time.NewTicker(time.Second / pollsPerSecond)
	defer ticker.Stop()
	for {
		if _, err := conn.Exec(ctx, *p.sql.Load()); err != nil {
			return fmt.Errorf("polling: %w", err)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
