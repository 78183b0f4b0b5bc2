package spans

import (
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

func TestIsTransaction(t *testing.T) {
	for want, texts := range map[bool][]string{
		true: {
			"begin", "/* a */ COMMIT;", "BEGIN ISOLATION LEVEL SERIALIZABLE", "START TRANSACTION", `SAVEPOINT "s1"`, "ROLLBACK TO a; RELEASE a",
			"PREPARE TRANSACTION 'a'", "BEGIN; SET TRANSACTION READ ONLY", "end",
		},
		false: {"", ";", "SELECT 1", "BEGIN; UPDATE t SET a = 1; COMMIT", "SET a = 1", "set", "PREPARE transaction AS SELECT 1", "'begin'"},
	} {
		for _, text := range texts {
			if IsTransaction(text) != want {
				t.Errorf("%q: want %v", text, want)
			}
		}
	}
}

func TestTransactionCommandsRankAsOneAndKeepTheirSeries(t *testing.T) {
	r := newRig(DefaultLimit)
	for _, text := range []string{"BEGIN", "SAVEPOINT a", "COMMIT", "SELECT 1"} {
		r.Add(&Span{Attributes: Attributes{text: text}, Start: 1, End: 1 + 1e9, Weight: 1}, r.now)
	}
	for _, ranking := range []Ranking{r.Recent(), r.SinceStart()} {
		if q := ranking.Queries[0]; len(ranking.Queries) != 2 || q.Label() != "transactions" || q.Calls != 3 || q.P50 != 1 || q.Share != 0.75 {
			t.Errorf("%+v", ranking)
		}
	}
	if calls := gatherCalls(t, r.Ranker); calls[sqltext.FingerprintOf("COMMIT").String()] != 1 || len(calls) != 5 {
		t.Errorf("%v", calls)
	}
}

func FuzzSummary(f *testing.F) {
	for _, seed := range []string{"SELECT a b", "get user a@b.c", "p(1, 'a')", "a $$b$$", "BATCH x -- y", "e'a' 5", "begin; commit"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		kept := leadingNames(text)
		for token := range sqltext.AllTokens(strings.TrimSuffix(kept, "…")) {
			if token.Type == sqltext.String || token.Type == sqltext.Number || token.Type == sqltext.Comment {
				t.Errorf("%q keeps %q", text, token.Text)
			}
		}
		if IsTransaction("SELECT " + text) {
			t.Errorf("SELECT %s is a transaction command", text)
		}
	})
}
