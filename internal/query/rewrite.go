package query

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/sqlc-dev/oliphant"
	"google.golang.org/protobuf/proto"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Rewrite replaces a part of a query's text.
type Rewrite struct {
	From, To string
	// Enum, Before and After are set for a changed predicate: both forms, in bare SQL, to be compared on each of the column's labels.
	Enum          *stats.Column
	Before, After string

	start int
}

// withoutCast rewrites a predicate on an enum's text as the same predicate on the enum. That is equivalent
// because the operator is kept, it is = or <>, and each value is a label, which has only one text.
func (r *reader) withoutCast(original *pg.Node, p *Predicate) *Rewrite {
	e := original.GetAExpr()
	if e == nil || len(p.Columns) != 1 || p.Operand != Constant || (p.Operator != Equal && p.Operator != NotEqual) || len(p.Values) == 0 {
		return nil
	}
	cast, column := e.Lexpr.GetTypeCast(), p.Columns[0]
	if cast.GetArg().GetColumnRef() == nil || !isTextType(cast.TypeName) || p.Key != "("+expressionSQL(castNode(columnNode(column.Name), cast.TypeName))+")" ||
		slices.ContainsFunc(p.Values, func(value string) bool { return !slices.Contains(column.Labels, value) }) {
		return nil
	}
	compare := func(subject *pg.Node) string {
		values := make([]*pg.Node, len(p.Values))
		for i, value := range p.Values {
			values[i] = pg.MakeAConstStrNode(value, -1)
		}
		if len(values) == 1 {
			return expressionSQL(pg.MakeAExprNode(pg.A_Expr_Kind_AEXPR_OP, e.Name, subject, values[0], -1))
		}
		return expressionSQL(pg.MakeAExprNode(pg.A_Expr_Kind_AEXPR_IN, e.Name, subject, pg.MakeListNode(values), -1))
	}
	start, end, found := r.locate(original)
	if !found {
		return nil
	}
	return &Rewrite{From: r.query.Text[start:end], To: compare(cast.Arg), Enum: column, Before: p.SQL, After: compare(columnNode(column.Name)), start: start}
}

// extent returns the offsets of the first and the last token that a tree records.
func extent(node *pg.Node) (first, last int) {
	first = -1
	walk(node, func(m proto.Message) bool {
		if located, ok := m.(interface{ GetLocation() int32 }); ok && located.GetLocation() > 0 {
			at := int(located.GetLocation())
			if last = max(last, at); first < 0 || at < first {
				first = at
			}
		}
		return true
	})
	return max(first, 0), last
}

// forgetLocations is for a tree that comes from another text.
func forgetLocations(node *pg.Node) {
	walk(node, func(m proto.Message) bool {
		if field := m.ProtoReflect().Descriptor().Fields().ByName("location"); field != nil {
			m.ProtoReflect().Clear(field)
		}
		return true
	})
}

// locate finds an expression's text. The tree has no ends, so it tries the nearest brackets until the text reads the same.
func (r *reader) locate(expression *pg.Node) (start, end int, found bool) {
	const reach = 8
	text := r.query.Text
	r.budget.spend(len(text) / 8)
	first, last := extent(expression)
	tokens, want := sqltext.Tokens(text), expressionSQL(expression)
	from := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Start == first })
	to := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Start == last })
	for i := from; i >= max(from-reach, 0) && to >= from && (i == from || tokens[i].Is("(")); i-- {
		for _, closing := range tokens[to:min(to+reach, len(tokens))] {
			r.budget.spend(visitsPerParse + closing.End() - tokens[i].Start)
			if parsed, err := parseExpression(text[tokens[i].Start:closing.End()]); err == nil && expressionSQL(parsed) == want {
				return tokens[i].Start, closing.End(), true
			}
		}
	}
	return 0, 0, false
}

// OrderBy returns the rewrite that orders a LIMIT without ORDER BY, or nil if the scan has none.
// Any rows that the new query returns, the old one could have.
func (s *Scan) OrderBy(key Key) *Rewrite {
	tokens := sqltext.Tokens(s.Query.Text)
	at := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Start == s.limitAt })
	if s.limitAt == 0 || at < 1 || !tokens[at-1].Is("limit") {
		return nil
	}
	limit := tokens[at-1]
	rewrite := &Rewrite{From: limit.Text, To: "ORDER BY " + key.Definition() + " " + limit.Text, start: limit.Start}
	// After OFFSET or FOR UPDATE is no place for it.
	if _, err := parse(applyRewrites(s.Query.Text, []*Rewrite{rewrite})); err != nil {
		return nil
	}
	return rewrite
}

// Rewritten reads the statement again with changes to its own text.
func (s *Statement) Rewritten(rewrites []*Rewrite) (*Statement, error) {
	source := s.Source
	source.SQL, source.OtherCalls = applyRewrites(source.SQL, rewrites), nil
	rewritten, err := Read(source, s.catalog)
	if err != nil {
		return nil, err
	}
	// The same constants vary, and a rewrite keeps the predicates in their order.
	for i, scan := range rewritten.Scans() {
		before := s.Scans()[i].Where.Predicates()
		for n, p := range scan.Where.Predicates() {
			if n < len(before) && before[n].Operand > p.Operand {
				p.vary()
			}
		}
	}
	return rewritten, nil
}

func applyRewrites(text string, rewrites []*Rewrite) string {
	var out strings.Builder
	done := 0
	for _, r := range slices.SortedFunc(slices.Values(rewrites), func(a, b *Rewrite) int { return a.start - b.start }) {
		if r.start >= done {
			out.WriteString(text[done:r.start] + r.To)
			done = r.start + len(r.From)
		}
	}
	return out.String() + text[done:]
}

// WithConstants reads the statement again with constants in the place of some of its own parameters.
func (s *Statement) WithConstants(constants map[*Param]string) (*Statement, error) {
	var rewrites []*Rewrite
	for _, token := range sqltext.Tokens(s.Source.SQL) {
		for n, p := range s.Queries[0].Params {
			if value, known := constants[p]; known && token.Text == "$"+strconv.Itoa(n+1) {
				rewrites = append(rewrites, &Rewrite{From: token.Text, To: sqltext.QuoteLiteral(value), start: token.Start})
			}
		}
	}
	source := s.Source
	source.SQL = applyRewrites(source.SQL, rewrites)
	return Read(source, s.catalog)
}
