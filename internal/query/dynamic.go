package query

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// dynamicQueries returns the statements that an EXECUTE runs. ok is false if its text is not constant.
func (fr *frame) dynamicQueries(d *dynamicQuery, at *assignment) (queries []*Query, ok bool) {
	count, writer := len(d.using), *fr
	writer.literals = &count
	text := writer.value(fr.parsed(d.text), at)
	if text == nil || text.Null {
		return nil, false
	}
	for _, sql := range sqltext.Split(text.Text) {
		tree, err := fr.budget.parse(sql)
		if err != nil || !Parses(sql) {
			return nil, false
		}
		q := &Query{Text: sql, Inner: true, tree: tree}
		if q.Params, err = paramsOf(tree, nil); err != nil || len(q.Params) > count {
			return nil, false
		}
		for n := range min(len(q.Params), len(d.using)) {
			q.Params[n] = fr.using(fr.parsed(d.using[n]), at)
		}
		if fr.function != nil { // EXECUTE plans for its values every time
			q.Function = new(*fr.function)
			q.Function.Settings = append(slices.Clip(q.Function.Settings), "plan_cache_mode=force_custom_plan")
		}
		queries = append(queries, q)
	}
	return queries, true
}

// using returns the parameter for one expression of USING.
func (fr *frame) using(expression *pg.Node, at *assignment) *Param {
	p := &Param{}
	if expression.GetColumnRef() != nil || expression.GetParamRef() != nil {
		bare := &Query{Function: fr.function, tree: clone(expression)}
		if fr.bindVariables(bare); len(bare.Params) == 1 {
			p = bare.Params[0]
		}
	}
	if c := fr.value(expression, at); c != nil {
		p.Value = &c.Value
	}
	return p
}

// builtin computes one of PostgreSQL's functions that build SQL. An argument is nil if it is not known.
func (fr *frame) builtin(name string, arguments []*constant) *constant {
	switch {
	case len(arguments) == 0:
		return nil
	case name == "format":
		return fr.format(arguments[0], arguments[1:])
	case name == "concat":
		return fr.format(textConstant(strings.Repeat("%s", len(arguments))), arguments)
	case len(arguments) > 1:
		return nil
	}
	switch c := arguments[0]; {
	case name == "quote_nullable", name == "quote_literal" && (c == nil || !c.Null):
		return fr.format(textConstant("%L"), arguments)
	case name == "quote_ident":
		return fr.format(textConstant("%I"), arguments)
	case c == nil || c.Null || c.kind != textKind || strings.ContainsFunc(c.Text, func(r rune) bool { return r > unicode.MaxASCII }):
	case name == "lower":
		return textConstant(strings.ToLower(c.Text))
	case name == "upper":
		return textConstant(strings.ToUpper(c.Text))
	}
	return nil
}

// specifier matches all that starts with %. One with a width has no type here, and so is not followed.
var specifier = regexp.MustCompile(`%(?:%|(?:(\d+)\$)?([sIL]))?`)

func (fr *frame) format(pattern *constant, arguments []*constant) *constant {
	if pattern == nil || pattern.Null {
		return nil
	}
	next, known := 0, true
	text := specifier.ReplaceAllStringFunc(pattern.Text, func(written string) string {
		if written == "%%" {
			return "%"
		}
		parts := specifier.FindStringSubmatch(written)
		if position, err := strconv.Atoi(parts[1]); err == nil {
			next = position - 1
		}
		if known = known && parts[2] != "" && next >= 0 && next < len(arguments); !known {
			return ""
		}
		var piece string
		piece, known = fr.formatted(parts[2], arguments[next])
		next++
		fr.budget.spend(len(piece))
		return piece
	})
	if !known {
		return nil
	}
	return textConstant(text)
}

func (fr *frame) formatted(as string, c *constant) (text string, known bool) {
	switch {
	case c == nil && as == "L" && fr.literals != nil: // whatever it is, it is a value
		*fr.literals++
		return "($" + strconv.Itoa(*fr.literals) + ")", true
	case c == nil:
		return "", false
	case c.Null:
		return map[string]string{"L": "NULL"}[as], as != "I"
	case as == "I":
		return sqltext.QuoteName(c.Text), true
	case as == "L":
		return sqltext.QuoteLiteral(c.Text), true
	}
	return c.Text, true
}

// addDynamic lists what an EXECUTE runs, or says why it cannot.
func (s *Statement) addDynamic(fr *frame, inner bodyQuery, owner string) {
	queries, ok := fr.dynamicQueries(inner.dynamic, inner.at.assigned)
	if !ok {
		s.addGap(owner + " runs dynamic SQL whose text is not known from constants and the values given")
	}
	for _, q := range queries {
		if q.Loop = inner.loop; !isQuery(q.tree) && q.tree.GetNotifyStmt() == nil {
			s.addGap(owner + " runs dynamic SQL that is not a query")
			continue
		}
		fr.firing.bindTransitionTables(q)
		s.addInner(q, owner, fr.depth)
	}
}
