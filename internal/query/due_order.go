package query

import (
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A DueOrder changes a poll so that one range of one index has its due rows, in order. The poll then means something else.
type DueOrder struct {
	// The Rewrite's From occurs once in the query's text.
	*Rewrite
	// Reorders is set if the order of the rows changes, and Delays if some that came at once now wait for their due time.
	Reorders, Delays bool
	// NullIsDue is set if a row with no due time may be wanted, and so comes first.
	NullIsDue bool
}

// ByDueTime returns the change that bounds all of a scan's rows by a due time's predicate, and sorts by that time first.
// It is nil if the query does both already, or if the scan's LIMIT and WHERE are not in one block of the client's own text.
func (s *Scan) ByDueTime(due *Predicate) *DueOrder {
	block := s.limitedBlock()
	if block == nil || due.Column == nil || s.Aggregated {
		return nil
	}
	subject, bound := s.upperBound(block.WhereClause, due.Column)
	clauses, found := clausesOf(s.Query.Text, block)
	if subject == "" || !found {
		return nil
	}
	bounded := slices.ContainsFunc(s.Where.Conjuncts(), func(part Condition) bool {
		return !slices.ContainsFunc(part.Predicates(), func(p *Predicate) bool { return p.Column != due.Column || !strings.HasPrefix(p.Comparison, "<") })
	}) || s.Where.Implies(Condition{Predicate: due})
	change := &DueOrder{NullIsDue: !bounded && !due.Column.NotNull && !s.Where.Implies(IsNotNull(due.Column))}
	isDue := func(key Key) bool { return key.Column == due.Column }
	change.Reorders = len(s.Order) == 0 || !isDue(s.Order[0]) || s.Order[0].Descending || change.NullIsDue
	change.Delays = !bounded && !s.Where.Implies(or(Condition{Predicate: due}, isNull(due.Column)))
	if bounded && !change.Reorders {
		return nil
	}
	if change.NullIsDue {
		earliest := "'-infinity'"
		if due.Column.Category != stats.CategoryTime {
			earliest = "0"
		}
		subject = "coalesce(" + subject + ", " + earliest + ")"
	}
	// The old order breaks ties, as far as an index can have it.
	order := []string{subject}
	for n, key := range s.Order[:min(len(s.Order), len(clauses.sortKeys))] {
		if !isDue(key) {
			order = append(order, clauses.sortKeys[n])
		}
	}
	text, start, end := s.Query.Text, clauses.orderStart, clauses.orderEnd
	to := "ORDER BY " + strings.Join(order, ", ")
	if start == end {
		to += " "
	}
	switch between := text[clauses.whereEnd:start]; {
	case bounded:
	case block.WhereClause.GetBoolExpr().GetBoolop() == pg.BoolExprType_OR_EXPR:
		start, to = clauses.whereStart, "("+text[clauses.whereStart:clauses.whereEnd]+") AND "+subject+" "+bound+between+to
	default:
		to = "AND " + subject + " " + bound + " " + to
	}
	change.Rewrite = uniqueRewrite(text, start, end, to)
	if _, err := parse(applyRewrites(text, []*Rewrite{change.Rewrite})); err != nil {
		return nil
	}
	return change
}

func isNull(column *stats.Column) Condition {
	p := *IsNotNull(column).Predicate
	p.Operator, p.SQL = IsNull, p.Key+" IS NULL"
	p.canonical = p.SQL
	return Condition{Predicate: &p}
}

// limitedBlock returns the one SELECT with a WHERE and a LIMIT that has the scan's table in its FROM, or nil.
func (s *Scan) limitedBlock() *pg.SelectStmt {
	tree, err := parse(s.Query.Text)
	if err != nil || s.InnerText() != "" {
		return nil
	}
	var blocks []*pg.SelectStmt
	each(tree, func(block *pg.SelectStmt) {
		reads := false
		for _, item := range block.FromClause {
			eachOutsideSubqueries(item, func(node *pg.Node) {
				ref := node.GetRangeVar()
				reads = reads || (ref != nil && relationName(ref).Matches(s.Table.Name) && aliasOf(ref) == s.Alias)
			})
		}
		if reads && block.WhereClause != nil && hasLimit(block) && len(block.DistinctClause) == 0 {
			blocks = append(blocks, block)
		}
	})
	if len(blocks) != 1 {
		return nil
	}
	return blocks[0]
}

// upperBound returns a column as a condition names it, and the rest of its first comparison by < or <=. It does not look under NOT.
func (s *Scan) upperBound(where *pg.Node, column *stats.Column) (subject, bound string) {
	if b := where.GetBoolExpr(); b != nil && b.Boolop != pg.BoolExprType_NOT_EXPR {
		for n := 0; n < len(b.Args) && subject == ""; n++ {
			subject, bound = s.upperBound(b.Args[n], column)
		}
		return subject, bound
	}
	e := where.GetAExpr()
	if e.GetKind() != pg.A_Expr_Kind_AEXPR_OP {
		return "", ""
	}
	left, symbol, right := e.Lexpr, nameOf(e.Name).Name, e.Rexpr
	if strings.HasPrefix(symbol, ">") {
		left, symbol, right = right, commuted[symbol], left
	}
	name := nameOf(left.GetColumnRef().GetFields())
	if (symbol != "<" && symbol != "<=") || name.Name != column.Name || (name.Schema != "" && name.Schema != s.Alias) {
		return "", ""
	}
	return expressionSQL(left), symbol + " " + expressionSQL(right)
}

// clauseOffsets say where a block's condition and its ORDER BY are in the text. Without an ORDER BY, both its offsets are where it would go.
type clauseOffsets struct {
	whereStart, whereEnd, orderStart, orderEnd int
	sortKeys                                   []string
}

func clausesOf(text string, block *pg.SelectStmt) (c clauseOffsets, found bool) {
	tokens := sqltext.Tokens(text)
	first, _ := extent(block.WhereClause)
	at := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Start == first })
	for at > 0 && tokens[at-1].Is("(") {
		at--
	}
	if at < 1 || !tokens[at-1].Is("where") {
		return c, false
	}
	end := endOfItem(tokens, at)
	if end == at || end == len(tokens) {
		return c, false
	}
	c.whereStart, c.whereEnd, c.orderStart, c.orderEnd = tokens[at].Start, tokens[end-1].End(), tokens[end].Start, tokens[end].Start
	if where, err := parseExpression(text[c.whereStart:c.whereEnd]); err != nil || expressionSQL(where) != expressionSQL(block.WhereClause) {
		return c, false
	}
	if !tokens[end].Is("order") {
		return c, len(block.SortClause) == 0
	}
	end++ // to BY, which like a comma comes before a key
	for range block.SortClause {
		at = end + 1
		if end = endOfItem(tokens, at); end <= at {
			return c, false
		}
		c.orderEnd = tokens[end-1].End()
		c.sortKeys = append(c.sortKeys, text[tokens[at].Start:c.orderEnd])
	}
	return c, true
}

// endOfItem returns the position of the token that ends a condition or a sort key.
func endOfItem(tokens []sqltext.Token, at int) int {
	for depth := 0; at < len(tokens); at++ {
		switch t := tokens[at]; {
		case t.Is("(") || t.Is("["):
			depth++
		case depth > 0 && (t.Is(")") || t.Is("]")):
			depth--
		case depth == 0 && !tokens[at-1].Is(".") && slices.ContainsFunc([]string{",", ")", ";", "order", "limit", "offset", "fetch", "for"}, t.Is):
			return at
		}
	}
	return at
}

// uniqueRewrite takes in the tokens around a part of the text until that occurs only once.
func uniqueRewrite(text string, start, end int, to string) *Rewrite {
	from, until, tokens := start, end, sqltext.Tokens(text)
	if next := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Start >= end }); start == end && next >= 0 {
		until = tokens[next].End()
	}
	once := func() bool { return strings.Index(text, text[from:until]) == strings.LastIndex(text, text[from:until]) }
	for _, t := range tokens {
		if t.Start >= until && !once() {
			until = t.End()
		}
	}
	for _, t := range slices.Backward(tokens) {
		if t.Start < from && !once() {
			from = t.Start
		}
	}
	return &Rewrite{From: text[from:until], To: text[from:start] + to + text[end:until], start: from}
}
