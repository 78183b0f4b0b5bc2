package monitor

import (
	"context"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
)

// disconnectAfterFailover drops the persistent connection if the address now leads to another server, as after a failover that
// leaves the old primary running. Reading another database shows that too, so this connects only when none has been read.
func (c *collection) disconnectAfterFailover(ctx context.Context) {
	if !c.server.Connected() || c.options.OneOff || c.options.Now().Sub(c.addressCheckedAt) < c.options.Window {
		return
	}
	c.addressCheckedAt = c.options.Now()
	// Two connections must agree, or an address that takes servers in turn would move us at every check.
	var reached []time.Time
	for range 2 {
		err := withTimeShare(ctx, 0.1, func(ctx context.Context) error {
			return c.server.WithDatabase(ctx, "", func(session *postgres.Session) error {
				startedAt, err := session.StartedAt(ctx)
				reached = append(reached, startedAt)
				return err
			})
		})
		if err != nil || slices.ContainsFunc(reached, c.serverStartedAt.Equal) {
			return
		}
	}
	if reached[0].Equal(reached[1]) {
		c.options.Logger.Info("The address leads to another server now: reconnecting")
		c.server.Disconnect()
	}
}
