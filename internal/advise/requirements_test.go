package advise_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
)

func TestAValueThatMayBeLongIsNoBTreeKey(t *testing.T) {
	toast := func(f *fixture) { f.jobs.ToastPages = 10 }
	longest := func(bytes int) func(*fixture) {
		return func(f *fixture) { f.jobs.Column("worker").LongestBytes = &bytes }
	}
	lookUp := func() *fixture { return given(t, "SELECT id FROM jobs WHERE worker = $1") }
	for name, c := range map[string]struct {
		*fixture
		isKey bool
	}{
		"nothing is toasted":       {lookUp(), true},
		"the type sets a limit":    {lookUp().with(toast).with(func(f *fixture) { f.jobs.Column("worker").MaxBytes = 400 }), true},
		"short on a copy":          {lookUp().with(toast).with(longest(20)), true},
		"a key already":            {lookUp().with(toast).index("other", "(due, worker)"), true},
		"something is toasted":     {lookUp().with(toast), false},
		"the type's limit is high": {lookUp().with(toast).with(func(f *fixture) { f.jobs.Column("worker").MaxBytes = 8000 }), false},
		"long on a copy":           {lookUp().with(longest(1500)), false},
		"a sort key":               {given(t, poll+" ORDER BY worker LIMIT 1").with(toast), false},
	} {
		indexes := c.diagnose().indexes()
		isKey := slices.ContainsFunc(indexes, func(i advise.NewIndex) bool { return i.Method == "btree" && strings.Contains(i.KeysSQL(), "worker") })
		if len(indexes) == 0 || isKey != c.isKey {
			t.Errorf("%s: %v", name, indexes)
		}
	}
	lookUp().with(toast).diagnose().builds("USING spgist (worker)")
	lookUp().with(toast).with(shares("worker", liveRows, nil)).diagnose().builds("USING hash (worker)")
}
