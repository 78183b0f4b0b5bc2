package demo

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/document"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/live"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/spans"
)

const (
	// The server publishes index counters about once a second, so a shorter window would blur their rates.
	findingWindow = 10 * time.Second
	// settleTime lets the counters of what went before arrive.
	settleTime = 1500 * time.Millisecond
)

type story struct {
	*narrator
	keyboard io.Reader
	shop     *shop
	ranker   *spans.Ranker
	url      string

	// before is the exporter's finding before the fix.
	before report.Finding
}

func (s *story) tell(ctx context.Context) error {
	s.step("Polling the outbox %d times per second, and scraping pgflatline for %s", pollsPerSecond, human.Seconds(findingWindow.Seconds()))
	s.say("The status page is at %s/", s.url)
	// Diagnosing watches the same seconds, which keeps the demo short.
	var diagnosis *report.Diagnosis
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
	finding.DescribeAgreement(d)
	fmt.Fprint(s.out, d.Text(false))
	if err := s.awaitEnter(ctx); err != nil {
		return err
	}
	if err := s.showFix(ctx, finding.Fix); err != nil {
		return err
	}
	s.showBacklog(finding.Fix)
	return s.showQueue(ctx)
}

// showBacklog sets the two fixes side by side, with the figures from the copy.
func (s *story) showBacklog(first *report.Fix) {
	for _, failed := range first.Backlogs {
		if first.Lasting == nil || !slices.Contains(first.StillFails, failed.Name) {
			continue
		}
		at := slices.IndexFunc(first.Lasting.Backlogs, func(b report.Backlog) bool { return b.Name == failed.Name })
		s.step("A bad day, as measured on the copy: %s wait", human.Count(float64(failed.Rows), "more row"))
		s.fact("first fix", "%s per call", human.Count(failed.PagesAfter, "page"))
		s.fact("lasting", "%s per call, with the change to the query above", human.Count(first.Lasting.Backlogs[at].PagesAfter, "page"))
	}
}

func (s *story) awaitEnter(ctx context.Context) error {
	if s.keyboard == nil {
		return nil
	}
	fmt.Fprintf(s.out, "\nThe problem is live: look at %s/\nPress Enter to apply the fix.\n", s.url)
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

func (s *story) diagnose(ctx context.Context) (*report.Diagnosis, error) {
	options := live.Options{
		Server: monitor.DefaultOptions(), Window: findingWindow, Progress: func(string) {},
		ProofOptions: diagnose.ProofOptions{Prove: true, Limits: sandbox.DefaultLimits()},
	}
	options.Server.Credentials.DSN = s.shop.monitorDSN
	if err := wait(ctx, settleTime); err != nil {
		return nil, err
	}
	result, err := live.Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	return report.Watched("", result, nil), nil
}

func (s *story) showFinding(ctx context.Context) error {
	list, err := s.measure(ctx)
	if err != nil {
		return err
	}
	if len(list.Findings) == 0 {
		return fmt.Errorf("the exporter has no finding; its verdict is %q", list.Verdict)
	}
	s.before = list.Findings[0]
	s.step("Finding (%s): role %s in database %s", s.before.Class, s.before.User, s.before.Database)
	s.fact("query", "%s", s.before.Query)
	s.describe(s.before)
	if at := slices.IndexFunc(s.before.Relations, func(r report.Relation) bool { return r.Index != "" }); at >= 0 {
		index := s.before.Relations[at]
		s.fact("index", "%s: %s hits and %s reads per second, %s from cache", index.Index,
			human.Number(index.HitsPerSecond), human.Number(index.ReadsPerSecond), human.Percent(index.HitsPerSecond/index.PagesPerSecond))
	}
	s.step("The application's database spans, ranked by total time")
	s.quote(s.ranker.Recent().Text(2))
	return nil
}

var errNotFixed = errors.New("the exporter does not show the finding as fixed")

func (s *story) showFix(ctx context.Context, fix *report.Fix) error {
	s.step("Applying the first fix, and scraping for another %s", human.Seconds(findingWindow.Seconds()))
	if err := execute(ctx, s.shop.ownerDSN, fix.SQL...); err != nil {
		return err
	}
	after, err := s.cleared(ctx)
	// On a busy machine, the scans from before the fix can be counted late.
	for tries := 0; errors.Is(err, errNotFixed) && tries < 4; tries++ {
		s.say("The exporter cannot tell yet. Scraping for one more window.")
		after, err = s.cleared(ctx)
	}
	// The exporter joins a short interval to the next, so its window can still have calls from before the fix.
	if err == nil && fix.PagesAfter != nil && *after.PagesPerCall > *fix.PagesAfter+1 {
		s.say("That window may have had calls from before the fix. Scraping for one more.")
		after, err = s.cleared(ctx)
	}
	if err != nil {
		return err
	}
	s.step("After: %s per call, down from %s", human.Count(*after.PagesPerCall, "page"), human.Number(after.Before.PagesPerCall))
	s.describe(after)
	return nil
}

func (s *story) cleared(ctx context.Context) (report.Finding, error) {
	list, err := s.measure(ctx)
	if err != nil {
		return report.Finding{}, err
	}
	at := slices.IndexFunc(list.Cleared, func(f report.Finding) bool { return f.QueryID == s.before.QueryID && f.EndedBy == detect.Fixed })
	if at < 0 {
		return report.Finding{}, errNotFixed
	}
	return list.Cleared[at], nil
}

func (s *story) describe(f report.Finding) {
	s.fact("per call", "%s, %s, %s", human.Count(*f.RowsPerCall, "row"),
		human.Count(*f.PagesPerCall, "page"), human.Seconds(*f.BusyCores / *f.CallsPerSecond))
	s.fact("load", "%s and %s per second", human.Count(*f.CallsPerSecond, "call"), human.Count(*f.PagesPerSecond, "page"))
}

func wait(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// measure scrapes the exporter twice, one window apart, and returns the findings of its API.
func (s *story) measure(ctx context.Context) (findings report.FindingList, err error) {
	for _, pause := range []time.Duration{settleTime, findingWindow} {
		if err := wait(ctx, pause); err != nil {
			return findings, err
		}
		if _, err := get(ctx, s.url+"/metrics"); err != nil {
			return findings, err
		}
	}
	body, err := get(ctx, s.url+"/api/v1/findings")
	if err == nil {
		err = json.Unmarshal(body, &findings)
	}
	return findings, err
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	// No proxy, whatever the environment says, and no connection left open.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("GET %s: %w", url, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
