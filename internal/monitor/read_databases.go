package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

var (
	errOutOfTime   = errors.New("not reached before the scrape's deadline")
	errOtherServer = errors.New("the connection reached a different server than the first one did: give each server a target of its own")
)

// readDatabases reads the DSN's database on the persistent connection and the
// others on the remaining slots. With search it also looks for the extension in each.
func (c *collection) readDatabases(ctx context.Context, search bool) error {
	in := c.snapshot.Instance
	databases := c.relations.syncDatabases(in, c.scope)
	var activities map[stats.OID]*statementActivity
	if c.snapshot.Statements != nil {
		activities = c.statements.activityByDatabase(in, c.scope)
		c.relations.noteDatabasePages(in, activities)
		texts := c.readStoredTexts(ctx)
		for _, activity := range activities {
			activity.texts = texts
		}
	}

	c.queues.assign(databases)
	for _, db := range databases {
		db.indexWatch.on = c.queues.inventory.isOn() && !c.options.OneOff
	}

	active := c.skipIdle(databases, activities)
	kept := c.databaseToKeep(active, activities)
	if kept == nil {
		c.server.EndKeptConn()
	}
	var found sync.Mutex
	read := func(db *database) {
		if ctx.Err() != nil {
			db.err = errOutOfTime
			return
		}
		db.err = withTimeShare(ctx, 0.6, func(ctx context.Context) error {
			use := func(session *postgres.Session) error { return db.read(ctx, session, in, activities[db.oid]) }
			if db.oid == in.Database {
				return c.server.WithConn(ctx, use)
			}
			with := c.server.WithDatabase
			if db == kept {
				with = c.server.WithKeptConn
			}
			return with(ctx, db.name, func(session *postgres.Session) error {
				if search {
					extension, err := session.Extension(ctx)
					if err != nil {
						return err
					}
					found.Lock()
					c.keepBestExtension(extension, db.name)
					found.Unlock()
				}
				return use(session)
			})
		})
	}

	var workers sync.WaitGroup
	queue := make(chan *database, len(databases))
	for _, db := range active {
		if db.oid == in.Database {
			workers.Go(func() { read(db) })
		} else {
			queue <- db
		}
	}
	close(queue)
	for range min(postgres.MaxConnections-1, len(queue)) {
		workers.Go(func() {
			for db := range queue {
				read(db)
			}
		})
	}
	workers.Wait()

	if search && c.snapshot.Extension.Usable() {
		// It is found again when it is read.
		c.extensionDatabase, c.snapshot.Extension = c.snapshot.ExtensionDatabase, nil
	}
	c.relations.findUnseenReads(activities)
	if activities != nil {
		c.statements.judgeCostlyCalls(c.relations)
	}
	c.relations.export(databases, c.snapshot)
	return c.reportDatabases(databases)
}

// databaseToKeep returns the largest one in which statements run, or nil if so many are read that its connection would have to give way.
func (c *collection) databaseToKeep(active []*database, activities map[stats.OID]*statementActivity) *database {
	others := slices.DeleteFunc(slices.Clone(active), func(db *database) bool { return db.oid == c.snapshot.Instance.Database })
	if len(others) >= postgres.MaxConnections || c.options.OneOff {
		return nil
	}
	others = slices.DeleteFunc(others, func(db *database) bool { return activities[db.oid] == nil || !activities[db.oid].active })
	if len(others) == 0 {
		return nil
	}
	return slices.MaxFunc(others, func(a, b *database) int {
		return cmp.Or(len(a.counts.Indexes)-len(b.counts.Indexes), cmp.Compare(a.oid, b.oid))
	})
}

// readingOrder puts the longest unread first, so that all are read in turn when time
// is short, but the ones that failed last, so that they cost only themselves.
func readingOrder(a, b *database) int {
	failed := func(db *database) int {
		if db.err != nil && !errors.Is(db.err, errOutOfTime) {
			return 1
		}
		return 0
	}
	return cmp.Or(failed(a)-failed(b), a.lastRead.at.Compare(b.lastRead.at))
}

func (c *collection) reportDatabases(databases []*database) error {
	var first *database
	failures := 0
	for _, db := range databases {
		if postgres.SQLState(db.err) == postgres.NoSuchDatabase {
			continue // dropped a moment ago
		}
		c.snapshot.Databases = append(c.snapshot.Databases, DatabaseResult{Name: db.name, Err: db.err})
		if db.err != nil {
			first, failures = cmp.Or(first, db), failures+1
			db.failures++
		} else if db.failures = 0; db.oid != c.snapshot.Instance.Database && db.lastRead.at.After(c.snapshot.At) && !db.lastRead.reused {
			c.addressCheckedAt = c.options.Now()
		}
		if errors.Is(db.err, errOtherServer) {
			c.server.Disconnect() // a failover may have left the persistent connection behind
		}
	}
	if first == nil {
		return nil
	}
	return fmt.Errorf("%d of %d databases could not be read; %s: %w", failures, len(databases), sqltext.QuoteName(first.name), first.err)
}
