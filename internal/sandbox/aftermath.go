package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
)

// exitTime is how long a backend gets to drop the copy, once we have disconnected.
const exitTime = 5 * time.Second

// leftSQL goes by the sequence, since the next session in the same slot gets the same schema.
const leftSQL = `SELECT relnamespace::regnamespace::text, count(*) FROM pg_class
	WHERE relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = $1::oid) GROUP BY relnamespace`

// leftBehind waits for the copy to go, and returns an error if it does not.
func (s *Sandbox) leftBehind(ctx context.Context) (left error) {
	if s.sequence == "" || s.pooled() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, exitTime+watchTime)
	defer cancel()
	err := s.Server.WithDatabaseNow(ctx, s.Database, func(session *postgres.Session) error {
		for end, ticks := time.Now().Add(exitTime), time.Tick(watchEvery); ; <-ticks {
			left = nil
			err := session.Read(ctx, postgres.Query{SQL: leftSQL, Args: []string{s.sequence}, Each: func(r *postgres.Row) {
				left = fmt.Errorf("pgflatline's backend left temporary relations in schema %s (%d). Autovacuum drops them once the backend has gone, as a superuser can", r.Text(), r.Int())
			}})
			if err != nil || left == nil || time.Now().After(end) {
				return err
			}
		}
	})
	if err != nil {
		return errors.New("pgflatline could not check that its temporary tables were dropped: " + err.Error())
	}
	return left
}
