package diagnose_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/input"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

const finishedRows, waitingRows = 3000, 300

func planRows(t *testing.T, dsn, poll string) (plan *rowgen.Plan) {
	t.Helper()
	server, err := postgres.NewServer(postgres.Credentials{DSN: dsn})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	file := input.ReadPollFile("poll", strings.NewReader(poll))
	s, err := diagnose.FromFile(t.Context(), server, monitor.Options{}, file.SQLFile, file.Params, rowgen.Operators)
	if err != nil {
		t.Fatal(err)
	}
	err = s.Sandbox(t.Context(), sandbox.DefaultLimits(), func(ctx context.Context, box *sandbox.Sandbox) error {
		generated, err := box.Generate(ctx, s.Statement, s.Statement.Queries, rowgen.Options{Given: file.Columns, Finished: finishedRows, Waiting: waitingRows})
		if err == nil {
			plan = generated.Plan
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// The rows go into the real tables here, whose constraints judge them. The poll, without a LIMIT, must return the due ones and no others.
func TestGeneratedRowsFitTheRealTables(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	for name, c := range map[string]struct {
		setup, poll string
		backlogs    int
		// holds is true of every row of table q.
		holds string
	}{
		"types": {setup: `CREATE TYPE stage AS ENUM ('new', 'busy', 'over');
			CREATE DOMAIN percent AS int NOT NULL CHECK (VALUE BETWEEN 50 AND 100);
			CREATE TYPE pair AS (a int, b int);
			CREATE TABLE q (id uuid PRIMARY KEY, stage stage NOT NULL, share percent, doc jsonb NOT NULL, tags text[] NOT NULL, stages stage[] NOT NULL,
				code char(2) NOT NULL, name varchar(5) NOT NULL UNIQUE, price numeric(4, 2) NOT NULL, raw bytea NOT NULL, host inet NOT NULL, wait interval NOT NULL,
				day date NOT NULL, at time NOT NULL, span tstzrange NOT NULL, bits bit(8) NOT NULL, words tsvector NOT NULL, pair pair NOT NULL, due timestamp NOT NULL)`,
			poll: "SELECT FROM q WHERE stage < 'busy' AND due <= now()", backlogs: 2},
		"identity_and_generated": {setup: `CREATE TABLE q (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, tries int NOT NULL, most int NOT NULL,
				open bool GENERATED ALWAYS AS (tries < most) STORED)`,
			poll: "SELECT FROM q WHERE open", backlogs: 1},
		"checks": {setup: `CREATE TABLE q (id bigserial PRIMARY KEY, state text NOT NULL CHECK (state IN ('ready', 'gone')), ended timestamptz,
				priority int NOT NULL CHECK (priority > 7), kind text NOT NULL CHECK (length(kind) BETWEEN 30 AND 40), doc jsonb NOT NULL CHECK (jsonb_typeof(doc) = 'array'),
				CHECK ((state = 'gone') = (ended IS NOT NULL)))`,
			poll: "SELECT FROM q WHERE state = 'ready'", backlogs: 1},
		"unique_keys": {setup: `CREATE TABLE q (queue text NOT NULL, n int NOT NULL, email text NOT NULL, key text, state text NOT NULL, PRIMARY KEY (queue, n));
				CREATE UNIQUE INDEX ON q (lower(email)); CREATE UNIQUE INDEX ON q (queue, coalesce(key, '')) WHERE state = 'pending'`,
			poll: "SELECT FROM q WHERE state = 'pending' AND queue = 'mail' AND n > 0", backlogs: 2},
		"partitions": {setup: `CREATE TABLE q (region text NOT NULL, made date NOT NULL, sent bool NOT NULL) PARTITION BY LIST (region);
				CREATE TABLE eu PARTITION OF q FOR VALUES IN ('de', 'fr') PARTITION BY RANGE (made);
				CREATE TABLE eu_2021 PARTITION OF eu FOR VALUES FROM ('2021-01-01') TO ('2022-01-01');
				CREATE TABLE eu_2023 PARTITION OF eu FOR VALUES FROM ('2023-01-01') TO ('2024-01-01')`,
			poll: "SELECT FROM q WHERE NOT sent", backlogs: 1},
		"a_join": {setup: `CREATE TABLE box (id uuid PRIMARY KEY, name text NOT NULL); CREATE TABLE q (id bigint PRIMARY KEY, box uuid NOT NULL, read_at timestamptz)`,
			poll: "SELECT FROM q JOIN box ON box.id = q.box WHERE read_at IS NULL AND box.id = '7c1f0b52-9a34-4d6e-8b21-5e0f3a9c4d77'", backlogs: 2},
		"an_anti_join": {setup: `CREATE TABLE q (id bigint PRIMARY KEY); CREATE TABLE receipts (id bigint PRIMARY KEY)`,
			poll: "SELECT FROM q WHERE NOT EXISTS (SELECT FROM receipts r WHERE r.id = q.id)", backlogs: 1},
		"epoch_times": {setup: `CREATE TABLE q (id bigint PRIMARY KEY, state int NOT NULL DEFAULT 0, due_ms bigint NOT NULL)`,
			poll: "SELECT FROM q WHERE state = 0 AND due_ms <= extract(epoch FROM now()) * 1000", backlogs: 2},
		"all_but_finished": {setup: `CREATE TABLE q (id bigint PRIMARY KEY, state text NOT NULL DEFAULT 'fresh')`,
			poll: "SELECT FROM q WHERE state NOT IN ('sent', 'dropped')", backlogs: 1, holds: "state IN ('fresh', 'sent', 'dropped')"},
		"existing_rows": {setup: `CREATE TABLE q (id text PRIMARY KEY, state text NOT NULL, body text);
				INSERT INTO q VALUES (repeat('a', 36), 'archived', repeat('x', 700)), (repeat('b', 36), 'archived', repeat('y', 300))`,
			poll: "SELECT FROM q WHERE state = 'pending'", backlogs: 1, holds: "length(id) = 36 AND length(body) IN (300, 700) AND state IN ('pending', 'archived')"},
		"given_values": {setup: `CREATE TABLE q (id text PRIMARY KEY, state text NOT NULL)`,
			poll:     "-- rehearse: q.id = job-{n}\n-- rehearse: state = shelved\nSELECT FROM q WHERE state = 'pending'",
			backlogs: 1, holds: "id LIKE 'job-%' AND state IN ('pending', 'shelved')"},
	} {
		t.Run(name, func(t *testing.T) {
			pg.Exec(t, "postgres", "CREATE DATABASE "+name)
			conn := pg.Connect(t, name)
			execute(t, conn, c.setup)
			plan, again := planRows(t, pg.DSN(name), c.poll), planRows(t, pg.DSN(name), c.poll)
			count := func(sql string) (n int) {
				if err := conn.QueryRow(t.Context(), "SELECT count(*) FROM ("+sql+") counted").Scan(&n); err != nil {
					t.Fatalf("%s: %v", sql, err)
				}
				return n
			}
			insert := func(inserts []rowgen.Insert) {
				for _, i := range inserts {
					execute(t, conn, "INSERT INTO "+i.Table.SQLName()+" "+i.SQL)
				}
			}
			execute(t, conn, "CREATE TEMP TABLE pgflatline_existing_0 AS SELECT row_number() OVER () - 1 AS "+rowgen.RowNumber+", * FROM q", "TRUNCATE q")
			for _, column := range plan.Table.Columns {
				switch {
				case column.Identity:
					execute(t, conn, fmt.Sprintf("ALTER TABLE q ALTER %s SET GENERATED BY DEFAULT", column.Name))
				case column.Stored != "":
					execute(t, conn, fmt.Sprintf("ALTER TABLE q ALTER %s DROP EXPRESSION, ADD CHECK (%[1]s = (%s))", column.Name, column.Stored))
				}
			}

			history := plan.History.Inserts(1, finishedRows)
			if !slices.EqualFunc(history, again.History.Inserts(1, finishedRows), func(a, b rowgen.Insert) bool { return a.SQL == b.SQL }) {
				t.Error("a second plan has other rows")
			}
			insert(append(plan.Lookups(), history...))
			if rows, found := count("TABLE q"), count(c.poll); rows != finishedRows || found != 0 || len(plan.Backlogs) != c.backlogs {
				t.Fatalf("%d finished rows, of which the poll finds %d; %d backlogs", rows, found, len(plan.Backlogs))
			}
			for _, batch := range plan.Backlogs {
				execute(t, conn, "BEGIN")
				insert(batch.Inserts(finishedRows+1, finishedRows+waitingRows))
				if found := count(c.poll); found != map[bool]int{true: waitingRows}[batch.Kind == rowgen.Due] || batch.Impossible != "" {
					t.Errorf("the poll finds %d rows of kind %d: %s %s", found, batch.Kind, batch.Assumed, batch.Impossible)
				}
				if c.holds != "" && count("SELECT FROM q WHERE ("+c.holds+") IS NOT TRUE") > 0 {
					t.Errorf("not every row has %s: %s; %s; %s", c.holds, plan.History.Assumed, batch.Assumed, plan.Assumed)
				}
				execute(t, conn, "ROLLBACK")
			}
		})
	}
}
