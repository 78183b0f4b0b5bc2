package postgres

import (
	"context"
	"errors"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestTheSpareConnectionGivesWayOnlyWhenNoSlotIsFree(t *testing.T) {
	pg := testenv.StartPostgres(t)
	server, ctx := open(t, Credentials{DSN: pg.MonitorDSN(t)})
	running, ended := make(chan context.Context), make(chan error, 1)
	go func() {
		ended <- server.WithSpareConn(ctx, "", func(ctx context.Context, session *Session) error {
			running <- ctx
			return session.Read(ctx, Query{SQL: "SELECT pg_sleep(50)"})
		})
	}()
	spare := <-running
	err := server.WithConn(ctx, func(*Session) error {
		return server.WithDatabase(ctx, "postgres", func(*Session) error {
			if spare.Err() != nil {
				t.Error("it gave way although there were slots for all three")
			}
			return server.WithDatabase(ctx, "template1", func(session *Session) error {
				if err := <-ended; !errors.Is(err, ErrGaveWay) {
					t.Errorf("the spare connection ended with %v", err)
				}
				return session.Read(ctx, Query{SQL: "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgflatline'", Each: func(r *Row) {
					if connections := r.Int(); connections != MaxConnections {
						t.Errorf("%d connections", connections)
					}
				}})
			})
		})
	})
	if err != nil {
		t.Fatal(err)
	}
}
