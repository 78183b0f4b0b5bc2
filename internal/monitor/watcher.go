package monitor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/blind"
	"github.com/pgflatline/pgflatline/internal/postgres"
)

// A watcher is what is remembered between collections, and the order of their steps.
type watcher struct {
	server     *postgres.Server
	options    Options
	statements *statementWatch
	relations  *relationWatch
	changes    changeLog
	// extensionElsewhere names the database to read pg_stat_statements in when the DSN's will not do.
	extensionElsewhere string
}

func newWatcher(server *postgres.Server, options Options) *watcher {
	return &watcher{
		server: server, options: options, statements: newStatementWatch(options),
		relations: newRelationWatch(options), changes: changeLog{logger: options.Logger},
	}
}

// A collection is one pass over the server.
type collection struct {
	*watcher
	view  *View
	scope scope
	// statementsErr is why pg_stat_statements could not be looked for or read.
	statementsErr error
}

// collect calls publish with what it has so far, for callers that cannot wait for the rest.
func (w *watcher) collect(ctx context.Context, publish func(*View)) *View {
	c := &collection{watcher: w, view: &View{At: time.Now()}}
	if err := c.source(SourceServer, func() error { return c.readInstance(ctx) }); err != nil {
		c.view.Blind = []blind.Condition{blind.Down(err)}
	} else {
		c.readAll(ctx, publish)
	}
	if c.view.Interrupted = errors.Is(ctx.Err(), context.Canceled); !c.view.Interrupted {
		w.changes.report(c.view)
	}
	return c.view
}

// readAll gives each step a share of the time left, so that one that hangs leaves some for the rest.
func (c *collection) readAll(ctx context.Context, publish func(*View)) {
	c.scope = c.options.Filters.scope(c.view.Instance)
	c.statementsErr = errStillRunning
	publish(c.conclude(0, Source{Name: SourceRelations, Err: errStillRunning}))
	_ = c.source(SourceSnapshots, func() error { return within(ctx, 0.25, c.readHolders) })

	started := time.Now()
	c.findAndReadStatements(ctx)
	statementsTime := time.Since(started)
	publish(c.conclude(statementsTime, Source{Name: SourceRelations, Err: errStillRunning}))

	known := c.extensionElsewhere
	search := !c.view.Extension.Usable() && (c.statementsErr == nil || known != "")
	relationsShare := 1.0
	if search {
		relationsShare = 0.7
	}
	_ = c.source(SourceRelations, func() error {
		return within(ctx, relationsShare, func(ctx context.Context) error { return c.readDatabases(ctx, search) })
	})
	if search && c.extensionElsewhere != known {
		started = time.Now()
		c.findAndReadStatements(ctx)
		statementsTime += time.Since(started)
	}
	c.view = c.conclude(statementsTime)
}

var errNoStatements = errors.New("pg_stat_statements is not available")

// conclude returns a copy of the view as it stands, with its statements judged and its blindness assessed.
func (c *collection) conclude(statementsTime time.Duration, unfinished ...Source) *View {
	view := *c.view
	view.Sources = slices.Concat(view.Sources, unfinished)
	evidence := blind.Evidence{
		Instance: c.view.Instance, Extension: c.view.Extension, ExtensionDatabase: c.view.ExtensionDatabase,
		ReadError: c.statementsErr, Watches: c.scope.watches,
		WatchesNothing: len(c.scope.databases) == 0 || len(c.scope.skippedRoles) == len(c.view.Instance.Roles),
	}
	statements := Source{Name: SourceStatements, Err: c.statementsErr, Duration: statementsTime}
	if view.Statements != nil {
		view.Statements = new(*view.Statements)
		view.Statements.Exported = c.statements.describe(view.Instance, c.relations)
		evidence.Unwitnessed = !c.statements.witnessed(view.Instance)
		evidence.Unexported, evidence.Silent = c.statements.unexported, c.statements.silent
		texts := c.statements.texts.outcome
		statements.Duration -= texts.Duration
		view.Sources = append(view.Sources, texts)
	} else if statements.Err == nil {
		statements.Err = errNoStatements
	}
	view.Sources = append(view.Sources, statements)
	view.Blind = blind.Assess(evidence)
	return &view
}

// readInstance tries a second connection if the lasting one has died or frozen,
// so that a restart between two scrapes is not reported as down.
func (c *collection) readInstance(ctx context.Context) error {
	read := func(ctx context.Context) error {
		return c.server.Home(ctx, func(session *postgres.Session) (err error) {
			c.view.Instance, err = session.Instance(ctx)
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

func (c *collection) readHolders(ctx context.Context) error {
	return c.server.Home(ctx, func(session *postgres.Session) error {
		holders, err := session.Holders(ctx)
		if err == nil {
			// Whoever its role is, a holder keeps dead rows in the databases we watch.
			c.view.Holders = slices.DeleteFunc(holders, func(h postgres.Holder) bool { return !c.scope.watches(h.Database, 0) })
		}
		return err
	})
}

// findAndReadStatements reads pg_stat_statements once for the whole server: in
// the DSN's database if it can, else where an earlier search found it.
func (c *collection) findAndReadStatements(ctx context.Context) {
	in := c.view.Instance
	read := func(database string) func(*postgres.Session) error {
		return func(session *postgres.Session) error {
			var extension *postgres.Extension
			err := within(ctx, 0.25, func(ctx context.Context) (err error) {
				extension, err = session.Extension(ctx)
				return err
			})
			c.considerExtension(extension, database)
			if err != nil || !extension.Usable() || !in.Preloaded() {
				return err
			}
			c.view.Statements, err = c.statements.read(ctx, session, extension, in, c.scope)
			return err
		}
	}
	c.statementsErr = within(ctx, 0.25, func(connect context.Context) error {
		return c.server.Home(connect, read(in.Databases[in.Database].Name))
	})
	if c.view.Extension.Usable() || c.extensionElsewhere == "" {
		return
	}
	database := c.extensionElsewhere
	c.statementsErr = within(ctx, 0.4, func(connect context.Context) error { return c.server.Visit(connect, database, read(database)) })
	if postgres.SQLState(c.statementsErr) == postgres.NoSuchDatabase {
		c.statementsErr = nil
	}
	if c.statementsErr == nil && !c.view.Extension.Usable() {
		c.extensionElsewhere = "" // it is gone, not just out of reach
	}
}

// considerExtension keeps the most promising installation: a usable one, else any, to say what is wrong with it.
func (c *collection) considerExtension(extension *postgres.Extension, database string) {
	best := c.view.Extension
	if c.view.ExtensionDatabase == "" || (best == nil && extension != nil) || (!best.Usable() && extension.Usable()) {
		c.view.Extension, c.view.ExtensionDatabase = extension, database
	}
}

func (c *collection) source(name string, read func() error) error {
	started := time.Now()
	err := read()
	c.view.Sources = append(c.view.Sources, Source{Name: name, Err: err, Duration: time.Since(started)})
	return err
}

// within runs step with a share of the time that ctx has left.
func within(ctx context.Context, share float64, step func(context.Context) error) error {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(float64(time.Until(deadline))*share))
	defer cancel()
	return step(ctx)
}
