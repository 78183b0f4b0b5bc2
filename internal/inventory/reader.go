package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxCallDepth is how many functions deep a poll is looked for.
const maxCallDepth = 3

// A reader reads one database's catalogs on one connection. It asks for each name and each definition once.
type reader struct {
	session  *postgres.Session
	db       *database
	instance *stats.Instance
	// statements counts those that it has read.
	statements int

	candidates map[sqltext.Name][]stats.RelationCandidate
	relations  map[stats.OID][]*stats.Relation
	functions  map[string][]*stats.Function
	// read has the polls of each text, which is the same in many tenants' entries.
	read map[sentText][]*pollEntries
}

type sentText struct {
	role stats.OID
	text string
}

func newReader(session *postgres.Session, db *database, in *stats.Instance) *reader {
	return &reader{
		session: session, db: db, instance: in, candidates: map[sqltext.Name][]stats.RelationCandidate{},
		relations: map[stats.OID][]*stats.Relation{}, functions: map[string][]*stats.Function{}, read: map[sentText][]*pollEntries{},
	}
}

// findKnown looks among the new tables for the declared ones and the libraries'.
func (r *reader) findKnown(ctx context.Context) error {
	db, oids := r.db, slices.Sorted(maps.Keys(r.db.unchecked))
	if len(oids) == 0 {
		return nil
	}
	columns, err := r.session.NamedColumns(ctx, oids, queue.LibraryColumns())
	if err != nil {
		return err
	}
	for _, oid := range oids {
		t := db.table(oid)
		if db.queues[oid] != nil || (queue.MayBeKnown(t.Name, columns[oid], db.declarations) && db.hasRoomFor(t)) {
			failure := r.readKnown(ctx, t)
			if postgres.SQLState(failure) == postgres.LockNotAvailable {
				continue
			}
			if err = cmp.Or(err, failure); ctx.Err() != nil || r.session.Closed() {
				return err
			}
			if failure != nil {
				continue
			}
		}
		delete(db.unchecked, oid)
	}
	return err
}

func (r *reader) readKnown(ctx context.Context, t *monitor.TableRef) error {
	candidates, err := r.resolve(ctx, t.Name)
	if err != nil || len(candidates) == 0 {
		return err
	}
	relations, err := r.definitions(ctx, candidates[0])
	if err != nil || len(relations) == 0 {
		return err
	}
	catalog := &stats.Catalog{Relations: relations}
	known, err := queue.Known(relations[0], catalog, r.db.declarations)
	q := cmp.Or(r.db.queues[t.OID], &table{})
	switch q.catalog, q.known = catalog, known; {
	case err != nil:
		return err
	case (known == nil && len(q.polls) == 0) || (known != nil && known.NotQueue):
		delete(r.db.queues, t.OID)
	default:
		r.db.queues[t.OID] = q
	}
	return nil
}

// readSafely keeps a fault in the analysis of one odd statement from ending the exporter. That statement is then no poll.
func (r *reader) readSafely(ctx context.Context, s statement) (err error) {
	defer func() { _ = recover() }()
	r.statements++
	key := sentText{s.Role, s.text}
	if _, known := r.read[key]; !known {
		polls, err := r.readPolls(ctx, s)
		if err != nil {
			return err
		}
		r.read[key] = polls
	}
	for _, p := range r.read[key] {
		if !slices.Contains(p.entries, s.StatementKey) {
			p.entries = newest(append(p.entries, s.StatementKey), maxEntries)
		}
	}
	return nil
}

// readPolls reads a statement once for each schema whose tables it may mean.
func (r *reader) readPolls(ctx context.Context, s statement) (all []*pollEntries, err error) {
	functions, names, err := r.named(ctx, s)
	if err != nil {
		return nil, err
	}
	found := map[string]map[stats.OID]*poll{}
	for n, schema := range schemasOf(names) {
		// The first schema has shown that the statement polls.
		if n == 1 {
			if err := r.readTenants(ctx, names); err != nil {
				return nil, err
			}
		}
		catalog := &stats.Catalog{Functions: functions, Client: s.Role}
		for _, candidates := range names {
			at := slices.IndexFunc(candidates, func(c stats.RelationCandidate) bool { return c.Schema == schema })
			if err := r.addDefinitions(ctx, catalog, candidates[max(at, 0)]); err != nil {
				return nil, err
			}
		}
		statement, err := query.Read(query.Source{SQL: retarget(s.text, catalog), Normalized: true}, catalog)
		if err != nil {
			return nil, nil //nolint:nilerr // A text that cannot be parsed is no poll.
		}
		polls, _ := queue.PollsOf(statement, r.db.declarations) // findKnown reports a declaration that does not fit
		if len(polls) == 0 && len(found) == 0 {
			return nil, nil
		}
		for _, p := range polls {
			if root := r.db.rootOf(p.Interpretations[0].Table.OID); root != nil && r.db.hasRoomFor(root) {
				if found[root.Name.Name] == nil {
					found[root.Name.Name] = map[stats.OID]*poll{}
				}
				found[root.Name.Name][root.OID] = &poll{Poll: p, catalog: catalog}
			}
		}
	}
	for _, polls := range found {
		all = append(all, r.db.addPoll(s, polls))
	}
	return all, nil
}

// readTenants reads the definitions of many plain tables of one name in batches, each of which locks only a few.
func (r *reader) readTenants(ctx context.Context, names [][]stats.RelationCandidate) error {
	const batchSize = 20
	var unread []stats.OID
	for _, candidates := range names {
		for _, c := range candidates[:min(len(candidates), maxOfOneName)] {
			if _, known := r.relations[c.Relation]; !known && slices.Equal(c.Tables, []stats.OID{c.Relation}) {
				unread = append(unread, c.Relation)
			}
		}
	}
	if len(unread) < batchSize {
		return nil
	}
	for batch := range slices.Chunk(unread, batchSize) {
		relations, err := r.session.Relations(ctx, batch)
		if err != nil {
			return err
		}
		for _, relation := range relations {
			r.relations[relation.OID] = []*stats.Relation{relation}
		}
	}
	return nil
}

func (r *reader) addDefinitions(ctx context.Context, catalog *stats.Catalog, c stats.RelationCandidate) error {
	relations, err := r.definitions(ctx, c)
	for _, relation := range relations {
		if !slices.ContainsFunc(catalog.Relations, func(other *stats.Relation) bool { return other.OID == relation.OID }) {
			catalog.Relations = append(catalog.Relations, relation)
		}
	}
	return err
}

// reached returns the functions that a text calls, and the relations that it and they name.
func (r *reader) reached(ctx context.Context, text string) (functions []*stats.Function, relations []sqltext.Name, err error) {
	relations, calls := sqltext.References(text)
	for depth := 0; depth < maxCallDepth && len(calls) > 0; depth++ {
		called, err := r.functionsNamed(ctx, calls)
		if err != nil {
			return nil, nil, err
		}
		calls = nil
		for _, f := range called {
			if !slices.Contains(functions, f) {
				uses, _ := query.UsesOfFunction(f)
				functions, relations = append(functions, f), append(relations, uses.Relations...)
				for _, call := range uses.Calls {
					calls = append(calls, call.Name)
				}
			}
		}
	}
	return functions, relations, nil
}

// named returns the functions that a statement calls, and the candidates for each relation that it and they name.
func (r *reader) named(ctx context.Context, s statement) (functions []*stats.Function, names [][]stats.RelationCandidate, err error) {
	functions, relations, err := r.reached(ctx, s.text)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range relations {
		if r.instance.Major() >= detect.SharedEntryVersion {
			name.Schema = "" // the entry has the text of the first schema that was read
		}
		candidates, err := r.resolve(ctx, name)
		if err != nil {
			return nil, nil, err
		}
		if len(candidates) > 0 {
			names = append(names, slices.Clone(candidates))
		}
	}
	if !slices.ContainsFunc(names, func(candidates []stats.RelationCandidate) bool { return len(candidates) > 1 }) {
		return functions, names, nil
	}
	if err := r.session.DescribeCandidates(ctx, names, s.Role, sqltext.TraitsOf(s.text, relations).Names); err != nil {
		return nil, nil, err
	}
	for n := range names {
		names[n] = detect.TableEvidence{PagesIn: func([]stats.OID) float64 { return 0 }}.Usable(names[n])
	}
	return functions, names, nil
}

// schemasOf returns those of the name that has the most candidates.
func schemasOf(names [][]stats.RelationCandidate) (schemas []string) {
	if len(names) == 0 {
		return nil
	}
	most := slices.MaxFunc(names, func(a, b []stats.RelationCandidate) int { return len(a) - len(b) })
	for _, c := range most[:min(len(most), maxOfOneName)] {
		schemas = append(schemas, c.Schema)
	}
	return schemas
}

// retarget gives a text the schemas of the catalog's tables.
func retarget(text string, catalog *stats.Catalog) string {
	return sqltext.ReplaceSchemas(text, func(name sqltext.Name) string {
		if other := catalog.Relation(sqltext.Name{Name: name.Name}); other != nil && catalog.Relation(name) == nil {
			return other.Name.Schema
		}
		return name.Schema
	})
}

func (r *reader) resolve(ctx context.Context, name sqltext.Name) ([]stats.RelationCandidate, error) {
	if candidates, known := r.candidates[name]; known {
		return candidates, nil
	}
	names, err := r.session.Resolve(ctx, []sqltext.Name{name})
	if err != nil {
		return nil, err
	}
	r.candidates[name] = slices.Concat(names...)
	return r.candidates[name], nil
}

// definitions returns a relation's, and then those of its partitions, or of what it reads.
func (r *reader) definitions(ctx context.Context, c stats.RelationCandidate) ([]*stats.Relation, error) {
	if _, known := r.relations[c.Relation]; !known {
		below := slices.DeleteFunc(slices.Clone(c.Tables), func(oid stats.OID) bool { return oid == c.Relation })
		relations, err := r.session.Relations(ctx, append([]stats.OID{c.Relation}, below...))
		if err != nil {
			return nil, err
		}
		r.relations[c.Relation] = relations
	}
	return r.relations[c.Relation], nil
}

func (r *reader) functionsNamed(ctx context.Context, calls []sqltext.Name) (functions []*stats.Function, err error) {
	for _, call := range calls {
		if _, known := r.functions[call.Name]; !known {
			overloads, err := r.session.FunctionDefinitions(ctx, []string{call.Name})
			if err != nil {
				return nil, err
			}
			r.functions[call.Name] = overloads
		}
		functions = append(functions, r.functions[call.Name]...)
	}
	return functions, nil
}
