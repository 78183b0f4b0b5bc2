package live

import (
	"context"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// A poller inside a transaction shows its query in pg_stat_activity only for a moment, so we look often.
	// On a server with many connections we pause for pauseFactor times what a look takes.
	sampleEvery = 20 * time.Millisecond
	pauseFactor = 20
	// These bound the texts that are kept.
	maxFingerprints = 5000
	maxCalls        = 12
)

// sentTexts are statements as clients sent them, literals included. They never leave this process unredacted.
type sentTexts struct {
	calls map[sentKey][]postgres.SentText
	// latest is the start of the latest call that has been seen.
	latest time.Time
}

type sentKey struct {
	database    stats.OID
	fingerprint sqltext.Fingerprint
}

func newSentTexts() *sentTexts { return &sentTexts{calls: map[sentKey][]postgres.SentText{}} }

// sample reads pg_stat_activity until done reports true or ctx ends.
func (t *sentTexts) sample(ctx context.Context, session *postgres.Session, done func() bool) error {
	for !done() && ctx.Err() == nil {
		started := time.Now()
		if err := t.read(ctx, session); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(max(sampleEvery, min(pauseFactor*time.Since(started), time.Second))):
		}
	}
	return ctx.Err()
}

// read is not cut short, which would leave an error in the server's log.
func (t *sentTexts) read(ctx context.Context, session *postgres.Session) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	return session.SentTexts(ctx, t.latest, t.add)
}

func (t *sentTexts) add(sent postgres.SentText) {
	if sent.StartedAt.After(t.latest) {
		t.latest = sent.StartedAt
	}
	if sent.Cut {
		return
	}
	statements := sqltext.Split(sent.Text)
	if len(statements) > 1 {
		sent.QueryID = 0 // it is that of only one of them
	}
	for _, sent.Text = range statements {
		key := sentKey{sent.Database, sqltext.FingerprintOf(sent.Text)}
		calls, known := t.calls[key]
		repeats := len(slices.DeleteFunc(slices.Clone(calls), func(c postgres.SentText) bool {
			return c.Text != sent.Text || c.Role != sent.Role || c.Application != sent.Application
		}))
		if (known || len(t.calls) < maxFingerprints) && repeats < 2 && (len(calls) < maxCalls || (len(calls) < 3*maxCalls && variesAnew(calls, sent.Text))) {
			t.calls[key] = append(calls, sent)
		}
	}
}

// variesAnew reports whether a text differs in a literal that was the same in all the calls so far.
func variesAnew(calls []postgres.SentText, text string) bool {
	constant := sqltext.Literals(calls[0].Text)
	for _, call := range calls[1:] {
		literals := sqltext.Literals(call.Text)
		constant = slices.DeleteFunc(constant, func(literal string) bool { return !slices.Contains(literals, literal) })
	}
	literals := sqltext.Literals(text)
	return slices.ContainsFunc(constant, func(literal string) bool { return !slices.Contains(literals, literal) })
}

// of returns the calls of a statement, the latest first. Other roles' count only if its own has none, as after SET ROLE.
func (t *sentTexts) of(s monitor.Statement) []postgres.SentText {
	calls := slices.DeleteFunc(slices.Clone(t.calls[sentKey{s.Database, s.Text.Fingerprint}]), func(c postgres.SentText) bool {
		return c.QueryID != 0 && c.QueryID != s.QueryID
	})
	if own := slices.DeleteFunc(slices.Clone(calls), func(c postgres.SentText) bool { return c.Role != s.Role }); len(own) > 0 {
		calls = own
	}
	slices.Reverse(calls)
	return calls
}
