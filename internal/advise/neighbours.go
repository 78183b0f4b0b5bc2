package advise

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// An OtherStatement reads the same table.
type OtherStatement struct {
	// Name is its query ID or its file. Text is redacted, and may be shortened.
	Name, Text string
	QueryID    int64
	// Source may hold private values.
	Source                      query.Source
	CallsPerSecond, Pages, Rows float64
}

// readingOf describes how another statement asks for a table's rows. There are no counters of its own, so it has no access path.
func readingOf(other OtherStatement, table sqltext.Name, e Evidence) *Reading {
	catalog := e.Statement.Catalog()
	statement, err := query.Read(other.Source, catalog)
	if err != nil || catalog.Relation(table) == nil {
		return &Reading{}
	}
	largest := catalog.Largest(catalog.Relation(table))
	return Read(Evidence{Statement: statement, Pages: 1, Accesses: map[stats.OID]stats.Access{largest.OID: {Pages: 1}}})
}

// IndexesFor returns the first few indexes that could keep another statement cheap.
func IndexesFor(other OtherStatement, table sqltext.Name, e Evidence) []fix.Candidate {
	const most = 3
	r := readingOf(other, table, e)
	if r.Scan == nil {
		return nil
	}
	queues, err := queue.OfEach(r.Statement, e.Declarations)
	if err != nil {
		return nil
	}
	// Only the poll's own values may show in its fix.
	p := poll{Reading: r, queues: queues, values: fix.ValuesOf(query.Source{}, r.catalog, false)}
	return firstOf(slices.DeleteFunc(p.scanCandidates(r.Scan), func(c fix.Candidate) bool {
		return slices.ContainsFunc(c.Indexes, func(i fix.NewIndex) bool { return !p.values.MayShow(i.Definition()) })
	}), most)
}

// Attracted names the other statements for which the planner could choose one of a candidate's indexes, for its order or its range.
func (r *Reading) Attracted(c fix.Candidate) (attracted []fix.OtherStatement) {
	for _, other := range r.OtherStatements {
		for _, i := range c.Indexes {
			if how := attraction(readingOf(other, i.Table.Name, r.Evidence), i.Index); how != "" {
				attracted = append(attracted, fix.OtherStatement{QueryID: other.QueryID, Text: other.Text,
					NotMeasured: "the new index has its " + how + ", so its plan may change for the worse. --prove measures that."})
				break
			}
		}
	}
	return attracted
}

func attraction(r *Reading, i query.Index) string {
	if r.Scan == nil {
		return ""
	}
	for _, s := range append([]*query.Scan{r.Scan}, r.OtherScans...) {
		own := i
		if r.mayImply(query.TableIndex{Index: i}) {
			own.Where = query.Condition{}
		}
		switch {
		case r.isLookUp(s) || !s.Where.Implies(own.Where):
		case own.NeedsNoSort(s):
			return "order"
		case len(own.SearchKeys(s)) > 0 || !i.Where.IsTrue():
			return "range"
		}
	}
	return ""
}
