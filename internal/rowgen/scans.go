package rowgen

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxOperands bounds the values of one list that rows are given.
const maxOperands = 20

// A scan is one of the poll's, with the predicates that the server can evaluate on a row by itself.
type scan struct {
	*query.Scan
	call       Call
	catalog    *stats.Catalog
	predicates []*predicate
	// parts must all hold.
	parts []part
	// branches would each let a row through an OR whose other branches cannot be evaluated.
	branches []string
	// queue is the one of its interpretations that the rows are made for.
	interpretations []queue.Queue
	queue           queue.Queue
	evidence        queue.Evidence
	// lookUp is set if it asks for a unique key. opaque is set if it has a predicate that is neither in predicates nor a join.
	lookUp, opaque bool
}

// A part is a predicate or an OR, as SQL with the parameters' values.
type part struct {
	sql        string
	predicates []*predicate
}

type predicate struct {
	*query.Predicate
	scan *scan
	// column is the only one that it predicates, or nil.
	column *column
	sql    string
	// operands are what its key is compared with, as the server evaluates them.
	operands []string
}

func (p *planner) readScan(t *table, source *query.Scan, call Call) (*scan, error) {
	interpretations, err := queue.All(source, p.Catalog, p.Declarations)
	if err != nil {
		return nil, err
	}
	s := &scan{Scan: source, call: call, catalog: p.Catalog, opaque: source.Incomplete, evidence: queue.EvidenceOf(source.Table, p.Others)}
	s.interpretations = s.evidence.Weigh(interpretations, source, p.Catalog)
	s.queue = s.interpretations[len(s.interpretations)-1]
	predicates := map[*query.Predicate]*predicate{}
	for _, written := range source.Where.Predicates() {
		own := &predicate{Predicate: written, scan: s, sql: call.bind(written.SQL)}
		if len(written.Columns) == 1 {
			own.column = t.column(written.Columns[0].Name)
		}
		switch {
		case call.leavesOut(written):
			continue
		case written.Operand == query.Joined || !p.evaluates(t, own.sql):
			s.opaque = s.opaque || written.Partner == nil
			continue
		case written.Operator == query.Equal && written.Column != nil && own.column.unique:
			s.lookUp = true
		}
		own.operands, predicates[written] = p.operands(written, call), own
	}
	for _, condition := range source.Where.KeepOnly(func(written *query.Predicate) bool { return predicates[written] != nil }).Conjuncts() {
		whole := part{sql: call.bind(condition.SQL())}
		for _, written := range condition.Predicates() {
			whole.predicates = append(whole.predicates, predicates[written])
		}
		s.parts, s.predicates = append(s.parts, whole), append(s.predicates, whole.predicates...)
	}
	for _, condition := range source.Where.Conjuncts() {
		for _, branch := range condition.Any {
			if own := predicates[branch.Predicate]; own != nil && !slices.Contains(s.predicates, own) {
				s.branches = append(s.branches, own.sql)
			}
		}
		if own := p.carriedOver(t, s, condition.Predicate); own != nil {
			s.parts, s.predicates = append(s.parts, part{own.sql, []*predicate{own}}), append(s.predicates, own)
		}
	}
	return s, nil
}

// carriedOver returns a.x = 1 for a join a.x = b.y whose other side has b.y = 1, or else nil.
func (p *planner) carriedOver(t *table, s *scan, join *query.Predicate) *predicate {
	if join == nil || join.Column == nil || join.Partner == nil {
		return nil
	}
	for _, condition := range join.Partner.Where.Conjuncts() {
		other := condition.Predicate
		if other == nil || other.Column != join.PartnerColumn || other.Operator != query.Equal || other.Operand == query.Joined || other.Many {
			continue
		}
		if values := p.operands(other, s.call); len(values) == 1 {
			written := *other
			written.Column, written.Columns = join.Column, join.Columns
			own := &predicate{Predicate: &written, scan: s, column: t.column(join.Column.Name), operands: values, sql: quote(join.Column.Name) + " = " + sqltext.QuoteLiteral(values[0])}
			s.lookUp = s.lookUp || own.column.unique
			return own
		}
	}
	return nil
}

// evaluates reports whether an expression is safe, and needs nothing but a row of the table.
func (p *planner) evaluates(t *table, expression string) bool {
	var rows int
	return expression != "" && p.Safe(expression) &&
		p.ask(fmt.Sprintf("SELECT pg_catalog.count(*) FROM (SELECT * FROM %s LIMIT 0) empty WHERE %s", t.existing.Name, expression), &rows)
}

func (p *planner) operands(t *query.Predicate, call Call) (values []string) {
	expressions, array := t.Operands()
	for _, expression := range expressions[:min(len(expressions), maxOperands)] {
		format := "SELECT pg_catalog.to_json(ARRAY[(%s)::pg_catalog.text])"
		if array {
			format = "SELECT pg_catalog.to_json((%s)::pg_catalog.text::pg_catalog.text[])"
		}
		var found []*string
		p.ask(fmt.Sprintf(format, call.bind(expression)), &found)
		for _, value := range found {
			if value != nil && len(values) < maxOperands {
				values = appendNew(values, *value)
			}
		}
	}
	return values
}

// leavesOut reports whether a predicate is an optional filter that the call does not use. A time that is left out is the present, which still filters.
func (c Call) leavesOut(t *query.Predicate) bool {
	isDue := t.Column != nil && t.Column.Category == stats.CategoryTime && strings.HasPrefix(t.Comparison, "<")
	return !isDue && slices.ContainsFunc(c.OptionalParams(), func(p *query.Param) bool {
		return p.Predicate == t && c.Values[slices.Index(c.Params, p)].Null
	})
}

// bind writes the parameters' values into an expression.
func (c Call) bind(expression string) string {
	var sql strings.Builder
	done := 0
	for _, token := range sqltext.Tokens(expression) {
		number, isParam := strings.CutPrefix(token.Text, "$")
		if n, err := strconv.Atoi(number); isParam && err == nil && n >= 1 && n <= len(c.Values) {
			fmt.Fprintf(&sql, "%s(CAST(%s AS %s))", expression[done:token.Start], literal(c.Values[n-1]), c.Types[n-1])
			done = token.End()
		}
	}
	return sql.String() + expression[done:]
}

// rank is highest for the scan that picks the work.
func (s *scan) rank() int {
	rank := len(s.predicates)
	for _, picks := range []bool{s.Limited && !s.OneRow, s.Locks, slices.ContainsFunc(s.predicates, (*predicate).isDue)} {
		if picks {
			rank += 3
		}
	}
	if s.Anti || s.lookUp || s.Query.FiredBy != "" {
		rank -= 100
	}
	return rank
}
