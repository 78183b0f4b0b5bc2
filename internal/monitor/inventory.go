package monitor

import (
	"hash/maphash"
	"slices"
	"sync"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// leastOfferedCalls keeps statements that do not repeat from the inventory, which must fetch their texts.
const leastOfferedCalls = 3

// An Inventory is where the collections leave what is new, and take the tables that may be queues. It is safe for concurrent use.
type Inventory struct {
	mu   sync.Mutex
	news News
	// round is 0 until the inventory is first asked for.
	round  uint32
	models []*QueueModel
	err    error
	// busy is set while there are statements that it has been told of, and has not read.
	busy bool
}

// News is what the collections have seen since it was last taken.
type News struct {
	// Statements repeat, and may read or change a table.
	Statements []NewStatement
	// Rare are those that do not repeat yet, as of the last of the Statements. Their texts can be had from the same fetch.
	Rare []stats.StatementKey
	// Tables has all the watched tables of each database in which one, or one of their indexes, has come or gone. They are in the order of their OIDs.
	Tables map[stats.OID][]TableRef
}

// A NewStatement has the calls of its entry so far.
type NewStatement struct {
	stats.StatementKey
	Calls int64
}

// A TableRef names a table. Indexes changes when one of its indexes comes or goes.
type TableRef struct {
	OID, Parent stats.OID
	Name        sqltext.Name
	Indexes     uint32
}

// Inventory returns the monitor's. Queues and their indexes are watched from the first call on.
func (m *Monitor) Inventory() *Inventory {
	i := &m.collector.queues.inventory
	i.mu.Lock()
	defer i.mu.Unlock()
	i.round = max(i.round, 1)
	return i
}

// TakeNews returns what is new, and forgets it.
func (i *Inventory) TakeNews() (news News) {
	i.mu.Lock()
	defer i.mu.Unlock()
	news, i.news, i.busy = i.news, News{}, i.busy || len(i.news.Statements) > 0
	return news
}

// OfferAgain makes everything new to the next collection.
func (i *Inventory) OfferAgain() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.round++
}

// Set replaces the models. busy says that there are statements still to read, and err why some could not be.
func (i *Inventory) Set(models []*QueueModel, busy bool, err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.models, i.busy, i.err = models, busy, err
}

func (i *Inventory) isOn() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.round > 0
}

func (c *collection) hasInventory() bool {
	return c.queues.inventory.isOn() && c.snapshot.Statements != nil
}

// offerNews reports whether the inventory has statements to read, any of which could be a poll's new text.
func (c *collection) offerNews() (busy bool, err error) {
	i, least := &c.queues.inventory, int64(leastOfferedCalls)
	if c.options.OneOff {
		least = 1 // there is no later collection
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	offered := len(i.news.Statements)
	for _, e := range c.statements.ranked {
		s := &e.Value
		if s.offered == i.round || !s.TopLevel || s.Calls < least {
			continue
		}
		// The inventory needs the tables first.
		if db := c.relations.databases[s.Database]; db != nil && db.err == nil {
			if s.offered = i.round; s.kind().Label() != string(sqltext.Utility) {
				i.news.Statements = append(i.news.Statements, NewStatement{s.StatementKey, s.Calls})
			}
		}
	}
	if len(i.news.Statements) > offered {
		i.news.Rare = nil
		for _, e := range c.statements.ranked {
			if e.Value.TopLevel && e.Value.Calls < least {
				i.news.Rare = append(i.news.Rare, e.Value.StatementKey)
			}
		}
	}
	for oid, db := range c.relations.databases {
		if db.err != nil || (!db.counts.Complete && db.queues.offeredRound == i.round) {
			continue
		}
		if sum := db.definitionsSum(); sum != db.queues.offeredSum || db.queues.offeredRound != i.round {
			if i.news.Tables == nil {
				i.news.Tables = map[stats.OID][]TableRef{}
			}
			i.news.Tables[oid], db.queues.offeredSum, db.queues.offeredRound = db.tableRefs(), sum, i.round
		}
	}
	return (i.busy || slices.ContainsFunc(i.news.Statements, c.mayBeNewPoll)) && i.err == nil, i.err
}

// mayBeNewPoll keeps the exporter's own statements from putting off a stall. They are known by their role, unless a poll shares it.
func (c *collection) mayBeNewPoll(s NewStatement) bool {
	if s.Role != c.snapshot.Instance.Role {
		return true
	}
	for _, q := range c.queues.watched {
		if slices.ContainsFunc(q.model.Polls, func(p QueuePoll) bool { return p.Role == s.Role }) {
			return true
		}
	}
	return false
}

// definitionsSum changes when a table or a valid index comes or goes, or a table is renamed or attached.
func (db *database) definitionsSum() (sum uint64) {
	for n := range db.counts.Tables {
		t := &db.counts.Tables[n]
		sum = 31*sum + uint64(t.OID) + uint64(t.Parent) + uint64(t.Schema) + maphash.String(nameSeed, t.Name)
	}
	for n := range db.counts.Indexes {
		if i := &db.counts.Indexes[n]; i.Valid && db.counts.Table(i.Table) != nil {
			sum = 31*sum + uint64(i.OID)
		}
	}
	return sum
}

var nameSeed = maphash.MakeSeed()

func (db *database) tableRefs() []TableRef {
	indexes := map[stats.OID]uint32{}
	for n := range db.counts.Indexes {
		if i := &db.counts.Indexes[n]; i.Valid {
			indexes[i.Table] += uint32(i.OID)
		}
	}
	var refs []TableRef
	for n := range db.counts.Tables {
		if t := &db.counts.Tables[n]; db.tracked.allowed[t.Schema] {
			refs = append(refs, TableRef{t.OID, t.Parent, sqltext.Name{Schema: db.counts.Schemas[t.Schema], Name: t.Name}, indexes[t.OID]})
		}
	}
	return slices.Clip(refs)
}
