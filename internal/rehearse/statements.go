package rehearse

import (
	"context"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/input"
	"github.com/pgflatline/pgflatline/internal/inventory"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A statement is one of the application's, from a file or from pg_stat_statements.
type statement struct {
	input.PollFile
	// entry is nil for a file's statement.
	entry    *stats.StatementKey
	surveyed inventory.Surveyed
	polls    []queue.Poll
	// passedOver is empty if the statement is rehearsed.
	passedOver Reason
}

func (s *statement) source() query.Source {
	return query.Source{SQL: s.SQL, Values: s.Params, Normalized: s.entry != nil}
}

// survey gives each statement its structure, on one connection.
func survey(ctx context.Context, session *postgres.Session, in *stats.Instance, statements []*statement, declarations []queue.Declaration) error {
	reader, settings := inventory.NewSurvey(session, in), map[stats.OID]map[string]string{}
	for _, s := range statements {
		role, login := in.Role, stats.OID(0)
		if s.entry != nil {
			role, login = s.entry.Role, s.entry.Role
		}
		var err error
		if _, known := settings[login]; !known {
			if settings[login], err = session.RoleSettings(ctx, login); err != nil {
				return err
			}
		}
		path, isSet := s.Settings["search_path"]
		if !isSet {
			path = settings[login]["search_path"]
		}
		if _, exists := in.Roles[role]; !exists {
			role = in.Role // a suite may drop its roles
		}
		if s.surveyed, err = reader.Read(ctx, s.source(), role, stats.SearchPath(path, in.Roles[role])); err != nil {
			return err
		}
		if read := s.surveyed.Statement; read != nil {
			if s.polls, err = queue.PollsOf(read, declarations); err != nil {
				s.Err = &declarationError{err}
			}
			if s.entry != nil {
				s.adopt(read, settings[login])
			}
		}
	}
	return nil
}

// A declarationError is an entry of the queues file that does not fit a statement's table.
type declarationError struct{ error }

// tables returns those that the statement reads or writes, through views and functions too.
func (s *statement) tables() []*stats.Relation {
	if s.surveyed.Statement == nil {
		return nil
	}
	return s.surveyed.Statement.Catalog().Relations
}

// writes lists what the statement, and the functions that it calls, change in existing rows.
func (s *statement) writes() (all []query.Write) {
	texts := []string{s.SQL}
	if read := s.surveyed.Statement; read != nil {
		for _, q := range read.Queries {
			if q.Inner {
				texts = append(texts, q.Text)
			}
		}
	}
	for _, text := range texts {
		writes, _ := query.WritesOf(text) // one that cannot be parsed is not known to take rows
		all = append(all, writes...)
	}
	return all
}

// othersOn returns the other statements on the tables of a poll's subject: the polls, then those that scan, and then the INSERTs.
func (s *statement) othersOn(subject *diagnose.Subject, all []*statement) (others []advise.OtherStatement) {
	isPolled := func(t *stats.Relation) bool { return subject.Catalog().Relation(t.Name) != nil }
	found := slices.DeleteFunc(slices.Clone(all), func(other *statement) bool {
		return other == s || other.passedOver == Nested || !slices.ContainsFunc(other.tables(), isPolled)
	})
	rank := func(other *statement) int {
		return slices.Index([]bool{other.passedOver == "", len(other.surveyed.Statement.Scans()) > 0, true}, true)
	}
	slices.SortStableFunc(found, func(a, b *statement) int { return rank(a) - rank(b) })
	for _, other := range found {
		shown := advise.OtherStatement{Name: other.Name, Text: sqltext.Redact(other.SQL, advise.MaxQueryBytes), Source: other.source()}
		if other.entry != nil {
			shown.QueryID = other.entry.QueryID
		}
		others = append(others, shown)
	}
	return others
}
