// Package depth measures how many rows wait in each queue, and for how long. It is the exporter's only reader
// of an application's rows, and runs only SQL that it has built from a queue's model.
package depth

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const (
	// A round follows each collection, and comes at least every roundEvery until there has been none for unwatchedAfter.
	roundEvery, unwatchedAfter = 15 * time.Second, 10 * time.Minute
	historyLength              = 15 * time.Minute
)

// A measurer keeps a monitor's depths up to date.
type measurer struct {
	monitor *monitor.Monitor
	gauges  map[monitor.QueueKey]*gauge
}

// Start measures a monitor's queues in the background, if its options ask for that, until it is closed.
func Start(m *monitor.Monitor) {
	if m.Options().MeasureQueues {
		m.Go((&measurer{monitor: m}).run)
	}
}

// Once measures each queue of the latest snapshot, if the monitor's options ask for that. Monitor.Latest then has the results.
func Once(ctx context.Context, m *monitor.Monitor) {
	if snapshot := m.Latest(); snapshot != nil && m.Options().MeasureQueues {
		(&measurer{monitor: m}).round(ctx, snapshot.Queues)
	}
}

func (m *measurer) run(ctx context.Context) {
	for seen := (time.Time{}); ctx.Err() == nil; {
		wait, cancel := context.WithTimeout(ctx, roundEvery)
		m.monitor.SnapshotAfter(wait, seen)
		cancel()
		if snapshot := m.monitor.Latest(); snapshot != nil {
			if seen = snapshot.At; snapshot.Up() && m.monitor.Options().Now().Sub(seen) < unwatchedAfter {
				m.round(ctx, snapshot.Queues)
			}
		}
	}
}

// round measures the queues whose pause is over, with one connection for each database.
func (m *measurer) round(ctx context.Context, queues []monitor.Queue) {
	options, gauges, due := m.monitor.Options(), map[monitor.QueueKey]*gauge{}, map[string][]monitor.Queue{}
	for key, g := range m.gauges {
		// A queue that leaves the list for a moment still owes its pause.
		if options.Now().Before(g.next.Add(historyLength)) {
			gauges[key] = g
		}
	}
	for _, q := range queues {
		if gauges[q.Key] == nil {
			gauges[q.Key] = &gauge{options: options}
		}
		if !options.Now().Before(gauges[q.Key].next) {
			due[q.DatabaseName] = append(due[q.DatabaseName], q)
		}
	}
	m.gauges = gauges
	for database, left := range due {
		err := m.monitor.WithSpareConn(ctx, database, func(ctx context.Context, session *postgres.Session) error {
			for len(left) > 0 {
				g := gauges[left[0].Key]
				result, pages, err := g.measure(ctx, session, left[0])
				if err != nil && ctx.Err() != nil {
					if pages > 0 {
						g.next, left = options.Now().Add(pause(pages)), left[1:]
					}
					return err
				}
				g.record(result, pages, err)
				left = left[1:]
				m.publish()
			}
			return nil
		})
		if ctx.Err() != nil {
			return
		}
		for _, q := range left {
			gauges[q.Key].record(monitor.DepthResult{}, 0, err)
		}
		m.publish()
	}
}

func (m *measurer) publish() {
	results := map[monitor.QueueKey]monitor.DepthResult{}
	for key, g := range m.gauges {
		if g.result != (monitor.DepthResult{}) {
			results[key] = g.result
		}
	}
	m.monitor.SetDepths(results)
}

func (g *gauge) record(result monitor.DepthResult, pages int64, err error) {
	if g.next = g.options.Now().Add(pause(pages)); err != nil {
		g.result = monitor.DepthResult{NotMeasured: reason(err)}
		return
	}
	d := result.Depth
	g.history = append(slices.DeleteFunc(g.history, func(old monitor.Depth) bool { return d.At.Sub(old.At) > historyLength }), *d)
	d.History, result.FreshUntil = slices.Clone(g.history), d.At.Add(freshFor(pages))
	g.result = result
}

// reason leaves out the server's message, which could quote a value.
func reason(err error) string {
	switch state := postgres.SQLState(err); {
	case errors.As(err, new(refusal)):
		return err.Error()
	case state == postgres.LockNotAvailable:
		return "The table is locked."
	case state == postgres.QueryCanceled || errors.Is(err, context.DeadlineExceeded):
		return "Reading it took too long."
	case state != "" && !errors.Is(err, postgres.ErrUnreachable):
		return "Reading it failed with SQLSTATE " + state + "."
	}
	return "Reading it failed: " + sqltext.Printable(err.Error())
}
