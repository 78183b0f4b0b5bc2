package monitor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
)

// A collector holds what is remembered from one collection to the next.
type collector struct {
	server     Reader
	options    Options
	statements *statementTracker
	relations  *relationTracker
	queues     *queueTracker
	changes    *changeTracker
	problems   problemLog
	// extensionDatabase names the database to read pg_stat_statements in when the DSN's will not do.
	extensionDatabase string
	// serverStartedAt identifies the server of the persistent connection. The address was last seen to lead there at addressCheckedAt.
	serverStartedAt, addressCheckedAt time.Time
	// verdicts are the last collection's, with every finding cleared if it did not read the statements.
	verdicts Verdicts
	// storedTextsNotBefore is the end of the pause after a slow readStoredTexts.
	storedTextsNotBefore time.Time
}

func newCollector(server Reader, options Options) *collector {
	return &collector{
		server: server, options: options, statements: newStatementTracker(options),
		relations: &relationTracker{options: options}, queues: &queueTracker{options: options}, changes: &changeTracker{options: options},
		problems: problemLog{logger: options.Logger},
	}
}

// A collection is one pass over the server's sources.
type collection struct {
	*collector
	// snapshot is what has been read so far. buildSnapshot completes a copy of it.
	snapshot *Snapshot
	scope    scope
	// extensionFound is set if this collection found the extension in a database where it has not been read yet.
	extensionFound bool
}

var errNoStatements = errors.New("pg_stat_statements is not available")

// collect reads the sources in order. It calls publish with what it has so far, for callers that cannot wait for the rest.
func (w *collector) collect(ctx context.Context, publish func(*Snapshot)) *Snapshot {
	c := &collection{collector: w, snapshot: &Snapshot{At: w.options.Now()}}
	if len(w.relations.databases) >= postgres.MaxConnections {
		w.server.EndSpareConn()
	}
	for _, s := range sources {
		if s.onlyIf != nil && !s.onlyIf(c) {
			continue
		}
		if c.snapshot.Up() {
			publish(c.buildSnapshot())
		}
		started := time.Now()
		err := s.read(c, ctx)
		c.record(s.name, err, time.Since(started))
		if !c.snapshot.Up() {
			c.snapshot.Blind = []detect.BlindCondition{detect.ServerDown(err)}
			break
		}
	}
	snapshot := c.snapshot
	if snapshot.Up() {
		snapshot = c.buildSnapshot()
	}
	snapshot.Interrupted = errors.Is(ctx.Err(), context.Canceled)
	if snapshot.Statements != nil {
		w.verdicts = snapshot.Verdicts
	} else {
		statements, _ := snapshot.Source(SourceStatements)
		w.reuseLastVerdicts(snapshot, !errors.Is(statements.Err, errNoStatements))
	}
	if !snapshot.Interrupted {
		w.problems.report(snapshot)
	}
	return snapshot
}

// record keeps a source's outcome. A source that is read twice has its last error and its total time.
func (c *collection) record(name string, err error, duration time.Duration) {
	if at := c.snapshot.sourceIndex(name); at >= 0 {
		c.snapshot.Sources[at] = SourceResult{Name: name, Err: err, Duration: c.snapshot.Sources[at].Duration + duration}
		return
	}
	c.snapshot.Sources = append(c.snapshot.Sources, SourceResult{Name: name, Err: err, Duration: duration})
}

// buildSnapshot returns a copy of what has been read, with its statements judged and its blind conditions assessed.
// A source that has not been read yet counts as failed.
func (c *collection) buildSnapshot() *Snapshot {
	snapshot := *c.snapshot
	snapshot.Sources = slices.Clone(snapshot.Sources)
	for _, s := range sources {
		if _, read := snapshot.Source(s.name); !read && s.onlyIf == nil {
			snapshot.Sources = append(snapshot.Sources, SourceResult{Name: s.name, Err: ErrStillRunning})
		}
	}
	statements := &snapshot.Sources[snapshot.sourceIndex(SourceStatements)]
	evidence := detect.BlindEvidence{
		Instance: snapshot.Instance, Extension: snapshot.Extension, ExtensionDatabase: snapshot.ExtensionDatabase,
		ReadError: statements.Err, Watches: c.scope.watches,
		WatchesNothing: len(c.scope.databases) == 0 || len(c.scope.skippedRoles) == len(snapshot.Instance.Roles),
	}
	if snapshot.Statements != nil {
		snapshot.Statements = new(*snapshot.Statements)
		found, cleared, exempt := c.statements.findings(snapshot.Instance, c.relations)
		evidence.Unexported = unexported(found, c.options.Limits.Statements)
		snapshot.Found, snapshot.Cleared = limitFindings(found, c.options.Limits.Statements), limitFindings(cleared, c.options.Limits.Statements)
		snapshot.Queues, snapshot.OmittedQueues = c.queues.listed, c.queues.omitted
		snapshot.Changes = c.changes.listed
		withBeginnings(snapshot.Found, snapshot.Changes)
		snapshot.Exempt = c.statements.exempted(snapshot.Instance, exempt)
		evidence.QueuesError = c.queues.err
		evidence.Unidentified = c.statements.unidentified()
		snapshot.Statements.Exported = c.statements.describe(snapshot.Instance, c.relations, exempt)
		evidence.OnlyOverridesCounted = !c.statements.countedWithoutOverride(snapshot.Instance)
		evidence.UnseenProcedures = c.statements.unseenProcedures(snapshot.Instance, snapshot.Extension, c.scope)
		evidence.NothingCounted = c.statements.nothingCounted
		texts := c.statements.texts.outcome
		statements.Duration -= texts.Duration
		snapshot.Sources = append(snapshot.Sources, texts)
	} else if statements.Err == nil {
		statements.Err = errNoStatements
	}
	if snapshot.Statements != nil || c.options.OneOff {
		snapshot.Unexplained, snapshot.Scanned, snapshot.Pending = c.relations.unexplained(snapshot.At)
	}
	if snapshot.Statements != nil {
		unseen, pending := c.relations.unseen()
		evidence.UnseenDatabases, snapshot.Pending = unseen, snapshot.Pending || pending
	}
	snapshot.Blind = detect.AssessBlindness(evidence)
	markUncountedNotVisible(snapshot.Cleared, snapshot.Blind)
	return &snapshot
}

// withTimeShare runs step with a share of the time that ctx has left.
func withTimeShare(ctx context.Context, share float64, step func(context.Context) error) error {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(float64(time.Until(deadline))*share))
	defer cancel()
	return step(ctx)
}
