package monitor

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// clientsInterval is how often the clients are read once every queue that is polled has one.
const clientsInterval = time.Minute

// queueClients works out who polls a queue when no poll is caught running. A connection mostly shows the COMMIT, or the statement after the poll.
type queueClients struct {
	// suspects are the applications of the poll's role that did more than insert its rows at every look while it was polled.
	// Each has its count of connections.
	suspects, lastLook map[string]int
	// gone is the only one of them that had left when the polls had stopped.
	gone Clients
	// connections counts those that polled at the last look.
	connections int
	// stillSending is set if polls are sent, though none completes.
	stillSending bool
}

func (q *watchedQueue) mainPolls() []QueuePoll {
	return slices.DeleteFunc(q.provenPolls(), func(p QueuePoll) bool { return q.polls[p.StatementKey].Minor })
}

func (q *watchedQueue) seenClients() (clients Clients) {
	polls := q.mainPolls()
	slices.SortStableFunc(polls, func(a, b QueuePoll) int {
		return q.polls[a.StatementKey].LastCall.Compare(q.polls[b.StatementKey].LastCall)
	})
	for _, poll := range polls {
		for _, name := range q.polls[poll.StatementKey].clients {
			clients = clients.With(name)
		}
	}
	return clients
}

func (q *watchedQueue) namedClients() Clients {
	switch seen := q.seenClients(); {
	case len(seen) > 0:
		return seen
	case len(q.clients.suspects) == 1:
		return Clients{}.With(slices.Collect(maps.Keys(q.clients.suspects))[0])
	}
	return q.clients.gone
}

// A clientLook is what the connections of one role in one database have sent in the last interval.
type clientLook struct {
	// byQueryID and byFingerprint have an application's name for each connection.
	byQueryID     map[int64][]string
	byFingerprint map[sqltext.Fingerprint][]string
	// active counts the connections by name, and rolledBack those that have just sent ROLLBACK.
	active, rolledBack map[string]int
	// inserters has, by table, an application's name for each connection that has just inserted into it.
	inserters map[string][]string
}

func (l *clientLook) add(sent postgres.SentText) {
	if l.active[sent.Application]++; sqltext.KindOf(sent.Text) == sqltext.Insert {
		if tables, _ := sqltext.References(sent.Text); len(tables) > 0 {
			l.inserters[tables[0].Name] = append(l.inserters[tables[0].Name], sent.Application)
		}
	}
	if tokens := sqltext.Tokens(sent.Text[:min(len(sent.Text), 16)]); len(tokens) > 0 && tokens[0].Is("rollback") {
		l.rolledBack[sent.Application]++
	} else if sent.QueryID != 0 {
		l.byQueryID[sent.QueryID] = append(l.byQueryID[sent.QueryID], sent.Application)
	} else if !sent.Cut {
		fingerprint := sqltext.FingerprintOf(sent.Text)
		l.byFingerprint[fingerprint] = append(l.byFingerprint[fingerprint], sent.Application)
	}
}

func (q *watchedQueue) isPolled() bool {
	return slices.ContainsFunc(q.mainPolls(), func(p QueuePoll) bool { return q.polls[p.StatementKey].Calls > 0 })
}

// needsLook reports whether a queue's client is not known, or may be failing.
func (q *watchedQueue) needsLook() bool {
	return len(q.mainPolls()) > 0 && (q.stall.Arrived > 0 || (q.isPolled() && len(q.seenClients()) == 0))
}

// readQueueClients looks at the connections that have sent something in the last interval.
func (c *collection) readQueueClients(ctx context.Context) error {
	w, now, queues := c.queues, c.options.Now(), slices.Collect(maps.Values(c.queues.watched))
	if !slices.ContainsFunc(queues, (*watchedQueue).needsLook) &&
		(now.Sub(w.clientsReadAt) < min(clientsInterval, c.options.StallAfter) || !slices.ContainsFunc(queues, (*watchedQueue).isPolled)) {
		return nil
	}
	var texts []postgres.SentText
	err := withTimeShare(ctx, 0.1, func(ctx context.Context) error {
		return c.server.WithConn(ctx, func(session *postgres.Session) error {
			return session.SentTexts(ctx, time.Time{}, func(sent postgres.SentText) { texts = append(texts, sent) })
		})
	})
	if err != nil {
		return err
	}
	// The server's clock may not be ours.
	var latest time.Time
	for _, sent := range texts {
		if sent.StartedAt.After(latest) {
			latest = sent.StartedAt
		}
	}
	looks := map[roleInDatabase]*clientLook{}
	for _, sent := range texts {
		if key := (roleInDatabase{sent.Role, sent.Database}); latest.Sub(sent.StartedAt).Seconds() <= c.statements.deltas.Seconds() {
			if looks[key] == nil {
				looks[key] = &clientLook{map[int64][]string{}, map[sqltext.Fingerprint][]string{}, map[string]int{}, map[string]int{}, map[string][]string{}}
			}
			looks[key].add(sent)
		}
	}
	for _, q := range queues {
		q.noteClients(looks)
	}
	w.clientsReadAt = now
	return nil
}

func (q *watchedQueue) noteClients(looks map[roleInDatabase]*clientLook) {
	c, active, rolledBack, polling := &q.clients, map[string]int{}, map[string]int{}, 0
	for _, poll := range q.provenPolls() {
		p, noted := q.polls[poll.StatementKey], map[*clientLook]bool{}
		var names []string
		for _, e := range poll.Entries {
			if look := looks[roleInDatabase{e.Role, e.Database}]; look != nil {
				if names = append(names, look.byQueryID[e.QueryID]...); !noted[look] {
					noted[look], names = true, append(names, look.byFingerprint[poll.Fingerprint]...)
				}
			}
		}
		// Where tenants share a poll, another's client may be the sender.
		if len(poll.Tables) > 1 {
			names = nil
		}
		for _, name := range names {
			p.clients = p.clients.With(name)
		}
		for look := range noted {
			if !p.Minor {
				maps.Copy(active, look.active)
				maps.Copy(rolledBack, look.rolledBack)
				for _, producer := range look.inserters[q.model.Table] {
					if active[producer]--; active[producer] == 0 {
						delete(active, producer)
					}
				}
			}
		}
		if !p.Minor {
			polling += len(names)
		}
	}
	if c.stillSending = false; q.isPolled() {
		c.narrowSuspects(active)
		c.connections = polling
		for _, name := range q.namedClients() {
			c.connections = max(c.connections, active[name])
		}
		return
	}
	c.stillSending = polling > 0 || slices.ContainsFunc(q.namedClients(), func(name string) bool { return rolledBack[name] > 0 })
	if gone := slices.DeleteFunc(slices.Collect(maps.Keys(c.suspects)), func(name string) bool { return active[name] > 0 }); len(gone) == 1 && c.gone == nil {
		c.gone = c.gone.With(gone[0])
	}
}

// narrowSuspects counts a look only once the polls have gone on after it: the last interval with polls is also the one in which the client left.
func (c *queueClients) narrowSuspects(active map[string]int) {
	if maps.DeleteFunc(c.suspects, func(name string, _ int) bool { return c.lastLook[name] == 0 }); len(c.suspects) == 0 {
		if c.suspects = c.lastLook; len(c.suspects) == 0 {
			c.suspects = maps.Clone(active)
		}
	}
	c.gone, c.lastLook = nil, active
}
