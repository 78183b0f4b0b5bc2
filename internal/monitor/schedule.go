package monitor

import (
	"cmp"
	"context"
	"slices"
	"time"
)

const (
	// maxFreshAge is the age up to which a snapshot is shown to a person as it is.
	maxFreshAge = 5 * time.Second
	// maxScrapedAge takes its place while Prometheus scrapes, so that a scrape every 15 seconds is enough.
	maxScrapedAge = 16 * time.Second
	// maxFreshWait is how long a person waits for a fresher one.
	maxFreshWait = time.Second
	// During startupPeriod we collect often, for a first verdict. After it, an unscraped server is collected every sampleInterval.
	startupPeriod  = 15 * time.Second
	sampleInterval = 15 * time.Second
	// defaultScrapeInterval is Prometheus's default, used until two scrapes show the real one.
	defaultScrapeInterval = time.Minute
	// maxScrapeWait is the oldest that a verdict gets while we wait for a scrape.
	maxScrapeWait = 3 * time.Minute
)

// scrapeTimes are the last few times that Prometheus scraped, oldest first. Several allow for a pair of servers.
type scrapeTimes [5]time.Time

// expected reports whether another scrape can be counted on.
func (s scrapeTimes) expected(now time.Time) bool {
	var interval time.Duration
	for i := range s[1:] {
		if !s[i].IsZero() {
			interval = max(interval, s[i+1].Sub(s[i]))
		}
	}
	last := s[len(s)-1]
	return !last.IsZero() && now.Sub(last) < min(cmp.Or(interval, defaultScrapeInterval)*3/2, maxScrapeWait)
}

// NoteScrape says that Prometheus is scraping, so that Sample need not collect, and FreshSnapshot seldom.
func (m *Monitor) NoteScrape() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scrapes = scrapeTimes(append(slices.Clone(m.scrapes[1:]), m.options.Now()))
}

// due reports whether the latest snapshot is older than age, with no scrape to come.
func (m *Monitor) due(age time.Duration, evenIfScraped bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return (m.latest == nil || m.options.Now().Sub(m.latest.At) >= age) && (evenIfScraped || !m.scrapes.expected(m.options.Now()))
}

// FreshSnapshot returns a snapshot for a person to see, or nil if there is none yet. A dead server does not keep it waiting.
func (m *Monitor) FreshSnapshot(ctx context.Context) *Snapshot {
	if m.due(maxFreshAge, false) || m.due(maxScrapedAge, true) {
		select {
		case <-m.startOrJoin(time.Now().Add(DefaultTimeout)).done:
		case <-time.After(maxFreshWait):
		case <-ctx.Done():
		}
	}
	return m.Latest()
}

// Sample collects whenever nothing else has for a while, until the monitor is closed.
func (m *Monitor) Sample() {
	started, ticker := time.Now(), time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-m.lifetime.Done():
			return
		case <-ticker.C:
		}
		if m.due(sampleInterval, false) || (time.Since(started) < startupPeriod && m.due(maxFreshAge-time.Second/2, true)) {
			m.Collect(m.lifetime)
		}
	}
}
