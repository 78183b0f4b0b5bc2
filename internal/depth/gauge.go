package depth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// readTimeout bounds a read of rows, and catalogTimeout all that comes before it.
	readTimeout, catalogTimeout = 2 * time.Second, 10 * time.Second
	// The definitions are read again when they change, and at least this often.
	rereadAfter = 5 * time.Minute
	// A wasteful reading is not tried again for this long, unless the definitions change.
	barredFor = time.Hour
	// The clients' texts are looked at so often, a moment apart, until a poll's is seen.
	looks, lookEvery = 10, 20 * time.Millisecond
)

var errGone = refusal("The table is gone.")

// A gauge is what is remembered of one queue.
type gauge struct {
	options monitor.Options
	// target, or else refused, was worked out at preparedAt from the family's version and the model's.
	target       *target
	readings     []reading
	refused      error
	version      string
	modelVersion string
	preparedAt   time.Time
	// sent has polls as clients sent them. They outlast a dead worker, and never leave this process.
	sent   map[sqltext.Fingerprint][]string
	barred map[method]time.Time

	result  monitor.DepthResult
	history []monitor.Depth
	next    time.Time
}

// prepare brings the target up to date, and returns the pages of each table.
func (g *gauge) prepare(ctx context.Context, session *postgres.Session, model *monitor.QueueModel) (map[stats.OID]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	family, err := session.Family(ctx, model.Key.Table)
	if err != nil {
		return nil, err
	} else if len(family.OIDs) == 0 {
		return nil, errGone
	}
	sent, err := g.sentPolls(ctx, session, model)
	if err != nil {
		return nil, err
	}
	m, err := meaningOf(model, sent, g.options.QueuesIn(model.DatabaseName))
	if err != nil {
		return nil, err
	}
	modelVersion := fmt.Sprint(m, query.Index{Keys: model.Interpretations[0].Lanes}.KeysSQL(), model.Interpretations[0].Deleted)
	if family.Version != g.version || modelVersion != g.modelVersion {
		g.barred = map[method]time.Time{}
	} else if g.options.Now().Sub(g.preparedAt) < rereadAfter {
		return family.Pages, g.refused
	}
	catalog, err := readCatalog(ctx, session, family.OIDs)
	if err == nil {
		g.target, err = newTarget(model, m, catalog)
	}
	if err == nil {
		g.readings = g.target.readings()
	} else if !errors.As(err, new(refusal)) {
		return nil, err
	}
	g.refused, g.version, g.modelVersion, g.preparedAt = err, family.Version, modelVersion, g.options.Now()
	return family.Pages, err
}

// sentPolls returns the texts that have been seen of an inferred queue's polls, and looks for more.
func (g *gauge) sentPolls(ctx context.Context, session *postgres.Session, model *monitor.QueueModel) (texts []string, err error) {
	if isKnown(model.Interpretations[0]) || len(model.Polls) == 0 {
		return nil, nil
	}
	sent, tries := map[sqltext.Fingerprint][]string{}, 1
	for _, poll := range model.Polls {
		if _, looked := g.sent[poll.Fingerprint]; !looked {
			tries = looks
		}
		sent[poll.Fingerprint] = g.sent[poll.Fingerprint]
	}
	fresh := map[sqltext.Fingerprint][]string{}
	for try := 0; try < tries && len(fresh) == 0 && err == nil; try++ {
		if try > 0 {
			time.Sleep(lookEvery)
		}
		err = session.SentTexts(ctx, time.Time{}, func(t postgres.SentText) {
			if t.Cut || t.Database != model.Key.Database {
				return
			}
			for _, text := range sqltext.Split(t.Text) {
				// Someone who runs the poll by hand, with other values, is likely to have another role.
				f := sqltext.FingerprintOf(text)
				if slices.ContainsFunc(model.Polls, func(p monitor.QueuePoll) bool { return p.Fingerprint == f && p.Role == t.Role }) && len(fresh[f]) < looks {
					fresh[f] = append(fresh[f], text)
				}
			}
		})
	}
	maps.Copy(sent, fresh)
	g.sent = sent
	return slices.Concat(slices.Collect(maps.Values(sent))...), err
}

// measure reads a queue. pages is what that cost, even if it failed.
func (g *gauge) measure(ctx context.Context, session *postgres.Session, q monitor.Queue) (result monitor.DepthResult, pages int64, err error) {
	sizes, err := g.prepare(ctx, session, q.QueueModel)
	if err != nil {
		return result, 0, err
	}
	if grants, err := g.grants(ctx, session); err != nil {
		return result, 0, err
	} else if len(grants) > 0 {
		return result, 0, refuse("The role may not read it. Run in database %s: %s", sqltext.QuoteName(q.DatabaseName), strings.Join(grants, " "))
	}
	var relations []stats.OID
	for _, table := range g.target.catalog.Relations {
		relations = append(relations, table.OID)
		for _, index := range table.Indexes {
			relations = append(relations, index.OID)
		}
	}
	read := func(r reading, sql string, each func(*postgres.Row)) (int64, error) {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		return session.ReadRows(ctx, postgres.Query{SQL: sql, Each: each}, r.method != wholeTable, relations)
	}
	for _, r := range g.readings {
		if (r.method == wholeTable && sum(sizes) > smallPages) || g.options.Now().Before(g.barred[r.method]) {
			continue
		}
		var explained []struct{ Plan plan }
		var text string
		planning, err := read(r, "EXPLAIN (VERBOSE, FORMAT JSON) "+r.sql, func(row *postgres.Row) { text = row.Text() })
		if err = cmp.Or(err, json.Unmarshal([]byte(text), &explained)); err != nil {
			return result, pages, err
		} else if planning < 0 {
			return result, pages, refusal("track_counts is off, so the cost of measuring cannot be known.")
		}
		if pages += planning; r.method != wholeTable && !g.target.isCheap(r, explained[0].Plan, sizes) {
			continue
		}
		var c count
		at := g.options.Now()
		cost, err := read(r, r.sql, func(row *postgres.Row) { c = count{row.Int(), row.Int(), row.Bool(), row.Float(), row.Text()} })
		if err != nil {
			return result, pages + costOfFailure(err, sum(sizes)), err
		}
		if pages += cost; c.groups > maxGroups || wasted(r, explained[0].Plan, c.rows, cost) {
			g.barred[r.method] = at.Add(barredFor)
			continue
		}
		return g.resultOf(c, r, q, at), pages, nil
	}
	return result, pages, refuse("No index makes it cheap to read. This one would: %s", g.indexAdvice(q))
}

// A count is a reading's row.
type count struct {
	rows, groups int64
	untimed      bool
	seconds      float64
	lane         string
}

func (g *gauge) resultOf(c count, r reading, q monitor.Queue, at time.Time) (result monitor.DepthResult) {
	d := &monitor.Depth{At: at, Rows: min(c.rows, MaxRows), Capped: c.rows > MaxRows}
	age := time.Duration(max(c.seconds, 0) * float64(time.Second))
	switch {
	case g.target.clock() == nil:
		result.NotMeasured = "No column is known to say when a row was made or is due. Declare due with --queues.file."
	case c.seconds >= time.Duration(math.MaxInt64).Seconds():
		result.NotMeasured = "The oldest row's time is too far back to be an age."
	case c.untimed || (d.Capped && r.method == firstRows && r.keys == nil):
		// A queue must not stop being late because it has grown.
		d.HasAge = q.MaxAge > 0 && age > q.MaxAge
		if result.NotMeasured = "Some due rows have no time, so the oldest may not have been found."; !c.untimed {
			result.NotMeasured = "Among so many rows, the oldest may not have been found. This index would find it: " + g.indexAdvice(q)
		}
	default:
		d.HasAge = true
	}
	if result.Depth = d; d.HasAge {
		d.OldestAge, d.OldestLane = age, sqltext.Printable(c.lane)
	}
	return result
}

func (g *gauge) indexAdvice(q monitor.Queue) string {
	var given []string
	if isKnown(q.Interpretations[0]) {
		given = append(given, g.target.waiting.SQL())
	}
	return g.target.indexAdvice(given, g.options.QueryText)
}
