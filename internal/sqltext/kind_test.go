package sqltext

import "testing"

func TestKindOf(t *testing.T) {
	for want, texts := range map[Kind][]string{
		Select: {
			"\uFEFF/* update */ -- x\n ((select 1)) union select 2", "VALUES (1)", "TABLE t", "; SELECT 1 FOR UPDATE",
			"WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d", "WITH recursive AS (SELECT 1) (SELECT 1)",
			"PREPARE p (int, numeric(1,2)) AS SELECT $1", "PREPARE transaction AS SELECT 1",
			"SELECT t.into, 1 AS into FROM t; INSERT INTO t VALUES (1)",
		},
		Insert: {"insert into t select 1", "WITH update (a) AS NOT MATERIALIZED (SELECT (1)), delete AS (SELECT 2) INSERT INTO t TABLE update"},
		Update: {
			"PREPARE p AS WITH c AS (SELECT 1) UPDATE t SET a = 1",
			"WITH RECURSIVE r AS (SELECT 1) SEARCH DEPTH FIRST BY a, delete SET insert CYCLE a, b SET c TO 1 DEFAULT 0 USING merge, s AS (SELECT 1) UPDATE t SET a = 1",
		},
		Delete: {"DELETE FROM t"},
		Merge:  {"WITH s AS (SELECT 1) MERGE INTO t USING s ON true WHEN MATCHED THEN DELETE"},
		Call:   {"CALL p()", "DO $$ BEGIN END $$"},
		Utility: {
			"SELECT a INTO u FROM t", "WITH c AS (SELECT 1) SELECT * INTO u FROM c", "EXPLAIN SELECT 1", "COPY (SELECT 1) TO STDOUT",
			"DECLARE c CURSOR FOR SELECT 1", "FETCH 1 FROM c", "CREATE TABLE t AS SELECT 1", "PREPARE TRANSACTION 'x'", "commit",
			"REPACK t USING INDEX i", "WAIT FOR LSN '0/1'",
		},
		Unknown: {"", " -- ping", "<insufficient privilege>", "stmtcache_42", "select_user", `"select"`, "WITH c AS (SELECT", "PREPARE p"},
	} {
		for _, sql := range texts {
			if got := KindOf(sql); got != want {
				t.Errorf("KindOf(%q) = %s, want %s", sql, got, want)
			}
		}
	}
}

func TestUtilityKindOf(t *testing.T) {
	for want, texts := range map[Kind][]string{
		Transfer: {
			"COPY t FROM STDIN", "(SELECT a INTO u FROM t)", "CREATE LOCAL TEMP TABLE t (a) ON COMMIT DROP AS SELECT 1",
			"CREATE MATERIALIZED VIEW v AS TABLE t",
		},
		Refresh: {"/* cron */ REFRESH MATERIALIZED VIEW CONCURRENTLY v"},
		Utility: {
			"", "VACUUM t", "CREATE VIEW v AS SELECT 1", "CREATE TABLE t (a int GENERATED ALWAYS AS IDENTITY); SELECT 1 AS a",
			"CREATE INDEX ON t (a)", "FETCH 1 FROM c", "EXPLAIN ANALYZE SELECT 1",
		},
	} {
		for _, sql := range texts {
			if got := UtilityKindOf(sql); got != want || got.Label() != "utility" {
				t.Errorf("UtilityKindOf(%q) = %s, want %s", sql, got, want)
			}
		}
	}
}
