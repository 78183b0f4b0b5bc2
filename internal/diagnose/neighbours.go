package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// MaxNeighbours is how many of a table's other statements are looked into, the busiest first.
const MaxNeighbours = 8

const guessedNeighbours = "The other statements' parameters have values from the table that reproduce their cost. Their real values were not seen."

// WithNeighbours returns the subject with a catalog that also has what its table's other statements name, and what ownSQL does.
// Their other tables are left out if copying those would be unsafe or would more than double the copy.
func (s *Subject) WithNeighbours(ctx context.Context, ownSQL ...string) *Subject {
	const smallPages = 1000
	var all, onOwnTables []string
	for _, other := range s.OtherStatements[:min(len(s.OtherStatements), MaxNeighbours)] {
		if uses, err := query.UsesOf(other.Source.SQL); err == nil {
			if all = append(all, other.Source.SQL); !slices.ContainsFunc(uses.Relations, func(name sqltext.Name) bool { return s.Catalog().Relation(name) == nil }) {
				onOwnTables = append(onOwnTables, other.Source.SQL)
			}
		}
	}
	for _, texts := range [][]string{all, onOwnTables} {
		if len(texts) == 0 {
			break
		}
		wider := *s
		err := WithDatabase(ctx, s.Server, s.Database, func(ctx context.Context, session *postgres.Session) (err error) {
			wider.Statement, err = s.readAgain(ctx, session, slices.Concat(texts, ownSQL)...)
			return err
		})
		if err == nil && wider.RowSecurity() == nil && sandbox.Grants(wider.Catalog(), "") == "" && pagesOf(wider.Catalog()) <= 2*pagesOf(s.Catalog())+smallPages &&
			sandbox.CheckOwners(wider.Statement, wider.Catalog()) == nil && sandbox.CheckTables(wider.Catalog()) == nil {
			return &wider
		}
	}
	return s
}

func pagesOf(catalog *stats.Catalog) (pages int64) {
	for _, table := range catalog.Relations {
		pages += table.Pages + table.ToastPages
	}
	return pages
}

// A Measurer finds another statement's cost on a copy.
type Measurer func(*query.Query, advise.OtherStatement) (*sandbox.Neighbour, error)

// MeasureNeighbours gives a situation the other statements that read a table, and the trials those that could not be measured.
// guessed is what to say if their values were not known.
func (t *Trials) MeasureNeighbours(situation *sandbox.Situation, e advise.Evidence, table sqltext.Name, measure Measurer, guessed string) {
	t.Unmeasured = nil
	for n, other := range e.OtherStatements {
		shown := fix.OtherStatement{QueryID: other.QueryID, Text: other.Text}
		neighbour, err := (*sandbox.Neighbour)(nil), fmt.Errorf("only the %d busiest are measured", MaxNeighbours)
		if n < MaxNeighbours {
			neighbour, err = measureNeighbour(other, t.Statement.Catalog(), measure)
		}
		switch {
		case err != nil:
			shown.NotMeasured = Sentence(err)
			t.Unmeasured = append(t.Unmeasured, shown)
		case neighbour != nil:
			neighbour.OtherStatement, neighbour.Remedies = shown, advise.IndexesFor(other, table, e)
			situation.Neighbours = append(situation.Neighbours, neighbour)
			if neighbour.Guessed && !slices.Contains(t.Assumes, guessed) {
				t.Assumes = append(t.Assumes, guessed)
			}
		}
	}
}

func (p *proof) measureNeighbours(ctx context.Context, e advise.Evidence, trials *Trials) {
	e.OtherStatements = p.OtherStatements
	trials.MeasureNeighbours(trials.Situations[0], e, p.reading.Table.Name, func(q *query.Query, other advise.OtherStatement) (*sandbox.Neighbour, error) {
		return p.copied.Neighbour(ctx, q, sandbox.Observed{Pages: other.Pages, Rows: other.Rows})
	}, guessedNeighbours)
}

// measureNeighbour returns nil for a statement that scans nothing, such as an INSERT.
func measureNeighbour(other advise.OtherStatement, catalog *stats.Catalog, measure Measurer) (*sandbox.Neighbour, error) {
	statement, err := query.Read(other.Source, catalog)
	if err != nil {
		return nil, errors.New("its text could not be read")
	}
	if err := sandbox.CheckOwners(statement, catalog); err != nil {
		return nil, err
	}
	scans := statement.Scans()
	if len(scans) == 0 && len(statement.Gaps) == 0 && sandbox.Check(statement.Queries[0], catalog) == nil {
		return nil, nil
	}
	if len(scans) == 0 || slices.ContainsFunc(scans, func(s *query.Scan) bool { return s.Query != scans[0].Query }) {
		return nil, errors.New("it is not one query on the tables that were copied")
	}
	if uses := scans[0].Query.Uses(); slices.ContainsFunc(uses.Relations, func(name sqltext.Name) bool { return catalog.Relation(name) == nil }) {
		return nil, errors.New("it reads a table that was not copied")
	}
	return measure(scans[0].Query, other)
}
