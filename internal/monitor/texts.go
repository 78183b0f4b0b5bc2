package monitor

import (
	"context"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// MaxTextBytes is the longest redacted text that is kept.
	MaxTextBytes = 1000
	// textBatch is how many texts one fetch tops up to, since the server loads them all anyway.
	textBatch = 1000
	// A token bucket limits fetches: one token is added every so many collections. Only a
	// suspect's text may take the bucket below zero, so other statements cannot delay it.
	collectionsPerToken = 20
	maxTokens           = 5
	// groupReserve is how far below zero it may go for entries that could be one poll.
	groupReserve = 2
	// A fetch that takes longer than cheapFetch is followed by a pause of pauseFactor times the excess.
	cheapFetch  = 200 * time.Millisecond
	pauseFactor = 100
	// retryFetch and retryText are the waits after a failed fetch, and after the server had no text for an entry.
	retryFetch = time.Minute
	retryText  = 10 * time.Minute
)

// textNeeds are the entries whose texts may be wanted.
type textNeeds struct {
	// The first fit of ranked are exported.
	ranked []statementCandidate
	fit    int
	// costly are shaped like a poll and have no text. couldBeFinding is set if their fingerprints may show a finding.
	costly         []*statementEntry
	couldBeFinding bool
}

type textFetcher struct {
	keepRedacted, oneOff bool
	now                  func() time.Time
	tokens               float64
	notBefore            time.Time
	// outcome keeps its error until a fetch succeeds.
	outcome SourceResult
}

func newTextFetcher(options Options) textFetcher {
	return textFetcher{keepRedacted: options.QueryText, oneOff: options.OneOff, now: options.Now, tokens: maxTokens, outcome: SourceResult{Name: SourceTexts}}
}

type statementLookup func(stats.StatementKey) *statementEntry

// fetch gets missing texts if any are needed and it is time to. It reports whether it tried.
func (f *textFetcher) fetch(ctx context.Context, session *postgres.Session, extension *stats.Extension, needs textNeeds, lookup statementLookup) bool {
	started := f.now()
	f.tokens = min(f.tokens+1.0/collectionsPerToken, maxTokens)
	f.outcome.Duration = 0

	wanted, urgent := wantedTexts(needs.ranked, needs.fit, started)
	if len(wanted) > 0 || len(needs.costly) > 1 {
		wanted = append(wanted, needs.costly[:min(len(needs.costly), textBatch)]...)
	}
	if len(wanted) == 0 {
		f.outcome.Err = nil
		return false
	}
	floor := 1.0
	if len(urgent) > 0 {
		floor -= maxTokens
	} else if needs.couldBeFinding {
		floor -= groupReserve
	}
	due := f.tokens >= floor && (!started.Before(f.notBefore) || (f.oneOff && f.outcome.Err == nil))
	if due {
		f.tokens--
		f.outcome.Err = withTimeShare(ctx, 0.4, func(ctx context.Context) error { return f.fromStatStatements(ctx, session, extension, wanted, lookup) })
		pause := (f.now().Sub(started) - cheapFetch) * pauseFactor
		if f.outcome.Err != nil {
			pause = max(pause, retryFetch)
		}
		f.notBefore = f.now().Add(pause)
	}
	if urgent = slices.DeleteFunc(urgent, func(e *statementEntry) bool { return e.Value.kind() != sqltext.Unknown }); len(urgent) > 0 && session.Major() >= 14 {
		// A second chance, with nothing to report if it fails too. pg_stat_activity has query IDs from PostgreSQL 14.
		_ = withTimeShare(ctx, 0.2, func(ctx context.Context) error { return f.fromStatActivity(ctx, session, urgent, lookup) })
	}
	f.outcome.Duration = f.now().Sub(started)
	return due || len(urgent) > 0
}

// wantedTexts returns nothing unless an exported statement lacks its text.
func wantedTexts(ranked []statementCandidate, fit int, now time.Time) (wanted, urgent []*statementEntry) {
	for i, c := range ranked {
		if i >= fit && (len(wanted) == 0 || len(wanted) >= textBatch || !c.Competes()) {
			break
		}
		if text := c.Value.text; text == nil || (!text.retryAt.IsZero() && now.After(text.retryAt)) {
			wanted = append(wanted, c.Entry)
			if i < fit && c.Tier >= int(detect.PriorityRecent) {
				urgent = append(urgent, c.Entry)
			}
		}
	}
	return wanted, urgent
}

func (f *textFetcher) fromStatStatements(ctx context.Context, session *postgres.Session, extension *stats.Extension, wanted []*statementEntry, lookup statementLookup) error {
	err := session.StatementTexts(ctx, extension, queryIDs(wanted), func(key stats.StatementKey, raw string) {
		if entry := lookup(key); entry != nil {
			entry.Value.text = f.parseText(raw)
		}
	})
	if err != nil {
		return err
	}
	for _, entry := range wanted {
		if entry.Value.text == nil {
			entry.Value.text = &cachedText{Text: Text{Kind: sqltext.Unknown}, retryAt: f.now()}
		}
		if text := entry.Value.text; !text.retryAt.IsZero() {
			text.retryAt = f.now().Add(retryText)
		}
	}
	return nil
}

func (f *textFetcher) fromStatActivity(ctx context.Context, session *postgres.Session, wanted []*statementEntry, lookup statementLookup) error {
	return session.SentTexts(ctx, time.Time{}, func(sent postgres.SentText) {
		entry := lookup(stats.StatementKey{QueryID: sent.QueryID, Role: sent.Role, Database: sent.Database, TopLevel: true})
		// A backend shows the whole string that it was sent, but the ID of one statement in it.
		if !slices.Contains(wanted, entry) || entry.Value.kind() != sqltext.Unknown || len(sqltext.Split(sent.Text)) != 1 {
			return
		}
		text := f.parseText(sent.Text)
		if sent.Cut {
			text.Fingerprint, text.traits.Unfiltered = 0, false
		}
		text.retryAt, entry.Value.text = f.now(), text
	})
}

func queryIDs(entries []*statementEntry) []int64 {
	ids := make([]int64, len(entries))
	for i, entry := range entries {
		ids[i] = entry.Value.QueryID
	}
	return ids
}
