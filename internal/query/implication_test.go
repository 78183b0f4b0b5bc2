package query

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	pg "github.com/sqlc-dev/oliphant"
	"pgregory.net/rapid"
)

func TestImplies(t *testing.T) {
	for _, c := range []struct {
		query, predicate string
		want             bool
	}{
		{"status = 'a' OR status = 'b' AND a = 1", "(status <> 'z'::text)", true},
		{"status IN ('a', 'b')", "((status)::text = ANY ((ARRAY['a'::character varying, 'b'::character varying])::text[]))", true},
		{"status IN ('a', 'b')", "status = 'b' OR status = 'a'", true},
		{"status = ANY ('{a,b}')", "(status = 'a'::text)", false},
		{"done = 'f'", "(NOT done)", true},
		{"done IS TRUE", "(done = true)", false},
		{"NOT done", "(done IS FALSE)", false},
		{"done IS FALSE", "(done IS FALSE)", true},
		{"a < b AND done", "(a < b)", true},
		{"status <> 'a'", "(status = 'b'::text)", false},
		{"status = $1", "(status <> 'z'::text)", false},
		{"due < now()", "(due IS NOT NULL)", true},
		{"a <> ALL ($1)", "a IS NOT NULL", false}, // true of NULL if the array is empty
		{"a IS NOT NULL", "(a, b) IS NOT NULL", false},
		{"a < 3", "a < 10", true},
		{"phase = 'retry'", "phase < 'done'::app.phase", true},
		{"status = 'email'", "status = email", false},
		{"id = 9007199254740993", "id = 9007199254740992", false},
		{"a = 'NaN'", "a < 1", false},
		{"a + b = 1.0", "a + b <> 1", false},
		{"email = 'A'", "email <> 'a'", false},
	} {
		catalog := testCatalog()
		if got := where(t, c.query).Implies(ReadCheck(c.predicate, catalog.Relations[0], catalog)); got != c.want {
			t.Errorf("%s implies %s: got %v", c.query, c.predicate, got)
		}
	}
}

// drawCondition draws one on the numbers a and b.
func drawCondition(t *rapid.T, depth int) string {
	pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "choice") }
	if kind := pick("test", "AND", "OR", "NOT"); depth > 0 && kind == "NOT" {
		return "NOT (" + drawCondition(t, depth-1) + ")"
	} else if depth > 0 && kind != "test" {
		return "(" + drawCondition(t, depth-1) + ") " + kind + " (" + drawCondition(t, depth-1) + ")"
	}
	value := func() string { return pick("0", "1", "2", "0", "1", "NULL") }
	return strings.NewReplacer("#", pick("a", "a", "b"), "~", pick(comparisons...), "$x", value(), "$y", value()).Replace(pick(
		"# ~ $x", "$x ~ #", "a ~ b", "# IN ($x, $y)", "# NOT IN ($x, $y)", "# IS NULL", "# IS NOT NULL", "# BETWEEN $x AND $y",
		"# ~ ANY (ARRAY[$x, $y])", "# ~ ALL (ARRAY[$x, $y])", "# ~ ALL (ARRAY[]::int[])", "# IS DISTINCT FROM $x", "(a, b) = ($x, $y)",
	))
}

// A truth is ordered so that AND is min, OR is max and NOT is negation.
type truth int

const no, unknown, yes truth = -1, 0, 1

func truthOf(b bool) truth { return map[bool]truth{true: yes, false: no}[b] }

// A row has nil for NULL.
type row map[string]*int

func (r row) value(node *pg.Node) *int {
	if text, ok := constantText(node); ok {
		n, _ := strconv.Atoi(text)
		return &n
	}
	return r[nameOf(node.GetColumnRef().GetFields()).Name]
}

func (r row) compare(left *pg.Node, symbol string, right *pg.Node) truth {
	if l, rt := left.GetRowExpr(), right.GetRowExpr(); l != nil {
		return min(r.compare(l.Args[0], symbol, rt.Args[0]), r.compare(l.Args[1], symbol, rt.Args[1]))
	}
	x, y := r.value(left), r.value(right)
	if x == nil || y == nil {
		return unknown
	}
	return truthOf((*x < *y && strings.Contains(symbol, "<")) || (*x == *y && strings.Contains(symbol, "=")) || (*x > *y && strings.Contains(symbol, ">")))
}

// evaluate is SQL's three-valued logic, for what drawCondition writes.
func (r row) evaluate(node *pg.Node) truth {
	fold := func(all bool, parts []*pg.Node, of func(*pg.Node) truth) truth {
		result := truthOf(all)
		for _, part := range parts {
			result = map[bool]truth{true: min(result, of(part)), false: max(result, of(part))}[all]
		}
		return result
	}
	if b := node.GetBoolExpr(); b.GetBoolop() == pg.BoolExprType_NOT_EXPR {
		return -r.evaluate(b.Args[0])
	} else if b != nil {
		return fold(b.Boolop == pg.BoolExprType_AND_EXPR, b.Args, r.evaluate)
	}
	if n := node.GetNullTest(); n != nil {
		return truthOf((r.value(n.Arg) == nil) == (n.Nulltesttype == pg.NullTestType_IS_NULL))
	}
	e := node.GetAExpr()
	symbol, list := nameOf(e.Name).Name, e.Rexpr.GetList().GetItems()
	with := func(value *pg.Node) truth { return r.compare(e.Lexpr, symbol, value) }
	switch e.Kind {
	case pg.A_Expr_Kind_AEXPR_IN:
		return fold(symbol == "<>", list, with)
	case pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_OP_ALL:
		return fold(e.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL, uncast(e.Rexpr).GetAArrayExpr().Elements, with)
	case pg.A_Expr_Kind_AEXPR_BETWEEN:
		return min(r.compare(e.Lexpr, ">=", list[0]), r.compare(e.Lexpr, "<=", list[1]))
	case pg.A_Expr_Kind_AEXPR_DISTINCT:
		return truthOf(with(e.Rexpr) != yes && (r.value(e.Lexpr) != nil || r.value(e.Rexpr) != nil))
	}
	return with(e.Rexpr)
}

// matches has a bit for each pair of values of a and b.
func matches(t *rapid.T, sql string) (rows uint64) {
	values := []*int{nil, new(-1), new(0), new(1), new(2), new(3)}
	if sql == "" {
		return 1<<(len(values)*len(values)) - 1
	}
	tree, err := parseExpression(sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	for n := range len(values) * len(values) {
		if (row{"a": values[n/len(values)], "b": values[n%len(values)]}).evaluate(tree) == yes {
			rows |= 1 << n
		}
	}
	return rows
}

func TestImpliesIsSound(t *testing.T) {
	catalog := testCatalog()
	rapid.Check(t, func(t *rapid.T) {
		// Few pairs imply one another, so each run tries many.
		var texts []string
		var conditions []Condition
		var rows []uint64
		for n := range 24 {
			sql := drawCondition(t, n%3)
			texts, conditions, rows = append(texts, sql), append(conditions, ReadCheck(sql, catalog.Relations[0], catalog)), append(rows, matches(t, sql))
		}
		for i, c := range conditions {
			for j, other := range conditions {
				if c.Implies(other) && rows[i]&^rows[j] != 0 {
					t.Fatalf("%s does not imply %s", texts[i], texts[j])
				}
			}
		}
	})
}

func TestAConditionKeepsItsMeaningAndImpliesItsWeakenedForm(t *testing.T) {
	catalog := testCatalog()
	rapid.Check(t, func(t *rapid.T) {
		sql := drawCondition(t, 3)
		c := ReadCheck(sql, catalog.Relations[0], catalog)
		if matches(t, c.SQL()) != matches(t, sql) {
			t.Fatalf("%s is not %s", sql, c.SQL())
		}
		weak := c.KeepOnly(func(test *Predicate) bool { return rapid.Bool().Draw(t, fmt.Sprint("keep ", test.SQL)) })
		if !c.Implies(weak) || matches(t, sql)&^matches(t, weak.SQL()) != 0 {
			t.Fatalf("%s does not imply %s", sql, weak.SQL())
		}
	})
}
