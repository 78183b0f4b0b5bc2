// Package fleet holds the monitors of all the servers that one process watches.
package fleet

import (
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pgflatline/pgflatline/internal/adviser"
	"github.com/pgflatline/pgflatline/internal/config"
	"github.com/pgflatline/pgflatline/internal/depth"
	"github.com/pgflatline/pgflatline/internal/inventory"
	"github.com/pgflatline/pgflatline/internal/monitor"
)

// A Member is a target and its monitor. The server given by --dsn has no name.
type Member struct {
	config.Target
	Monitor *monitor.Monitor
}

// A Fleet is safe for concurrent use. The zero Fleet is empty.
type Fleet struct {
	// Sampled has each monitor collect by itself while nothing scrapes it.
	Sampled bool

	changing sync.Mutex
	members  atomic.Pointer[[]Member]
}

// Members returns the members in the order in which they were given. The slice must not be changed.
func (f *Fleet) Members() []Member {
	if members := f.members.Load(); members != nil {
		return *members
	}
	return nil
}

// Get returns the named member's monitor, or nil.
func (f *Fleet) Get(name string) *monitor.Monitor {
	members := f.Members()
	if at := slices.IndexFunc(members, func(m Member) bool { return m.Name == name }); at >= 0 {
		return members[at].Monitor
	}
	return nil
}

// Replace makes targets the fleet, or changes nothing if one is invalid.
// A target whose options are unchanged, but for its queues, keeps its connection and its history.
func (f *Fleet) Replace(targets []config.Target) error {
	f.changing.Lock()
	defer f.changing.Unlock()
	outgoing := map[string]Member{}
	for _, member := range f.Members() {
		outgoing[member.Name] = member
	}

	members := make([]Member, len(targets))
	for i, target := range targets {
		members[i].Target = target
		old, exists := outgoing[target.Name]
		kept := target.Options
		if kept.Queues != nil && old.Options.Queues != nil {
			kept.Queues = old.Options.Queues
		}
		if exists && reflect.DeepEqual(old.Options, kept) {
			members[i].Options, members[i].Monitor = kept, old.Monitor
			delete(outgoing, target.Name)
			continue
		}
		options := target.Options
		if target.Name != "" {
			options.Logger = options.Logger.With("target", target.Name)
		}
		var err error
		// A monitor holds nothing until it first collects, so those made so far need no closing.
		if members[i].Monitor, err = monitor.New(options); err != nil {
			return err
		}
	}
	for i, member := range members {
		if queues := member.Options.Queues; queues != nil {
			queues.Store(targets[i].Options.Queues.Load())
		}
		// A successor waits for its predecessor, which keeps the server's connections within the limit.
		if old, replaced := outgoing[member.Name]; replaced {
			member.Monitor.StartAfter(old.Monitor)
		}
		if f.Get(member.Name) == member.Monitor {
			continue
		}
		inventory.Start(member.Monitor)
		depth.Start(member.Monitor)
		if adviser.Start(member.Monitor); f.Sampled {
			go member.Monitor.Sample()
		}
	}
	f.members.Store(&members)

	var closing sync.WaitGroup
	for _, old := range outgoing {
		closing.Go(old.Monitor.Shutdown)
	}
	closing.Wait()
	return nil
}

// Close stops every monitor at once.
func (f *Fleet) Close() {
	var closing sync.WaitGroup
	for _, member := range f.Members() {
		closing.Go(member.Monitor.Close)
	}
	closing.Wait()
}
