package monitor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
)

// Advice is what an adviser has worked out for a finding.
type Advice struct {
	advise.Advice
	At time.Time
	// Clients are those that it saw on the way: it looks often enough to catch a poll inside a transaction.
	Clients Clients
	// Indexes are those that it was worked out from.
	Indexes IndexSets
}

// Holds reports whether advice, which may be nil, is still for a finding as it is now.
func (a *Advice) Holds(f Finding) bool {
	return a != nil && f.Ending != detect.Fixed && f.Indexes.Includes(a.Indexes)
}

// Options returns the monitor's options.
func (m *Monitor) Options() Options { return m.collector.options }

// Go runs background work until the monitor is closed. Close waits for it.
func (m *Monitor) Go(work func(context.Context)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lifetime.Err() == nil {
		m.background.Go(func() { work(m.lifetime) })
	}
}

// SnapshotAfter waits for a collection that started after a given time, but starts none. It returns nil if ctx ends first.
func (m *Monitor) SnapshotAfter(ctx context.Context, after time.Time) *Snapshot {
	for {
		m.mu.Lock()
		latest, collected := m.latest, m.collected
		m.mu.Unlock()
		if latest != nil && latest.At.After(after) {
			return latest
		}
		select {
		case <-collected:
		case <-ctx.Done():
			return nil
		}
	}
}

// WithSpareConn starts use between collections. If one then needs the connection, use is stopped and started again after it.
// Callers take turns, so use must not call it.
func (m *Monitor) WithSpareConn(ctx context.Context, database string, use func(context.Context, *postgres.Session) error) error {
	select {
	case m.spareTurn <- struct{}{}:
		defer func() { <-m.spareTurn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		m.mu.Lock()
		running := m.inFlight
		m.mu.Unlock()
		if running != nil {
			select {
			case <-running.done:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err := m.collector.server.WithSpareConn(ctx, database, use); !errors.Is(err, postgres.ErrGaveWay) {
			return err
		}
	}
}

// SetAdvice replaces all the advice. The latest snapshot shows it at once.
func (m *Monitor) SetAdvice(advice map[FindingKey]*Advice) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.advice = maps.Clone(advice); m.latest != nil {
		m.latest = m.annotated(m.latest)
	}
}

// annotated returns a copy of a snapshot with its advice, commands and depths. The caller holds m.mu.
func (m *Monitor) annotated(snapshot *Snapshot) *Snapshot {
	options, s := m.collector.options, *snapshot
	s.Commands, s.Addresses, s.Found, s.Cleared = m.commands, m.addresses, slices.Clone(s.Found), slices.Clone(s.Cleared)
	for _, findings := range [][]Finding{s.Found, s.Cleared} {
		for i := range findings {
			f := &findings[i]
			if f.Command, f.Advice = m.commands.of(*f, options.Thresholds), m.advice[f.Key]; !f.Advice.Holds(*f) {
				f.Advice = nil
			}
			f.AdvicePending = options.Advice && f.Advice == nil && f.Class != ""
		}
	}
	s.Queues = withDepths(s.Queues, m.depths, options, m.options.Now())
	return &s
}

// AllClients returns the clients that the collections or the adviser have seen, in order of name.
func (f Finding) AllClients() []string {
	var clients Clients
	if f.Advice != nil {
		clients = f.Advice.Clients
	}
	for _, name := range f.Clients {
		clients = clients.With(name)
	}
	return slices.Sorted(slices.Values(clients))
}
