package postgres_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestResolveIsLinearInPartitions(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE TABLE jobs (day int) PARTITION BY LIST (day)",
		"CREATE VIEW due AS SELECT day FROM jobs", "CREATE FUNCTION take() RETURNS int LANGUAGE sql AS 'SELECT day FROM due'")
	server, err := postgres.NewServer(postgres.Credentials{DSN: pg.MonitorDSN(t)})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	admin := pg.Connect(t, "postgres")
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()

	created := 0
	pagesWith := func(partitions int) (pages float64) {
		for ; created < partitions; created++ {
			if _, err := admin.Exec(ctx, fmt.Sprintf("CREATE TABLE jobs%d PARTITION OF jobs FOR VALUES IN (%[1]d)", created)); err != nil {
				t.Fatal(err)
			}
		}
		pg.Exec(t, "postgres", "ANALYZE", "SELECT pg_stat_statements_reset()")
		err := server.WithConn(ctx, func(session *postgres.Session) error {
			relations, err := session.RelationsBehind(ctx, []sqltext.Name{{Name: "take"}})
			if err != nil {
				return err
			}
			names, err := session.Resolve(ctx, relations)
			if err == nil && (len(names) != 1 || len(names[0][0].Tables) != partitions+2) {
				return fmt.Errorf("want the view, the table and %d partitions, got %v", partitions, names)
			}
			return err
		})
		if err == nil {
			err = admin.QueryRow(ctx, "SELECT sum(shared_blks_hit + shared_blks_read)::float8 FROM pg_stat_statements WHERE userid = 'monitor'::regrole").Scan(&pages)
		}
		if err != nil {
			t.Fatal(err)
		}
		return pages
	}
	few, many := pagesWith(365), pagesWith(1825)
	t.Logf("%v pages for 365 partitions, %v for five times as many", few, many)
	if many > 5.5*few || few > 10*365 {
		t.Error("want pages in proportion to the partitions, and at most 10 for each")
	}
}
