package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// progressEvery is how often a long window says that it is still running.
const progressEvery = 10 * time.Second

// WatchOptions say which server to watch, and how far to go.
type WatchOptions struct {
	Server monitor.Options
	Window time.Duration
	// QueryID or Fingerprint, unless it is 0, leaves all other statements out.
	QueryID     int64
	Fingerprint sqltext.Fingerprint
	// Params are the values of $1, $2 and so on.
	Params []query.Value
	ProofOptions
	// Queries, if not nil, returns an exporter's list, for the span ranks and services.
	Queries  func(context.Context) ([]report.Query, error)
	Progress func(string)
}

// Watch measures a live server, and diagnoses what it finds. Without Prove it runs no statement but its own.
func Watch(ctx context.Context, options WatchOptions) (*report.Diagnosis, error) {
	server, err := postgres.NewServer(options.Server.Credentials)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	sent := newSentTexts()
	w, err := observe(ctx, options, func(ctx context.Context) {
		_ = server.WithConn(ctx, func(session *postgres.Session) error { return sent.sample(ctx, session, func() bool { return false }) })
		server.Disconnect()
	})
	if err != nil {
		return nil, err
	}
	result := &report.Diagnosis{
		Findings: []report.Finding{}, Blind: w.last.Blind, WindowSeconds: w.seconds(),
		DeadRows: w.deadRows(options.Server.Thresholds), OldestSnapshot: w.oldestSnapshot(),
	}
	for _, db := range w.last.Databases {
		if db.Err != nil {
			result.Warn("The tables of database %s could not be read: %v", sqltext.QuoteName(db.Name), db.Err)
		}
	}
	target, findings := options.Server.Target, w.last.Findings()
	if !options.Narrowed() {
		result.Unexplained, result.AcceptedReads = report.UnexplainedReads(target, w.last)
		for _, u := range w.stopped {
			result.Warn("Table %s.%s in database %s had long scans that no statement explains, and then none in a second window. "+
				"If you have just applied a fix, they were the poll's last ones, counted late. If not, run this again with a longer --window.",
				sqltext.QuoteName(u.Schema), sqltext.QuoteName(u.Table), sqltext.QuoteName(u.DatabaseName))
		}
		for _, f := range w.last.Found {
			if f.Accepted != nil {
				result.Accepted = append(result.Accepted, report.Describe(target, f, nil))
			}
		}
	} else if findings, err = options.narrow(result, w.last); err != nil {
		return nil, err
	}
	if len(findings) == 0 {
		return result, nil
	}

	var queries []report.Query
	if options.Queries != nil {
		if queries, err = options.Queries(ctx); err != nil {
			result.Warn("No span ranks or services: %v", err)
		}
	}
	live := newWatchDiagnosis(&liveDiagnosis{WatchOptions: options, window: w, sent: sent}, server)
	live.readTexts(ctx, findings)
	for _, finding := range findings {
		if f := live.diagnose(ctx, finding, queries); f.Accepted != nil {
			result.Accepted = append(result.Accepted, f)
		} else {
			result.Findings = append(result.Findings, f)
		}
	}
	return result, ctx.Err()
}

// observe takes the snapshots, and runs meanwhile during the window.
func observe(ctx context.Context, options WatchOptions, meanwhile func(context.Context)) (w window, err error) {
	// Two readings of everything give every figure the same window.
	options.Server.Limits, options.Server.MinInterval, options.Server.Window = monitor.Limits{}, 0, options.Window
	options.Server.OneOff, options.Server.Advice = true, false
	m, err := monitor.New(options.Server)
	if err != nil {
		return w, err
	}
	defer m.Close()
	read := func() (*monitor.Snapshot, error) {
		ctx, cancel := context.WithTimeout(ctx, catalogTime)
		defer cancel()
		snapshot := m.Collect(ctx)
		if !snapshot.Up() {
			return nil, snapshot.Sources[0].Err
		}
		return snapshot, ctx.Err()
	}
	// The very first reading pauses for the texts, which would start the tables' window later than the statements'.
	for range 2 {
		if w.first, err = read(); err != nil {
			return w, err
		}
	}
	waiting, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { meanwhile(waiting) })
	options.waitWindow(ctx, "Watching the server")
	stop()
	if running.Wait(); ctx.Err() != nil {
		return w, ctx.Err()
	}
	if w.last, err = read(); err != nil {
		return w, err
	}
	if !w.last.Instance.StartedAt.Equal(w.first.Instance.StartedAt) || (w.last.Statements != nil && w.last.Statements.Watched < options.Window/2) {
		return w, errors.New("the server restarted, or its statistics became readable, during the window: run it again")
	}
	// Table counters arrive late, so scans from just before a fix can fall in the window without their statement.
	if !options.Narrowed() && w.last.Statements != nil && slices.ContainsFunc(w.last.Unexplained, mayBeLate) {
		options.waitWindow(ctx, "Checking that the unexplained reads go on")
		// If this reading fails, the first window's verdict stands.
		if later, err := read(); err == nil && later.Instance.StartedAt.Equal(w.last.Instance.StartedAt) {
			w = w.withoutStoppedReads(later)
		}
	}
	return w, ctx.Err()
}

func (options WatchOptions) waitWindow(ctx context.Context, step string) {
	// Counted from the reading's end: a shorter interval would be made up with the one before, for only some of the figures.
	for end := time.Now().Add(options.Window); time.Now().Before(end) && ctx.Err() == nil; {
		options.Progress(fmt.Sprintf("%s: %s to go", step, human.Seconds(max(time.Until(end).Round(time.Second).Seconds(), 1))))
		select {
		case <-time.After(min(time.Until(end), progressEvery)):
		case <-ctx.Done():
		}
	}
}
