package diagnose

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/diagnose/shape"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// customPlans is how many times the server plans for the values before it considers one plan for all.
const customPlans = 5

// planningPages is more than the planner reads to find the ends of an index.
const planningPages = 50

// A measurement is one run under EXPLAIN (ANALYZE, BUFFERS).
type measurement struct {
	pages, rows, seconds float64
	accesses             map[stats.OID]stats.Access
	result               digest
}

// A digest stands for a result, whatever the order of its rows.
type digest struct{ rows, sum uint64 }

// A runner runs a user's statement, and only ever where the server refuses writes to real tables.
type runner struct {
	box *postgres.Sandbox
	// watched are the relations whose accesses are counted.
	watched []stats.OID
	// warmUp is set for a statement that calls functions, which compile and choose their plans as they are used.
	warmUp bool
	// compare also runs the statement for its result.
	compare bool
}

func (r runner) measure(ctx context.Context, source shape.Source) (m measurement, err error) {
	sql, release := r.prepare(ctx, source)
	defer release()
	defer func() { err = postgres.WithoutValues(err) }()
	explain := func(each func(*postgres.Row)) error {
		return r.box.ReadOnly(ctx, func() error {
			return r.box.Run(ctx, postgres.Query{SQL: "EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) " + sql, AsText: true, Each: each})
		})
	}
	for i := 0; i < customPlans && r.warmUp; i++ {
		if err := explain(nil); err != nil {
			return m, err
		}
	}
	before, err := r.box.Accesses(ctx, r.watched)
	if err != nil {
		return m, err
	}
	var plan string
	if err := explain(func(row *postgres.Row) { plan = row.Text() }); err != nil {
		return m, err
	}
	if m, err = readPlan(plan); err != nil {
		return m, err
	}
	if m.accesses, err = r.box.Accesses(ctx, r.watched); err != nil {
		return m, err
	}
	var counted float64
	for oid, access := range m.accesses {
		m.accesses[oid] = access.Sub(before[oid])
		counted += m.accesses[oid].Pages
	}
	// A writing CTE that nothing reads runs afterwards, outside the plan's count. Planning is in the counters' alone.
	if counted > m.pages+planningPages {
		m.pages = counted
	}
	if r.compare {
		err = r.box.ReadOnly(ctx, func() error { return r.box.Run(ctx, postgres.Query{SQL: sql, AsText: true, Each: m.result.add}) })
	}
	return m, err
}

// prepare returns the statement to run. One with parameters is prepared and planned
// as often as a driver's would have been, so that the server picks the plan that it would in production.
func (r runner) prepare(ctx context.Context, source shape.Source) (sql string, release func()) {
	values := make([]string, shape.ParameterCount(source.SQL))
	if len(values) == 0 || source.Normalized {
		return source.Inlined(), func() {}
	}
	for i := range values {
		values[i] = source.Parameters["$"+strconv.Itoa(i+1)]
	}
	name := "pgflatline_" + strings.ToLower(rand.Text())
	// Text copied from pg_stat_statements, such as "interval $1", parses only with the values written in.
	if r.box.ReadOnly(ctx, func() error { return r.box.Exec(ctx, "PREPARE "+name+" AS "+source.SQL) }) != nil {
		return source.Inlined(), func() {}
	}
	sql = "EXECUTE " + name + "(" + strings.Join(values, ", ") + ")"
	for range customPlans {
		// An error here comes again, and is reported, when the statement is run.
		_ = r.box.ReadOnly(ctx, func() error { return r.box.Exec(ctx, "EXPLAIN "+sql) })
	}
	return sql, func() { _ = r.box.Exec(ctx, "DEALLOCATE "+name) }
}

func (d *digest) add(row *postgres.Row) {
	hash := fnv.New64a()
	for row.More() {
		fmt.Fprintf(hash, "%t%q", row.NextIsNull(), row.Text())
	}
	d.rows, d.sum = d.rows+1, d.sum+hash.Sum64()
}

type planNode struct {
	Type         string     `json:"Node Type"`
	Relationship string     `json:"Parent Relationship"`
	Rows         float64    `json:"Actual Rows"`
	SharedHit    float64    `json:"Shared Hit Blocks"`
	SharedRead   float64    `json:"Shared Read Blocks"`
	LocalHit     float64    `json:"Local Hit Blocks"`
	LocalRead    float64    `json:"Local Read Blocks"`
	Children     []planNode `json:"Plans"`
}

func (n planNode) pages() float64 { return n.SharedHit + n.SharedRead + n.LocalHit + n.LocalRead }

func readPlan(text string) (m measurement, err error) {
	var plans []struct {
		Plan   planNode
		Millis float64 `json:"Execution Time"`
	}
	if err := json.Unmarshal([]byte(text), &plans); err != nil || len(plans) == 0 {
		return m, errors.Join(errors.New("the server's plan could not be read"), err)
	}
	for _, p := range plans { // a rule can turn one statement into several
		m.pages += p.Plan.pages()
		m.rows, m.seconds = max(m.rows, p.Plan.Rows), m.seconds+p.Millis/1000
		for _, child := range p.Plan.Children {
			if p.Plan.Type == "ModifyTable" && child.Relationship != "InitPlan" && child.Relationship != "SubPlan" {
				m.rows = max(m.rows, child.Rows)
			}
		}
	}
	return m, nil
}
