package live

import (
	"context"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/depth"
	"github.com/pgflatline/pgflatline/internal/inventory"
	"github.com/pgflatline/pgflatline/internal/monitor"
)

// WatchQueues measures a live server for a window, and returns the last snapshot, which has its queues.
func WatchQueues(ctx context.Context, options Options) (*monitor.Snapshot, error) {
	result, err := observe(ctx, options, func(context.Context) {})
	return result.Last, err
}

// queueInterval is the least time between the further readings of a queue that may have stalled.
const queueInterval = time.Second

// settleQueues returns last with its queues measured. It watches on while one has been left alone for less than Options.StallAfter.
func (options Options) settleQueues(ctx context.Context, m *monitor.Monitor, queues *inventory.Inventory, last *monitor.Snapshot,
	read func() (*monitor.Snapshot, error)) *monitor.Snapshot {
	latest, end := m.Latest(), time.Now().Add(options.Server.StallAfter-options.Window)
	for latest.Statements != nil && time.Now().Before(end) && slices.ContainsFunc(latest.Queues, func(q monitor.Queue) bool { return q.MayStall }) {
		queues.Update(ctx, latest)
		Options{Window: min(max(time.Until(end), queueInterval), progressEvery), Progress: options.Progress}.waitWindow(ctx, "Rows arrive and are not taken; watching on")
		later, err := read()
		if err != nil {
			break
		}
		latest = later
	}
	depth.Once(ctx, m)
	settled := *last
	if measured := m.Latest(); measured.Statements != nil {
		settled.Queues = measured.Queues
	}
	return &settled
}
