package query

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// probe names one thing of each kind.
const probe = "(fn(1::ty) ### (SELECT 1 FROM rel))"

func calls(u Uses, name string) bool {
	return slices.ContainsFunc(u.Calls, func(c Call) bool { return c.Name.Name == name })
}

func hasProbe(u Uses) bool {
	return calls(u, "fn") && slices.Contains(u.Types, "ty") && slices.Contains(u.Operators, "###") && slices.Contains(u.Relations, sqltext.Name{Name: "rel"})
}

// Each @ is a place for an expression.
var placesInSQL = []string{
	"SELECT DISTINCT ON (@) @ FROM a JOIN b ON @ WHERE @ GROUP BY @, ROLLUP (@) HAVING @ WINDOW w AS (PARTITION BY @) ORDER BY @ LIMIT @ OFFSET @",
	"SELECT sum(@ ORDER BY @) FILTER (WHERE @) OVER (ORDER BY @ ROWS BETWEEN @ PRECEDING AND @ FOLLOWING), mode() WITHIN GROUP (ORDER BY @)",
	"SELECT CASE @ WHEN @ THEN @ ELSE @ END, coalesce(@), greatest(@), nullif(@, 1), ARRAY[@], ROW(@), x[@:@], (@).y, @ COLLATE c, f(n => @), f(VARIADIC @)",
	"SELECT @ IS NULL, @ IS TRUE, 1 IN (@), @ IN (SELECT @), 1 BETWEEN @ AND @, x LIKE @ ESCAPE @, @ AT TIME ZONE @, ARRAY(SELECT @), CAST(@ AS int)",
	"SELECT extract(day FROM @), substring(@ FROM @), trim(@), position(@ IN @), (@, 1) OVERLAPS (1, @), nextval(@), pg_advisory_lock(@)",
	"SELECT xmlelement(NAME e, xmlattributes(@ AS a), @), xmlserialize(CONTENT @ AS text), xmlexists(@ PASSING @)",
	"SELECT json_object(@ : @), json_array(SELECT @), json_arrayagg(@ ORDER BY @), json_value(@, @ PASSING @ AS v DEFAULT @ ON ERROR), @ IS JSON",
	"SELECT FROM f(@), ROWS FROM (g(@)), LATERAL (VALUES (@)) v, t TABLESAMPLE system (@) REPEATABLE (@)",
	"SELECT FROM xmltable(xmlnamespaces(@ AS n), @ PASSING @ COLUMNS c int PATH @ DEFAULT @), json_table(@, '$' COLUMNS (c int DEFAULT @ ON EMPTY))",
	"WITH unused AS (SELECT @) SELECT @ UNION SELECT @ FETCH FIRST @ ROWS ONLY",
	"INSERT INTO t (x[@]) VALUES (@) ON CONFLICT (@) WHERE @ DO UPDATE SET x = @ WHERE @ RETURNING @",
	"UPDATE t SET x[@] = @, (y, z) = (1, @) FROM f(@) WHERE @ RETURNING @",
	"DELETE FROM t USING f(@) WHERE @ RETURNING @",
	"MERGE INTO t USING f(@) ON @ WHEN MATCHED AND @ THEN UPDATE SET x = @ WHEN NOT MATCHED THEN INSERT VALUES (@) RETURNING @",
}

func eachPlace(template string, use func(sql string)) {
	for i := range template {
		if template[i] == '@' {
			use(strings.ReplaceAll(template[:i]+probe+template[i+1:], "@", "(1)"))
		}
	}
}

func TestUsesLooksAtEveryPlaceInAQuery(t *testing.T) {
	for _, template := range placesInSQL {
		eachPlace(template, func(sql string) {
			if u, err := UsesOf(sql); err != nil || !hasProbe(u) || !hasProbe(mustRead(t, Source{SQL: sql}, testCatalog()).Queries[0].Uses()) {
				t.Errorf("%s: %+v, %v", sql, u, err)
			}
		})
	}
}

func plpgsql(body string) string {
	return "FUNCTION app.f(p int) RETURNS SETOF int LANGUAGE plpgsql AS $$ " + body + " $$"
}

func TestUsesLooksAtEveryPlaceInAFunction(t *testing.T) {
	for _, template := range []string{
		"FUNCTION app.f(p int DEFAULT @) RETURNS int LANGUAGE sql AS $$ SELECT @; SELECT @ $$",
		"FUNCTION app.f() RETURNS int LANGUAGE sql RETURN @",
		"FUNCTION app.f() RETURNS int LANGUAGE sql BEGIN ATOMIC SELECT @; RETURN @; END",
		"FUNCTION app.f() RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN @; END $$",
		plpgsql("#variable_conflict use_column\nDECLARE x int := @; r record DEFAULT @; c refcursor = @; k CURSOR FOR SELECT @; BEGIN DECLARE x int := @; BEGIN END; END"),
		plpgsql("DECLARE x int; y int[]; BEGIN x := @; x = @; y[@] := @; PERFORM @; SELECT @ INTO x WHERE @; RETURN NEXT @; RETURN QUERY SELECT @; END"),
		plpgsql("BEGIN IF @ THEN PERFORM @; ELSIF @ THEN PERFORM @; ELSE PERFORM @; END IF; CASE @ WHEN @ THEN PERFORM @; ELSE PERFORM @; END CASE; END"),
		plpgsql("BEGIN WHILE @ LOOP EXIT WHEN @; END LOOP; FOR i IN @ .. @ BY @ LOOP PERFORM @; END LOOP; FOREACH p IN ARRAY @ LOOP CONTINUE WHEN @; END LOOP; END"),
		plpgsql("BEGIN LOOP PERFORM @; END LOOP; EXCEPTION WHEN others THEN PERFORM @; END"),
		plpgsql("BEGIN PERFORM t.declare AND @; PERFORM 1 AS declare WHERE @; END"),
	} {
		eachPlace(template, func(definition string) {
			if u, err := UsesOfFunction(function(definition)); err != nil || !hasProbe(u) || len(u.Commands) > 0 {
				t.Errorf("%s: %+v, %v", definition, u, err)
			}
		})
	}
}

func TestAColumnNamedDeclareHidesNoCode(t *testing.T) {
	for _, body := range []string{
		"BEGIN PERFORM declare AND fn(1) FROM (SELECT true) t (declare); END",
		"BEGIN PERFORM (SELECT true) declare; RETURN NEXT fn(1); END",
	} {
		if u, err := UsesOfFunction(function(plpgsql(body))); err == nil && !calls(u, "fn") {
			t.Errorf("%s: %+v", body, u)
		}
	}
}

func TestUsesFindsCodeThatIsNotWrittenAsACall(t *testing.T) {
	isCall := func(u Uses) bool { return calls(u, "x") }
	isType := func(u Uses) bool { return slices.Contains(u.Types, "x") }
	isRelation := func(u Uses) bool { return slices.Contains(u.Relations, sqltext.Name{Name: "x"}) }
	operator := func(name string) func(Uses) bool {
		return func(u Uses) bool { return slices.Contains(u.Operators, name) }
	}
	identity := func(u Uses) bool { return u.Identity }
	command := func(u Uses) bool { return len(u.Commands) > 0 }
	for sql, found := range map[string]func(Uses) bool{
		"SELECT t.x FROM t":               isCall,
		"SELECT (1).y.x":                  isCall,
		"SELECT FROM t TABLESAMPLE x (1)": isCall,
		"CALL x()":                        isCall,
		"CREATE INDEX ON t (x(a))":        isCall,

		"SELECT x(1)":                         isType,
		"SELECT (1).x":                        isType,
		"SELECT app.x 'a'":                    isType,
		"SELECT '{}'::x[]":                    isType,
		"SELECT FROM f() AS (c x)":            isType,
		"SELECT json_value(a, b RETURNING x)": isType,

		"SELECT 1 OPERATOR(app.##) 2":  operator("##"),
		"SELECT 1 ## ANY (SELECT 1)":   operator("##"),
		"SELECT ORDER BY 1 USING ##":   operator("##"),
		"SELECT a NOT ILIKE b":         operator("!~~*"),
		"SELECT a SIMILAR TO b":        operator("~"),
		"SELECT a NOT BETWEEN b AND c": operator(">"),
		"SELECT FROM a NATURAL JOIN b": operator("="),

		"TABLE x":                     isRelation,
		"WITH x AS (TABLE x) TABLE x": isRelation,
		"WITH y AS (TABLE x), x AS (SELECT) TABLE y":         isRelation,
		"WITH x AS (SELECT) DELETE FROM x":                   isRelation,
		"(WITH x AS (SELECT) TABLE x) UNION TABLE x":         isRelation,
		"SELECT FROM (WITH x AS (SELECT) TABLE x) inside, x": isRelation,

		"SELECT current_user":   identity,
		"SELECT system_user":    identity,
		"SELECT current_schema": identity,

		"SELECT 1 INTO t":                  command,
		"DELETE FROM t WHERE CURRENT OF c": command,
		"DO 'BEGIN END'":                   command,
		"EXECUTE p":                        command,
	} {
		if u, err := UsesOf(sql); err != nil || !found(u) {
			t.Errorf("%s: %+v, %v", sql, u, err)
		}
	}
}

func TestUsesHasEveryTypeOfAFunction(t *testing.T) {
	for _, definition := range []string{
		"FUNCTION app.f(p app.x) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END'",
		"FUNCTION app.f() RETURNS app.x LANGUAGE sql AS 'SELECT 1'",
		plpgsql("DECLARE v app.x[]; BEGIN END"),
		plpgsql("DECLARE v x; BEGIN DECLARE v int; BEGIN END; END"),
		plpgsql("DECLARE v refcursor.x; BEGIN END"),
	} {
		if u, err := UsesOfFunction(function(definition)); err != nil || !slices.Contains(u.Types, "x") {
			t.Errorf("%s: %+v, %v", definition, u, err)
		}
	}
}

func TestAFunctionThatDoesMoreThanComputeHasCommands(t *testing.T) {
	for body, want := range map[string]string{
		"BEGIN EXECUTE 'x'; END":                                   "dynamic SQL",
		"BEGIN RETURN QUERY EXECUTE 'x'; END":                      "dynamic SQL",
		"DECLARE c refcursor; BEGIN OPEN c FOR EXECUTE 'x'; END":   "dynamic SQL",
		"BEGIN RAISE 'x'; END":                                     "RAISE",
		"BEGIN COMMIT; END":                                        "COMMIT",
		"BEGIN CALL p(); END":                                      "CALL",
		"BEGIN SET ROLE x; END":                                    "a utility statement",
		"DECLARE v jobs.id%TYPE; BEGIN END":                        "a declaration that reads a table's definition",
		"DECLARE r record := fn(); BEGIN RETURN NEXT r.field; END": "a record variable",
	} {
		if u, err := UsesOfFunction(function(plpgsql(body))); err != nil || !slices.Contains(u.Commands, want) {
			t.Errorf("%s: %q, %v", body, u.Commands, err)
		}
	}
}

func TestUsesLeavesOutOnlyWhatAStandInReplaces(t *testing.T) {
	const sql = "SELECT nextval('s'), pg_advisory_lock(1), (2).pg_try_advisory_lock, app.pg_advisory_unlock(3)"
	u := mustRead(t, Source{SQL: sql}, testCatalog()).Queries[0].Uses()
	if calls(u, "nextval") || calls(u, "pg_advisory_lock") || !calls(u, "pg_try_advisory_lock") || !calls(u, "pg_advisory_unlock") {
		t.Errorf("with stand-ins: %+v", u.Calls)
	}
	if u, _ := UsesOf(sql); !calls(u, "nextval") || !calls(u, "pg_advisory_lock") {
		t.Errorf("as written: %+v", u.Calls)
	}
}

// The count picks the overloads that are checked.
func TestACallHasTheServersCountOfArguments(t *testing.T) {
	for sql, want := range map[string]int{"f(*)": 0, "f(1, n => 2)": 2, "f(1 ORDER BY a, b)": 1, "f(1) WITHIN GROUP (ORDER BY a, b)": 3} {
		if u, _ := UsesOfDefault(sql); len(u.Calls) != 1 || u.Calls[0].Arguments != want {
			t.Errorf("%s: %+v", sql, u.Calls)
		}
	}
}
