package purge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/depth"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxCountedPages bounds the count. A larger table is sampled.
const maxCountedPages = 10_000

// Read plans a purge, or says why there can be no safe one. It only reads, and needs no more than pg_monitor.
func Read(ctx context.Context, session *postgres.Session, options Options) (*Plan, error) {
	oid, database, err := find(ctx, session, options.Table)
	if err != nil {
		return nil, fmt.Errorf("the table: %w", err)
	}
	family, err := session.Family(ctx, oid)
	if err != nil {
		return nil, err
	}
	catalog := &stats.Catalog{}
	if catalog.Relations, err = relations(ctx, session, oid, family.OIDs); err != nil {
		return nil, err
	}
	p := &Plan{options: options, database: database, table: catalog.Relations[0]}
	above, err := session.Ancestors(ctx, oid)
	if err != nil {
		return nil, err
	}
	if err := p.readQueue(ctx, session, catalog, above); err != nil {
		return nil, err
	}
	keys, err := session.WalkableKeys(ctx, family.OIDs)
	if err != nil {
		return nil, err
	}
	if err := p.chooseParts(catalog, keys); err != nil {
		return nil, err
	}
	purged := family.OIDs
	if p.table.Kind != "p" {
		purged = purged[:1]
	}
	if p.effects, err = session.DeleteEffects(ctx, purged); err != nil {
		return nil, err
	}
	related := slices.Concat(family.OIDs, above)
	if err := p.checkEffects(related); err != nil {
		return nil, err
	}
	if err := p.checkPublications(ctx, session); err != nil {
		return nil, err
	}
	if err := p.readArchive(ctx, session, slices.Concat(purged, above)); err != nil {
		return nil, err
	}
	var queries []postgres.Query
	for _, t := range p.parts {
		if sql := p.isPast(t, fmt.Sprint(t.table.OID)); sql != "" {
			queries = append(queries, postgres.Query{SQL: "SELECT " + sql, Each: func(r *postgres.Row) { t.detach = r.Bool() }})
		}
	}
	if err := session.Read(ctx, queries...); err != nil {
		return nil, err
	}
	return p, p.readCount(ctx, session, purged)
}

func find(ctx context.Context, session *postgres.Session, text string) (oid stats.OID, database string, err error) {
	name, err := parseName(text)
	if err != nil {
		return 0, "", err
	}
	tables, database, err := session.TablesNamed(ctx, name)
	switch {
	case err != nil:
		return 0, "", err
	case len(tables) == 0:
		return 0, "", fmt.Errorf("the database %s has no table %s", database, name)
	case len(tables) > 1:
		return 0, "", fmt.Errorf("%d schemas have a table %s: name one, such as %s", len(tables), name, tables[0].Name)
	}
	return tables[0].OID, database, nil
}

// relations reads definitions, of which the first must be a given table's.
func relations(ctx context.Context, session *postgres.Session, first stats.OID, oids []stats.OID) ([]*stats.Relation, error) {
	found, err := session.Relations(ctx, oids)
	if err == nil && (len(found) == 0 || found[0].OID != first) {
		err = errors.New("the table has just been dropped")
	}
	return found, err
}

func (p *Plan) readQueue(ctx context.Context, session *postgres.Session, catalog *stats.Catalog, above []stats.OID) error {
	// A partition has its parent's declaration.
	parents, err := session.Relations(ctx, above)
	if err != nil {
		return err
	}
	wider := &stats.Catalog{Relations: slices.Concat(catalog.Relations, parents)}
	if wider.Implicit, err = session.ImplicitCode(ctx, []stats.OID{p.table.OID}, nil, nil); err != nil {
		return err
	}
	declarations := slices.DeleteFunc(slices.Clone(p.options.Declarations), func(d queue.Declaration) bool { return d.Database != "" && d.Database != p.database })
	known, err := queue.Known(p.table, wider, declarations)
	if err != nil {
		return err
	}
	return p.chooseRows(known, wider)
}

func (p *Plan) checkPublications(ctx context.Context, session *postgres.Session) error {
	for _, e := range p.effects {
		if e.Kind != postgres.Published {
			continue
		}
		if _, lacking, err := session.TableFacts(ctx, []stats.OID{e.OID}); err != nil {
			return err
		} else if lacking {
			return fmt.Errorf("the publication %s sends deletes, and %s has no replica identity, so the server would refuse them. "+
				"Set one with ALTER TABLE … REPLICA IDENTITY", sqltext.QuoteName(e.Name), e.Table)
		}
	}
	return nil
}

func (p *Plan) readArchive(ctx context.Context, session *postgres.Session, own []stats.OID) error {
	if p.options.Archive == "" {
		return nil
	}
	oid, _, err := find(ctx, session, p.options.Archive)
	if err != nil {
		return fmt.Errorf("--archive: %w. CREATE TABLE … (LIKE %s) makes one", err, p.table.Name)
	}
	if slices.Contains(own, oid) {
		return errors.New("--archive is the table itself, a partition of it or its parent")
	}
	found, err := relations(ctx, session, oid, []stats.OID{oid})
	if err != nil {
		return err
	}
	family, err := session.Family(ctx, oid)
	if err != nil {
		return err
	}
	p.archive = found[0]
	if slices.ContainsFunc(p.effects, func(e postgres.DeleteEffect) bool { return slices.Contains(family.OIDs, e.OID) }) {
		return fmt.Errorf("--archive: a foreign key leads from %s to the rows that are deleted, so it could not keep them", p.archive.Name)
	}
	if unlogged, _, err := session.TableFacts(ctx, family.OIDs); err != nil {
		return err
	} else if unlogged {
		return fmt.Errorf("--archive: %s is unlogged, so a crash would empty it", p.archive.Name)
	}
	return p.checkArchive()
}

func (p *Plan) readCount(ctx context.Context, session *postgres.Session, purged []stats.OID) error {
	var pages, allPages, rows float64
	for _, t := range p.parts {
		pages, allPages, rows = pages+float64(t.table.Pages), allPages+float64(t.table.Pages+t.table.ToastPages), rows+float64(t.table.LiveRows)
	}
	reason, err := p.whyNotCounted(ctx, session, purged)
	if err != nil {
		return err
	}
	from, share := p.table.SQLName(), min(1, maxCountedPages/max(pages, 1))
	if p.table.Kind != "p" {
		from = "ONLY " + from
	}
	if share < 1 {
		from += fmt.Sprintf(" TABLESAMPLE SYSTEM (%g)", 100*share)
	}
	var old, all, bytes float64
	count := postgres.Query{SQL: fmt.Sprintf("SELECT count(*) FILTER (WHERE %s), count(*) FROM %s", p.condition(), from), Each: func(r *postgres.Row) {
		old, all = float64(r.Int()), float64(r.Int())
	}}
	blockSize := postgres.Query{SQL: "SELECT current_setting('block_size')::int8", Each: func(r *postgres.Row) { bytes = allPages * float64(r.Int()) }}
	if err := session.Read(ctx, blockSize); err != nil {
		return err
	}
	if reason == "" {
		_, err = session.ReadRows(ctx, count, false, nil)
	}
	// The server's message could quote a value.
	switch state := postgres.SQLState(err); {
	case state == postgres.LockNotAvailable || state == postgres.QueryCanceled:
		reason = "The table was locked, or reading it took too long."
	case strings.HasPrefix(state, "42") || strings.HasPrefix(state, "22"):
		return fmt.Errorf("the finished condition fails on %s with SQLSTATE %s: try it in a SELECT", p.table.Name, state)
	case err != nil:
		return err
	}
	switch size := human.Bytes(bytes * old / max(all, 1)); {
	case reason != "":
		p.count = fmt.Sprintf("The rows that will go were not counted. %s The whole table has about %s in %s.", reason, human.Count(rows, "row"), human.Bytes(bytes))
	case share < 1:
		p.count = fmt.Sprintf("About %s of %s will go, and about %s, judging by a sample of %s.",
			human.Count(old/share, "row"), human.Number(all/share), size, human.Count(maxCountedPages, "page"))
	default:
		p.count = fmt.Sprintf("%s of %s will go, and about %s.", human.Count(old, "row"), human.Number(all), size)
	}
	return nil
}

func (p *Plan) whyNotCounted(ctx context.Context, session *postgres.Session, purged []stats.OID) (string, error) {
	columns := slices.Concat(query.Index{Where: p.finished}.Columns(), p.ageColumns)
	if slices.ContainsFunc(columns, func(c *stats.Column) bool { return c.Virtual != "" }) {
		return "Reading a virtual column would run the application's expression.", nil
	}
	lacking, err := session.Lacking(ctx, p.table.OID, columnNames(columns))
	if err != nil || lacking.Schema || lacking.RowSecurity || len(lacking.Columns) > 0 {
		return fmt.Sprintf("The role %s may not read them.", lacking.Role), err
	}
	return depth.WhyNotRead(ctx, session, purged)
}
