package input

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

var (
	transactionStarts = []string{"begin", "start"}
	transactionEnds   = []string{"commit", "end", "rollback", "abort"}
	// idleSettings change neither a statement's rows nor its pages, or are overridden by our own limits.
	idleSettings = regexp.MustCompile(`^(\w+_timeout|application_name|client_encoding|client_min_messages|log_\w+|jit\w*|` +
		`max_parallel_\w+|synchronous_commit|track_io_timing|extra_float_digits|cursor_tuple_fraction|(default_)?transaction_\w+)$`)
)

// A statement is a piece other than SET and transaction control, with the settings that are in force for it.
type statement struct {
	SQLFile
	piece
	err error
}

// How long a SET lasts. One under a query's name is sent only with that query.
const (
	forSession = iota
	forTransaction
	forNamedQuery
	scopes
)

// A script follows a file's pieces in order.
type script struct {
	statements []statement
	settings   [scopes]settings
	// waiting has the name and the comments that came with a SET or a BEGIN, for the statement after it.
	waiting piece
}

func (s *script) add(p piece) {
	if p.name != "" {
		s.waiting.name, s.waiting.style = p.name, p.style
		s.restore(forTransaction)
	}
	s.waiting.comments = append(s.waiting.comments, p.comments...)
	switch first := firstToken(p.sql); {
	case p.sql == "", slices.ContainsFunc(transactionStarts, first.Is):
	case slices.ContainsFunc(transactionEnds, first.Is):
		s.restore(forSession)
	case first.Is("set"), first.Is("reset"):
		scope := forSession
		if s.waiting.name != "" && s.waiting.style != dashStyle { // which may be a mere heading
			scope = forNamedQuery
		} else if firstToken(p.sql[first.End():]).Is("local") {
			scope = forTransaction
		}
		for ; scope < scopes; scope++ {
			s.settings[scope].set(p.sql)
		}
	default:
		s.waiting.sql, s.waiting.line = p.sql, p.line
		next := statement{SQLFile: SQLFile{SQL: p.sql}, piece: s.waiting}
		next.Settings, next.err = s.settings[forNamedQuery].inForce()
		if kind := sqltext.KindOf(p.sql); kind == sqltext.Utility || kind == sqltext.Call || kind == sqltext.Unknown || first.Is("prepare") {
			next.err = ErrNotQuery
		}
		s.statements, s.waiting = append(s.statements, next), piece{}
	}
}

// restore forgets the settings that last less long than a scope.
func (s *script) restore(scope int) {
	for shorter := scope + 1; shorter < scopes; shorter++ {
		s.settings[shorter] = settings{maps.Clone(s.settings[scope].values), slices.Clone(s.settings[scope].refused)}
	}
}

// end gives the comments that no statement follows to the last one, which must exist.
func (s *script) end() []statement {
	last := &s.statements[len(s.statements)-1]
	last.comments = append(last.comments, s.waiting.comments...)
	return s.statements
}

type settings struct {
	values  map[string]string
	refused []refusal
}

// A refusal is a SET that cannot be applied. It spoils the statements after it, until a RESET.
type refusal struct {
	name string
	err  error
}

func (s *settings) set(sql string) {
	name, value, err := query.ReadSet(sql)
	switch {
	case err != nil:
	case name == "all":
		clear(s.values)
	case value == "":
		delete(s.values, name)
		s.refused = slices.DeleteFunc(s.refused, func(r refusal) bool { return r.name == name })
	case stats.AffectsPlans(name):
		if s.values == nil {
			s.values = map[string]string{}
		}
		s.values[name] = value
	case name == "role", name == "session_authorization":
		err = errors.New("it sets the role: remove that line, and connect as the role with --dsn")
	case !idleSettings.MatchString(name):
		err = fmt.Errorf("it sets %s, but only search_path, timezone and the planner's settings can be applied: remove that line", name)
	}
	if err != nil {
		s.refused = append(s.refused, refusal{name, err})
	}
}

func (s *settings) inForce() (map[string]string, error) {
	if len(s.refused) > 0 {
		return nil, s.refused[0].err
	}
	values := map[string]string{}
	maps.Copy(values, s.values)
	return values, nil
}
