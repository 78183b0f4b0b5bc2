package query

import (
	"strings"
	"testing"
)

// What runs is the SQL written from the tree, so a name that lost its quotes would get past Uses.
func TestEveryNameAndStringStaysQuoted(t *testing.T) {
	const name, text = `"Q "" z"`, `'Q '' z'`
	for _, template := range []string{
		"SELECT @.@.@(@.@, @ => 1) AS @, x COLLATE @.@, (x).@ FROM @.@ @ (@), f() @, g() AS @ (@ int COLLATE @) FOR UPDATE OF @",
		"SELECT f() OVER @, g() OVER (@ ORDER BY 1) WINDOW @ AS (@)",
		"SELECT 1::@.@, 1::t(@), 1::t(#), @ #, 1::pg_catalog.@, pg_catalog.@(), extract(# FROM x), interval # day",
		"SELECT 1 OPERATOR(@.+) 2, 1 OPERATOR(@.=) ANY (x), 1 OPERATOR(@.=) ANY (SELECT 1) ORDER BY 1 USING OPERATOR(@.<)",
		"WITH RECURSIVE @ (@) AS (SELECT) SEARCH DEPTH FIRST BY @ SET @ CYCLE @ SET @ TO # DEFAULT # USING @ SELECT",
		"SELECT FROM a JOIN b USING (@) AS @, (a JOIN b ON true) @ (@), t TABLESAMPLE @ (1), (SELECT) @ (@)",
		"INSERT INTO t AS @ (@, @.@) VALUES (1) ON CONFLICT (@ COLLATE @ @) DO UPDATE SET @.@ = 2, (@, @) = (f(@ => 1), 2) RETURNING WITH (OLD AS @) 1 AS @",
		"INSERT INTO t VALUES (1) ON CONFLICT ON CONSTRAINT @ DO NOTHING",
		"MERGE INTO t @ USING u @ ON true WHEN MATCHED THEN UPDATE SET @ = 1 WHEN NOT MATCHED THEN INSERT (@) VALUES (1)",
		"SELECT xmlelement(NAME @, xmlattributes(1 AS @)), xmlforest(1 AS @), xmlpi(NAME @) FROM xmltable(xmlnamespaces(# AS @), # PASSING x COLUMNS @ int) @",
		"SELECT json_value(x, # PASSING 1 AS @) FROM json_table(x, # AS @ COLUMNS (@ int PATH #, NESTED PATH # AS @ COLUMNS (@ FOR ORDINALITY))) @",
		"CREATE INDEX @ ON @ USING @ (@ COLLATE @ @ (@ = #)) INCLUDE (@) WITH (@ = #)",
		"CREATE STATISTICS @ (@) ON @, @ FROM @",
		"CREATE FUNCTION @.@(@ int DEFAULT #) RETURNS TABLE (@ int) LANGUAGE plpgsql AS ''",
	} {
		tree, err := parse(strings.NewReplacer("@", name, "#", text).Replace(template))
		if err != nil {
			t.Fatalf("%s: %v", template, err)
		}
		for range 2 { // writing leaves the tree as it was
			sql, err := deparse(tree)
			sql = strings.NewReplacer(name, "@", text, "#").Replace(sql)
			if err != nil || strings.Contains(sql, "Q ") || strings.Count(sql, "@") != strings.Count(template, "@") {
				t.Errorf("%s, %v", sql, err)
			}
		}
	}
}
