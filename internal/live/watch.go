// Package live reads the findings of a running server as subjects for the path in diagnose. It has the diagnose command,
// and what that shares with the exporter's adviser.
package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/inventory"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// progressEvery is how often a long window says that it is still running.
const progressEvery = 10 * time.Second

// Options say which server to watch, and how far to go.
type Options struct {
	Server monitor.Options
	Window time.Duration
	// QueryID or Fingerprint, unless it is 0, leaves all other statements out.
	QueryID     int64
	Fingerprint sqltext.Fingerprint
	// Params are the values of $1, $2 and so on.
	Params []query.Value
	diagnose.ProofOptions
	Progress func(string)
}

// A Result is what a window showed.
type Result struct {
	Window
	// Findings have their advice. Accepted ones are among them only if they were asked about.
	Findings []Finding
	// Unexplained and Accepted are left out if one statement was asked about.
	Unexplained []monitor.UnexplainedReads
	Accepted    []monitor.Finding
	DeadRows    []monitor.Table
	Warnings    []string
}

// A Finding has the other statements that read its table, busiest first.
type Finding struct {
	monitor.Finding
	Others []monitor.Statement
}

func (r *Result) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// Watch measures a live server, and diagnoses what it finds. Without Prove it runs no statement but its own.
func Watch(ctx context.Context, options Options) (*Result, error) {
	server, err := postgres.NewServer(options.Server.Credentials)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	reader := NewReader(options.Server, func(ctx context.Context, database string, use func(context.Context, *postgres.Session) error) error {
		return diagnose.WithDatabase(ctx, server, database, use)
	})
	result, err := observe(ctx, options, func(window context.Context) {
		_ = server.WithConn(ctx, func(session *postgres.Session) error {
			if err := reader.sent.sample(window, session, func() bool { return false }); window.Err() == nil {
				return err
			}
			// On a busy server the window can end during a long pause.
			return reader.sent.read(ctx, session)
		})
		server.Disconnect()
	})
	if err != nil {
		return nil, err
	}
	reader.Window, reader.params, result.DeadRows = result.Window, options.Params, result.deadRows(options.Server.Thresholds)
	for _, db := range result.Last.Databases {
		if db.Err != nil {
			result.warn("The tables of database %s could not be read: %v", sqltext.QuoteName(db.Name), db.Err)
		}
	}
	findings := result.Last.Findings()
	if !options.Narrowed() {
		result.Accepted = slices.DeleteFunc(slices.Clone(result.Last.Found), func(f monitor.Finding) bool { return f.Accepted == nil })
	} else if findings, err = options.narrow(result); err != nil {
		return nil, err
	}
	last := *result.Last
	last.Blind = slices.Concat(last.Blind, options.slowPolls(result.Window))
	result.Last = &last
	if len(findings) > 0 {
		result.Findings = options.diagnose(ctx, reader, server, findings)
	}
	return result, ctx.Err()
}

// observe takes the snapshots, and runs meanwhile during the window.
func observe(ctx context.Context, options Options, meanwhile func(context.Context)) (w *Result, err error) {
	w = &Result{}
	// Two readings of everything give every figure the same window.
	options.Server.Limits, options.Server.MinInterval, options.Server.Window = monitor.Limits{}, 0, options.Window
	options.Server.OneOff, options.Server.Advice = true, false
	m, err := monitor.New(options.Server)
	if err != nil {
		return w, err
	}
	defer m.Close()
	read := func() (*monitor.Snapshot, error) {
		ctx, cancel := context.WithTimeout(ctx, diagnose.CatalogTime)
		defer cancel()
		snapshot := m.Collect(ctx)
		if !snapshot.Up() {
			return nil, snapshot.Sources[0].Err
		}
		return snapshot, ctx.Err()
	}
	// The very first reading pauses for the texts, which would start the tables' window later than the statements'.
	var queues *inventory.Inventory
	if !options.Narrowed() {
		queues = inventory.New(m)
	}
	if w.First, err = read(); err != nil {
		return w, err
	}
	if queues != nil {
		queues.Update(ctx, w.First)
	}
	if w.First, err = read(); err != nil {
		return w, err
	}
	waiting, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { meanwhile(waiting) })
	options.waitWindow(ctx, "Watching the server")
	stop()
	if running.Wait(); ctx.Err() != nil {
		return w, ctx.Err()
	}
	if w.Last, err = read(); err != nil {
		return w, err
	}
	if !w.Last.Instance.StartedAt.Equal(w.First.Instance.StartedAt) || (w.Last.Statements != nil && w.Last.Statements.Watched < options.Window/2) {
		return w, errors.New("the server restarted, or its statistics became readable, during the window: run it again")
	}
	if !options.Narrowed() {
		w.Unexplained = w.Last.Unexplained
	}
	// Table counters arrive late, so scans from just before a fix can fall in the window without their statement.
	if w.Last.Statements != nil && slices.ContainsFunc(w.Unexplained, mayBeLate) {
		options.waitWindow(ctx, "Checking that the unexplained reads go on")
		// If this reading fails, the first window's verdict stands.
		if later, err := read(); err == nil && later.Instance.StartedAt.Equal(w.Last.Instance.StartedAt) {
			w.dropStoppedReads(later)
		}
	}
	if queues != nil {
		w.Last = options.settleQueues(ctx, m, queues, w.Last, read)
	}
	return w, ctx.Err()
}

func (r *Result) dropStoppedReads(later *monitor.Snapshot) {
	r.Unexplained = nil
	for _, u := range r.Last.Unexplained {
		if !mayBeLate(u) || slices.Contains(later.Scanned, u.TableName) {
			r.Unexplained = append(r.Unexplained, u)
			continue
		}
		r.warn("Table %s.%s in database %s had long scans that no statement explains, and then none in a second window. "+
			"If you have just applied a fix, they were the poll's last ones, counted late. If not, run this again with a longer --window.",
			sqltext.QuoteName(u.Schema), sqltext.QuoteName(u.Table), sqltext.QuoteName(u.DatabaseName))
	}
}

func (options Options) waitWindow(ctx context.Context, step string) {
	// Counted from the reading's end: a shorter interval would be made up with the one before, for only some of the figures.
	for end := time.Now().Add(options.Window); time.Now().Before(end) && ctx.Err() == nil; {
		options.Progress(fmt.Sprintf("%s: %s to go", step, human.Seconds(max(time.Until(end).Round(time.Second).Seconds(), 1))))
		select {
		case <-time.After(min(time.Until(end), progressEvery)):
		case <-ctx.Done():
		}
	}
}
