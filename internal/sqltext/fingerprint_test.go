package sqltext

import (
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"
)

// A pair is a client's text and one that pg_stat_statements kept.
type pair struct {
	A, B, Note string
	Same       bool
}

func readPairs(tb testing.TB) (pairs []pair) {
	tb.Helper()
	data, err := os.ReadFile("testdata/fingerprint-pairs.jsonl")
	if err != nil {
		tb.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		var p pair
		if err := json.Unmarshal([]byte(line), &p); err != nil {
			tb.Fatal(err)
		}
		pairs = append(pairs, p)
	}
	if len(pairs) == 0 {
		tb.Fatal("no pairs")
	}
	return pairs
}

func TestFingerprintJoinsClientAndServerTexts(t *testing.T) {
	right, total := map[string]int{}, map[string]int{}
	for _, p := range readPairs(t) {
		group, _, _ := strings.Cut(p.Note, ":")
		total[group]++
		if (FingerprintOf(p.A) == FingerprintOf(p.B)) == p.Same {
			right[group]++
		} else if group != "hard" { // those need a parser or the catalog
			t.Errorf("%s: want same=%t for\n%s\n%s", p.Note, p.Same, p.A, p.B)
		}
	}
	t.Logf("right: %v of %v", right, total)
}

func TestRedactionKeepsTheFingerprint(t *testing.T) {
	for _, p := range readPairs(t) {
		for _, sql := range []string{p.A, p.B} {
			redacted := Redact(sql, math.MaxInt)
			if !strings.HasSuffix(redacted, ellipsis) && FingerprintOf(redacted) != FingerprintOf(sql) {
				t.Errorf("the fingerprints differ:\n%s\n%s", sql, redacted)
			}
		}
	}
}

func TestFingerprintsAreEqualWithinAGroupOnly(t *testing.T) {
	groups := [][]string{
		{"INSERT INTO t VALUES (1, now())", "INSERT INTO t VALUES ($1, now()), (DEFAULT, now()), (-3, now())"},
		{"INSERT INTO t VALUES (1, 2)"},
		{"INSERT INTO t VALUES (1)", ";; insert into t values (?), (?);;"},
		{"SELECT (a, b) IN ((1, 2))", "SELECT (a, b) IN ((1, 2), (3, 4))"},
		{"SELECT a IN (1)", "SELECT a IN (CAST(-1 AS numeric(3,1)), DATE 'x', 'x'::timestamp(3) with time zone, NULL::s.t[])"},
		{"SELECT a IN (b, c)"},
		{"SELECT a IN (b)"},
		{"SELECT ARRAY[[1,2],[3,4]]::int[]", "SELECT $1", "SELECT$1", "SELECT N$1", "SELECT interval$1", "SELECT - -1"},
		{"SELECT U&'!0061' UESCAPE '!', timestamp with time zone 'x'", "SELECT $1 UESCAPE '!', $2"},
		{"SELECT a AT TIME ZONE'UTC'", "SELECT a AT TIME ZONE$1"},
		{"SELECT a::timestamp"},
		{"SELECT a::timestamp with time zone"},
		{"SELECT a::int"},
		{"SELECT a::text"},
		{"SELECT CAST(1 + a AS int)", "SELECT CAST($1 + a AS int)"},
		{"SELECT CAST(1 + a AS text)"},
		{"SELECT (a + b) * c"},
		{"SELECT a + (b * c)"},
		{"SELECT a, b"},
		{"SELECT a b", "SELECT a AS b"},
		{"SELECT a; SELECT b"},
		{"SELECT a GROUP BY 1, 2", "SELECT a GROUP BY ?, ?"},
		{"SELECT a GROUP BY 2, 1"},
		{"SELECT t.limit - 1", "SELECT t.limit - $1"},
		{"SELECT t.limit + 1"},
		{"ALTER ROLE r PASSWORD one", `ALTER ROLE r PASSWORD "two"`, "ALTER ROLE r PASSWORD 'three'"},
		{"SET search_path = a, b", "SET search_path = $1, $2", "SET search_path = c"},
	}
	seen := map[Fingerprint]string{}
	for _, group := range groups {
		first := FingerprintOf(group[0])
		if other, taken := seen[first]; taken {
			t.Errorf("%q has the fingerprint of %q", group[0], other)
		}
		seen[first] = group[0]
		for _, sql := range group[1:] {
			if FingerprintOf(sql) != first {
				t.Errorf("%q lacks the fingerprint of %q", sql, group[0])
			}
		}
	}
}

// Silences and dashboards hold fingerprints, so a release must not change them.
func TestFingerprintsNeverChange(t *testing.T) {
	if got := Fingerprint(0xab).String(); got != "00000000000000ab" {
		t.Errorf("0xab is written %s", got)
	}
	var all uint64
	for _, p := range readPairs(t) {
		all = 31*all + uint64(FingerprintOf(p.B))
	}
	if got, want := Fingerprint(all).String(), "952b8407e2b74388"; got != want {
		t.Errorf("the fingerprints of the pairs sum to %s, want %s", got, want)
	}
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	for _, p := range readPairs(t) {
		if n := testing.AllocsPerRun(10, func() { FingerprintOf(p.A); KindOf(p.A); Printable(p.Note) }); n != 0 {
			t.Errorf("%v allocations for %s", n, p.A)
		}
	}
}
