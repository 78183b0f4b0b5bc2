package rehearse

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/inventory"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Reason says why a statement was not rehearsed.
type Reason string

// The reasons.
const (
	NotPoll      Reason = "not_a_poll"
	NoTaker      Reason = "nothing_takes_rows"
	Housekeeping Reason = "housekeeping"
	Nested       Reason = "nested"
	Dynamic      Reason = "dynamic_sql"
	MissingTable Reason = "missing_table"
	Unreadable   Reason = "unreadable"
)

// PassedOver is a statement that was not rehearsed.
type PassedOver struct {
	Name, SQL string
	Reason    Reason
	// Detail names the missing tables, or is the error.
	Detail string
}

// signs are what all the statements show together.
type signs struct {
	// writes are by the table's name.
	writes       map[string][]query.Write
	housekeeping []sqltext.Name
	// nested is set if the server records the statements inside functions.
	nested bool
	// inserts is set if a file has a plain INSERT. The files are then all the application's queries, and not only its polls.
	inserts bool
}

// choose gives a reason to each statement that is not to be rehearsed.
func choose(statements []*statement) {
	seen := signs{writes: map[string][]query.Write{}}
	for _, s := range statements {
		seen.nested = seen.nested || s.isNested()
		if read := s.surveyed.Statement; read != nil && len(statements) > 1 && s.entry == nil {
			seen.inserts = seen.inserts || (sqltext.KindOf(s.SQL) == sqltext.Insert && len(read.Scans()) == 0)
		}
		for _, w := range s.writes() {
			seen.writes[w.Table] = append(seen.writes[w.Table], w)
		}
		for _, p := range s.polls {
			if q := p.Interpretations[0]; q.Library != nil {
				for _, name := range q.Library.Housekeeping {
					seen.housekeeping = append(seen.housekeeping, sqltext.Name{Schema: q.Table.Name.Schema, Name: name})
				}
			}
		}
	}
	for _, s := range statements {
		s.passedOver = seen.reasonFor(s)
	}
	passOverNested(statements)
}

func (seen signs) reasonFor(s *statement) Reason {
	read := s.surveyed.Statement
	// What cannot be read is rehearsed if it may be a poll, which then ends in its error.
	unlessPoll := func(reason Reason) Reason {
		if mayBePoll(s.SQL) {
			return ""
		}
		return reason
	}
	switch _, misdeclared := errors.AsType[*declarationError](s.Err); {
	case (s.Alone && !seen.inserts) || s.hasComments() || misdeclared:
		return ""
	case read == nil || (s.Err != nil && len(s.polls) == 0):
		return unlessPoll(Unreadable)
	case len(s.surveyed.Missing) > 0 && s.entry != nil:
		return MissingTable
	case len(s.surveyed.Missing) > 0 && len(s.polls) == 0:
		return unlessPoll(MissingTable)
	case len(s.polls) == 0 && len(read.Gaps) > 0 && slices.ContainsFunc(read.Catalog().Functions, mayRunPoll):
		if s.entry != nil && seen.nested {
			return Dynamic
		}
		return ""
	}
	reason := NotPoll
	for _, p := range s.polls {
		switch q := p.Interpretations[0]; {
		case q.Basis != queue.Declared && slices.Contains(seen.housekeeping, q.Table.Name):
			reason = Housekeeping
		case (p.Doubtful || seen.mayBeList(p)) && !slices.ContainsFunc(seen.writes[q.Table.Name.Name], func(w query.Write) bool { return inventory.Takes(w, p.StateColumns) }):
			reason = NoTaker
		default:
			return ""
		}
	}
	return reason
}

// mayBeList reports whether a poll could be a page of the active or undeleted rows: it is no claim, and waits for no time.
// It must then ask for a switch that is on, or be of a table whose writes are among the statements.
func (seen signs) mayBeList(p queue.Poll) bool {
	q := p.Interpretations[0]
	isOn := func(t *query.Predicate, role queue.Role) bool {
		return role == queue.State && t.Column != nil && t.Column.Category == stats.CategoryBoolean && t.Accepts("t")
	}
	known := q.Basis == queue.Declared || q.Library != nil
	return p.Kind == queue.ReadsWaiting && !known && q.Due == nil && (q.PollHas(isOn) || len(seen.writes[q.Table.Name.Name]) > 0)
}

// hasComments reports whether "rehearse:" comments give the statement values.
func (s *statement) hasComments() bool {
	return len(s.Columns) > 0 || (!s.Private && slices.ContainsFunc(s.Params, func(v query.Value) bool { return !v.Unknown }))
}

// mayBePoll goes by the words of a text whose structure is not known: it claims rows, or takes the first few by more than a key.
func mayBePoll(sql string) bool {
	tokens := sqltext.Tokens(sql)
	has := func(words ...string) bool {
		return slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return slices.ContainsFunc(words, t.Is) })
	}
	hasString := slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return t.Type == sqltext.String })
	return len(tokens) == 0 || (has("skip") && has("locked")) ||
		(has("limit", "fetch") && !has("offset") && (hasString || has("order", "for", "null", "not", "true", "false", "<", "<=")))
}

// mayRunPoll reports whether a function has the words of a poll, if only in the text of its dynamic SQL.
func mayRunPoll(f *stats.Function) bool {
	text := strings.Join(strings.Fields(strings.ToLower(f.SQL)), " ")
	return strings.Contains(text, "skip locked") || (strings.Contains(text, "order by") && strings.Contains(text, "limit"))
}

func (s *statement) asPassedOver() PassedOver {
	p := PassedOver{Name: s.Name, SQL: s.SQL, Reason: s.passedOver}
	if err := cmp.Or(s.Err, s.surveyed.Err); err != nil {
		p.Detail = err.Error()
	} else if s.passedOver == MissingTable {
		var names []string
		for _, name := range s.surveyed.Missing {
			names = append(names, name.String())
		}
		p.Detail = strings.Join(names, ", ")
	}
	return p
}
