package demo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/document"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/spans"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// The server publishes index counters about once a second, so a shorter window would blur their rates.
	findingWindow = 10 * time.Second
	fixedWindow   = 3 * time.Second
	// settleTime lets the counters of what went before arrive.
	settleTime = 1500 * time.Millisecond
)

type story struct {
	*narrator
	keyboard io.Reader
	shop     *shop
	ranker   *spans.Ranker
	url      string

	// poll is the finding's labels, and before its work.
	poll   labels
	before stats.Usage
}

func (s *story) tell(ctx context.Context) error {
	s.step("Polling it %d times a second, and scraping pgflatline for %s", pollsPerSecond, human.Seconds(findingWindow.Seconds()))
	s.say("The status page is at %s/", s.url)
	// Diagnosing watches the same seconds, which keeps the demo short.
	var diagnosis *diagnose.Report
	var both errgroup.Group
	both.Go(func() (err error) { diagnosis, err = s.diagnose(ctx); return err })
	both.Go(func() error { return s.showFinding(ctx) })
	if err := both.Wait(); err != nil {
		return err
	}
	if len(diagnosis.Findings) == 0 || diagnosis.Findings[0].Fix == nil {
		return errors.New("the diagnosis has no fix")
	}
	finding := diagnosis.Findings[0]
	s.step("The diagnosis, from pgflatline diagnose --prove")
	d := &document.Document{}
	finding.Upkeep = nil
	finding.Conclusions(d)
	fmt.Fprint(s.out, d.Text(false))
	if err := s.awaitEnter(ctx); err != nil {
		return err
	}
	return s.showFix(ctx, finding.Fix.SQL)
}

func (s *story) awaitEnter(ctx context.Context) error {
	if s.keyboard == nil {
		return nil
	}
	fmt.Fprintf(s.out, "\nThe problem is live: look at %s/\nPress Enter to apply the cure.\n", s.url)
	typed := make(chan struct{})
	go func() { // a read from a terminal cannot be interrupted, so this may last until the process ends
		_, _ = bufio.NewReader(s.keyboard).ReadString('\n')
		close(typed)
	}()
	select {
	case <-typed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *story) diagnose(ctx context.Context) (*diagnose.Report, error) {
	options := diagnose.WatchOptions{
		Server: monitor.DefaultOptions(), Window: findingWindow, Prove: true, Limits: diagnose.DefaultLimits(), Progress: func(string) {},
	}
	options.Server.Credentials.DSN = s.shop.monitorDSN
	if err := wait(ctx, settleTime); err != nil {
		return nil, err
	}
	return diagnose.Watch(ctx, options)
}

func (s *story) showFinding(ctx context.Context) error {
	measured, err := s.measure(ctx, findingWindow)
	if err != nil {
		return err
	}
	for _, s.poll = range measured.after.series("statement_info") {
		s.before = measured.statement(s.poll)
		class, found := detect.DefaultThresholds().Judge(sqltext.Kind(s.poll["kind"]), s.before)
		if !found {
			continue
		}
		s.step("Finding (%s): role %s in database %s", class, s.poll["user"], s.poll["datname"])
		s.fact("query", "%s", s.poll["query"])
		s.describe(s.before)
		if index, reads := measured.busiestIndex(); index != nil {
			s.fact("index", "%s: %s hits and %s reads a second, %s from cache", index["indexrelname"],
				human.Number(reads.PerSecond(reads.BlocksHit)), human.Number(reads.PerSecond(reads.BlocksRead)),
				human.Percent(reads.BlocksHit/reads.Pages()))
		}
		s.step("The application's database spans, ranked by total time")
		s.quote(s.ranker.Recent().Text(2))
		return nil
	}
	return errors.New("the exporter's output shows no finding")
}

func (s *story) showFix(ctx context.Context, fix []string) error {
	s.step("Applying that fix, and scraping again")
	if err := execute(ctx, s.shop.ownerDSN, fix...); err != nil {
		return err
	}
	measured, err := s.measure(ctx, fixedWindow)
	if err != nil {
		return err
	}
	after := measured.statement(s.poll)
	if after.Calls == 0 {
		return errors.New("the exporter's output does not show the cured poll")
	}
	s.step("After: %s a call, down from %s", human.Count(after.PerCall(after.Pages()), "page"), human.Number(s.before.PerCall(s.before.Pages())))
	s.describe(after)
	return nil
}

func (s *story) describe(work stats.Usage) {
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

func (s *story) scrapeAfter(ctx context.Context, pause time.Duration) (scrape, error) {
	if err := wait(ctx, pause); err != nil {
		return scrape{}, err
	}
	return takeScrape(ctx, s.url+"/metrics")
}

func wait(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
