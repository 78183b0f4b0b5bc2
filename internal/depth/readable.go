package depth

import (
	"context"
	"errors"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// WhyNotRead says in a sentence why a family's rows must not be read, or returns "" if that would run none of the application's code.
func WhyNotRead(ctx context.Context, session *postgres.Session, family []stats.OID) (string, error) {
	_, err := readCatalog(ctx, session, family)
	if errors.As(err, new(refusal)) {
		return err.Error(), nil
	}
	return "", err
}
