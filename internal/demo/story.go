package demo

import (
	"context"
	"errors"
	"time"

	"github.com/pgflatline/pgflatline/internal/activity"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/spans"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const (
	// The server publishes index counters about once a second, so a shorter window would blur their rates.
	findingWindow = 10 * time.Second
	curedWindow   = 3 * time.Second
	// settleTime lets the counters of what went before arrive.
	settleTime = 1500 * time.Millisecond
)

type story struct {
	*narrator
	shop   *shop
	poller poller
	ranker *spans.Ranker
	url    string
}

func (s *story) tell(ctx context.Context) error {
	before, err := s.showFinding(ctx)
	if err != nil {
		return err
	}
	s.step("The application's database spans, ranked by total time")
	s.quote(s.ranker.Recent().Text(2))
	return s.showCure(ctx, before)
}

func (s *story) showFinding(ctx context.Context) (activity.Usage, error) {
	s.step("Polling it %d times a second, and scraping pgflatline for %s", pollsPerSecond, human.Seconds(findingWindow.Seconds()))
	s.say("%s/metrics", s.url)
	measured, err := s.measure(ctx, findingWindow)
	if err != nil {
		return activity.Usage{}, err
	}
	for _, info := range measured.after.series("statement_info") {
		work := measured.statement(info)
		class, found := detect.DefaultThresholds().Judge(sqltext.Kind(info["kind"]), work)
		if !found {
			continue
		}
		s.step("Finding (%s): role %s in database %s", class, info["user"], info["datname"])
		s.fact("query", "%s", info["query"])
		s.describe(work)
		if index, reads := measured.busiestIndex(); index != nil {
			s.fact("index", "%s: %s hits and %s reads a second, %s from cache", index["indexrelname"],
				human.Number(reads.PerSecond(reads.BlocksHit)), human.Number(reads.PerSecond(reads.BlocksRead)),
				human.Percent(reads.BlocksHit/reads.Pages()))
		}
		return work, nil
	}
	return activity.Usage{}, errors.New("the exporter's output shows no finding")
}

func (s *story) showCure(ctx context.Context, before activity.Usage) error {
	s.step("The cure: a partial index on the pending state, and a poll that matches it")
	s.say("%s;", cure)
	if err := execute(ctx, s.shop.ownerDSN, cure); err != nil {
		return err
	}
	s.poller.use(curedPoll)
	measured, err := s.measure(ctx, curedWindow)
	if err != nil {
		return err
	}
	for _, info := range measured.after.series("statement_info") {
		if work := measured.statement(info); info["fingerprint"] == sqltext.FingerprintOf(curedPoll).String() && work.Calls > 0 {
			s.step("After: %s a call, down from %s", human.Count(work.PerCall(work.Pages()), "page"), human.Number(before.PerCall(before.Pages())))
			s.fact("query", "%s", info["query"])
			s.describe(work)
			return nil
		}
	}
	return errors.New("the exporter's output does not show the cured poll")
}

func (s *story) describe(work activity.Usage) {
	s.fact("a call", "%s, %s, %s", human.Count(work.PerCall(work.Rows), "row"),
		human.Count(work.PerCall(work.Pages()), "page"), human.Seconds(work.PerCall(work.ExecSeconds)))
	s.fact("load", "%s and %s a second", human.Count(work.PerSecond(work.Calls), "call"), human.Count(work.PagesPerSecond(), "page"))
}

func (s *story) measure(ctx context.Context, window time.Duration) (measured interval, err error) {
	if measured.before, err = s.scrapeAfter(ctx, settleTime); err != nil {
		return measured, err
	}
	measured.after, err = s.scrapeAfter(ctx, window)
	return measured, err
}

func (s *story) scrapeAfter(ctx context.Context, wait time.Duration) (scrape, error) {
	select {
	case <-time.After(wait):
		return takeScrape(ctx, s.url+"/metrics")
	case <-ctx.Done():
		return scrape{}, ctx.Err()
	}
}
