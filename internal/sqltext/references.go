package sqltext

import (
	"slices"
	"strings"
)

const (
	maxReferences = 64
	maxScopes     = 1000
)

var (
	// reserved words are never a bare relation or function.
	reserved = words(`all and any array as asymmetric both case cast check collate cross default distinct do else end
		except fetch for from full group having ilike in inner intersect into is join lateral leading like limit
		natural not null offset on only or order placing returning select some symmetric table then to trailing
		union unique using variadic when where window with`)

	// notCalls stand before a bracket as part of the grammar.
	notCalls = words(`between by coalesce conflict copy cube elsif escape execute exists explain extract filter greatest
		grouping if include insert key least materialized nullif operator over overlaps perform query repeatable
		return rollup row set sets values while zone`)

	// notBeforeUpdate make UPDATE a lock mode, an event or a privilege.
	notBeforeUpdate = words(`for key do on or of before after grant revoke`)
)

// References returns the relations that sql reads or writes and the functions and
// procedures that it calls: each once, in order, and at most 64 of either. It also
// reads PL/pgSQL, and the body of a DO. The target of SELECT INTO is left out,
// since there it is a variable. The names may share the memory of sql.
func References(sql string) (relations, functions []Name) {
	relations, functions, _ = ReferencesAndTargets(sql)
	return relations, functions
}

// ReferencesAndTargets also returns those of the relations that sql writes to, copies or refreshes.
func ReferencesAndTargets(sql string) (relations, functions, targets []Name) {
	var r referenceReader
	for _, body := range r.read(sql) {
		r.read(body)
	}
	return r.relations, r.functions, r.targets
}

// An expectation is what the next name would be.
type expectation uint8

const (
	noRelation expectation = iota
	source                 // a relation, a common table or a function
	target                 // a relation, perhaps with a list of columns
)

// A scope is a statement or one pair of brackets in it.
type scope struct {
	expect expectation
	// takesFrom and takesUsing are true once a verb has made those words lead to relations.
	takesFrom, takesUsing bool
	// list is what a comma leads to.
	list              expectation
	inWith, recursive bool
	commonTables      []string
	// defines is the common table whose body this is.
	defines string
}

type referenceReader struct {
	relations, functions, targets []Name

	tokens []Token
	scopes []scope
	// commonTables counts the definitions in scope, by name.
	commonTables map[string]int
}

// read collects the names in sql, and returns the bodies of its DO statements.
func (r *referenceReader) read(sql string) (bodies []string) {
	r.tokens, r.scopes, r.commonTables = Tokens(sql), []scope{{}}, map[string]int{}
	verb := r.at(0)
	for i := 0; i < len(r.tokens) && len(r.scopes) < maxScopes; i++ {
		t, s := r.tokens[i], r.scope()
		expect := s.expect
		s.expect = noRelation
		switch {
		case t.Is(";"):
			for len(r.scopes) > 0 {
				r.leave()
			}
			r.scopes, verb = append(r.scopes, scope{}), r.at(i+1)
		case t.opens():
			if expect != source {
				expect = noRelation
			}
			r.scopes = append(r.scopes, scope{expect: expect, list: expect})
		case t.closes() && len(r.scopes) > 1:
			if name := r.leave(); name != "" {
				r.define(name)
			}
		case t.Is("with"), t.Is(",") && s.inWith:
			i = r.commonTable(i)
		case t.Is(","):
			s.expect = s.list
		case t.Type == String && verb.Is("do") && !r.at(i-1).Is("language"):
			bodies = append(bodies, unquoteBody(t.Text))
		case t.Is("only"), t.Is("lateral"):
			s.expect = expect
		case t.IsName() && !r.keyword(i, expect):
			i = r.name(i, expect)
		}
	}
	return bodies
}

func (r *referenceReader) at(i int) Token {
	if i < 0 || i >= len(r.tokens) {
		return Token{}
	}
	return r.tokens[i]
}

func (r *referenceReader) scope() *scope { return &r.scopes[len(r.scopes)-1] }

func (r *referenceReader) leave() (defines string) {
	left := r.scope()
	for _, name := range left.commonTables {
		r.commonTables[name]--
	}
	r.scopes = r.scopes[:len(r.scopes)-1]
	return left.defines
}

func (r *referenceReader) define(name string) {
	s := r.scope()
	s.commonTables = append(s.commonTables, name)
	r.commonTables[name]++
}

// commonTable enters the body of a "name (columns) AS (" that follows token i, if one does.
func (r *referenceReader) commonTable(i int) (last int) {
	s, j := r.scope(), i+1
	if r.at(i).Is("with") {
		if s.recursive = r.at(j).Is("recursive") && !r.at(j+1).Is("as"); s.recursive {
			j++
		}
	}
	name := r.at(j).Name()
	if j++; r.at(j).Is("(") {
		for j++; r.at(j).IsName() || r.at(j).Is(","); {
			j++
		}
		j++
	}
	if name == "" || !r.at(j).Is("as") {
		return i
	}
	for j++; r.at(j).Is("not") || r.at(j).Is("materialized"); {
		j++
	}
	if !r.at(j).Is("(") {
		return i
	}
	s.inWith, s.list = true, noRelation
	// Without RECURSIVE, the name still means a table inside its own body.
	if s.recursive {
		r.define(name)
	}
	r.scopes = append(r.scopes, scope{defines: name})
	return j
}

// keyword follows the grammar at token i, and reports whether that token cannot be a name.
func (r *referenceReader) keyword(i int, expect expectation) bool {
	s, previous, t, next := r.scope(), r.at(i-1), r.at(i), r.at(i+1)
	switch {
	case t.Type != Word, previous.Is("."), previous.Is("as") && (next.Is(",") || next.Is("from")) && !t.Is("select"):
		return false
	case t.Is("select"), t.Is("values") && next.Is("("):
		s.takesFrom, s.inWith, s.list = true, false, noRelation
	case t.Is("from"):
		comparison := previous.Is("distinct") && (r.at(i-2).Is("is") || r.at(i-2).Is("not"))
		if s.takesFrom && !comparison {
			s.expect, s.list = source, source
			if previous.Is("delete") {
				s.expect = target
			}
		}
	case t.Is("join"):
		s.expect = source
	case t.Is("into") && (previous.Is("insert") || previous.Is("merge")):
		s.expect, s.takesUsing, s.inWith = target, previous.Is("merge"), false
	case t.Is("using") && s.takesUsing:
		s.expect, s.list, s.takesUsing = source, source, false
	case t.Is("table"):
		if !next.Is("if") && !next.Is("(") {
			s.expect, s.inWith = source, false
			if previous.Type == Word && !reserved.has(previous) {
				s.expect = target // CREATE TABLE t (…)
			}
		}
	case t.Is("view") && r.at(i-2).Is("refresh"), t.Is("concurrently") && r.at(i-3).Is("refresh"):
		s.expect = target
	case t.Is("rows") && next.Is("from") && expect == source:
	case expect != noRelation && !reserved.has(t):
		return false
	case t.Is("perform"):
		s.takesFrom = true
	case t.Is("delete") && next.Is("from"):
		s.takesFrom, s.takesUsing, s.inWith = true, true, false
	case t.Is("update") && next.IsName() && !next.Is("set") && !notBeforeUpdate.has(previous) && !previous.Is(","):
		s.expect, s.takesFrom, s.inWith = target, true, false
	case (t.Is("truncate") || t.Is("copy")) && !s.takesFrom && next.IsName():
		s.expect, s.list = target, target
	case clauseStarters.has(t):
		s.list = noRelation
	default:
		return reserved.has(t)
	}
	return true
}

// name records the dotted name that starts at token i, and returns its last token.
func (r *referenceReader) name(i int, expect expectation) (last int) {
	previous, first := r.at(i-1), r.at(i)
	var schema Token
	for r.at(i+1).Is(".") && r.at(i+2).IsName() {
		schema, i = r.at(i), i+2
	}
	called, bare := r.at(i+1).Is("("), schema.Text == ""
	if !called && expect == noRelation {
		return i
	}
	name := Name{Schema: schema.Name(), Name: r.at(i).Name()}
	switch {
	case expect == target:
		r.relations, r.targets = appendReference(r.relations, name), appendReference(r.targets, name)
	case !called:
		if !bare || r.commonTables[name.Name] == 0 {
			r.relations = appendReference(r.relations, name)
		}
	case previous.Is("::"), previous.Is("as"), bare && (notCalls.has(first) || typeNames.has(first)):
	case expect == noRelation && r.scope().list == source && previous.endsOperand() && !previous.Is("zone"):
		// An alias with its columns.
	default:
		r.functions = appendReference(r.functions, name)
	}
	return i
}

func appendReference(names []Name, name Name) []Name {
	if len(names) == maxReferences || name.Name == "" || slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

var bodyEscapes = strings.NewReplacer(`''`, `'`, `\'`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\t`, "\t")

// unquoteBody returns the code inside a String token.
func unquoteBody(text string) string {
	if tag := dollarTag(text); tag != "" {
		return strings.TrimSuffix(text[len(tag):], tag)
	}
	body := strings.TrimSuffix(text[strings.IndexByte(text, '\'')+1:], "'")
	if lower(text[0]) == 'e' {
		return bodyEscapes.Replace(body)
	}
	return strings.ReplaceAll(body, "''", "'")
}
