package monitor

import (
	"context"
	"time"
)

// freshEnough is the age up to which a view is shown to a person as it is.
const freshEnough = 5 * time.Second

// Look returns a view for a person to see.
func (m *Monitor) Look(ctx context.Context) *View {
	if view := m.Latest(); view != nil && time.Since(view.At) < freshEnough {
		return view
	}
	return m.Collect(ctx)
}
