// Package monitor watches one server. Each collection reads the statistics,
// works out what changed, chooses what to export, and returns it as a Snapshot.
package monitor

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
)

const (
	// DefaultTimeout bounds a collection whose caller has no deadline.
	DefaultTimeout = 9500 * time.Millisecond
	// deadlineGrace is how long past its deadline a caller waits for the collection to return what it has.
	deadlineGrace = 100 * time.Millisecond
)

var (
	errClosed = errors.New("the exporter is shutting down")
	// ErrStillRunning means that a collection has outlasted its caller's deadline.
	ErrStillRunning = errors.New("an earlier collection is still waiting for the server")
)

// A Monitor is safe for concurrent use.
type Monitor struct {
	options   Options
	lifetime  context.Context
	stop      context.CancelFunc
	closeOnce sync.Once
	closed    chan struct{}
	// predecessor, if not nil, is closed when the monitor that this one replaces is.
	predecessor <-chan struct{}
	// collector belongs to the running collection.
	collector  *collector
	commands   Commands
	addresses  []string
	background sync.WaitGroup
	// spareTurn is held by the one user of the spare connection.
	spareTurn chan struct{}

	mu       sync.Mutex
	inFlight *pendingCollection
	latest   *Snapshot
	scrapes  scrapeTimes
	advice   map[FindingKey]*Advice
	depths   map[QueueKey]DepthResult
	// collected is closed, and replaced, when a collection ends.
	collected chan struct{}
}

// A pendingCollection is a collection under way. Its snapshot may be read once done is closed.
type pendingCollection struct {
	done     chan struct{}
	snapshot *Snapshot
	// partial is for callers whose deadline is earlier than the collection's.
	partial atomic.Pointer[Snapshot]
}

// New checks the options. It does not connect, so the server need not be up.
func New(options Options) (*Monitor, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	server, err := postgres.NewServer(options.Credentials)
	if err != nil {
		return nil, err
	}
	commands, err := commandsFor(options)
	if err != nil {
		return nil, err
	}
	addresses, err := options.Credentials.Addresses()
	if err != nil {
		return nil, err
	}
	m := &Monitor{
		options: options, collector: newCollector(cmp.Or[Reader](options.Reader, server), options), commands: commands, addresses: addresses,
		closed: make(chan struct{}), collected: make(chan struct{}), spareTurn: make(chan struct{}, 1),
	}
	m.lifetime, m.stop = context.WithCancel(context.Background())
	return m, nil
}

// Collect returns a fresh snapshot by ctx's deadline. Callers share the running
// collection, which continues if the one that started it goes away.
func (m *Monitor) Collect(ctx context.Context) *Snapshot {
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(DefaultTimeout)
	}
	f := m.startOrJoin(deadline)
	late := time.NewTimer(time.Until(deadline) + deadlineGrace)
	defer late.Stop()
	for canceled := ctx.Done(); ; canceled = nil {
		select {
		case <-f.done:
			return f.snapshot
		case <-late.C:
			m.mu.Lock()
			defer m.mu.Unlock()
			return m.annotated(cmp.Or(f.partial.Load(), m.downSnapshot(ErrStillRunning)))
		case <-canceled:
			if errors.Is(ctx.Err(), context.Canceled) {
				return m.downSnapshot(ctx.Err())
			}
		}
	}
}

func (m *Monitor) startOrJoin(deadline time.Time) *pendingCollection {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.lifetime.Err() != nil:
		return finishedCollection(m.downSnapshot(errClosed))
	case m.inFlight != nil:
		return m.inFlight
	case m.latest != nil && m.options.Now().Sub(m.latest.At) < m.options.MinInterval:
		return finishedCollection(m.latest)
	}
	f := &pendingCollection{done: make(chan struct{})}
	m.inFlight = f
	go func() {
		ctx, cancel := context.WithDeadline(m.lifetime, deadline)
		defer cancel()
		if m.predecessor != nil {
			select {
			case <-m.predecessor:
			case <-ctx.Done():
			}
		}
		snapshot := m.collector.collect(ctx, f.partial.Store)
		m.mu.Lock()
		defer m.mu.Unlock()
		f.snapshot = m.annotated(snapshot)
		close(f.done)
		close(m.collected)
		m.inFlight, m.latest, m.collected = nil, f.snapshot, make(chan struct{})
	}()
	return f
}

// Latest returns the last collection's snapshot, or nil before the first.
func (m *Monitor) Latest() *Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latest
}

// StartAfter keeps m from connecting until old is closed. Call it before m is first used.
func (m *Monitor) StartAfter(old *Monitor) { m.predecessor = old.closed }

// Shutdown closes the monitor once the running collection has ended.
func (m *Monitor) Shutdown() {
	m.mu.Lock()
	f := m.inFlight
	m.mu.Unlock()
	if f != nil {
		<-f.done
	}
	m.Close()
}

// Close stops the running collection and ends all connections. It may be called twice.
func (m *Monitor) Close() {
	m.closeOnce.Do(func() {
		m.mu.Lock()
		m.stop()
		f := m.inFlight
		m.mu.Unlock()
		if f != nil {
			<-f.done
		}
		m.background.Wait()
		m.collector.server.Close()
		close(m.closed)
	})
}

func finishedCollection(snapshot *Snapshot) *pendingCollection {
	f := &pendingCollection{done: make(chan struct{}), snapshot: snapshot}
	close(f.done)
	return f
}

func (m *Monitor) downSnapshot(err error) *Snapshot {
	return &Snapshot{
		At: m.options.Now(), Interrupted: !errors.Is(err, ErrStillRunning),
		Blind: []detect.BlindCondition{detect.ServerDown(err)}, Sources: []SourceResult{{Name: SourceServer, Err: err}},
	}
}
