package monitor

import (
	"context"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// These bound a finding's clients. The server's own limit on a name is the same, unless it was built with another.
const (
	maxClients     = 5
	maxClientBytes = 63
)

// Clients are application names, the most recently seen last. A slice is replaced, never changed.
type Clients []string

// With adds a name, and forgets the one that has not been seen for longest if there are too many.
func (c Clients) With(name string) Clients {
	if name = sqltext.Shorten(sqltext.Printable(name), maxClientBytes); name == "" {
		return c
	}
	c = append(slices.DeleteFunc(slices.Clone(c), func(known string) bool { return known == name }), name)
	return c[max(len(c)-maxClients, 0):]
}

func (w *statementTracker) found() []*group {
	return slices.DeleteFunc(slices.Clone(w.grouping.tracked), func(g *group) bool { return g.verdict.Class == "" })
}

func (c *collection) hasFindings() bool {
	return c.snapshot.Statements != nil && len(c.statements.found()) > 0
}

// readClients looks once at what each connection last sent.
func (c *collection) readClients(ctx context.Context) error {
	found := c.statements.found()
	note := func(sent postgres.SentText) {
		var fingerprint sqltext.Fingerprint
		// Before 14 there is no query ID, and some later releases show none for a prepared statement.
		if sent.QueryID == 0 && sent.Application != "" && !sent.Cut {
			fingerprint = sqltext.FingerprintOf(sent.Text)
		}
		for _, g := range found {
			if g.database == sent.Database && slices.ContainsFunc(g.members, func(e *statementEntry) bool { return sentBy(e, sent, fingerprint, c.statements.deltas.Get) }) {
				g.clients = g.clients.With(sent.Application)
			}
		}
	}
	return withTimeShare(ctx, 0.1, func(ctx context.Context) error {
		return c.server.WithConn(ctx, func(session *postgres.Session) error {
			return session.SentTexts(ctx, time.Time{}, note)
		})
	})
}

// sentBy reports whether a connection's text counts in an entry. After SET ROLE, its own role has no such entry.
func sentBy(e *statementEntry, sent postgres.SentText, fingerprint sqltext.Fingerprint, lookup statementLookup) bool {
	s := &e.Value
	if sent.QueryID != s.QueryID && (fingerprint == 0 || s.text == nil || s.text.Fingerprint != fingerprint) {
		return false
	}
	return sent.Role == s.Role || lookup(stats.StatementKey{Database: s.Database, Role: sent.Role, QueryID: s.QueryID, TopLevel: true}) == nil
}
