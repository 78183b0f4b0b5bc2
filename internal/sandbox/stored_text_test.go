package sandbox_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/sandbox"
)

func TestTheNumberingShowsWhichParametersAreBound(t *testing.T) {
	for stored, want := range map[string]int{
		"SELECT FROM t WHERE a = $1 AND b < $2 LIMIT $3":                0,
		"SELECT FROM t WHERE a = $2 AND b < $1 LIMIT $3":                1,
		"UPDATE t SET a = $1 WHERE a IN ($4, $5) AND b < $2 AND c = $3": 3,
		"SELECT FROM t WHERE a = $1 OR b = $1 AND c = '$9' AND d = $2":  1,
	} {
		if got := sandbox.LeastBound(stored); got != want {
			t.Errorf("%s: %d, want %d", stored, got, want)
		}
	}
}
