package postgres

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// The SQLSTATEs that change what we do or advise.
const (
	InsufficientPrivilege = "42501"
	NoSuchDatabase        = "3D000"
	QueryCanceled         = "57014"
	LockNotAvailable      = "55P03"
	invalidPassword       = "28P01"
	protocolViolation     = "08P01"
	featureNotSupported   = "0A000"
)

// SQLState returns the server's code for err, or "" if the server did not send it.
func SQLState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

// loginRefused goes by the whole class, since a token that PAM refuses has no code of its own. PgBouncer has one code for all its errors.
func loginRefused(err error) bool {
	state := SQLState(err)
	return strings.HasPrefix(state, "28") || state == protocolViolation
}

// connectError puts pgx's report, a line for each address and TLS mode tried, on one line.
type connectError struct{ cause error }

func (e connectError) Unwrap() error { return e.cause }

func (e connectError) Error() string {
	var parts []string
	for line := range strings.Lines(strings.TrimPrefix(e.cause.Error(), "failed to connect to ")) {
		// With sslmode=prefer a refusal of TLS is a step on the way, not the cause.
		if n := len(parts); n > 1 && strings.HasSuffix(parts[n-1], "server refused TLS connection") {
			parts = parts[:n-1]
		}
		if line = strings.TrimSpace(line); !slices.Contains(parts, line) {
			parts = append(parts, line)
		}
	}
	return strings.Replace(strings.Join(parts, "; "), ":; ", ": ", 1)
}
