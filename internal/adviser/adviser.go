// Package adviser decides when a running exporter works out its findings' advice.
package adviser

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/live"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// The clients' texts are sampled for leastSampling, to see which values vary, and up to mostSampling until each has been seen.
	leastSampling, mostSampling = time.Second, 10 * time.Second
	// After a failure, a finding waits from firstRetry to lastRetry, longer each time.
	firstRetry, lastRetry = 10 * time.Second, 10 * time.Minute
	// A round that fetched the stored texts is followed by a pause of textPauseFactor times what that took.
	textPauseFactor = 100
)

// An adviser works out the causes and the unproved fix of a running exporter's findings.
// It reads catalogs and statistics only, and keeps no statement's text from one round to the next.
type adviser struct {
	monitor   *monitor.Monitor
	options   monitor.Options
	cases     map[monitor.FindingKey]*adviceCase
	notBefore time.Time
}

// An adviceCase is what is remembered of one finding.
type adviceCase struct {
	// first starts the window that is being measured.
	first *monitor.Snapshot
	// advice was worked out from these inputs. If it only says what failed, there have been failures, and retryAt is set.
	advice   *monitor.Advice
	inputs   inputs
	failures int
	retryAt  time.Time
}

// Start gives a monitor's findings their advice in the background, if its options ask for that, until it is closed.
func Start(m *monitor.Monitor) {
	if a := (&adviser{monitor: m, options: m.Options(), cases: map[monitor.FindingKey]*adviceCase{}}); a.options.Advice {
		m.Go(a.run)
	}
}

func (a *adviser) run(ctx context.Context) {
	var seen time.Time
	for {
		snapshot := a.monitor.SnapshotAfter(ctx, seen)
		if snapshot == nil {
			return
		}
		if seen = snapshot.At; snapshot.Statements != nil {
			a.forget(snapshot)
			a.advise(ctx, a.due(withFindingCounters(snapshot)))
		}
	}
}

// forget drops the findings that are gone, the advice that no longer holds, and the windows of the findings that have cleared.
func (a *adviser) forget(snapshot *monitor.Snapshot) {
	known := len(a.cases)
	maps.DeleteFunc(a.cases, func(key monitor.FindingKey, c *adviceCase) bool {
		f := findingIn(snapshot.Found, key)
		if f == nil {
			c.first, f = nil, findingIn(snapshot.Cleared, key)
		}
		return f == nil || (c.advice != nil && !c.advice.Holds(*f))
	})
	if len(a.cases) < known {
		a.publish()
	}
}

// A dueFinding has its work over a window of its own.
type dueFinding struct {
	monitor.Finding
	window
	inputs inputs
}

// due returns the findings whose window is complete, and that lack advice for their present inputs.
func (a *adviser) due(last *monitor.Snapshot) (due []dueFinding) {
	for _, found := range last.Found {
		if a.cases[found.Key] == nil {
			a.cases[found.Key] = &adviceCase{}
		}
		c := a.cases[found.Key]
		w := window{live.Window{First: c.first, Last: last}}
		if !w.readDatabase(found.DatabaseName) {
			continue
		}
		if c.first == nil || !w.undisturbed(found) {
			c.first = last
			continue
		}
		f := w.measure(found)
		if w.Seconds() < min(a.options.Window, detect.LeastWatch).Seconds() || f.Window.Calls < max(a.options.Thresholds.MinCalls, 1) {
			continue
		}
		c.first = last
		// A finding outlasts its cure by a window, in which there is nothing to explain.
		if f.Window.PerCall(f.Window.Pages()) < found.Window.PerCall(found.Window.Pages())/2 {
			continue
		}
		now := w.inputs(f, a.options)
		if (c.advice == nil || c.failures > 0 || now.changedFrom(c.inputs, c.advice.Causes)) && last.At.After(c.retryAt) && last.At.After(a.notBefore) {
			due = append(due, dueFinding{f, w, now})
		}
	}
	return due
}

func (a *adviser) advise(ctx context.Context, due []dueFinding) {
	if len(due) == 0 {
		return
	}
	reader := live.NewReader(a.options, a.connect)
	reader.Window = due[0].Window
	var findings []monitor.Finding
	for _, d := range due {
		findings = append(findings, d.Finding)
	}
	took, textErr := reader.ReadTexts(ctx, findings, leastSampling, mostSampling)
	a.notBefore = time.Now().Add(textPauseFactor * took)
	for _, d := range due {
		reader.Window, reader.OtherSteps = d.Window, a.stepsBesides(d.Key)
		advice, err := adviseSafely(ctx, reader, d.Finding)
		if ctx.Err() != nil {
			return
		}
		if err != nil && textErr != nil {
			err = fmt.Errorf("the statement's text could not be read: %w", textErr)
		}
		a.record(d, monitor.Advice{Advice: advice, At: time.Now(), Clients: reader.ClientsOf(d.Finding), Indexes: d.indexSets(d.Finding)}, err)
		a.publish()
	}
}

func (a *adviser) stepsBesides(key monitor.FindingKey) (steps []fix.Step) {
	for other, c := range a.cases {
		if other != key && c.advice != nil && c.advice.Fix != nil {
			steps = append(steps, c.advice.Fix.Steps...)
		}
	}
	return steps
}

func (a *adviser) connect(ctx context.Context, database string, use func(context.Context, *postgres.Session) error) error {
	ctx, cancel := context.WithTimeout(ctx, diagnose.CatalogTime)
	defer cancel()
	return a.monitor.WithSpareConn(ctx, database, use)
}

// adviseSafely keeps a fault in the analysis of one odd statement from ending the exporter.
func adviseSafely(ctx context.Context, reader *live.Reader, f monitor.Finding) (advice advise.Advice, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the analysis failed on this statement, which is a fault in pgflatline") // the panic's value could hold a literal
		}
	}()
	return reader.Advise(ctx, f)
}

// record keeps earlier advice through a failure.
func (a *adviser) record(d dueFinding, advice monitor.Advice, err error) {
	c := a.cases[d.Key]
	if err == nil {
		c.advice, c.inputs, c.failures, c.retryAt = &advice, d.inputs, 0, time.Time{}
		a.options.Logger.Debug("Advised", "datname", d.DatabaseName, "queryid", d.QueryID, "cause", advice.Causes[0].Code)
		return
	}
	if c.failures == 0 {
		a.options.Logger.Warn("Cannot advise on a finding yet", "datname", d.DatabaseName, "queryid", d.QueryID, "err", err)
	}
	c.retryAt = time.Now().Add(min(firstRetry<<min(c.failures, 10), lastRetry))
	if c.failures++; c.advice == nil || c.advice.Fix == nil {
		advice.Advice = advise.NoAdvice("The exporter will try again: " + diagnose.Sentence(err))
		c.advice = &advice
	}
}

func (a *adviser) publish() {
	advice := map[monitor.FindingKey]*monitor.Advice{}
	for key, c := range a.cases {
		advice[key] = c.advice
	}
	a.monitor.SetAdvice(advice)
}

func findingIn(findings []monitor.Finding, key monitor.FindingKey) *monitor.Finding {
	if at := slices.IndexFunc(findings, func(f monitor.Finding) bool { return f.Key == key }); at >= 0 {
		return &findings[at]
	}
	return nil
}

// withFindingCounters lists all of the findings' relations as diagnose's snapshots do, which have no limits.
func withFindingCounters(snapshot *monitor.Snapshot) *monitor.Snapshot {
	if len(snapshot.Found) == 0 {
		return snapshot
	}
	s := *snapshot
	s.Tables, s.Indexes = slices.Concat(s.Tables, s.UnexportedTables), slices.Concat(s.Indexes, s.UnexportedIndexes)
	return &s
}

// measure gives a finding the work that it and its tables did in the window.
func (w window) measure(f monitor.Finding) monitor.Finding {
	began, work := findingIn(w.First.Found, f.Key).LastFound, stats.Usage{}
	for _, point := range f.History {
		if point.End.After(began) {
			work = work.Extend(point.Usage)
		}
	}
	// Intervals of a second or two are merged, so the first point may have begun earlier.
	if f.Window = work; work.Seconds > 0 {
		f.Window = work.Scaled(w.Seconds() / work.Seconds)
	}
	f.RelationsWork = stats.Usage{Seconds: w.Seconds(), BlocksHit: w.PagesWithIndexes(f.Database)(f.Tables)}
	return f
}
