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
	wait, cancel := context.WithTimeout(ctx, exitTime)
	defer cancel()
	for ticks := time.Tick(watchEvery); wait.Err() == nil; <-ticks {
		var found error
		err := s.Server.WithDatabase(wait, s.Database, func(session *postgres.Session) error {
			return session.Read(wait, postgres.Query{SQL: leftSQL, Args: []string{s.sequence}, Each: func(r *postgres.Row) {
				found = fmt.Errorf("pgflatline's backend left temporary relations in schema %s (%d). Autovacuum drops them once the backend has gone, as a superuser can", r.Text(), r.Int())
			}})
		})
		if err == nil {
			if left = found; left == nil {
				return nil
			}
		} else if left == nil {
			left = errors.New("pgflatline could not check that its temporary tables were dropped: " + err.Error())
		}
	}
	return left
}
