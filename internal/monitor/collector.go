package monitor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A collector is what is remembered between collections, and the order of their steps.
type collector struct {
	server     *postgres.Server
	options    Options
	statements *statementTracker
	relations  *relationTracker
	changes    changeLog
	// extensionDatabase names the database to read pg_stat_statements in when the DSN's will not do.
	extensionDatabase string
}

func newCollector(server *postgres.Server, options Options) *collector {
	return &collector{
		server: server, options: options, statements: newStatementTracker(options),
		relations: newRelationTracker(options), changes: changeLog{logger: options.Logger},
	}
}

// A collection is one pass over the server.
type collection struct {
	*collector
	snapshot *Snapshot
	scope    scope
	// statementsErr is why pg_stat_statements could not be looked for or read.
	statementsErr error
}

// collect calls publish with what it has so far, for callers that cannot wait for the rest.
func (w *collector) collect(ctx context.Context, publish func(*Snapshot)) *Snapshot {
	c := &collection{collector: w, snapshot: &Snapshot{At: time.Now()}}
	if err := c.source(SourceServer, func() error { return c.readInstance(ctx) }); err != nil {
		c.snapshot.Blind = []detect.BlindCondition{detect.ServerDown(err)}
	} else {
		c.readAll(ctx, publish)
	}
	if c.snapshot.Interrupted = errors.Is(ctx.Err(), context.Canceled); !c.snapshot.Interrupted {
		w.changes.report(c.snapshot)
	}
	return c.snapshot
}

// readAll gives each step a share of the time left, so that one that hangs leaves some for the rest.
func (c *collection) readAll(ctx context.Context, publish func(*Snapshot)) {
	c.scope = c.options.Filters.scope(c.snapshot.Instance)
	c.statementsErr = errStillRunning
	publish(c.buildSnapshot(0, SourceResult{Name: SourceRelations, Err: errStillRunning}))
	_ = c.source(SourceXminHolders, func() error { return within(ctx, 0.25, c.readXminHolders) })

	started := time.Now()
	c.readStatements(ctx)
	statementsTime := time.Since(started)
	publish(c.buildSnapshot(statementsTime, SourceResult{Name: SourceRelations, Err: errStillRunning}))

	known := c.extensionDatabase
	search := !c.snapshot.Extension.Usable() && (c.statementsErr == nil || known != "")
	relationsShare := 1.0
	if search {
		relationsShare = 0.7
	}
	_ = c.source(SourceRelations, func() error {
		return within(ctx, relationsShare, func(ctx context.Context) error { return c.readDatabases(ctx, search) })
	})
	if search && c.extensionDatabase != known {
		started = time.Now()
		c.readStatements(ctx)
		statementsTime += time.Since(started)
	}
	c.snapshot = c.buildSnapshot(statementsTime)
}

var errNoStatements = errors.New("pg_stat_statements is not available")

// buildSnapshot returns a copy of the view as it stands, with its statements judged and its blindness assessed.
func (c *collection) buildSnapshot(statementsTime time.Duration, unfinished ...SourceResult) *Snapshot {
	snapshot := *c.snapshot
	snapshot.Sources = slices.Concat(snapshot.Sources, unfinished)
	evidence := detect.BlindEvidence{
		Instance: c.snapshot.Instance, Extension: c.snapshot.Extension, ExtensionDatabase: c.snapshot.ExtensionDatabase,
		ReadError: c.statementsErr, Watches: c.scope.watches,
		WatchesNothing: len(c.scope.databases) == 0 || len(c.scope.skippedRoles) == len(c.snapshot.Instance.Roles),
	}
	statements := SourceResult{Name: SourceStatements, Err: c.statementsErr, Duration: statementsTime}
	if snapshot.Statements != nil {
		snapshot.Statements = new(*snapshot.Statements)
		snapshot.Statements.Exported = c.statements.describe(snapshot.Instance, c.relations)
		evidence.OnlyOverridesCounted = !c.statements.countedWithoutOverride(snapshot.Instance)
		evidence.Unexported, evidence.NothingCounted = c.statements.unexported, c.statements.nothingCounted
		texts := c.statements.texts.outcome
		statements.Duration -= texts.Duration
		snapshot.Sources = append(snapshot.Sources, texts)
	} else if statements.Err == nil {
		statements.Err = errNoStatements
	}
	snapshot.Sources = append(snapshot.Sources, statements)
	snapshot.Blind = detect.AssessBlindness(evidence)
	return &snapshot
}

// readInstance tries a second connection if the lasting one has died or frozen,
// so that a restart between two scrapes is not reported as down.
func (c *collection) readInstance(ctx context.Context) error {
	read := func(ctx context.Context) error {
		return c.server.WithConn(ctx, func(session *postgres.Session) (err error) {
			c.snapshot.Instance, err = session.Instance(ctx)
			return err
		})
	}
	if c.server.Connected() {
		err := within(ctx, 0.4, read)
		if err == nil || c.server.Connected() {
			return err
		}
	}
	return read(ctx)
}

func (c *collection) readXminHolders(ctx context.Context) error {
	return c.server.WithConn(ctx, func(session *postgres.Session) error {
		holders, err := session.XminHolders(ctx)
		if err == nil {
			// Whoever its role is, a holder keeps dead rows in the databases we watch.
			c.snapshot.XminHolders = slices.DeleteFunc(holders, func(h stats.XminHolder) bool { return !c.scope.watches(h.Database, 0) })
		}
		return err
	})
}

// readStatements reads pg_stat_statements once for the whole server: in
// the DSN's database if it can, else where an earlier search found it.
func (c *collection) readStatements(ctx context.Context) {
	in := c.snapshot.Instance
	read := func(database string) func(*postgres.Session) error {
		return func(session *postgres.Session) error {
			var extension *stats.Extension
			err := within(ctx, 0.25, func(ctx context.Context) (err error) {
				extension, err = session.Extension(ctx)
				return err
			})
			c.keepBestExtension(extension, database)
			if err != nil || !extension.Usable() || !in.Preloaded() {
				return err
			}
			c.snapshot.Statements, err = c.statements.read(ctx, session, extension, in, c.scope)
			return err
		}
	}
	c.statementsErr = within(ctx, 0.25, func(connect context.Context) error {
		return c.server.WithConn(connect, read(in.Databases[in.Database].Name))
	})
	if c.snapshot.Extension.Usable() || c.extensionDatabase == "" {
		return
	}
	database := c.extensionDatabase
	c.statementsErr = within(ctx, 0.4, func(connect context.Context) error { return c.server.WithDatabase(connect, database, read(database)) })
	if postgres.SQLState(c.statementsErr) == postgres.NoSuchDatabase {
		c.statementsErr = nil
	}
	if c.statementsErr == nil && !c.snapshot.Extension.Usable() {
		c.extensionDatabase = "" // it is gone, not just out of reach
	}
}

// keepBestExtension keeps the most promising installation: a usable one, else any, to say what is wrong with it.
func (c *collection) keepBestExtension(extension *stats.Extension, database string) {
	best := c.snapshot.Extension
	if c.snapshot.ExtensionDatabase == "" || (best == nil && extension != nil) || (!best.Usable() && extension.Usable()) {
		c.snapshot.Extension, c.snapshot.ExtensionDatabase = extension, database
	}
}

func (c *collection) source(name string, read func() error) error {
	started := time.Now()
	err := read()
	c.snapshot.Sources = append(c.snapshot.Sources, SourceResult{Name: name, Err: err, Duration: time.Since(started)})
	return err
}

// within runs step with a share of the time that ctx has left.
func within(ctx context.Context, share float64, step func(context.Context) error) error {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(float64(time.Until(deadline))*share))
	defer cancel()
	return step(ctx)
}
