package advise_test

import (
	"slices"
	"testing"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestNoIndexIsBuiltTwice(t *testing.T) {
	const wanted = "(due) WHERE status = 'pending'"
	for existing, builds := range map[string]bool{
		wanted: false,
		"USING btree (due DESC, id) WHERE ('pending'::text = status)": false,
		"(id, due) WHERE status = 'pending'":                          true,
		"(due) WHERE status = 'failed'":                               true,
		"USING brin " + wanted:                                        true,
	} {
		indexes := given(t, poll+" ORDER BY due LIMIT 1").index("existing", existing).diagnose().indexes()
		if slices.ContainsFunc(indexes, func(i fix.NewIndex) bool { return i.Definition() == wanted }) != builds {
			t.Errorf("beside %s: %v", existing, indexes)
		}
	}
}

func TestAnIndexThatSomethingNeedsIsNeverDropped(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*stats.IndexDefinition)
		dropped bool
	}{
		"plain":     {func(*stats.IndexDefinition) {}, true},
		"primary":   {primary, false},
		"unique":    {func(i *stats.IndexDefinition) { i.Unique = true }, false},
		"exclusion": {func(i *stats.IndexDefinition) { i.Constraint = true }, false},
		"attached":  {func(i *stats.IndexDefinition) { i.Attached = true }, false},
	} {
		o := given(t, poll+" ORDER BY due LIMIT 1").index("by_due", "(due)", c.change).walking("by_due").diagnose()
		drops := func(c fix.Candidate) bool { return c.Drop != nil }
		if slices.ContainsFunc(o.Additions, drops) != c.dropped || slices.ContainsFunc(o.Candidates, drops) || drops(*o.Unproved) {
			t.Errorf("%s: %+v", name, o.Additions)
		}
	}
}

func TestWhichPatternsGetTrigrams(t *testing.T) {
	for condition, want := range map[string]bool{
		"worker LIKE $1": true, "worker ILIKE $1": true, "worker ILIKE 'host%'": true, "lower(worker) LIKE '%host%'": true, "worker ~ 'host'": true,
		"worker LIKE 'host%'": false, "worker LIKE '%a%'": false, "worker NOT LIKE '%host%'": false, "NOT (worker ILIKE $1)": false, "worker = $1": false,
	} {
		f := given(t, "SELECT id FROM jobs WHERE "+condition)
		f.Catalog.Classes = stats.OperatorClasses{"text": {{Method: "btree", Default: true}, stats.Trigrams("public")}}
		if indexes := f.diagnose().indexes(); slices.ContainsFunc(indexes, func(i fix.NewIndex) bool { return i.Extension != nil }) != want {
			t.Errorf("%s: %v", condition, indexes)
		}
	}
}
