package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	toolkit "github.com/prometheus/exporter-toolkit/web"
	"golang.org/x/sync/errgroup"

	"github.com/pgflatline/pgflatline/internal/web"
)

// An endpoint is an address to listen on, and the flag that gave it.
type endpoint struct {
	flag, address string
	handler       http.Handler
	// configure is nil for a server with the usual settings.
	configure func(*http.Server)
}

// serveEndpoints serves all of them, with the TLS and auth of webConfig, until ctx ends or one fails.
func serveEndpoints(ctx context.Context, endpoints []endpoint, webConfig string, logger *slog.Logger) error {
	listeners := make([]net.Listener, len(endpoints))
	for i, e := range endpoints {
		var err error
		if listeners[i], err = net.Listen("tcp", e.address); err != nil {
			return fmt.Errorf("--%s: %w", e.flag, err)
		}
		defer listeners[i].Close()
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, e := range endpoints {
		logger := logger.With("flag", e.flag)
		group.Go(func() error {
			return web.Serve(ctx, e.handler, logger, func(server *http.Server) error {
				if e.configure != nil {
					e.configure(server)
				}
				return toolkit.Serve(listeners[i], server, &toolkit.FlagConfig{WebConfigFile: &webConfig}, logger)
			})
		})
	}
	return group.Wait()
}
