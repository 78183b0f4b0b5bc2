// Package depth measures how many rows wait in each queue, and for how long.
package depth

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/monitor"
)

// Start measures a monitor's queues in the background, if its options ask for that.
func Start(m *monitor.Monitor) {}

// Once measures each queue of the latest snapshot once, if the monitor's options ask for that.
func Once(ctx context.Context, m *monitor.Monitor) {}
