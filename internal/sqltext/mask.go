package sqltext

// A role says what may be done with a token. Redact and FingerprintOf share the
// roles, so that a fingerprint never depends on what redaction hides.
type role uint8

const (
	syntax      role = iota // shown and hashed
	hidden                  // a literal or a secret
	hiddenToEnd             // a secret that may run to the end of the text
	constant                // a value that tells nothing: a placeholder, NULL, a type's modifier
	ordinal                 // a column's number in GROUP BY or ORDER BY
	sign                    // the sign of the value after it
)

const (
	// maxDepth is how many levels of brackets are told apart. Deeper numbers are all hidden.
	maxDepth = 32
	// Longer numbers are more likely data than ordinals or modifiers.
	maxOrdinalDigits  = 2
	maxModifierDigits = 4
)

var (
	passwordOwners = words(`role user group server subscription`)
	sortOptions    = words(`asc desc nulls using on with`)
)

// A level is what is known of one pair of brackets.
type level struct {
	// query is false in a window or an aggregate, where ORDER BY 1 is a constant.
	query bool
	// modifiers is true in the brackets of ::numeric(10,2).
	modifiers bool
	// item counts from 1 through a GROUP BY or ORDER BY list, and is 0 outside.
	item int
}

// A masker is a cursor that gives each token its role.
type masker struct {
	cursor
	role    role
	earlier Token // the one before previous
	statementState
}

type statementState struct {
	verb   Token
	depth  int
	levels [maxDepth]level
	// hasPassword is true in a statement such as ALTER ROLE.
	hasPassword bool
	// inSetting is true from SET to the end of a setting's name.
	inSetting bool
	// inSettingValue is true from there to the end of the statement.
	inSettingValue bool
	// dataFollows is true after COPY's FROM STDIN.
	dataFollows bool
}

func (m *masker) start(sql string) {
	m.cursor = newCursor(sql)
	m.role = m.classify()
}

func (m *masker) advance() {
	m.earlier = m.previous
	m.cursor.advance()
	switch {
	case m.role == hiddenToEnd:
		m.cursor = cursor{}
	case m.inSettingValue:
		for !m.done() && !m.token.Is(";") && !hasEscapedQuote(m.token) {
			m.cursor.advance()
		}
	}
	m.role = m.classify()
}

func (m *masker) level() *level {
	if m.depth >= maxDepth {
		return nil
	}
	return &m.levels[m.depth]
}

func (m *masker) classify() role {
	if m.done() {
		return syntax
	}
	if secret := m.secretRole(); secret != syntax {
		return secret
	}
	switch t := m.token; t.Type {
	case String:
		return hidden
	case Placeholder:
		return constant
	case Number:
		return m.numberRole()
	case Word:
		return m.wordRole()
	case QuotedName:
		// An open quote swallows the literals after it.
		if m.next.Text == "" && !isClosedName(t.Text) {
			return hiddenToEnd
		}
	case Operator:
		if t.isSign() && !m.afterOperand() && (m.next.Type == Number || m.next.Type == Placeholder || m.next.isSign()) {
			return sign
		}
	case Punctuation:
		m.punctuate()
	}
	return syntax
}

// secretRole finds the secrets that need not be written as literals.
func (m *masker) secretRole() role {
	if m.verb.Text == "" {
		m.verb = m.token
	}
	switch {
	case m.dataFollows && m.previous.Is(";"):
		return hiddenToEnd
	case m.hasPassword && (m.previous.Is("password") || m.previous.Is("by") && m.earlier.Is("identified")):
		// A password in wrong quotes, or in none, can look like anything.
		return hiddenToEnd
	case m.inSetting && (m.previous.Is("=") || m.previous.Is("to")):
		m.inSetting, m.inSettingValue = false, true
		if m.token.Type == Placeholder && m.token.Text[0] == '$' {
			return constant
		}
		return hidden
	}
	m.inSetting = m.inSetting && (m.token.IsName() || m.token.Is(".") || m.token.Is("="))
	return syntax
}

func (m *masker) afterOperand() bool {
	return m.previous.endsOperand() || m.previous.Type == Word && m.earlier.Is(".")
}

func (m *masker) numberRole() role {
	digits, level := len(m.token.Text), m.level()
	if level == nil || skip(m.token.Text, 0, isDigit) < digits {
		return hidden
	}
	endsItem := m.next.Is(",") || m.next.Is(")")
	if level.modifiers && digits <= maxModifierDigits && endsItem {
		return constant
	}
	if level.item > 0 && digits <= maxOrdinalDigits && (m.previous.Is("by") || m.previous.Is(",")) &&
		(endsItem || m.next.Text == "" || m.next.Is(";") || sortOptions.has(m.next) || clauseStarters.has(m.next)) {
		return ordinal
	}
	return hidden
}

func (m *masker) wordRole() role {
	t := m.token
	switch {
	case m.previous.Is("."):
		return syntax
	case t.Is("true"), t.Is("false"), t.Is("null"):
		if m.previous.Is("is") || m.previous.Is("not") && m.earlier.Is("is") {
			return syntax
		}
		if t.Is("null") {
			return constant
		}
		return hidden
	case t.Is("all") && m.previous.Is("limit"), m.previous.Is("(") && m.earlier.Is("extract") && m.next.Is("from"):
		return constant // pg_stat_statements shows a placeholder for these
	case t.Is("set"):
		m.inSetting = m.verb.Is("set") || m.verb.Is("alter") || m.verb.Is("create")
	case t.Is("stdin"):
		m.dataFollows = m.verb.Is("copy")
	case m.previous.Is("create"), m.previous.Is("alter"):
		m.hasPassword = m.hasPassword || passwordOwners.has(t)
	}
	switch level := m.level(); {
	case level == nil:
	case t.Is("by") && (m.previous.Is("order") || m.previous.Is("group")):
		if level.query || m.depth == 0 {
			level.item = 1
		}
	case t.Is("select"), t.Is("union"), t.Is("intersect"), t.Is("except"):
		level.query, level.item = true, 0
	case level.item > 0 && clauseStarters.has(t):
		level.item = 0
	}
	return syntax
}

func (m *masker) punctuate() {
	switch t := m.token; {
	case t.Is(";"):
		m.statementState = statementState{dataFollows: m.dataFollows}
	case t.opens():
		m.depth++
		if inner := m.level(); inner != nil {
			inCast := m.earlier.Is("::") || m.earlier.Is("as") || m.earlier.Is("character")
			*inner = level{modifiers: t.Is("(") && inCast && typeNames.has(m.previous)}
		}
	case t.closes():
		m.depth = max(m.depth-1, 0)
	case t.Is(","):
		if level := m.level(); level != nil && level.item > 0 {
			level.item++
		}
	}
}

func isClosedName(text string) bool {
	_, closed := quoteEnd(text, skip(text, 0, func(c byte) bool { return c != '"' }), false)
	return closed
}

// hasEscapedQuote reports whether t is a string that would end elsewhere with
// standard_conforming_strings off. The text does not say how it was set.
func hasEscapedQuote(t Token) bool {
	if t.Type != String || t.Text[0] != '\'' && lower(t.Text[0]) != 'n' {
		return false
	}
	for i := 0; i < len(t.Text); i++ {
		if t.Text[i] == '\\' {
			if i++; at(t.Text, i) == '\'' {
				return true
			}
		}
	}
	return false
}
