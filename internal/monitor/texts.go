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
	// A token bucket limits fetches: one token is added every so many collections. Only the texts that
	// matter may take the bucket below zero, and a suspect's furthest, so other statements cannot delay it.
	collectionsPerToken = 20
	maxTokens           = 5
	// loadShare of the server's work makes a text matter.
	loadShare = 0.02
	// A fetch that takes longer than cheapFetch is followed by a pause of pauseFactor times the excess.
	cheapFetch  = 200 * time.Millisecond
	pauseFactor = 100
	// retryFetch is the wait after a failed fetch.
	retryFetch = time.Minute
)

// textNeeds are the entries whose texts may be wanted.
type textNeeds struct {
	// The first fit of ranked are exported.
	ranked []statementCandidate
	fit    int
	// costly are shaped like a poll and have no text. couldBeFinding is set if their fingerprints may show a finding.
	costly         []*statementEntry
	couldBeFinding bool
	// busy have a real share of the server's load, and no text.
	busy []*statementEntry
}

type textFetcher struct {
	keepRedacted, oneOff bool
	now                  func() time.Time
	tokens               float64
	notBefore            time.Time
	// outcome keeps its error until a fetch succeeds.
	outcome SourceResult
	// raw has the texts of the active entries that this collection fetched, until readStoredTexts takes them.
	raw map[stats.StatementKey]string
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
	if wanted = append(wanted, needs.busy...); len(wanted) == 0 {
		f.outcome.Err = nil
		return false
	}
	floor := 1.0
	if len(urgent) > 0 {
		floor -= maxTokens
	} else if needs.couldBeFinding || len(needs.busy) > 0 {
		floor -= maxTokens / 2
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
	if urgent = slices.DeleteFunc(append(urgent, needs.busy...), func(e *statementEntry) bool { return e.Value.kind() != sqltext.Unknown }); len(urgent) > 0 && session.Major() >= 14 {
		// A second chance, with nothing to report if it fails too. pg_stat_activity has query IDs from PostgreSQL 14.
		_ = withTimeShare(ctx, 0.2, func(ctx context.Context) error { return f.fromStatActivity(ctx, session, urgent, lookup) })
	}
	f.outcome.Duration = f.now().Sub(started)
	return due || len(urgent) > 0
}

// busyWithoutText returns the entries that lack a text, repeat, and have loadShare of the latest calls, pages or time.
func busyWithoutText(entries []statementCandidate, minCalls float64) (busy []*statementEntry) {
	var all stats.Usage
	for i := range entries {
		if c := &entries[i]; !c.Nested && c.Latest.Calls > 0 {
			if all = all.Add(c.Latest); c.Value.text == nil && c.Latest.Calls >= minCalls {
				busy = append(busy, c.Entry)
			}
		}
	}
	least := all.Scaled(loadShare)
	return slices.DeleteFunc(busy, func(e *statementEntry) bool {
		return e.Latest.Calls <= least.Calls && e.Latest.Pages() <= least.Pages() && e.Latest.ExecSeconds <= least.ExecSeconds
	})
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
	f.raw = map[stats.StatementKey]string{}
	err := session.StatementTexts(ctx, extension, queryIDs(wanted), func(key stats.StatementKey, raw string) {
		if entry := lookup(key); entry != nil {
			if entry.Value.text = f.parseText(raw); entry.Latest.Calls > 0 {
				f.raw[key] = raw
			}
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
			text.retryAt = f.now().Add(detect.LongestWindow)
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
