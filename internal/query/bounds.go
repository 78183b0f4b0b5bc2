package query

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"
	"google.golang.org/protobuf/proto"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// Any role can put a text in pg_stat_statements, so none may take long to read. BenchmarkWorstInputs has the slowest that pass.
const (
	maxBytes   = 256 << 10
	maxTokens  = 20_000
	maxNesting = 100
	// maxParserSteps counts a token each time that the parser may come back to it.
	maxParserSteps = 100_000
	// maxTreeDepth is for chains that nest without brackets, such as a + b + c.
	maxTreeDepth = 1000
	maxTreeSize  = 5 * maxTokens
	// maxWork is for a statement with its views and functions, in visits to a node.
	maxWork = 400_000
	// visitsPerParse is what the shortest text costs to parse or to write.
	visitsPerParse = 30
	// namesPerVisit can be compared in the time of one visit.
	namesPerVisit = 50
)

var (
	errTooDeep    = errors.New("the statement is nested too deeply")
	errTooComplex = errors.New("the statement is too complex")
)

// twoSyntaxes are the functions whose arguments the parser reads in one syntax, and then again in the other.
var twoSyntaxes = []string{"substring", "overlay", "json_object"}

// A bracket is an open (, [ or CASE.
type bracket struct {
	isCase bool
	// passes is how often the parser may read what is inside.
	passes int
}

// parserSteps bounds the parser's work on a text before it starts, because it backtracks.
func parserSteps(sql string) (steps int, err error) {
	if len(sql) > maxBytes {
		return 0, fmt.Errorf("the statement has more than %d bytes", maxBytes)
	}
	tokens := sqltext.Tokens(sql)
	if len(tokens) > maxTokens {
		return 0, fmt.Errorf("the statement has more than %d tokens", maxTokens)
	}
	open := []bracket{{passes: 1}}
	var previous sqltext.Token
	run := 0 // of opening parentheses, up to this token
	for i, token := range tokens {
		inner := open[len(open)-1]
		if run++; !token.Is("(") {
			run = 0
		}
		isKeyword := !previous.Is(".") && !previous.Is("as")
		switch {
		case run > 1 && opensSubquery(tokens[i:]):
			// Each parenthesis of the run is first tried as the subquery's own.
			open = append(open, bracket{passes: inner.passes + open[len(open)-run+1].passes})
		case run == 1 && slices.Contains(twoSyntaxes, strings.ToLower(strings.TrimLeft(previous.Text, "@:"))):
			open = append(open, bracket{passes: 2 * inner.passes})
		case token.Is("(") || token.Is("[") || (token.Is("case") && isKeyword && !previous.Is("end")):
			open = append(open, bracket{isCase: token.Is("case"), passes: inner.passes})
		case token.Is("end") && isKeyword && inner.isCase:
			open = open[:len(open)-1]
		case token.Is(")") || token.Is("]"):
			for open[len(open)-1].isCase { // it was a column's label
				open = open[:len(open)-1]
			}
			open = open[:max(len(open)-1, 1)]
		}
		// A failed attempt counts the characters up to its error.
		const bytesPerStep = 1000
		steps += inner.passes
		if token.Is("(") && open[len(open)-1].passes > inner.passes {
			steps += inner.passes * (1 + len(sql)/bytesPerStep)
		}
		if previous = token; len(open)-1 > maxNesting || steps > maxParserSteps {
			return 0, errTooDeep
		}
	}
	return steps, nil
}

// opensSubquery reports whether a query follows the parentheses that the tokens start with.
func opensSubquery(tokens []sqltext.Token) bool {
	for _, t := range tokens[:min(len(tokens), maxNesting+1)] {
		if !t.Is("(") {
			return t.Is("select") || t.Is("with") || t.Is("values") || t.Is("table")
		}
	}
	return false
}

// checkTree also counts a shared node each time: SET (a, b) = (…) has its source once for every column.
func checkTree(tree *pg.Node) (err error) {
	count := 0
	var visit func(proto.Message, int)
	visit = func(message proto.Message, depth int) {
		switch count++; {
		case err != nil:
		case depth > maxTreeDepth:
			err = errTooDeep
		case count > maxTreeSize:
			err = errTooComplex
		default:
			eachChild(message, func(child proto.Message) { visit(child, depth+1) })
		}
	}
	visit(tree, 0)
	return err
}

// A budget is the work done on one statement. Views, functions and nested select lists can multiply a short text without limit.
type budget struct{ spent int }

// spend abandons the work, up to the nearest within, once there has been too much.
func (b *budget) spend(visits int) {
	if b.spent += visits; b.spent > maxWork {
		panic(b)
	}
}

func (b *budget) within(work func() error) (err error) {
	defer func() {
		if fault := recover(); fault == b {
			err = errTooComplex
		} else if fault != nil {
			panic(fault)
		}
	}()
	b.spend(1)
	return work()
}

// spendOnText pays for parsing a text, and for the walks over its tree.
func (b *budget) spendOnText(sql string) error {
	const visitsPerStep, bytesPerVisit = 3, 16
	b.spend(min(len(sql), maxBytes) / bytesPerVisit)
	steps, err := parserSteps(sql)
	b.spend(visitsPerStep * steps)
	return err
}

func (b *budget) parse(sql string) (*pg.Node, error) {
	if err := b.spendOnText(sql); err != nil {
		return nil, err
	}
	return parse(sql)
}

// size counts an expression's nodes, and a long string as several.
func size(expression proto.Message) (nodes int) {
	const bytesPerNode = 256
	each(expression, func(n *pg.Node) { nodes += 1 + len(n.GetAConst().GetSval().GetSval())/bytesPerNode })
	return nodes
}
