package query

import "testing"

func TestAnExpressionThatCanFailIsNeitherAKeyNorAPredicate(t *testing.T) {
	for expression, want := range map[string]bool{
		"(payload ->> 'ref')::bigint": false, "status::int": false, "a / b": false, "a::int2": false,
		"a % 16": true, "a::numeric": true, "payload ->> 'ref'": true, "lower(status)": true, "coalesce(status, 'waiting')": true,
	} {
		test := where(t, expression+" IS NULL").Predicate
		if (len(test.Keys) > 0) != want || test.Immutable != want {
			t.Errorf("%s: keys %v, immutable %v", expression, test.Keys, test.Immutable)
		}
	}
}
