package rehearse

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/input"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// observe returns the statements that pg_stat_statements has of the DSN's database. unseen says what it may lack, and how to mend that.
func observe(ctx context.Context, server *postgres.Server, in *stats.Instance) (statements []*statement, unseen []string, err error) {
	evidence := detect.BlindEvidence{
		Instance: in, ExtensionDatabase: in.Databases[in.Database].Name,
		Watches: func(database, _ stats.OID) bool { return database == 0 || database == in.Database },
	}
	var entries []postgres.StoredText
	var evictions int64
	read := func(ctx context.Context, session *postgres.Session) (err error) {
		if evidence.Extension, err = session.Extension(ctx); err == nil && evidence.Extension != nil && evidence.Extension.Usable() && in.Preloaded() {
			entries, evictions, err = session.StoredTexts(ctx, evidence.Extension, in.Database)
		}
		return err
	}
	if err := diagnose.WithDatabase(ctx, server, "", read); err != nil {
		return nil, nil, fmt.Errorf("--observed: reading pg_stat_statements: %w", err)
	}
	// The entries are the whole server's, so a database that the suite makes afresh needs no extension of its own.
	if evidence.Extension == nil && (diagnose.WithDatabase(ctx, server, "postgres", read) != nil || entries == nil) {
		evidence.Extension = nil
	}
	hidden := slices.ContainsFunc(entries, func(e postgres.StoredText) bool { return e.Hidden })
	readable := evidence.Extension != nil && evidence.Extension.Usable() && in.Preloaded()
	for _, c := range detect.AssessBlindness(evidence) {
		if c.Reason != detect.MissingPrivilege || hidden || (evidence.Extension != nil && !readable) {
			unseen = append(unseen, strings.Join(strings.Fields(c.Problem+" "+strings.Join(c.SQL, " ")+" "+c.Advice), " "))
		}
	}
	if !readable {
		return nil, nil, errors.New("--observed needs pg_stat_statements. " + strings.Join(unseen, " "))
	}
	if evictions > 0 {
		unseen = append(unseen, fmt.Sprintf("pg_stat_statements has evicted entries %s, perhaps a poll's. Raise pg_stat_statements.max, and restart the server.",
			human.Count(float64(evictions), "time")))
	}
	return statementsOf(entries), unseen, nil
}

// statementsOf keeps one entry of each text and role. It leaves out our own, and those that are not queries.
func statementsOf(entries []postgres.StoredText) (statements []*statement) {
	type sent struct {
		role        stats.OID
		fingerprint sqltext.Fingerprint
	}
	seen := map[sent]bool{}
	for _, e := range entries {
		key, kind := sent{e.Role, sqltext.FingerprintOf(e.Text)}, sqltext.KindOf(e.Text)
		if e.Hidden || seen[key] || strings.Contains(e.Text, postgres.OwnMark) || kind == sqltext.Utility || isDo(e.Text) {
			continue
		}
		seen[key] = true
		s := &statement{entry: &e.StatementKey, PollFile: input.PollFile{Name: fmt.Sprint("queryid ", e.QueryID)}}
		s.SQL = withoutLiterals(e.Text)
		count, err := query.ParamCount(s.SQL)
		if s.Params, s.Err = slices.Repeat([]query.Value{{Unknown: true}}, count), err; e.Text == "" {
			s.Err = errors.New("the server has lost the statement's text: call pg_stat_statements_reset(), and run the tests again")
		}
		statements = append(statements, s)
	}
	return statements
}

// isDo reports whether a text is a DO block, whose whole body is a literal. Its queries have their own entries where track is all.
func isDo(text string) bool {
	tokens := sqltext.Tokens(text)
	return len(tokens) > 0 && tokens[0].Is("do")
}

// withoutLiterals finishes the server's work: it stores a text as it was sent if the entry was evicted, or reset, since the text was parsed.
func withoutLiterals(text string) string {
	last, _ := query.ParamCount(text)
	return sqltext.ReplaceLiterals(text, func(string, string) string {
		last++
		return fmt.Sprintf(" $%d", last)
	})
}

// adopt gives an entry the text and the settings under which the survey found its tables, and names a poll by its table.
func (s *statement) adopt(read *query.Statement, roleSettings map[string]string) {
	s.SQL, s.Settings = read.Source.SQL, map[string]string{}
	maps.Copy(s.Settings, roleSettings)
	s.Settings["search_path"] = read.Catalog().QuotedSearchPath()
	if len(s.polls) > 0 {
		s.Name = s.polls[0].Interpretations[0].Table.Name.String() + " " + s.Name
	}
}

func (s *statement) isNested() bool { return s.entry != nil && !s.entry.TopLevel }

// distinct leaves one entry of each fingerprint: a poll if there is one, or else one whose tables exist. A file's poll stands for its entries.
// It also leaves out the entries that touch none of the application's tables.
func distinct(statements []*statement) []*statement {
	rank := func(s *statement) int {
		return slices.Index([]bool{s.passedOver == "", s.passedOver != MissingTable, true}, true)
	}
	best := map[sqltext.Fingerprint]*statement{}
	for _, s := range statements {
		if f := sqltext.FingerprintOf(s.SQL); best[f] == nil || rank(s) < rank(best[f]) {
			best[f] = s
		}
	}
	return slices.DeleteFunc(statements, func(s *statement) bool {
		return s.entry != nil && (best[sqltext.FingerprintOf(s.SQL)] != s || (s.passedOver == NotPoll && len(s.tables()) == 0))
	})
}

// passOverNested leaves a function's queries to the statement that calls it, where their variables are known.
func passOverNested(statements []*statement) {
	var bodies [][]string
	for _, s := range statements {
		if read := s.surveyed.Statement; read != nil && len(read.Gaps) == 0 && (s.passedOver == "" || len(s.polls) == 0) {
			for _, f := range read.Functions {
				bodies = append(bodies, namesIn(f.SQL+"\n"+strings.Join(sqltext.Literals(f.SQL), "\n")))
			}
		}
	}
	for _, s := range statements {
		if !s.isNested() {
			continue
		}
		// The first word differs where the function has PERFORM, and the stored text has lost its INTO.
		if names := namesIn(s.SQL); len(names) > 1 && slices.ContainsFunc(bodies, func(body []string) bool { return hasInOrder(body, names[1:]) }) {
			s.passedOver = Nested
		}
	}
}

func namesIn(sql string) (names []string) {
	for _, token := range sqltext.Tokens(sql) {
		if token.IsName() {
			names = append(names, token.Name())
		}
	}
	return names
}

func hasInOrder(all, some []string) bool {
	for _, name := range all {
		if len(some) > 0 && name == some[0] {
			some = some[1:]
		}
	}
	return len(some) == 0
}
