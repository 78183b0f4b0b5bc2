package monitor

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// clientsInterval is how often the clients are read once every queue that is polled has one.
const clientsInterval = time.Minute

// queueClients works out who polls a queue. A poll inside a transaction is seldom caught: its connection mostly shows COMMIT.
type queueClients struct {
	seen Clients
	// suspects are the applications of the poll's role that had just ended a transaction at every look while it was polled.
	suspects, lastLook map[string]int
	// gone are those of them that had left when the polls had stopped.
	gone Clients
	// connections counts those that polled at the last look.
	connections int
}

func (c *queueClients) named() Clients {
	switch {
	case len(c.seen) > 0:
		return c.seen
	case len(c.gone) > 0:
		return c.gone
	case len(c.suspects) == 1:
		return Clients{}.With(slices.Collect(maps.Keys(c.suspects))[0])
	}
	return nil
}

// A clientLook is what the connections of one role in one database last sent.
type clientLook struct {
	// byQueryID and byFingerprint have an application's name for each connection. ended counts the connections between transactions by name.
	byQueryID     map[int64][]string
	byFingerprint map[sqltext.Fingerprint][]string
	ended         map[string]int
}

func (l *clientLook) add(sent postgres.SentText) {
	if tokens := sqltext.Tokens(sent.Text[:min(len(sent.Text), 16)]); len(tokens) > 0 && slices.ContainsFunc([]string{"commit", "rollback", "end", "begin"}, tokens[0].Is) {
		l.ended[sent.Application]++
	} else if sent.QueryID != 0 {
		l.byQueryID[sent.QueryID] = append(l.byQueryID[sent.QueryID], sent.Application)
	} else if !sent.Cut {
		fingerprint := sqltext.FingerprintOf(sent.Text)
		l.byFingerprint[fingerprint] = append(l.byFingerprint[fingerprint], sent.Application)
	}
}

func (q *watchedQueue) isPolled() bool {
	return len(q.window) > 0 && q.window[len(q.window)-1].Work().Calls > 0
}

func (q *watchedQueue) lacksClient() bool {
	return q.isQueue() && len(q.clients.seen) == 0 && (q.isPolled() || (len(q.clients.suspects) > 1 && len(q.clients.gone) == 0))
}

// readQueueClients looks at the connections that have sent something in the last interval.
func (c *collection) readQueueClients(ctx context.Context) error {
	w, now, queues := c.queues, c.options.Now(), slices.Collect(maps.Values(c.queues.watched))
	if !slices.ContainsFunc(queues, (*watchedQueue).lacksClient) &&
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
				looks[key] = &clientLook{map[int64][]string{}, map[sqltext.Fingerprint][]string{}, map[string]int{}}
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
	c, ended, noted := &q.clients, map[string]int{}, map[stats.StatementKey]bool{}
	var polling []string
	for _, poll := range q.provenPolls() {
		for _, e := range poll.Entries {
			if look := looks[roleInDatabase{e.Role, e.Database}]; look != nil {
				polling = append(polling, look.byQueryID[e.QueryID]...)
				if role := (stats.StatementKey{Role: e.Role, QueryID: int64(poll.Fingerprint)}); !noted[role] {
					noted[role], polling = true, append(polling, look.byFingerprint[poll.Fingerprint]...)
					maps.Copy(ended, look.ended)
				}
			}
		}
	}
	for _, name := range polling {
		c.seen = c.seen.With(name)
	}
	// The last interval with polls is also the one in which the client left, so a look counts only once the polls have gone on after it.
	if !q.isPolled() {
		for _, name := range slices.Sorted(maps.Keys(c.suspects)) {
			if ended[name] == 0 {
				c.gone = c.gone.With(name)
			}
		}
		return
	}
	if maps.DeleteFunc(c.suspects, func(name string, _ int) bool { return c.lastLook[name] == 0 }); len(c.suspects) == 0 {
		if c.suspects = c.lastLook; len(c.suspects) == 0 {
			c.suspects = maps.Clone(ended)
		}
	}
	c.gone, c.lastLook, c.connections = nil, ended, len(polling)
	for _, name := range c.named() {
		c.connections += ended[name]
	}
}
