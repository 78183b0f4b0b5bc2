package query_test

import (
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestSyntaxOfALaterServerIsNamedAsSuch(t *testing.T) {
	for _, sql := range []string{"SELECT lag(a) IGNORE NULLS OVER () FROM t", "INSERT INTO t VALUES (1) ON CONFLICT (a) DO SELECT RETURNING a"} {
		_, err := query.Read(query.Source{SQL: sql}, &stats.Catalog{})
		if err == nil {
			t.Fatalf("%s was read", sql)
		}
		for major, want := range map[int]bool{query.Grammar: false, query.Grammar + 1: true} {
			if got := query.OnServer(err, major).Error(); strings.Contains(got, "cannot read what is new") != want || !strings.Contains(got, "syntax error") {
				t.Errorf("%s on %d: %s", sql, major, got)
			}
		}
	}
}
