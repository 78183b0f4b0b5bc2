package live

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/monitor"
)

// WatchQueues measures a live server for a window, and returns the last snapshot, which has its queues.
func WatchQueues(ctx context.Context, options Options) (*monitor.Snapshot, error) {
	result, err := observe(ctx, options, func(context.Context) {})
	return result.Last, err
}
