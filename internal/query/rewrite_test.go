package query

import "testing"

func TestAnEnumsCastIsDroppedOnlyWhereThatIsEquivalent(t *testing.T) {
	const poll = "SELECT 'é' FROM jobs j WHERE "
	for condition, want := range map[string]string{
		"j.phase::text = 'new' AND done":                   "j.phase = 'new' AND done",
		"(CAST(phase AS varchar) IN ('new', 'retry'))":     "(phase IN ('new', 'retry'))",
		"(phase)::text = ANY (ARRAY['new', 'retry'])":      "phase IN ('new', 'retry')",
		"phase::text <> ALL ('{new,retry}') LIMIT 1":       "phase NOT IN ('new', 'retry') LIMIT 1",
		"phase::text = ALL (ARRAY['new', 'retry'])":        "",
		"phase::text <> ANY (ARRAY['new', 'retry'])":       "",
		"NOT phase::text <> ANY (ARRAY['new', 'retry'])":   "",
		"phase::text IN ('new', 'no such label')":          "",
		"phase::text NOT IN ('new', NULL)":                 "",
		"phase::text < 'new'":                              "",
		"phase::varchar(1) = 'new'":                        "",
		"phase::text = 'retry'::varchar(3)":                "",
		"phase::text = ANY (ARRAY['retry']::varchar(3)[])": "",
		"phase::text = $1":                                 "",
		"a::text = '1'":                                    "",
	} {
		s, got := mustRead(t, Source{SQL: poll + condition, Values: []Value{{Text: "new"}}}, testCatalog()), ""
		if rewrite := s.Scans()[0].Where.Predicates()[0].Rewrite; rewrite != nil {
			rewritten, err := s.Rewritten([]*Rewrite{rewrite})
			if err != nil {
				t.Fatalf("%s: %v", condition, err)
			}
			got = rewritten.Source.SQL[len(poll):]
		}
		if got != want {
			t.Errorf("%s: rewritten as %q, want %q", condition, got, want)
		}
	}
}

func TestARewrittenStatementRemembersWhatVaries(t *testing.T) {
	const poll = "SELECT FROM jobs WHERE phase::text = 'new' AND a <> "
	s := mustRead(t, Source{SQL: poll + "1", OtherCalls: []string{poll + "2"}}, testCatalog())
	rewritten, err := s.Rewritten([]*Rewrite{s.Scans()[0].Where.Predicates()[0].Rewrite})
	if err != nil {
		t.Fatal(err)
	}
	if got := rewritten.Scans()[0].Where.KeepOnly(func(t *Predicate) bool { return t.Immutable }).SQL(); got != "phase = 'new'" {
		t.Errorf("the constants are %q", got)
	}
}

func TestOrderBy(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT FROM jobs limit $1 FOR UPDATE":    "SELECT FROM jobs ORDER BY due limit $1 FOR UPDATE",
		"SELECT FROM jobs FOR UPDATE LIMIT 1":     "",
		"SELECT FROM jobs ORDER BY id LIMIT 1":    "",
		"SELECT DISTINCT a FROM jobs LIMIT 1":     "",
		"SELECT FROM jobs, owners LIMIT 1":        "",
		"SELECT FROM jobs FETCH FIRST 1 ROW ONLY": "",
	} {
		scan, got := mustRead(t, Source{SQL: sql}, testCatalog()).Scans()[0], ""
		if rewrite := scan.OrderBy(ColumnKey(scan.Table.Column("due"))); rewrite != nil {
			got = applyRewrites(sql, []*Rewrite{rewrite})
		}
		if got != want {
			t.Errorf("%s: got %q", sql, got)
		}
	}
}
