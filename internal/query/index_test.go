package query

import (
	"strings"
	"testing"
)

func TestReadIndex(t *testing.T) {
	catalog := testCatalog()
	for definition, want := range map[string]string{
		"btree (a DESC NULLS LAST, lower((status)::text) text_pattern_ops) INCLUDE (b)": "(a DESC NULLS LAST, (lower(status)) text_pattern_ops)",
		`btree (status COLLATE "C") WHERE ((phase = 'new'::app.phase) AND (NOT done))`:  `(status COLLATE "C") WHERE phase = 'new' AND NOT done`,
		"gin (payload)": "USING gin (payload)",
	} {
		index, err := ReadIndex("CREATE INDEX i ON app.jobs USING "+definition, catalog.Relations[0], catalog)
		if err != nil || index.Definition() != want {
			t.Errorf("%s: %s, %v", definition, index.Definition(), err)
		}
	}
}

func TestAPredicateIsReadWholeOrNotAtAll(t *testing.T) {
	catalog := testCatalog()
	if index, err := ReadIndex("CREATE INDEX ON jobs (a) WHERE "+strings.Repeat("done OR ", maxPredicates)+"done", catalog.Relations[0], catalog); err == nil {
		t.Errorf("read as %s", index.Definition())
	}
}
