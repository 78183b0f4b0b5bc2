package query

import "testing"

func TestAnIntegerIsCastToMeetAFraction(t *testing.T) {
	for condition, want := range map[string]string{
		"id > 5": "id", "id > $1::int": "id", "id > 5000000000": "id", "id > date_part('epoch', now())::bigint": "id",
		"id > 1.5": "(id::numeric)", "$1::numeric * 2 < id": "(id::numeric)", "id > floor(date_part('epoch', now())) - 1.5": "(id::double precision)",
	} {
		if got := where(t, condition).Predicate.Key; got != want {
			t.Errorf("%s: the key is %s, want %s", condition, got, want)
		}
	}
}

func TestAJoinPassesAValueOn(t *testing.T) {
	for condition, want := range map[string]Operand{"o.a = $1": Variable, "o.a > $1": Joined, "o.a = $1 OR o.a IS NULL": Joined} {
		s := mustRead(t, Source{SQL: "SELECT 1 FROM jobs j JOIN owners o ON j.id = o.a WHERE " + condition}, testCatalog())
		if got := s.Scans()[0].Where.Predicate.Operand; got != want {
			t.Errorf("%s: got %v, want %v", condition, got, want)
		}
	}
}

func TestALateralSubqueryOverAFunctionIsCorrelated(t *testing.T) {
	s := mustRead(t, Source{SQL: "SELECT 1 FROM unnest($1::int[]) e (n), LATERAL (SELECT 1 FROM jobs WHERE id = e.n LIMIT 1) j"}, testCatalog())
	if !s.Scans()[0].Correlated {
		t.Error("not correlated")
	}
}

func TestAViewsExpressionCanBeAKey(t *testing.T) {
	const label = "CASE id WHEN 1 THEN 'wanted' ELSE 'lost' END"
	catalog := withView(testCatalog(), "labelled", "SELECT "+label+" AS standing FROM app.jobs")
	if keys := mustRead(t, Source{SQL: "SELECT 1 FROM labelled WHERE standing = $1"}, catalog).Scans()[0].Where.Predicate.Keys; len(keys) != 1 || keys[0].SQL != "("+label+")" {
		t.Errorf("keys %v", keys)
	}
}
