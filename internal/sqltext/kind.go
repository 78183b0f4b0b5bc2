package sqltext

// Kind is what a statement does, judged by its main verb.
type Kind string

// The kinds, as the kind label shows them.
const (
	Select  Kind = "select"
	Insert  Kind = "insert"
	Update  Kind = "update"
	Delete  Kind = "delete"
	Merge   Kind = "merge"
	Call    Kind = "call"
	Utility Kind = "utility"
	Unknown Kind = "unknown"
	// InsertSelect is an Insert whose Traits say that it reads a table. KindOf does not tell the two apart.
	InsertSelect Kind = "insert_select"
)

// The utility statements that are not maintenance. UtilityKindOf tells them apart, and their label is Utility.
const (
	// Transfer is COPY, CREATE TABLE AS, CREATE MATERIALIZED VIEW or SELECT INTO.
	Transfer Kind = "transfer"
	Refresh  Kind = "refresh"
)

// Label is the value of the kind label.
func (k Kind) Label() string {
	if k == Transfer || k == Refresh {
		return string(Utility)
	}
	return string(k)
}

var tableOptions = words(`global local temp temporary unlogged materialized`)

// UtilityKindOf says more of a statement whose kind is Utility, if it moves rows.
func UtilityKindOf(sql string) Kind {
	c := newCursor(sql)
	for c.token.Is("(") || c.token.Is(";") {
		c.advance()
	}
	switch {
	case c.token.Is("refresh"):
		return Refresh
	case c.token.Is("copy"), c.token.Is("select"), c.token.Is("with"):
		return Transfer
	case !c.token.Is("create"):
		return Utility
	}
	for c.advance(); tableOptions.has(c.token); {
		c.advance()
	}
	if !c.token.Is("table") && !c.previous.Is("materialized") {
		return Utility
	}
	for depth := 0; !c.done() && !c.token.Is(";"); c.advance() {
		switch {
		case c.token.opens():
			depth++
		case c.token.closes():
			depth--
		case depth == 0 && c.token.Is("as"):
			return Transfer
		}
	}
	return Utility
}

var utilityVerbs = words(`abort alter analyse analyze begin checkpoint close cluster comment commit copy create
	deallocate declare discard drop end execute explain fetch grant import listen load lock move notify reassign
	refresh reindex release repack reset revoke rollback savepoint security set show start truncate unlisten vacuum wait`)

// KindOf returns the kind of the first statement in sql. It looks behind
// parentheses, WITH and PREPARE, and gives Unknown when it finds no verb.
func KindOf(sql string) Kind {
	c := newCursor(sql)
	for {
		verb := c.token
		c.advance()
		switch {
		case verb.Is("("), verb.Is(";"):
		case verb.Is("with"):
			c.skipCommonTables()
		case verb.Is("prepare"):
			if c.token.Is("transaction") && !c.next.Is("as") && !c.next.Is("(") {
				return Utility
			}
			c.skipPast("as")
		case verb.Is("select"):
			if c.findsInto() {
				return Utility
			}
			return Select
		default:
			return kindOfVerb(verb)
		}
	}
}

func kindOfVerb(verb Token) Kind {
	switch {
	case verb.Is("values"), verb.Is("table"):
		return Select
	case verb.Is("insert"):
		return Insert
	case verb.Is("update"):
		return Update
	case verb.Is("delete"):
		return Delete
	case verb.Is("merge"):
		return Merge
	case verb.Is("call"), verb.Is("do"):
		return Call
	case utilityVerbs.has(verb):
		return Utility
	default:
		return Unknown
	}
}

// skipCommonTables moves from just after WITH to the statement that uses them.
func (c *cursor) skipCommonTables() {
	for {
		c.skipPast("as")
		c.skipPast("(")
		for depth := 1; depth > 0 && !c.done(); c.advance() {
			if c.token.opens() {
				depth++
			} else if c.token.closes() {
				depth--
			}
		}
		if c.token.Is("search") {
			c.skipPast("set")
			c.advance()
		}
		if c.token.Is("cycle") {
			c.skipPast("using")
			c.advance()
		}
		if !c.token.Is(",") {
			return
		}
	}
}

func (c *cursor) skipPast(text string) {
	for !c.done() && !c.token.Is(text) {
		c.advance()
	}
	c.advance()
}

// findsInto needs no depth: a SELECT may hold INTO nowhere else, except as a column's name.
func (c *cursor) findsInto() bool {
	for ; !c.done() && !c.token.Is(";"); c.advance() {
		if c.token.Is("into") && !c.previous.Is(".") && !c.previous.Is("as") {
			return true
		}
	}
	return false
}
