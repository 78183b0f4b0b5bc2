package web

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"
)

// shutdownTime is how long requests under way get to finish.
const shutdownTime = 2 * time.Second

// Serve runs listen, which starts the server it is given, until that fails or
// ctx ends. Requests see the end of ctx only once they have had time to finish.
func Serve(ctx context.Context, handler http.Handler, logger *slog.Logger, listen func(*http.Server) error) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- listen(server) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTime)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		_ = server.Close()
	}
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
