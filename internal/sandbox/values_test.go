package sandbox

import (
	"slices"
	"testing"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestAnAbsentValueFollowsTheDeclaration(t *testing.T) {
	table := &stats.Relation{OID: 1, Name: sqltext.Name{Schema: "public", Name: "jobs"}, Kind: "r",
		Columns: []*stats.Column{{Name: "stand", Type: "int4", BaseType: "int4", Category: stats.CategoryNumber}}}
	catalog := &stats.Catalog{SearchPath: []string{"public"}, Relations: []*stats.Relation{table}}
	statement, err := query.Read(query.Source{SQL: "SELECT FROM jobs WHERE stand = $1"}, catalog)
	if err != nil {
		t.Fatal(err)
	}
	var c Copy
	c.Sandbox = &Sandbox{Options: Options{Catalog: catalog, Declarations: []queue.Declaration{{Table: table.Name, Waiting: queue.Expression{SQL: "stand = 7"}}}}}
	if got := c.absentValues(statement.Queries[0].Params[0], []string{"2"}); !slices.Equal(got, []string{"7", "0"}) {
		t.Error(got)
	}
}
