package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// PagesPerRow is allowed for each due row and each table that it is read from: a B-tree's three levels, and the row's own page.
	PagesPerRow = 4
	// A backlog has backlogRows unless those take more than backlogBytes, which bounds its CPU. Fewer than leastBacklogRows show little.
	backlogRows, leastBacklogRows = 50_000, 5_000
	backlogBytes                  = 48 << 20
)

// A Backlog is the copy with many waiting rows after its own. Its calls are known once a fix has been tried in it.
type Backlog struct {
	Situation
	Kind    rowgen.Kind
	Waiting int

	batch    *rowgen.Batch
	today    []Call
	maxPages float64
}

// Backlogs plans the future and the due rows for the first values of a situation's calls. A call may cost maxPages in them, and more for each row that it finds.
func (c *Copy) Backlogs(ctx context.Context, today *Situation, maxPages float64) (backlogs []*Backlog, err error) {
	defer func() { err = c.explain(err) }()
	if c.pooled() {
		return nil, errors.New("a backlog must be vacuumed away, which a pooler does not allow: connect to the server itself")
	}
	first := today.Calls[0].queries[0]
	g, err := c.forBacklogs(ctx, first)
	if err != nil {
		return nil, err
	}
	var calls []Call
	for _, call := range today.Calls {
		if len(call.queries) == 1 && slices.Equal(call.queries[0].values, first.values) &&
			!slices.ContainsFunc(calls, func(have Call) bool { return have.Prepared == call.Prepared }) {
			calls = append(calls, Call{Prepared: call.Prepared, queries: call.queries})
		}
	}
	for _, batch := range g.Plan.Backlogs {
		if batch.Kind != rowgen.OtherLane {
			b := &Backlog{Kind: batch.Kind, Waiting: g.options.Waiting, batch: batch, today: calls, maxPages: maxPages}
			b.Name, b.Rows = batch.Kind.BacklogTitle(), c.Rows+int64(b.Waiting)
			b.Enter = func(ctx context.Context, use func() error) error { return g.WithBacklog(ctx, batch, use) }
			backlogs = append(backlogs, b)
		}
	}
	return backlogs, nil
}

// ownOperatorsSQL looks for an application's operators of the names in rowgen.Operators, which a proof has not checked.
const ownOperatorsSQL = `SELECT EXISTS (SELECT FROM pg_operator o JOIN pg_proc p ON p.oid = o.oprcode JOIN pg_language l ON l.oid = p.prolang
	WHERE o.oprname = ANY ($1::name[]) AND o.oprnamespace <> 'pg_catalog'::regnamespace
		AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_operator'::regclass AND objid = o.oid AND deptype = 'e' AND l.lanname = 'c'))`

// forBacklogs plans rows that follow the copy's own.
func (c *Copy) forBacklogs(ctx context.Context, q boundQuery) (*Generated, error) {
	if err := c.room(ctx, 0); err != nil {
		return nil, err
	}
	// Half of the room is for the trials' indexes, and for rows that are wider than the copy's.
	rowBytes := c.used/max(c.Rows, 1) + 1
	rows := int(min(backlogRows, backlogBytes/rowBytes, (c.usable()-c.used)/2/(rowBytes+trialRowBytes)))
	if rows < leastBacklogRows && leastBacklogRows*2*(rowBytes+trialRowBytes) > c.usable()-c.used {
		return nil, c.noRoom()
	}
	g := &Generated{Copy: c, followsRealRows: true, Calls: []rowgen.Call{{Query: q.source, Values: q.values, Types: q.types}}}
	g.options = rowgen.Options{Catalog: c.Catalog, Calls: g.Calls, Declarations: c.Declarations, Waiting: max(rows/1000*1000, leastBacklogRows)}
	g.options.Existing = map[*stats.Relation]rowgen.Existing{}
	var err error
	if g.options.Finished, err = c.lastNumber(ctx); err != nil {
		return nil, err
	}
	if err := g.keepFirstRows(ctx); err != nil {
		return nil, err
	}
	server := &evaluator{Generated: g, ctx: ctx, settings: c.clientSettings(q.source)}
	uses, _ := query.UsesOf(rowgen.Operators)
	err = c.send(ctx, postgres.Query{SQL: ownOperatorsSQL, Args: []string{sqltext.Array(uses.Operators)}, Each: func(r *postgres.Row) {
		if r.Bool() {
			delete(server.settings, "search_path")
		}
	}})
	if err != nil {
		return nil, err
	}
	if g.Plan, err = rowgen.New(server, g.options); server.err != nil {
		return nil, server.err
	}
	return g, err
}

// lastNumber is above the copy's rows, and above its unique integers unless those are too large to be counts.
func (c *Copy) lastNumber(ctx context.Context) (int, error) {
	const largestCount = "2000000000"
	numbers := []string{strconv.FormatInt(c.Rows, 10)}
	for _, root := range c.Catalog.Roots() {
		for _, i := range query.IndexesOf(c.Catalog.Largest(root), c.Catalog) {
			for _, key := range i.Keys {
				if i.Unique && key.Column != nil && key.Column.Virtual == "" && slices.Contains([]string{"int4", "int8"}, key.Column.BaseType) {
					numbers = append(numbers, fmt.Sprintf("(SELECT max(%[1]s) FROM %s WHERE %[1]s < %[3]s)", key.SQL, c.of(root.Name), largestCount))
				}
			}
		}
	}
	answer, err := c.run(ctx, script{Value: "SELECT greatest(" + strings.Join(numbers, ", ") + ")", ReadOnly: true})
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(answer)
}

// TryIn makes a backlog once, and measures in it each trial that it has not had. source is the statement that has the calls' queries.
func (c *Copy) TryIn(ctx context.Context, source *query.Statement, b *Backlog, trials ...*Trial) error {
	trials = slices.DeleteFunc(slices.Clone(trials), func(t *Trial) bool { _, tried := t.Pages[&b.Situation]; return tried })
	switch {
	case len(trials) == 0:
		return nil
	case b.batch.Impossible != "":
		return errors.New("no such rows were found that meet the poll's conditions and the table's constraints")
	case c.lateFor(0.8):
		return errors.New("the time ran out: raise --timeout")
	}
	var failure error // it waits until the rows have been vacuumed away
	err := b.Enter(ctx, func() error {
		if b.Calls == nil {
			failure = c.measureBacklog(ctx, source, b)
		}
		if failure == nil {
			failure = (&search{Copy: c, source: source, finalists: trials}).tryFinalists(ctx, &b.Situation)
		}
		return nil
	})
	if failure != nil {
		err = failure
	}
	return c.explain(err)
}

// measureBacklog gives a backlog its calls and their limits. Writing the rows that it finds is the poll's work, not its waste.
func (c *Copy) measureBacklog(ctx context.Context, source *query.Statement, b *Backlog) error {
	var calls []Call
	for _, call := range b.today {
		q := call.queries[0]
		st, err := c.prepare(ctx, q.source, q.source.WritesOrLocks())
		if err != nil {
			return err
		}
		call.queries = []boundQuery{{st, q.values}}
		if call, err = c.measureCall(ctx, source, call, fix.Candidate{}); err != nil {
			return err
		}
		if b.Kind == rowgen.Due && call.Found == 0 {
			return errors.New("the poll returns none of the rows that were made to be due")
		}
		call.RowPages = PagesPerRow * call.Found * float64(call.Scans)
		call.Limit = b.maxPages + call.RowPages
		calls = append(calls, call)
	}
	b.Calls = calls
	return nil
}
