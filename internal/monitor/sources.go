package monitor

import (
	"context"
	"slices"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// The values of the source label.
const (
	SourceServer      = "server"
	SourceXminHolders = "snapshots"
	SourceStatements  = "statements"
	SourceRelations   = "relations"
	// SourceClients is read only while there is a finding.
	SourceClients = "clients"
	// SourceQueues fails while the inventory cannot read what it needs in order to find the queues.
	SourceQueues = "queues"
	// SourceTexts is read as a part of SourceStatements, and only when texts are missing.
	SourceTexts = "statement_texts"
)

// A source is one part of a collection. Its failure costs only its own series.
type source struct {
	name string
	// read fills its part of c.snapshot. It calls withTimeShare, so that if it hangs there is time left for the next sources.
	read func(c *collection, ctx context.Context) error
	// onlyIf, if not nil, says whether to read the source in this collection.
	onlyIf func(*collection) bool
}

// sources are read in this order, and none after the first if the server is down. Each one listed here gets
// pgflatline_source_success, pgflatline_source_duration_seconds, a log line when it fails, and the alert for that.
var sources = []source{
	{name: SourceServer, read: (*collection).readInstance},
	{name: SourceXminHolders, read: (*collection).readXminHolders},
	{name: SourceStatements, read: (*collection).readStatements},
	{name: SourceRelations, read: (*collection).readRelations},
	{name: SourceStatements, read: (*collection).readStatements, onlyIf: func(c *collection) bool { return c.extensionFound }},
	{name: SourceClients, read: (*collection).readClients, onlyIf: (*collection).hasFindings},
	{name: SourceQueues, read: (*collection).readQueues, onlyIf: (*collection).hasInventory},
}

// readInstance tries a second connection if the persistent one has died or frozen,
// so that a restart between two scrapes is not reported as down.
func (c *collection) readInstance(ctx context.Context) error {
	read := func(ctx context.Context) error {
		return c.server.WithConn(ctx, func(session *postgres.Session) error {
			in, err := session.Instance(ctx)
			if err == nil {
				c.snapshot.Instance, c.scope = in, c.options.Filters.scope(in)
				c.serverStartedAt = in.StartedAt
			}
			return err
		})
	}
	c.disconnectAfterFailover(ctx)
	if c.server.Connected() {
		err := withTimeShare(ctx, 0.4, read)
		if err == nil || c.server.Connected() {
			return err
		}
	}
	c.addressCheckedAt = c.options.Now()
	return read(ctx)
}

func (c *collection) readXminHolders(ctx context.Context) error {
	return withTimeShare(ctx, 0.25, func(ctx context.Context) error {
		return c.server.WithConn(ctx, func(session *postgres.Session) error {
			holders, err := session.XminHolders(ctx)
			if err == nil {
				// The role filter does not apply: any role's snapshot keeps dead rows.
				c.snapshot.XminHolders = slices.DeleteFunc(holders, func(h stats.XminHolder) bool { return !c.scope.watches(h.Database, 0) })
			}
			return err
		})
	})
}

// readStatements reads pg_stat_statements once for the whole server: in
// the DSN's database if it can, else where an earlier search found it.
func (c *collection) readStatements(ctx context.Context) error {
	in := c.snapshot.Instance
	read := func(database string) func(*postgres.Session) error {
		return func(session *postgres.Session) error {
			var extension *stats.Extension
			err := withTimeShare(ctx, 0.25, func(ctx context.Context) (err error) {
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
	err := withTimeShare(ctx, 0.25, func(connect context.Context) error {
		return c.server.WithConn(connect, read(in.Databases[in.Database].Name))
	})
	if c.snapshot.Extension.Usable() || c.extensionDatabase == "" {
		return err
	}
	database := c.extensionDatabase
	err = withTimeShare(ctx, 0.4, func(connect context.Context) error { return c.server.WithDatabase(connect, database, read(database)) })
	if postgres.SQLState(err) == postgres.NoSuchDatabase {
		err = nil
	}
	if err == nil && !c.snapshot.Extension.Usable() {
		c.extensionDatabase = "" // it is gone, not just out of reach
	}
	return err
}

// keepBestExtension keeps the most promising installation: a usable one, else any, to say what is wrong with it.
func (c *collection) keepBestExtension(extension *stats.Extension, database string) {
	best := c.snapshot.Extension
	if c.snapshot.ExtensionDatabase == "" || (best == nil && extension != nil) || (!best.Usable() && extension.Usable()) {
		c.snapshot.Extension, c.snapshot.ExtensionDatabase = extension, database
	}
}

// readRelations connects to every database, so it also looks for the extension in them if that is needed.
func (c *collection) readRelations(ctx context.Context) error {
	statements, _ := c.snapshot.Source(SourceStatements)
	known := c.extensionDatabase
	if c.snapshot.Extension.Usable() || (statements.Err != nil && known == "") {
		return c.readDatabases(ctx, false)
	}
	err := withTimeShare(ctx, 0.7, func(ctx context.Context) error { return c.readDatabases(ctx, true) })
	c.extensionFound = c.extensionDatabase != known
	return err
}
